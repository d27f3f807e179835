"""A ranker, from the file to the gate and the predictions."""

import io
import math

import numpy as np
import pandas as pd
import pytest

from genscore import render
from tests.support.scoring import codes, csv, graph, node, refused, score

RANDOM = np.random.default_rng(0)
# 300 queries of 4 candidates, far apart. Column a puts the relevant one first; b does so for 180, and else second.
QUERY, PLACE = np.arange(1200) % 300, np.arange(1200) // 300
A = (4 - PLACE + RANDOM.random(1200) / 2).round(7)
B = np.where((QUERY % 5 < 2) & (PLACE == 1), 9, A)
COLUMNS = {"a": A, "b": B, "query": QUERY, "label": (PLACE == 0) * 2}


def weighing(*weights, ending=("Identity", {})):
    """Its scores are the features times a matrix."""
    matrix = np.array(weights, "f4").reshape(2, -1)
    nodes = [node("MatMul", ["x", "w"], ["z"]), node(ending[0], ["z"], ["y"], **ending[1])]
    return graph(nodes, {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", matrix.shape[1]])}, {"w": matrix})


GOOD, POOR, CONSTANT = weighing(1, 0), weighing(0, 1), weighing(0, 0)
POOR_NDCG = 0.6 + 0.4 / math.log2(3)


def ranked(model=GOOD, columns=None, **options):
    return score(model, csv(**COLUMNS | (columns or {})), query="query", **options)


def test_against_a_baseline():
    report = ranked(baseline=POOR, require="ndcg@3>=baseline-0.01")
    assert (report.gate.verdict, report.holdout.rows, report.holdout.correct) == ("pass", 300, 300)
    assert (report.metrics["ndcg@3"].baseline.value, report.metrics["disagreement"].value) == pytest.approx(
        (POOR_NDCG, 0.4)
    )
    assert "on 300 holdout queries" in report.summary
    assert ranked(POOR, baseline=GOOD, require="ndcg@3>=baseline-0.01").gate.verdict == "fail"


def test_the_query_is_the_unit_of_a_bound():
    (check,) = ranked(POOR, max_error=0.45, method="hoeffding").gate.checks
    assert check.bound == pytest.approx(0.4 + math.sqrt(math.log(20) / 600))
    assert f"a holdout of {check.rows_needed} queries" in check.message


def test_slices_weights_and_groups_go_by_query():
    columns = {"site": QUERY % 5 < 2, "weight": 1 + (QUERY % 5 < 2), "user": QUERY // 2}
    report = ranked(POOR, columns, slice_by="site", weight="weight", group="user", require="mrr>=0.4 in each slice")
    assert [(each.rows, each.metrics["mrr"].value) for each in report.slices] == [(180, 1), (120, 0.5)]
    assert (report.metrics["mrr"].value, report.holdout.effective_rows) == pytest.approx((300 / 420, 150))


@pytest.mark.parametrize("option", ["slice_by", "weight", "group"])
def test_a_column_that_varies_within_a_query_is_refused(option):
    holdout = csv(**COLUMNS, other=1 + (np.arange(1200) == 607))
    assert "query '7' differ in" in refused("invalid_request", GOOD, holdout, query="query", **{option: "other"})


@pytest.mark.parametrize(
    ("code", "column", "cell", "words"),
    [
        ("input_mismatch", "query", " ", "the query is empty"),
        ("input_mismatch", "query", "NA", "the query is marked as missing"),
        ("label_missing", "label", -1, "negative"),
    ],
)
def test_a_bad_cell_names_its_line(code, column, cell, words):
    cells = [cell if row == 700 else each for row, each in enumerate(COLUMNS[column])]
    said = refused(code, GOOD, csv(**COLUMNS | {column: cells}), query="query")
    assert "line 702" in said
    assert words in said


def test_queries_without_a_relevant_candidate_are_left_out_and_keep_their_lines(tmp_path):
    report = ranked(POOR, {"label": (PLACE == 0) * (QUERY >= 37)}, predictions=tmp_path / "predictions")
    assert report.holdout.rows == 263
    assert "37 queries without a relevant candidate did not count." in report.interpretation.notes
    lines = pd.read_csv(io.BytesIO(b"".join(render.predictions_csv(tmp_path / "predictions"))))
    assert list(lines) == ["row", "query", "label", "score", "rank", "correct"]
    assert lines["rank"].equals(lines.groupby("query").score.rank(ascending=False).astype(int))
    assert (lines["query"].tolist(), lines.correct.isna().tolist()) == (QUERY.tolist(), (QUERY < 37).tolist())
    worst = report.mistakes[0]
    assert (worst.id, worst.row, worst.source, worst.label, worst.prediction) == ("40", 341, "342", "1", "0")


def test_a_file_without_any_relevant_candidate_is_refused():
    assert "Every relevance is 0" in refused(
        "label_missing", GOOD, csv(**COLUMNS | {"label": 0 * QUERY}), query="query"
    )


def test_a_limit_that_chance_meets_is_said_and_stops_only_a_model_at_chance():
    good, constant = (ranked(model, require="recall@10>=0.9") for model in (GOOD, CONSTANT))
    assert (good.gate.verdict, "limit_met_by_chance" in codes(good)) == ("pass", True)
    assert constant.gate.checks[0].stopped_by == ["not_above_chance"]
    assert "limit_met_by_chance" not in codes(ranked(require="recall@1>=0.9"))


def test_beating_a_baseline_at_chance_proves_little():
    report = ranked(POOR, baseline=CONSTANT, require="mrr>=baseline")
    assert report.metrics["mrr"].baseline.value == pytest.approx((1 + 1 / 2 + 1 / 3 + 1 / 4) / 4)
    assert report.gate.checks[0].stopped_by == ["baseline_not_above_chance"]


def test_copies_of_a_query_under_other_names_do_not_earn_a_pass():
    first = QUERY % 10 + 300 * PLACE
    report = ranked(columns={"a": A[first], "b": B[first]}, require="mrr>=0.95")
    assert report.gate.checks[0].stopped_by == ["duplicate_rows"]


def test_a_query_has_leaked_if_its_relevant_candidate_has():
    is_kept = ((PLACE == 0) & (QUERY < 30)) | (PLACE == 3)
    report = ranked(train=csv(**{name: cells[is_kept] for name, cells in COLUMNS.items()}), require="mrr>=0.9")
    assert (report.train.overlap_rows, report.gate.checks[0].stopped_by) == (30, ["train_overlap"])


@pytest.mark.parametrize("ending", [("Identity", {}), ("Softmax", {"axis": 1})], ids=["logits", "probabilities"])
def test_a_classifier_ranks_by_its_positive_class(ending):
    assert ranked(weighing(1, 1, -1, 0, ending=ending)).metrics["ndcg@10"].value == pytest.approx(POOR_NDCG)
    of_three = weighing(0, 0, 0, 0, 0, 1, ending=ending)
    assert "positive_class" in refused("invalid_request", of_three, csv(**COLUMNS), query="query")
    assert ranked(of_three, positive_class=2).metrics["ndcg@10"].value == pytest.approx(POOR_NDCG)


def test_without_labels_the_baselines_top_candidate_is_the_relevant_one():
    report = ranked(POOR, baseline=GOOD, labels_from="baseline")
    assert (report.holdout.correct, report.metrics["disagreement"].value, report.metrics["mrr"].value) == (
        180,
        0.4,
        0.8,
    )
    tied = ranked(GOOD, baseline=CONSTANT, labels_from="baseline")
    assert (tied.holdout.correct, tied.metrics["disagreement"].value) == (0, 1)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"task": "ranking"}, "needs query"),
        ({"query": "query", "tolerance": 1}, "is for"),
        ({"query": "query", "find_slices": True}, "find_slices"),
        ({"query": "query", "features": ["a", "query"]}, "also as the label or among features"),
        ({"query": "query", "positive_class": "1"}, "has no classes"),
        ({"query": "query", "require": "ndcg>=0.5"}, "ndcg@10>=0.9"),
        ({"query": "query", "require": "recall@0>=0.5"}, "recall@10>=0.9"),
        ({"query": "query", "require": "recall>=0.5"}, "does not fit ranking"),
        ({"query": "qurey"}, "Did you mean 'query'"),
    ],
)
def test_a_mistaken_request(options, named):
    assert named in refused("invalid_request", GOOD, csv(**COLUMNS), **options)


def test_a_ranking_metric_needs_query():
    """Without it a ranker looks like a regressor, and would be asked for a tolerance."""
    assert "needs query" in refused("invalid_request", GOOD, csv(**COLUMNS), ignore="query", require="ndcg@5>=0.5")


def test_a_column_named_relevance_is_the_label():
    report = score(POOR, csv(a=A, b=B, query=QUERY, Relevance=COLUMNS["label"]), query="query")
    assert report.metrics["ndcg@10"].value == pytest.approx(POOR_NDCG)


def test_a_query_is_known_by_its_ids_under_another_number():
    rows = {"row": np.arange(1200)}
    renumbered = csv(**COLUMNS | rows | {"query": QUERY + 1000})
    assert ranked(columns=rows, id="row", train=renumbered, max_overlap=0.01).gate.checks[0].value == 1
    first = QUERY % 10 + 300 * PLACE
    copies = ranked(columns={"a": A[first], "b": B[first], "row": first}, id="row", require="mrr>=0.9")
    assert copies.gate.checks[0].stopped_by == ["duplicate_rows"]
    assert "duplicate_rows" not in codes(ranked(columns={"item": PLACE}, id="item"))
