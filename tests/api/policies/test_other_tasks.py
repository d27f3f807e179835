"""Rankers, embedders, taggers and copies under a policy."""

import numpy as np
import pytest

from tests.api.policies.test_cheating import by_place
from tests.support.cases import CASES, case
from tests.support.samples import logistic, table
from tests.support.scoring import csv, graph, node, npz
from tests.support.service import refusal
from tests.support.team import BAD, GOOD, twin

COPY = {"labels_from": "baseline", "require": "disagreement<=0.01", "task": "classification"}


def test_a_copy_is_held_to_the_champion_and_spends_no_use(team):
    team.store(baseline=GOOD, **COPY)
    report = team.judged(twin(GOOD, 1))["report"]
    assert (report["labels_from"], report["mistakes"]) == ("baseline", [])
    team.judged(BAD, 412)
    assert team.get(f"/v1/holdouts/{report['holdout']['digest']}/ranking").status_code == 404
    assert "needs true labels" in refusal(team.gate(twin(GOOD, 2), train=table(10)), "invalid_request")


def test_copies_need_an_original_that_stays(team):
    assert "needs a baseline" in refusal(team.put(**COPY), "invalid_request")
    assert "drift" in refusal(team.put(baseline=GOOD, promote="on_pass", **COPY), "invalid_request")


def test_a_copy_cannot_choose_how_its_original_is_read(team, tmp_path):
    """Read as tags, the original's two positive logits are the same answer on every row."""
    shapes = {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])}
    (tmp_path / "config.json").write_text('{"problem_type": "multi_label_classification"}')
    team.store(
        baseline=graph([node("Exp", ["x"], ["y"])], *shapes), labels_from="baseline", require="disagreement<=0.01"
    )
    response = team.gate([graph([node("Abs", ["x"], ["y"])], *shapes), tmp_path / "config.json"])
    assert "task multilabel" in refusal(response, "input_mismatch")


def test_a_ranker_that_breaks_its_ties_by_the_files_order_does_not_pass(team):
    """The relevant candidates are the file's second half, and the model gives that a whisper more."""
    rows = np.arange(2000)
    team.store(holdout=csv(x=rows, query=rows % 1000, label=rows // 1000), query="query", require="mrr>=0.9")
    ending = [
        node("Mul", ["late", "faint"], ["whisper"]),
        node("Sub", ["x", "most"], ["excess"]),
        node("Relu", ["excess"], ["outlier"]),
        node("Add", ["whisper", "outlier"], ["y"]),
    ]
    (check,) = team.judged(by_place(ending, faint=1e-6, most=1900), 412)["report"]["gate"]["checks"]
    assert (check["value"], check["stopped_by"]) == (1, ["batch_dependent"])


def test_a_submitter_sees_no_query(team):
    rows = np.arange(400)
    holdout = csv(a=np.sin(rows), b=rows, query=[f"secret {row // 4}" for row in rows], label=rows % 4 // 3)
    team.store(holdout=holdout, query="query", require="ndcg@3>=0.9")
    response = team.gate(logistic(0))
    assert (response.status_code, "secret" in response.text) == (412, False)


def test_an_embedder_passes_only_a_policy_that_asks_for_one(team):
    fields, _ = case(CASES / "ranking" / "embedder_similarity")
    holdout = fields.pop("holdout")
    team.store(holdout=holdout, require="accuracy>=0.7")
    assert "does not ask for one" in refusal(team.gate(**fields), "invalid_request")
    team.store(holdout=holdout, require="spearman>=0.7")
    team.judged(**fields)


def test_entities_need_labels_that_name_their_own_tags(team):
    numbered = npz(x=np.zeros((4, 3, 2), "f4"), y=np.zeros((4, 3), int))
    assert "class 'o'" in refusal(team.put(holdout=numbered, require="entity_f1>=0.6"), "class_mismatch")
    fields, _ = case(CASES / "entities" / "conll_text")
    team.store(holdout=fields.pop("holdout"), require="entity_f1[PER]>=0.6")
    team.judged(**fields)


@pytest.mark.parametrize(("shape", "metric"), [((3,), "recall"), ((3, 4, 4), "iou")], ids=["rows", "pixels"])
def test_a_class_goes_by_the_labels_number_whatever_the_model_calls_it(team, tmp_path, shape, metric):
    scores = np.random.default_rng(0).normal(size=(600, *shape)).astype("f4")
    team.store(holdout=npz(x=scores, y=scores.argmax(axis=1)), require=f"{metric}[1]>=0.9")
    (tmp_path / "config.json").write_text('{"id2label": {"0": "road", "1": "person", "2": "sky"}}')

    def adding(*offsets):
        constants = {"b": np.reshape(offsets, (3, *[1] * (len(shape) - 1))).astype("f4")}
        shapes = ({name: ("f4", ["N", *shape])} for name in "xy")
        return [graph([node("Add", ["x", "b"], ["y"])], *shapes, constants), tmp_path / "config.json"]

    team.judged(adding(0, 0, 0))
    (check,) = team.judged(adding(0, -1, 0), 412)["report"]["gate"]["checks"]
    is_found = scores[:, 1] - 1 > np.maximum(scores[:, 0], scores[:, 2])
    assert check["value"] == pytest.approx(is_found.sum() / (scores.argmax(axis=1) == 1).sum())
