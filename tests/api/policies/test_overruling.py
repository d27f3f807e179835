"""Waivers and revocations."""

import pytest

from tests.support.service import digest_of, refusal
from tests.support.team import BAD, GOOD, HOLDOUT, POLICY, statement_of, twin

RULES = {"require": ["accuracy>=0.9", "accuracy>=baseline-0.01"], "promote": "on_pass"}


def attestation(team, evaluation):
    return team.get(f"/v1/evaluations/{evaluation['id']}/attestation")


def test_a_waiver_is_signed_as_a_warning_and_leaves_the_verdict(team):
    team.store(require=["accuracy>=0.9", "accuracy>=0.948"])
    near = team.judged(GOOD, 412)
    assert attestation(team, near).status_code == 404
    waived = team.overrule("waiver", near, "  The old model is worse. ").json()
    assert (waived["verdict"], waived["waiver"]["token"]) == ("inconclusive", "the admin")
    assert team.overrule("waiver", near, "Another reason.").json() == waived

    predicate = statement_of(attestation(team, near))["predicate"]
    assert (predicate["result"], predicate["warnedTests"]) == ("WARNED", ["accuracy>=0.948"])
    assert predicate["configuration"][0]["annotations"]["waiver"] == waived["waiver"]
    last = team.audit(evaluation=near["id"])[-1]
    assert (last["action"], last["reason"]) == ("waived", "The old model is worse.")
    assert team.promote(near).status_code == 200
    team.judged(GOOD, 412)


def test_nothing_else_can_be_waived_and_only_a_policys_model_revoked(team):
    team.store()
    unruled = team.service.post("/v1/evaluations", team.writer, model=GOOD, holdout=HOLDOUT, min_accuracy=0.948).json()
    assert unruled["verdict"] == "inconclusive"
    for evaluation in (team.judged(GOOD), team.judged(BAD, 412), unruled):
        refusal(team.overrule("waiver", evaluation), "conflict", 409)
    refusal(team.overrule("revocation", unruled), "conflict", 409)


@pytest.mark.parametrize("reason", ["", " \n", "a\0", "x" * 1001, None], ids=lambda reason: repr(reason)[:9])
def test_both_need_a_reason(team, reason):
    for how in ("waiver", "revocation"):
        assert "reason" in refusal(team.overrule(how, {"id": "0" * 32}, reason), "invalid_request")


def test_a_revoked_model_passes_by_no_road(team, tmp_path):
    team.store()
    key = {"Idempotency-Key": "build 7"}
    first, second = team.gate(GOOD, key).json(), team.judged(GOOD, name="again")
    assert team.overrule("revocation", first, "It leaks.").json()["revocation"]["reason"] == "It leaks."
    for evaluation in (first, second):
        assert "it leaks." in refusal(attestation(team, evaluation), "revoked", 410)
        refusal(team.promote(evaluation), "conflict", 409)

    assert team.get("/v1/evaluations", verdict="pass").json()["total"] == 0
    assert team.get(f"/v1/holdouts/{digest_of(HOLDOUT)}/ranking").json()["entries"][0]["verdict"] == "fail"
    assert "revoked" in refusal(team.gate(GOOD, key), "gate_failed", 412)
    (tmp_path / "renamed.onnx").write_bytes(GOOD)
    (tmp_path / "config.json").write_text("{}")
    for model in (GOOD, sorted(tmp_path.iterdir())):
        assert team.judged(model, 412)["verdict"] == "fail"
    refusal(team.put(baseline=GOOD), "conflict", 409)
    team.delete(POLICY)
    team.store()
    team.judged(GOOD, 412)

    team.store(address="/v1/policies/other")
    assert team.service.post("/v1/policies/other/gate", team.ci, model=GOOD).status_code == 200


def test_the_last_champion_that_is_not_revoked_returns_fed_as_it_was(team):
    team.store(**RULES, baseline=BAD)
    first = team.judged(twin(BAD, 1), features=["b", "a"])
    second, third = team.judged(twin(GOOD, 2)), team.judged(twin(GOOD, 3))
    team.overrule("revocation", second)
    assert team.champion() == digest_of(twin(GOOD, 3))
    team.overrule("revocation", third)
    assert team.get().json()["champion"]["evaluation"] == first["id"]
    assert team.judged(BAD, 412)["report"]["baseline"]["correct"] == 1900
    team.overrule("revocation", first)
    assert team.champion() == digest_of(BAD)


@pytest.mark.parametrize("require", [RULES["require"], RULES["require"][1:]], ids=["and a limit", "alone"])
def test_without_a_champion_a_comparison_is_inconclusive(team, require):
    team.store(require=require, promote="on_pass", baseline=BAD, baseline_options="{}")
    only = team.judged(GOOD)
    assert team.delete(f"/v1/files/{digest_of(BAD)}").status_code == 204
    team.overrule("revocation", only)
    assert team.champion() is None

    waiting = team.judged(twin(GOOD, 1), 412)
    checks = {check["name"]: check["verdict"] for check in waiting["report"]["gate"]["checks"]}
    assert checks == {text: "inconclusive" if "baseline" in text else "pass" for text in require}
    assert (waiting["limits"], team.champion()) == (require, None)
    assert "no champion" in waiting["report"]["summary"]
    team.store(require=require, baseline=BAD)
    team.judged(twin(GOOD, 1), 200)


def test_fewer_or_other_companion_files_make_no_other_model(team, tmp_path):
    team.store()
    (tmp_path / "model.onnx").write_bytes(GOOD)
    (tmp_path / "config.json").write_text("{}")
    team.overrule("revocation", team.judged(sorted(tmp_path.iterdir())))
    (tmp_path / "config.json").write_text("{ }")
    assert [team.gate(model).status_code for model in (GOOD, sorted(tmp_path.iterdir()), twin(GOOD, 1))] == [
        412,
        412,
        200,
    ]
