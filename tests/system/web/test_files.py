"""Choosing, replacing and reusing the form's files."""

import json
import shutil
import zipfile
from pathlib import Path

import onnx
import pytest
from playwright.sync_api import expect

from tests.support.corpus import case
from tests.support.samples import sign_of, table
from tests.support.service import correct, digest_of
from tests.system.web.steps import choose, evaluate, evaluation_on, field, listed_files, named

HUB = Path(__file__).resolve().parents[2] / "cases" / "hub"
SENTENCES = HUB / "bert_sentences"
COMPANIONS = ["config.json", "tokenizer.json", "tokenizer_config.json"]


def choose_folder(page, role, folder):
    with page.expect_file_chooser() as chooser:
        page.get_by_label(f"Choose a folder as the {role}").click()
    chooser.value.set_files(folder)


def drop_from_disk(page, role, *paths):
    box = field(page, role).bounding_box()
    event = {
        "x": box["x"] + 20,
        "y": box["y"] + 20,
        "data": {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1},
    }
    session = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, **event})


def test_dropped_files(service, visit, tmp_path):
    page = visit(service).page
    drop_from_disk(page, "Model", named(tmp_path, "m.onnx", sign_of(0)))
    drop_from_disk(page, "Holdout", named(tmp_path, "h.csv", table(100, range(10))))
    listed_files(page).to_have_text(["m.onnx", "h.csv"])
    evaluate(page)
    assert correct(evaluation_on(page, service)) == 90


def test_a_dropped_folder_of_parts_is_one_holdout(service, visit, tmp_path):
    page = visit(service).page
    for year, wrong in ((2024, range(10)), (2025, range(3))):
        (partition := tmp_path / "prüfung" / f"year={year}").mkdir(parents=True)
        named(partition, "part-0.csv", table(100, wrong))
    drop_from_disk(page, "Model", named(tmp_path, "m.onnx", sign_of(0)))
    drop_from_disk(page, "Holdout", tmp_path / "prüfung")
    listed_files(page).to_have_text(["m.onnx", "prüfung.zip"])
    evaluate(page)
    assert correct(evaluation_on(page, service)) == 187


def test_a_forgotten_weight_file_is_added_and_then_leaves_with_its_graph(service, visit):
    sample, page = case("mlp_dynamo"), visit(service).page
    graph, weights = sample.model
    field(page, "Model").set_input_files(graph)
    field(page, "Holdout").set_input_files(sample.holdout)
    evaluate(page)
    expect(page.get_by_role("alert")).to_contain_text(weights.name)
    field(page, "Model").set_input_files(weights)
    evaluate(page)
    assert correct(evaluation_on(page, service)) == sample.expected["correct"]

    page.get_by_role("link", name="Evaluate again").click()
    listed_files(page).to_have_text([graph.name, weights.name, "holdout.csv"])
    choose(page, "Model", ("next.onnx", sign_of(0)))
    expect(page.get_by_text(f"Removed with the model before: {weights.name}.")).to_be_visible()
    page.get_by_role("button", name="Remove holdout.csv").click()
    listed_files(page).to_have_text(["next.onnx"])


def test_a_stored_weight_file_is_replaced_or_removed_alone(service, visit):
    sample = case("mlp_dynamo")
    graph, weights = sample.model
    first = service.evaluation(**sample.fields)
    page = visit(service, f"/evaluations/{first['id']}/again").page
    choose(page, "Model", (weights.name, bytes(weights.stat().st_size)))
    evaluate(page)
    assert correct(evaluation_on(page, service)) < correct(first)

    page.get_by_role("link", name="Evaluate again").click()
    page.get_by_role("button", name=f"Remove {weights.name}").click()
    listed_files(page).to_have_text([graph.name, "holdout.csv"])


def test_weights_that_are_chosen_before_their_graph_stay(service, visit):
    page = visit(service).page
    for version in (b"1", b"2"):
        choose(page, "Model", ("model.onnx.data", version))
        choose(page, "Model", ("model.onnx", version))
        listed_files(page).to_have_text(["model.onnx", "model.onnx.data"])


def test_a_graph_is_replaced_alone_by_removing_it_first(service, visit):
    page = visit(service).page
    field(page, "Model").set_input_files(sorted(SENTENCES.iterdir()))
    expect(page.get_by_text("Left out: case.json, holdout.csv.")).to_be_visible()
    page.get_by_role("button", name="Remove model.onnx").click()
    choose(page, "Model", ("int8.onnx", b"graph"))
    listed_files(page).to_have_text(["int8.onnx", *COMPANIONS])


def test_evaluating_again_keeps_its_own_names_for_the_files(service, visit, tmp_path):
    model, holdout = sign_of(0, opset=14), table(30, start=4000)
    ours = service.evaluation(model=named(tmp_path, "ours.onnx", model), holdout=named(tmp_path, "ours.csv", holdout))
    service.evaluation(model=named(tmp_path, "theirs.onnx", model), holdout=named(tmp_path, "theirs.csv", holdout))
    page = visit(service, f"/evaluations/{ours['id']}/again").page
    evaluate(page)
    assert evaluation_on(page, service)["files"] == {"model": "ours.onnx", "holdout": "ours.csv"}


def test_a_file_that_is_no_longer_stored_is_asked_for(service, visit, tmp_path):
    holdout = named(tmp_path, "march.csv", table(30, start=5000))
    first = service.evaluation(model=sign_of(0), holdout=holdout)
    assert service.http.delete(f"/v1/files/{digest_of(holdout.read_bytes())}").status_code == 204
    page = visit(service, f"/evaluations/{first['id']}/again").page
    expect(page.locator(".drop li").last).to_contain_text("no longer stored")
    evaluate(page)
    expect(page.get_by_role("alert")).to_contain_text("The service no longer stores march.csv.")
    field(page, "Holdout").set_input_files(holdout)
    evaluate(page)
    assert correct(evaluation_on(page, service)) == 30


def test_a_hugging_face_folder_is_the_model_and_a_hub_repository_the_baseline(service, visit, tmp_path):
    repository = shutil.copytree(SENTENCES, tmp_path / "repository")
    (repository / "onnx").mkdir()
    (repository / "model.onnx").rename(repository / "onnx" / "model.onnx")
    (repository / "onnx" / "model_int8.onnx").write_bytes(b"another")

    page = visit(service).page
    drop_from_disk(page, "Model", SENTENCES)
    listed_files(page).to_have_text(["model.onnx", *COMPANIONS])
    page.get_by_text("More files").click()
    choose_folder(page, "baseline", repository)
    expect(page.get_by_text("Took onnx/model.onnx, and not onnx/model_int8.onnx.")).to_be_visible()
    field(page, "Holdout").set_input_files(SENTENCES / "holdout.csv")
    evaluate(page)
    evaluation = evaluation_on(page, service)
    assert correct(evaluation) == json.loads((SENTENCES / "case.json").read_text())["expected"]["correct"]
    assert evaluation["report"]["baseline"]["digest"] == evaluation["report"]["model"]["digest"]


def test_an_embedders_folder_brings_its_pooling_file(service, visit, tmp_path):
    folder = shutil.copytree(HUB.parent / "ranking" / "embedder_similarity", tmp_path / "embedder")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode": "mean"}')
    page = visit(service).page
    drop_from_disk(page, "Model", folder)
    listed_files(page).to_have_text(["model.onnx", "1_Pooling/config.json", *COMPANIONS])
    field(page, "Holdout").set_input_files(folder / "holdout.csv")
    evaluate(page, text="first, second")
    assert (
        correct(evaluation_on(page, service)) == json.loads((folder / "case.json").read_text())["expected"]["correct"]
    )


def test_a_folder_without_one_plain_model_is_not_guessed_at(service, visit, tmp_path):
    for name in ("encoder.onnx", "decoder.onnx"):
        named(tmp_path, name, b"graph")
    page = visit(service).page
    choose_folder(page, "model", tmp_path)
    expect(page.get_by_text("The folder has several models")).to_be_visible()
    listed_files(page).to_have_count(0)


def test_a_table_of_paths_with_its_images(service, visit):
    folder = HUB / "vit_listed_files"
    with zipfile.ZipFile(folder / "holdout.zip") as archive:
        (listing,) = (name for name in archive.namelist() if name.endswith("metadata.csv"))
        paths = archive.read(listing)
    page = visit(service).page
    choose_folder(page, "model", folder)
    choose(page, "Holdout", ("paths.csv", paths))
    field(page, "Images").set_input_files(folder / "holdout.zip")
    evaluate(page, image="file_name")
    assert (
        correct(evaluation_on(page, service)) == json.loads((folder / "case.json").read_text())["expected"]["correct"]
    )


@pytest.mark.parametrize("give", [drop_from_disk, choose_folder], ids=["dropped", "chosen"])
def test_a_folder_gives_just_the_weight_files_that_its_graph_names(service, visit, tmp_path, give):
    sample, weights = case("mlp_dynamo"), f"weights/{'größe' * 30}.bin"
    (tmp_path / "weights").mkdir()
    loaded = onnx.load(sample.model[0])
    onnx.save(loaded, tmp_path / "net.onnx", save_as_external_data=True, location=weights, size_threshold=0)
    for name in ("net.onnx.dvc", "net.onnx.sha256", "net.onnx.bak", "net.onnx.data", "._net.onnx"):
        named(tmp_path, name, b"something else")
    page = visit(service).page
    give(page, "Model" if give is drop_from_disk else "model", tmp_path)
    listed_files(page).to_have_text(["net.onnx", weights])
    field(page, "Holdout").set_input_files(sample.holdout)
    evaluate(page)
    assert correct(evaluation_on(page, service)) == sample.expected["correct"]


@pytest.mark.parametrize(("role", "refusal"), [("Model", "There is no model"), ("Baseline", "Nothing was taken as")])
def test_a_refused_folder_of_links_leaves_no_earlier_model_to_be_scored(service, visit, tmp_path, role, refusal):
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "model.onnx").symlink_to(named(tmp_path, "blob", sign_of(1)))
    tab = visit(service)
    page = tab.page
    page.get_by_text("More files").click()
    for each in ("Model", "Baseline"):
        choose(page, each, (f"old {each}.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(10)))
    field(page, role).scroll_into_view_if_needed()
    drop_from_disk(page, role, snapshot)
    expect(page.get_by_text("A browser follows no links")).to_be_visible()
    expect(page.get_by_text(f"old {role}.onnx")).to_have_count(0)
    evaluate(page)
    expect(page.get_by_role("alert")).to_contain_text(refusal)
    assert f"{service.url}/evaluations" not in tab.requests


@pytest.mark.parametrize("role", ["Model", "Holdout"])
def test_what_a_drop_leaves_out_is_named(service, visit, tmp_path, role):
    (other := tmp_path / "other").mkdir()
    page = visit(service).page
    drop_from_disk(page, role, SENTENCES, other, named(tmp_path, "notes.txt", b"notes"))
    expect(page.get_by_text("Left out: other, notes.txt.")).to_be_visible()
