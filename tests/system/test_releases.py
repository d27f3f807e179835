"""What a release stored still opens, and its waiting work is found again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.releases import surface
from tests.releases.record import GATED, OPERATOR, REQUIRED, bearer
from tests.releases.test_promises import RELEASES, every_release, holds, recorded
from tests.support.corpus import case
from tests.support.samples import mlp, sign_of
from tests.support.service import Service, correct, digest_of, eventually
from tests.support.team import BAD, GOOD, HOLDOUT, POLICY, statement_of, twin


@pytest.fixture(scope="module")
def queue_names(tmp_path_factory):
    return surface.queue_names(tmp_path_factory.mktemp("queue"))


@every_release
def test_the_queue_keeps_the_names_that_its_waiting_work_has(release, queue_names):
    assert set(recorded(release, "queue")) - set(queue_names) == set()


@every_release
def test_its_data_folder_opens_whole(release, tmp_path):
    stored = recorded(release, "stored")
    *_, two_files, gated = stored["evaluations"]
    shutil.copytree(release / "data", tmp_path / "data")
    with Service(tmp_path) as service:
        assert correct(service.finished(stored["queued"])) == 40 - 7
        assert holds(service.http.get("/v1/evaluations").json()["items"][1:], stored["evaluations"])
        assert service.http.get(f"/v1/evaluations/{gated['id']}/predictions.csv").text == stored["predictions"]
        assert "north" in service.http.get(f"/v1/evaluations/{gated['id']}/report.html").text

        assert service.evaluation(**GATED)["id"] == gated["id"]
        assert correct(service.evaluation(model=sign_of(0), holdout=stored["file"])) == 30 - 3
        by_digest = {role: two_files["report"][role]["digest"] for role in ("model", "holdout")}
        assert correct(service.evaluation(**by_digest)) == case("mlp_dynamo").expected["correct"]

        holdout = gated["report"]["holdout"]["digest"]
        assert service.report(model=mlp([2, 2, 1]), holdout=holdout, ignore="site")["holdout"]["uses"] == 2
        assert len(service.http.get(f"/v1/holdouts/{holdout}/ranking").json()["entries"]) == 2
        for path in (
            "/evaluations",
            "/history?name=gated",
            *(f"/evaluations/{each['id']}" for each in stored["evaluations"]),
        ):
            assert service.http.get(path).status_code == 200, path


def test_the_upgrade_joins_names_that_differ_in_spaces_and_lets_the_search_find_tags(tmp_path):
    release = next(each for each in RELEASES if each.name == "3.1.0")
    gated = recorded(release, "stored")["evaluations"][-1]
    shutil.copytree(release / "data", tmp_path / "data")
    with closing(sqlite3.connect(tmp_path / "data" / "genscore.sqlite")) as database, database:
        options = json.dumps(gated["options"] | {"name": "gated ", "tags": ["Été ", "Été"]})
        database.execute("UPDATE jobs SET name = 'gated ', options = ? WHERE id = ?", [options, gated["id"]])
    with Service(tmp_path) as service:
        for query in ({"name": "gated"}, {"tag": "Été"}, {"q": "ÉTÉ gated"}):
            (found,) = service.http.get("/v1/evaluations", params=query).json()["items"]
            assert found["id"] == gated["id"]
        stopping = [check["name"] for check in gated["report"]["gate"]["checks"] if check["verdict"] != "pass"]
        assert sorted(found["headline"]["failed_checks"] + found["headline"]["inconclusive_checks"]) == sorted(stopping)
        assert found["report"]["interpretation"]["source"] == "line"


@pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)  # the first had no projects
def test_its_project_keeps_its_tokens_evaluations_and_audit_trail(release, tmp_path):
    stored = recorded(release, "stored")["project"]
    secrets, required = stored["secrets"], stored["evaluation"]
    address = f"/v1/evaluations/{required['id']}"
    shutil.copytree(release / "data", tmp_path / "data")
    with Service(tmp_path, tokens=OPERATOR) as service:
        http = service.http
        assert holds(http.get("/v1/tokens", headers=bearer(OPERATOR)).json()["items"], stored["tokens"])
        assert http.get(address, headers=bearer(OPERATOR)).status_code == 404
        assert http.get(address, headers=bearer(secrets["revoked"])).status_code == 401
        assert http.delete(address, headers=bearer(secrets["writer"])).status_code == 403
        assert holds(http.get(address, headers=bearer(secrets["reader"])).json(), required)

        http.headers.update(bearer(secrets["admin"]))
        assert http.get(f"{address}/predictions.csv?full=true").text == stored["predictions"]
        waited = service.finished(stored["queued"])
        assert (correct(waited), waited["verdict"]) == (400 - 9, "pass")
        newest, *earlier = http.get("/v1/audit").json()["items"]
        assert (newest["evaluation"], newest["token"]) == (waited["id"], "writer")
        assert holds(earlier, stored["audit"])

        assert correct(service.evaluation(model=sign_of(0), holdout=stored["file"])) == 30 - 4
        again, another = (service.report(**{**REQUIRED, "model": sign_of(0, opset)}) for opset in (17, 14))
        assert (again["holdout"]["uses"], another["holdout"]["uses"]) == (2, 3)  # the deleted one still counts


@pytest.mark.parametrize("release", RELEASES[3:], ids=lambda folder: folder.name)  # the first three had no policies
def test_its_policy_keeps_its_versions_champion_and_verdicts(release, tmp_path):
    stored = recorded(release, "stored")["policy"]
    evaluations = stored["evaluations"]
    shutil.copytree(release / "data", tmp_path / "data")
    with Service(tmp_path, tokens=OPERATOR) as service:
        http = service.http
        http.headers.update(bearer(stored["secrets"]["submitter"]))
        eventually(lambda: http.get(POLICY).json()["champion"]["digest"] == digest_of(twin(GOOD, 4)))
        waited = http.get("/v1/evaluations").json()["items"][0]
        assert (correct(waited), waited["report"]["baseline"]["correct"]) == (1900, 1900)
        assert holds(http.get(POLICY, params={"version": 1}).json(), stored["versions"][0])

        attested = {name: http.get(f"/v1/evaluations/{each['id']}/attestation") for name, each in evaluations.items()}
        assert statement_of(attested["champion"]) == stored["statement"]
        assert statement_of(attested["waived"])["predicate"]["result"] == "WARNED"
        assert attested["revoked"].status_code == 410
        assert service.post(f"{POLICY}/gate", model=twin(GOOD, 2)).status_code == 412

        http.headers.update(bearer(stored["secrets"]["admin"]))
        form = {"require": ["accuracy>=0.9", "accuracy>=baseline-0.01"], "promote": "on_pass"}
        again = http.put(POLICY, data=form, files={"holdout": HOLDOUT}).json()
        assert (again["version"], again["digest"]) == (2, stored["versions"][1]["digest"])
        assert http.head(f"/v1/files/{digest_of(BAD)}").status_code == 200
