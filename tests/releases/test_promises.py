"""Programs written against a release keep working, and what it stored still opens. Never edit a recorded folder."""

import json
import shutil
from pathlib import Path

import pytest
from platformdirs import user_data_path

from genscore.settings import Settings
from tests.releases import breaks, surface
from tests.releases.record import GATED, OPERATOR, REQUIRED, bearer
from tests.support.corpus import case
from tests.support.samples import mlp, sign_of
from tests.support.service import Service, correct

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/openapi.json"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def unannounced(found):
    """The breaks whose upgrade step is not in the changelog."""
    return [each for each in found if not each.endswith(" method has a new default")]


def holds(new, old):
    """Whether `new` has all of `old`; it may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@every_release
def test_the_routes_still_honour_its_openapi_document(release, service):
    assert unannounced(breaks.of_routes(recorded(release, "openapi"), service.http.get("/openapi.json").json())) == []


@every_release
def test_its_commands_flags_and_functions_are_still_there(release):
    assert set(recorded(release, "programs")) - set(surface.programs()) == set()


@every_release
def test_its_flags_and_keywords_keep_their_defaults(release):
    assert list(breaks.of_arguments(recorded(release, "arguments"), surface.arguments())) == []


@every_release
def test_its_documented_classes_import_from_the_same_modules_and_read_what_they_read(release):
    assert unannounced(breaks.of_input(recorded(release, "models"), surface.models())) == []


@every_release
def test_its_settings_keep_their_names_limits_and_defaults(release):
    assert list(breaks.of_input(recorded(release, "settings"), surface.settings())) == []


def test_the_default_data_folder_stays_where_users_have_their_data():
    assert Settings.model_fields["data_dir"].default_factory() == user_data_path("genscore")


@every_release
def test_the_queue_keeps_the_names_that_its_waiting_work_has(release, tmp_path):
    assert set(recorded(release, "queue")) - set(surface.queue_names(tmp_path)) == set()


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
