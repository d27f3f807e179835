"""`genscore policy` and `genscore evaluate --policy`, as an admin and a submitter use them."""

import json
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.corpus import case
from tests.support.service import digest_of

STORE = ("policy", "store", "fraud", "holdout.csv")
GATE = ("evaluate", "--policy", "fraud", "model.onnx")


@pytest.mark.parametrize(
    ("limit", "status", "headline"), [(0.3, 0, "Gate passed"), (0.21, 1, "Gate inconclusive"), (0.1, 1, "Gate failed")]
)
def test_a_submitter_gets_the_status_and_the_files_of_any_gate(admin, ci, limit, status, headline):
    admin(*STORE, "--max-error", limit)
    run = ci(*GATE, "--markdown", "report.md", "--junit", "report.xml", "--html", "report.html")
    assert (run.status, run.out.splitlines()[0], run.err) == (status, headline, "")
    assert [headline in Path(name).read_text() for name in ("report.md", "report.html")] == [True, True]
    assert ("<failure" in Path("report.xml").read_text()) == bool(status)


def test_a_submitter_sends_a_model_of_several_files_even_if_the_service_has_them(admin, ci):
    dynamo = case("mlp_dynamo")
    admin("policy", "store", "fraud", dynamo.holdout, "--max-error", 0.1, "--baseline", dynamo.model[0])
    report = json.loads(ci("evaluate", "--policy", "fraud", dynamo.model[0], "--json").out)
    assert report["holdout"]["correct"] == dynamo.expected["correct"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["holdout.csv"], "holdout"),
        (["--baseline", "model.onnx"], "baseline"),
        (["--max-error", 0.9], "max_error"),
        (["--max-gap", 0.9], "max_gap"),
        (["--strict"], "strict"),
        (["--accept", "train_overlap"], "accept"),
        (["--options", "loose.json"], "confidence"),
        (["--features", "b", "--features", "a"], "features"),
    ],
)
def test_a_refusal_names_what_the_policy_decides(admin, ci, arguments, named):
    Path("loose.json").write_text('{"confidence": 0.5}')
    admin(*STORE, "--max-error", 0.1, "--features", "a", "--features", "b")
    run = ci(*GATE, *arguments)
    assert (run.status, run.out, f"{named} is for the policy to decide" in run.err) == (2, "", True), run.err


def test_only_those_who_may_see_rows_get_predictions(admin, ci):
    admin(*STORE, "--max-error", 0.3)
    refused = ci(*GATE, "--predictions", "rows.csv")
    assert (refused.status, "predictions" in refused.err, "role submitter" in refused.err) == (2, True, True)
    assert "no attestation" in ci("policy", "attestation", "fraud", "model.onnx").err, "the model was not judged"
    assert admin(*GATE, "--predictions", "rows.csv").status == 0
    assert len(Path("rows.csv").read_text().splitlines()) == 1001


def test_a_policy_needs_a_service_and_any_other_evaluation_a_holdout(genscore, guarded, monkeypatch):
    runs = [genscore(*GATE), genscore("evaluate", "model.onnx")]
    monkeypatch.setenv("GENSCORE_URL", guarded.url)
    runs.append(genscore(*GATE))
    for run, words in zip(runs, ["no --server", "HOLDOUT is missing", "needs a valid token"], strict=True):
        assert (run.status, words in run.err) == (2, True), run.err


def test_a_policy_is_stored_read_and_deleted(admin, ci):
    Path("policy.json").write_text('{"require": ["accuracy>=0.7"], "promote": "on_pass"}')
    first = json.loads(admin(*STORE, "--options", "policy.json", "--max-gap", 0.2, "--json").out)
    assert (first["limits"], first["promote"]) == (["accuracy>=0.7", "max_gap 0.2"], "on_pass")
    assert first["holdout"] == digest_of(Path("holdout.csv").read_bytes())
    assert admin(*STORE, "--max-error", 0.3, "--mlflow-model", "a\x1b[2Jb").out.endswith("a\\x1b[2Jb\n")
    assert ci(*STORE, "--max-error", 0.9).err.startswith("Error (forbidden)")
    assert ci("policy", "list").out == "fraud, version 2: max_error 0.3\n"
    assert first["digest"] in ci("policy", "show", "fraud", "--version", 1).out
    assert [admin("policy", "delete", "fraud").status for _ in range(2)] == [0, 2]
    assert json.loads(ci("policy", "list", "--json").out) == {"items": []}
    assert "no policy 'fraud'" in ci(*GATE).err


def test_a_limit_that_the_holdout_cannot_prove_is_a_warning(admin):
    run = admin(*STORE, "--max-error", 0.0001)
    assert (run.status, run.err.startswith("Warning (cannot_pass)")) == (0, True)


def test_a_promoted_model_stays_the_champion_of_the_next_version(admin, ci):
    against_the_champion = (*STORE, "--require", "accuracy>=baseline-0.05")
    assert admin(*against_the_champion).status == 2
    admin(*STORE, "--max-error", 0.3)
    champion = f"model.onnx, {digest_of(samples.sign_of(0))}"
    assert champion in admin("policy", "promote", "fraud", ci(*GATE).evaluation).out
    assert champion in admin(*against_the_champion).out


def test_a_revoked_model_has_no_attestation_and_cannot_pass(admin, ci):
    admin(*STORE, "--max-error", 0.3)
    evaluation = ci(*GATE).evaluation
    assert admin("policy", "revoke", evaluation, "--reason", "A leak.").status == 0
    for run in (ci("policy", "attestation", "fraud", "model.onnx"), ci(*GATE, "--json")):
        assert (run.status, "A leak." in run.err) == (1, True)


@pytest.mark.parametrize("name", ["..", "a/gate", "a?version=1"])
def test_a_name_leads_to_no_other_route(admin, name):
    assert "cannot be the name of a policy" in admin("policy", "show", name).err
