"""Programs written against a release keep working, and what it stored still opens. Never edit a recorded folder."""

import copy
import json
import shutil
from pathlib import Path

import pytest

from tests.releases import surface
from tests.releases.record import GATED
from tests.support.corpus import case
from tests.support.samples import mlp, sign_of
from tests.support.service import Service, correct

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/openapi.json"))
every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def recorded(release, name):
    return json.loads((release / f"{name}.json").read_text())


def holds(new, old):
    """Whether `new` has all of `old`; it may have gained fields."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@every_release
def test_the_routes_still_honour_its_openapi_document(release, service):
    assert surface.breaks(recorded(release, "openapi"), service.http.get("/openapi.json").json()) == []


@every_release
def test_its_commands_flags_and_functions_are_still_there(release):
    assert set(recorded(release, "programs")) - set(surface.programs()) == set()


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


def _gate_form(document):
    return document["paths"]["/v1/gate"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (lambda api: api["paths"].pop("/v1/bounds"), "is gone"),
        (lambda api: api["components"]["schemas"]["Holdout"]["properties"].pop("uses"), "is gone"),
        (lambda api: api["components"]["schemas"]["Holdout"]["properties"]["rows"].update(type="string"), "new type"),
        (lambda api: api["components"]["schemas"]["Holdout"]["required"].remove("rows"), "may be absent"),
        (lambda api: _gate_form(api)["required"].append("label"), "now required"),
        (lambda api: _gate_form(api)["properties"]["method"]["enum"].remove("exact"), "takes less"),
    ],
)
def test_a_break_is_noticed(change, found):
    old = recorded(RELEASES[0], "openapi")
    change(new := copy.deepcopy(old))
    assert any(found in message for message in surface.breaks(old, new))
