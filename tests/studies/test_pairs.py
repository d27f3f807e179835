"""Two classes of which neither is positive are compared row by row, as they are when one of them is."""

from contextlib import nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.special import expit

from genscore.studies.pairs import PairedTest, stored_rows
from tests.support.scoring import graph, node, npz, passing_on, score

RANDOM = np.random.default_rng(0)
IS_FRAUD = RANDOM.random(3000) < 0.2
LABELS = np.where(IS_FRAUD, "fraud", "ok")
GOOD = RANDOM.normal(1.5 * IS_FRAUD) - 2
WORSE, ALIKE = (GOOD + RANDOM.normal(0, noise, 3000) for noise in (0.6, 0.01))
SIGMOID = graph([node("Sigmoid", ["x"], ["y"])], {"x": ("f4", ["N", 1])}, {"y": ("f4", ["N", 1])})
METRICS = ["roc_auc", "log_loss", "brier"]


@pytest.fixture
def evaluated(tmp_path):
    def evaluate(name, model, x, classes=("ok", "fraud")):
        report = score(model, npz(x=x, y=LABELS), tmp_path / name, classes=list(classes))
        return name, stored_rows(report)

    return evaluate


@pytest.fixture
def beats(tmp_path):
    def compare(best, other, metric):
        assert metric in best[1].metrics.keys() & other[1].metrics
        return PairedTest(*best, metric, lambda name: nullcontext(tmp_path / name), 0.95).clearly_beats(*other)

    return compare


def round_to_single_precision(path):
    """Release 1.1.0 stored the scores so."""
    table = pq.read_table(path)
    pq.write_table(table.drop_columns("score").append_column("score", table["score"].cast(pa.float32())), path)


@pytest.mark.parametrize("model", [SIGMOID, passing_on(1)], ids=["a probability", "a logit"])
def test_the_order_the_spelling_and_the_scale_make_no_difference(evaluated, beats, model):
    best = evaluated("best", SIGMOID, GOOD)
    worse, alike = (evaluated(name, model, -x, ["Fraud", "OK"]) for name, x in (("worse", WORSE), ("alike", ALIKE)))
    assert [(beats(best, worse, key), beats(worse, best, key), beats(best, alike, key)) for key in METRICS] == [
        (True, False, False)
    ] * 3


def test_the_file_has_the_score_of_the_prediction(evaluated, tmp_path):
    evaluated("rows", SIGMOID, GOOD)
    assert pq.read_table(tmp_path / "rows")["score"].to_numpy() == pytest.approx(expit(abs(GOOD)), abs=1e-6)


def test_a_row_without_a_score_counts_against_its_model(evaluated, beats):
    best, gappy = evaluated("best", SIGMOID, GOOD), evaluated("gappy", SIGMOID, np.r_[[np.nan] * 60, GOOD[60:]])
    assert [beats(best, gappy, key) for key in METRICS] == [True] * 3


def test_scores_in_single_precision_are_compared(evaluated, beats, tmp_path):
    best, worse = evaluated("best", SIGMOID, GOOD), evaluated("worse", SIGMOID, WORSE)
    for name in ("best", "worse"):
        round_to_single_precision(tmp_path / name)
    assert [beats(best, worse, key) for key in METRICS] == [True] * 3


def test_scores_that_rounding_has_tied_are_not(evaluated, beats, tmp_path):
    tiny = expit(WORSE - 20)
    best, confident = evaluated("best", SIGMOID, GOOD), evaluated("tied", passing_on(2), np.c_[1 - tiny, tiny])
    assert beats(best, confident, "roc_auc") is True
    round_to_single_precision(tmp_path / "tied")
    assert beats(best, confident, "roc_auc") is None
