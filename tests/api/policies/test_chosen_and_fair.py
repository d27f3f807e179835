"""A chosen threshold, a fair gate and a weak slice's rows, under a policy."""

from xml.etree import ElementTree

import pytest
from scipy import special

from genscore_api.mlflow import outcomes
from genscore_schemas.evaluation import Evaluation
from tests.child.test_choosing_a_threshold import HOLDOUT, LABELS, LOGITS
from tests.support.samples import logistic, table
from tests.support.service import refusal
from tests.support.team import GOOD, statement_of, twin


def test_a_chosen_threshold_is_signed_is_one_use_and_stays_with_the_champion(team):
    rules = {"holdout": HOLDOUT, "choose_threshold": "lowest", "promote": "on_pass"}
    team.store(require="precision>=0.7", **rules)
    first = team.judged(logistic(0))
    threshold = first["report"]["interpretation"]["threshold"]
    assert (threshold < 0.4, first["report"]["holdout"]["uses"]) == (True, 1)
    signed = statement_of(team.get(f"/v1/evaluations/{first['id']}/attestation"))
    assert signed["predicate"]["configuration"][0]["annotations"]["options"] == {"threshold": threshold}
    tags = outcomes.result(Evaluation.model_validate(first), None).tags()
    assert float(tags["genscore.threshold"]) == threshold
    suite = ElementTree.fromstring(team.get(f"/v1/evaluations/{first['id']}/report.xml").text)
    assert float(suite.find(".//property[@name='threshold']").get("value")) == threshold

    team.store(require=["precision>=0.9", "accuracy>=baseline"], **rules)
    second = team.judged(twin(logistic(0), 1))["report"]
    assert second["interpretation"]["threshold"] > 0.5
    assert second["baseline"]["correct"] == ((special.expit(LOGITS) > threshold) == LABELS).sum()


@pytest.mark.parametrize(
    "option",
    [
        {"min_slice_rows": 999},
        {"method": "normal"},
        {"choose_threshold": "lowest"},
        {"quantiles": 0.01},
        {"max_bytes": 9999},
    ],
    ids=str,
)
def test_a_pipeline_cannot_loosen_a_fair_gate(team, option):
    holdout = table(2000, range(1, 2000, 4), sex=lambda row: "fm"[row // 2 % 2])
    team.store(holdout=holdout, slice_by="sex", require="difference(recall)<=0.1 by sex")
    assert "for the policy to decide" in refusal(team.gate(GOOD, **option), "invalid_request")
    assert team.judged(GOOD, 412)["verdict"] == "fail"


def test_a_weak_slices_rows_are_not_for_a_submitter(team):
    holdout = table(2000, range(0, 2000, 5), who=lambda row: "abcd"[row % 5 - 1] if row % 5 else "secret")
    team.store(holdout=holdout, ignore="who", find_slices="true", require="accuracy>=0.5")
    evaluation = team.judged(GOOD)
    address = f"/v1/evaluations/{evaluation['id']}"
    assert "secret" not in str(evaluation)
    assert team.http.get(f"{address}/predictions.csv?weak_slice=1", headers=team.ci).status_code == 403

    assert f'href="{address}/predictions.csv?weak_slice=1&amp;full=true"' in team.get(f"{address}/report.html").text
    assert len(team.get(f"{address}/predictions.csv", weak_slice=1).text.splitlines()) == 1 + 400
    for format_, number in (("csv", 0), ("csv", 2), ("parquet", 2)):
        refusal(team.get(f"{address}/predictions.{format_}", weak_slice=number), "invalid_request")
