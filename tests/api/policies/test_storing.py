"""What an admin's PUT checks, versions and keeps."""

import json

import pytest

from tests.support.samples import mlp, table
from tests.support.service import Service, digest_of, eventually, refusal
from tests.support.team import BAD, GOOD, HOLDOUT, POLICY, Team, twin


def test_only_a_change_makes_a_version_and_old_versions_stay(team):
    first = team.put()
    assert (first.status_code, first.json()["version"], first.json()["holdout"]) == (201, 1, digest_of(HOLDOUT))
    again = team.put(holdout=digest_of(HOLDOUT))
    assert (again.status_code, again.json()) == (200, first.json())

    changes = [{"confidence": 0.99}, {"promote": "on_pass"}, {"mlflow_model": "fraud"}, {"holdout": table(900)}]
    later = [team.store(**change) for change in changes]
    assert [policy["version"] for policy in later] == [2, 3, 4, 5]
    assert len({policy["digest"] for policy in [first.json(), *later]}) == 5
    assert team.get(version=1).json() == first.json()
    assert team.get("/v1/policies").json()["items"] == later[-1:]
    assert "version 6" in refusal(team.get(version=6), "not_found", 404)


def test_the_digest_is_the_same_in_every_release(team):
    """Deployments pin it."""
    canonical = [{"holdout": digest_of(HOLDOUT)}, {"max_error": 0.1, "require": ["accuracy>=0.9"]}, "manual", None]
    assert team.store(max_error=0.1)["digest"] == digest_of(json.dumps(canonical).encode())


def test_a_champion_makes_a_version_but_no_digest_and_is_kept_by_later_ones(team):
    plain, crowned, again = team.store(), team.store(baseline=BAD), team.store(baseline=BAD)
    assert (crowned["version"], crowned["digest"], again) == (2, plain["digest"], crowned)
    assert crowned["champion"] == {"digest": digest_of(BAD), "file": "upload", "evaluation": None}
    assert team.store(require="accuracy>=baseline")["champion"] == crowned["champion"]
    assert team.get(version=1).json()["champion"] is None


MISTAKES = {
    "no such label": ({"label": "outcome"}, "label_not_found", "outcome"),
    "no such column": ({"slice_by": "region"}, "invalid_request", "region"),
    "a label that is missing far down": ({"holdout": HOLDOUT + b"5,5,\n"}, "label_missing", "line 2002"),
    "a bad weight": ({"holdout": table(9, w=lambda row: str(7 - row)), "weight": "w"}, "input_mismatch", "-1"),
    "the weight as a feature": ({"weight": "b", "features": ["a", "b"]}, "invalid_request", "weight"),
    "a class by a model's name for it": ({"require": "recall[fraud]>=0.5"}, "class_mismatch", "'fraud'"),
    "no such positive class": ({"positive_class": "2"}, "class_mismatch", "'2'"),
    "no rows": ({"holdout": b"a,b,label\n"}, "dataset_empty", "rows"),
    "no check": ({"require": []}, "invalid_request", "nothing to check"),
    "no champion to compare with": ({"require": "accuracy>=baseline"}, "invalid_request", "needs a baseline"),
    "a champion that does not fit": ({"baseline": mlp([3, 2])}, "input_mismatch", "champion"),
    "a model": ({"model": GOOD}, "invalid_request", "model"),
    "another way to promote": ({"promote": "always"}, "invalid_request", "on_pass"),
    "a column for a champion": ({"promote": "on_pass", "baseline_column": "b"}, "invalid_request", "baseline_column"),
}


@pytest.mark.parametrize(("fields", "code", "word"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_refused_before_any_pipeline_meets_it(team, fields, code, word):
    assert word in refusal(team.put(**fields), code)
    assert team.get().status_code == 404


@pytest.mark.parametrize("name", ["a%20b", ".hidden", "x" * 64, "a%00", "a%0A"])
def test_a_name_that_is_not_plain_is_refused(team, name):
    refusal(team.put(f"/v1/policies/{name}"), "invalid_request")
    refusal(team.get(f"/v1/policies/{name}"), "not_found", 404)


def test_one_policy_judges_a_registered_model(team):
    team.store(mlflow_model="Churn")
    assert "'fraud'" in refusal(team.put("/v1/policies/other", mlflow_model="churn "), "conflict", 409)


def test_judging_the_champion_is_no_use_of_the_holdout_and_leaves_no_evaluation(team):
    team.store(baseline=BAD)
    assert team.get("/v1/evaluations").json()["total"] == 0
    assert team.judged(GOOD)["report"]["holdout"]["uses"] == 1


def test_the_limit_that_a_warning_calls_the_tightest_does_pass(team):
    (finding,) = team.store(require="accuracy>=baseline-0.0001", baseline=GOOD)["findings"]
    tightest = finding["message"].removesuffix(".").rpartition(" ")[2]
    assert (finding["code"], tightest[:12]) == ("cannot_pass", "baseline-0.0")
    team.judged(twin(GOOD, 1), 412)
    assert team.store(require=f"accuracy>={tightest}")["findings"] == []
    team.judged(twin(GOOD, 1), 200)


def test_a_policy_keeps_its_files_until_it_is_deleted_and_its_record_after_that(team):
    team.store(baseline=BAD)
    passed = team.judged(GOOD)
    for content in (HOLDOUT, BAD):
        assert "'fraud'" in refusal(team.delete(f"/v1/files/{digest_of(content)}"), "conflict", 409)
    assert [team.delete(POLICY).status_code for _ in range(2)] == [204, 404]
    refusal(team.gate(GOOD), "not_found", 404)
    assert team.delete(f"/v1/files/{digest_of(BAD)}").status_code == 204
    assert team.get(f"{POLICY}/attestation", model=digest_of(GOOD)).status_code == 200
    assert team.get(f"/v1/evaluations/{passed['id']}").json()["policy"]["version"] == 1

    anew = team.put()
    assert (anew.status_code, anew.json()["version"], anew.json()["champion"]) == (201, 2, None)
    actions = [entry["action"] for entry in team.audit(policy="fraud")]
    assert actions == ["promoted", "policy_stored", "evaluated", "policy_deleted", "policy_stored"]


def test_retention_spares_what_a_policy_rests_on(tmp_path):
    two_seconds = 2 / 86400
    with Service(tmp_path, keep_files_days=two_seconds, keep_evaluations_days=two_seconds) as service:
        team = Team(service, "fraud")
        team.store(baseline=BAD, promote="on_pass")
        first, reigning, loser = team.judged(GOOD), team.judged(twin(GOOD, 1)), team.judged(twin(BAD, 1), 412)

        def held(content):
            return service.http.head(f"/v1/files/{digest_of(content)}", headers=team.admin).status_code == 200

        eventually(lambda: team.get(f"/v1/evaluations/{loser['id']}").status_code == 404 and not held(twin(BAD, 1)))
        assert all(map(held, [HOLDOUT, BAD, GOOD, twin(GOOD, 1)]))
        assert [each["id"] for each in team.get("/v1/evaluations").json()["items"]] == [reigning["id"]]
        assert team.get(f"/v1/evaluations/{first['id']}/attestation").status_code == 200
        assert team.overrule("revocation", first).status_code == 204
        assert team.get(f"{POLICY}/attestation", model=digest_of(GOOD)).status_code == 410
