"""Counts folded over many blocks equal those that plain Python takes from the whole table."""

import math
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genscore.child.feeding.fingerprints import fingerprints
from genscore.child.runtime.streams import Block, in_blocks
from tests.support.samples import sign_of, table
from tests.support.scoring import codes, csv, npz, passing_on, refused, score


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([1, 5, 300, 40_000]), st.integers(2, 4))
def test_classification(seed, rows, classes):
    random = np.random.default_rng(seed)
    x, labels = random.integers(0, 9, (rows, classes)), random.integers(0, classes, rows)
    train, site = random.integers(3, 9, (50, classes)), random.integers(0, 3, rows)
    features = {f"f{column}": x[:, column] for column in range(classes)}
    report = score(
        passing_on(classes),
        csv(**features, site=site, label=labels),
        slice_by="site",
        train=npz(x=train, y=np.zeros(50, int)),
    )

    predicted, inputs = x.argmax(axis=1), list(map(tuple, x.tolist()))
    pairs = Counter(zip(labels.tolist(), predicted.tolist(), strict=True))
    points = set(zip(inputs, labels.tolist(), strict=True))
    assert report.classification.confusion == [[pairs[a, b] for b in range(classes)] for a in range(classes)]
    assert report.generalization.points == len(points)
    assert report.generalization.correct_points == sum(row.index(max(row)) == label for row, label in points)
    seen = set(map(tuple, train.tolist()))
    assert report.train.overlap_rows == sum(row in seen for row in inputs)
    assert [(s.value, s.rows, s.correct) for s in report.slices] == [
        (str(value), (site == value).sum(), (predicted == labels)[site == value].sum()) for value in np.unique(site)
    ]


def test_regression_keeps_its_digits_on_large_labels():
    random = np.random.default_rng(0)
    x = (1e6 + random.normal(size=(40_000, 1)) * 10).astype("f4")
    labels = x[:, 0] + random.normal(size=40_000)
    report, errors = score(passing_on(1), npz(x=x, y=labels), tolerance=1), x[:, 0] - labels
    regression = report.regression
    assert report.holdout.correct == (abs(errors) <= 1).sum()
    assert (regression.mae, regression.rmse, regression.r2) == pytest.approx(
        (abs(errors).mean(), math.sqrt((errors**2).mean()), 1 - (errors**2).mean() / labels.var()), rel=1e-9
    )
    assert len(regression.sample) == 500
    assert set(regression.sample) <= set(zip(labels.tolist(), x[:, 0].tolist(), strict=True))


def test_groups_of_unequal_size():
    holdout = table(100, patient=lambda row: "big" if row < 40 else f"p{row}")
    epsilon = score(sign_of(0), holdout, group="patient").holdout.error_interval.hoeffding.epsilon
    assert epsilon == pytest.approx(math.sqrt(math.log(2 / 0.05) / (2 * 100**2 / (40**2 + 60))))


def test_classes_slices_and_points_count_their_groups():
    """Each bound is Hoeffding's on n² / Σ (rows in a group)², over the rows of that class, slice or set of points."""
    patients = ["big"] * 40 + [f"p{row}" for row in range(60)]
    a = [1] * 10 + list(range(2, 22)) + [-row for row in range(1, 71)]  # the first ten rows are one point
    holdout = csv(a=a, b=[0] * 100, patient=patients, site=["x"] * 50 + ["y"] * 50, label=[1] * 30 + [0] * 70)
    report = score(sign_of(0), holdout, group="patient", slice_by="site", min_recall=0.01, confidence=0.6)

    def margin(rows, squares, risk):
        return math.sqrt(math.log(1 / risk) * squares / (2 * rows**2))

    epsilons = [each.error_interval.hoeffding.epsilon for each in report.slices]
    assert epsilons == pytest.approx([margin(50, 40**2 + 10, 0.2), margin(50, 50, 0.2)])
    assert report.gate.checks[0].bound == pytest.approx(1 - margin(30, 30**2, 0.4))
    lowest_correct_points = report.generalization.low * report.capacity.mec_bits
    assert lowest_correct_points == pytest.approx(91 * (1 - margin(91, 31**2 + 60, 0.2)))


def test_too_many_slices_are_refused_with_the_limit():
    assert "250" in refused("invalid_request", sign_of(0), table(251, id=lambda row: f"key {row}"), slice_by="id")


def test_the_baseline_is_paired_row_by_row():
    paired = score(sign_of(0), table(1000, range(50), range(40, 70)), baseline=sign_of(1)).baseline
    assert (paired.correct, paired.only_model_wrong, paired.only_baseline_wrong) == (970, 40, 20)


def test_a_thousand_classes_give_the_commonest_mistakes_and_no_matrix():
    labels = np.r_[np.arange(1000), [7] * 3]
    x = np.eye(1000, dtype="f4")[np.r_[np.arange(1000), [8] * 3]]
    classification = score(passing_on(1000), npz(x=x, y=labels)).classification
    assert classification.confusion is None
    assert [dict(mistake) for mistake in classification.most_confused] == [{"label": "7", "prediction": "8", "rows": 3}]


def test_predictions_keep_the_holdouts_order(tmp_path):
    score(sign_of(0), csv(a=[1, "", -1], b=[0] * 3, label=["no"] * 3), tmp_path / "p", classes=["no", "yes"])
    assert pq.read_table(tmp_path / "p").drop_columns("score").to_pydict() == {
        "label": ["no"] * 3,
        "prediction": ["yes", None, "no"],
        "correct": [False, False, True],
        "source": [2, 3, 4],
    }


@pytest.mark.parametrize("values", [(0, 1), (-1, 1), (1, 2)])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "i8"])
def test_rows_that_differ_in_few_bits_get_distinct_fingerprints(dtype, values):
    patterns = (np.arange(2**17)[:, None] >> np.arange(17)) & 1
    assert len(np.unique(fingerprints([np.array(values, dtype)[patterns]]))) == 2**17


def test_equal_rows_get_equal_fingerprints():
    hashes = fingerprints([np.float32([[0.0], [-0.0], [0.0]]), np.array([["a"], ["a"], ["b"]], object)])
    assert hashes[0] == hashes[1] != hashes[2]


@given(st.lists(st.integers(1, 30), min_size=1, max_size=10), st.integers(1, 40))
def test_blocks_do_not_depend_on_the_chunks(sizes, block):
    numbers = np.arange(sum(sizes))
    chunks = [Block((-part,), {}, None) for part in np.split(numbers, np.cumsum(sizes)[:-1])]
    expected = [numbers[start : start + block].tolist() for start in range(0, len(numbers), block)]
    assert [(-rows.tensors[0]).tolist() for rows in in_blocks(chunks, block)] == expected


@pytest.mark.parametrize(("prediction", "label", "correct"), [(0.4, 0.3, 1), (1234.6, 1234.5, 1), (0.400001, 0.3, 0)])
def test_a_row_off_by_exactly_the_tolerance_is_correct(prediction, label, correct):
    assert score(passing_on(1), csv(x=[prediction], label=[label]), tolerance=0.1).holdout.correct == correct


def test_the_default_tolerance_is_the_holdouts_for_every_stage():
    holdout, train = csv(x=[0.9, 21.1], label=[0, 20]), csv(x=[0.9, 1000], label=[0, 2000])
    report = score(passing_on(1), holdout, train=train, task="regression")
    assert (report.regression.tolerance, report.holdout.correct, report.train.correct) == (1, 1, 1)


def test_the_regression_sample_covers_repeated_inputs():
    x = np.arange(20_000) % 10
    report = score(passing_on(1), npz(x=x, y=x + np.random.default_rng(0).normal(size=20_000)), tolerance=1)
    assert {prediction for _, prediction in report.regression.sample} == set(range(10))


def test_leaks_and_repeats_are_judged_by_id():
    def customers(first, rows):
        ids = [f"customer {first + row}" for row in range(rows)]
        return csv(key=ids, x=np.arange(rows) % 2 - 0.5, label=np.arange(rows) % 2)

    report = score(passing_on(1), customers(0, 40_000), train=customers(39_990, 50), id="key")
    assert (report.train.overlap_rows, report.generalization.points) == (10, 2)
    assert "duplicate_rows" not in codes(report)


def test_the_most_confident_mistakes_lead_back_to_their_lines():
    x = np.random.default_rng(0).normal(size=200).astype("f4")
    mistakes = score(passing_on(1), csv(x=x, key=range(200), label=(x < 0) * 1), id="key").mistakes
    worst = np.argsort(-abs(x))[:20]
    assert [(each.id, each.source) for each in mistakes] == [(str(row), str(row + 2)) for row in worst]
    assert [each.score for each in mistakes] == pytest.approx(abs(x)[worst])
