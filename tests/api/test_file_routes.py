import random
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.corpus import case
from tests.support.samples import sign_of, table
from tests.support.service import Service, correct, digest_of, refusal


def test_a_large_file_is_stored_once_under_its_sha256(service):
    content = random.Random(0).randbytes(40_000_000)
    raw, part = service.http.post("/v1/files", content=content), service.post("/v1/files", file=content)
    assert raw.json() == part.json() == {"digest": digest_of(content), "bytes": len(content)}
    assert (service.data / "files" / digest_of(content).removeprefix("sha256:")).read_bytes() == content
    assert service.http.head(raw.headers["location"]).headers["content-length"] == str(len(content))
    assert service.half_written() == []


def test_a_deleted_file_no_longer_stands_in_but_its_reports_stay(service):
    digest = service.store(table(12, start=31337))
    evaluation = service.evaluation(model=sign_of(0), holdout=digest)
    assert service.http.delete(f"/v1/files/{digest}").status_code == 204
    assert not service.holds(digest)
    assert digest in refusal(service.post("/v1/evaluations", model=sign_of(0), holdout=digest), "not_found", 404)
    refusal(service.http.delete(f"/v1/files/{digest}"), "not_found", 404)
    assert service.finished(evaluation["id"]) == evaluation


def test_one_digest_stands_for_a_model_of_several_files(tmp_path):
    exported = case("mlp_dynamo")
    with Service(tmp_path) as service:  # in the shared one, another model may hold the same files
        digest = service.report(**exported.fields)["model"]["digest"]
        again = service.report(**exported.fields | {"model": digest})
        assert (again["model"]["digest"], again["holdout"]["correct"]) == (digest, exported.expected["correct"])
        refusal(service.post("/v1/evaluations", model=digest, holdout=digest), "invalid_request")
        assert service.http.delete(f"/v1/files/{digest}").status_code == 204
        assert not any(map(service.holds, [digest, *(digest_of(path.read_bytes()) for path in exported.model)]))


def test_stored_weight_files_keep_their_names(service):
    exported = case("resnet_bn_folded")
    digests = [service.post("/v1/files", file=path).json()["digest"] for path in exported.model]
    assert service.report(**exported.fields | {"model": digests})["holdout"]["correct"] == exported.expected["correct"]


def test_a_digest_takes_the_name_that_follows_it(service):
    exported = case("mlp_dynamo")
    parts = [f"{service.store(path.read_bytes())}/{path.name}" for path in exported.model]
    assert service.report(**exported.fields | {"model": parts})["holdout"]["correct"] == exported.expected["correct"]


def test_a_hugging_face_folder_and_its_images_go_by_digest_too(service):
    folder = Path(__file__).parents[1] / "cases" / "hub" / "vit_listed_files"
    model = [folder / name for name in ("config.json", "model.onnx", "preprocessor_config.json")]
    with zipfile.ZipFile(folder / "holdout.zip") as pictures:
        paths = pictures.read("test/metadata.csv")
    sent = service.evaluation(model=model, holdout=paths, images=folder / "holdout.zip", image="file_name")
    assert (sent["files"]["model"], sent["files"]["images"], correct(sent)) == ("model.onnx", "holdout.zip", 137)

    digest, images = sent["report"]["model"]["digest"], digest_of((folder / "holdout.zip").read_bytes())
    one_by_one = [digest_of(path.read_bytes()) for path in model]
    again = service.report(model=digest, baseline=one_by_one, holdout=paths, images=images, image="file_name")
    assert (again["holdout"]["correct"], again["baseline"]["digest"]) == (137, digest)


def test_the_list_pages_through_the_projects_files(service):
    headers, contents = {"Genscore-Project": "listed-files"}, [b"one", b"second", b"the third"]
    for content in contents:
        service.post("/v1/files", headers, file=content)
    first = service.http.get("/v1/files", headers=headers, params={"limit": 2}).json()
    second = service.http.get("/v1/files", headers=headers, params={"cursor": first["next"]}).json()
    files = [(file["digest"], file["bytes"], file["pinned"]) for file in first["items"] + second["items"]]
    assert files == [(digest_of(content), len(content), True) for content in reversed(contents)]
    assert (second["next"], second["bytes"]) == (None, 18)


def test_a_request_that_carries_a_file_is_accepted_while_others_delete_it(service):
    content = b"deleted again and again"
    with ThreadPoolExecutor(4) as clients:
        stores, deletions = [], []
        for _ in range(60):
            stores.append(clients.submit(service.http.post, "/v1/files", content=content))
            deletions.append(clients.submit(service.http.delete, f"/v1/files/{digest_of(content)}"))
    assert {store.result().status_code for store in stores} == {201}
    assert {deletion.result().status_code for deletion in deletions} - {404} == {204}


def test_what_is_no_file_is_refused(service):
    refusal(service.http.post("/v1/files"), "invalid_request")
    refusal(service.post("/v1/files", file=digest_of(b"")), "invalid_request")
    refusal(service.http.delete("/v1/files/sha256:%00"), "not_found", 404)
