import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from genscore_schemas.report import Report
from tests.support.measurements import classified, measured, paired, regressed, reported, scored, sliced
from tests.support.scoring import graph, node, npz, score

shares = st.floats(0, 1, exclude_min=True, exclude_max=True)
sizes = st.sampled_from([0, 1e-300, 1, 1e150, 1e160, 1e308])
counts = st.integers(1, 10**9).flatmap(lambda rows: st.tuples(st.just(rows), st.integers(0, rows)))


def test_sections_that_do_not_apply_are_null():
    report = reported()
    absent = {name for name, section in report if section is None}
    of_other_tasks = {"regression", "answers", "targets"}
    of_other_files = {"train", "shift", "validation", "baseline"}
    of_options = {"baseline_column", "labels_from", "mean_over", "weight", "slices", "weak_slices", "gate"}
    assert absent == of_other_tasks | of_other_files | of_options
    assert (report.task, report.findings, report.classification.top_k) == ("classification", [], None)


def test_the_holdout_and_its_classes():
    holdout = classified({"cat": (60, 6), "dog": (40, 20), "eel": (0, 0), "fox": (0, 0)}, top_k_correct=90)
    report = reported(measured(holdout), top_k=2, uses=4, confidence=0.9)
    score, classes = report.holdout, report.classification
    assert (score.error, score.accuracy, score.majority_share, score.uses) == (0.26, 0.74, 0.6, 4)
    assert score.error_interval.exact.high == pytest.approx(stats.beta.ppf(0.95, 27, 74))
    scores = [(each.recall, each.precision) for each in classes.classes]
    assert scores == [(0.9, 1), (0.5, 20 / 26), (None, 0), (None, None)]
    assert classes.balanced_accuracy == pytest.approx(0.7)
    assert dict(classes.top_k) == {"k": 2, "rows": 100, "correct": 90, "error": 0.1}


def test_regression():
    report = reported(measured(regressed(100, 10, absolute=50, squared=400, spread=1600)), tolerance=1)
    assert (report.task, report.classification, report.holdout.majority_share) == ("regression", None, None)
    assert (report.regression.mae, report.regression.rmse, report.regression.r2) == (0.5, 2, 0.75)


def test_the_other_sets_and_the_baseline():
    holdout, train = scored(1000, 200), classified({"no": (300, 10), "yes": (100, 10)})
    others = {"train": train, "overlap_rows": 7, "validation": scored(100, 25), "baseline": paired(holdout, 40, 20)}
    report = reported(measured(holdout, **others))
    bits = 400 * stats.entropy([3, 1], base=2)
    assert dict(report.train) == pytest.approx(
        {"rows": 400, "correct": 380, "error": 0.05, "gap": 0.15, "overlap_rows": 7, "label_bits": bits, "bound": None}
        | {"g": 380 / 3, "g_information": (bits - 400 * stats.entropy([19, 1], base=2)) / 3}
    )
    assert report.validation.gap == pytest.approx(-0.05)
    baseline = report.baseline
    assert (baseline.correct, baseline.error, baseline.p_value) == pytest.approx((820, 0.18, 0.013489), abs=1e-6)


def test_each_slice_has_the_interval_of_its_own_rows():
    slices = sliced("site", {"north": (1000, 200)}) + sliced("ward", {"east": (1000, 200)}, group_size=10)
    north, east = (each.error_interval for each in reported(measured(slices=slices)).slices)
    assert (north.exact.high, east.hoeffding.epsilon) == pytest.approx((0.226159, 0.135810), abs=1e-6)
    assert east.exact is None


def test_planned_uses_leaves_the_reported_intervals_alone():
    assert reported(planned_uses=100, max_error=0.5).holdout == reported().holdout


def test_the_size_does_not_grow_with_the_rows():
    small, large = (len(reported(measured(scored(rows, rows // 5))).model_dump_json()) for rows in (10**3, 10**9))
    assert large < small + 300


def test_findings_and_summary_stay_short_with_a_thousand_classes():
    holdout = classified({f"class {index} " * 50: (index % 2 * 20, index % 2 * 20) for index in range(1000)})
    report = reported(measured(holdout), min_recall=0.5, method="exact")
    assert max(len(report.summary), *(len(finding.message) for finding in report.findings)) < 1000


def test_a_users_long_text_is_cut_and_stays_distinct():
    values = {"x" * 100_000 + str(number): (10, 1) for number in range(100)}
    report = reported(measured(slices=sliced("site", values)), slice_by=["site"], max_slice_error=0.1)
    assert len({part.value for part in report.slices}) == 100
    assert len(report.model_dump_json()) < 100_000


def assert_survives_json(report):
    text = json.dumps(report.model_dump(), allow_nan=False)
    assert Report.model_validate_json(text) == report


@given(st.lists(counts, min_size=1, max_size=4), counts, shares, shares, st.integers(0, 2**53), st.data())
def test_any_classification_gives_valid_json(classes, other, limit, confidence, mec_bits, data):
    group_size = data.draw(st.sampled_from([None, 1, 50]))
    method = "hoeffding" if group_size else data.draw(st.sampled_from(["hoeffding", "exact"]))
    holdout = classified({str(i): each for i, each in enumerate(classes)} | {"absent": (0, 0)}, group_size=group_size)
    correct_points = data.draw(st.integers(min(1, holdout.correct), holdout.correct))
    measurement = measured(
        holdout,
        mec_bits=mec_bits,
        points=(holdout.rows - holdout.correct + correct_points, correct_points),
        train=scored(*other),
        validation=scored(*other),
        baseline=paired(holdout, holdout.rows - holdout.correct, holdout.correct),
        slices=sliced("site", {"north": other}, group_size=group_size),
    )
    checks = ["max_error", "min_g", "min_recall", "max_slice_error", "max_gap", "max_overlap", "max_error_increase"]
    options = {"confidence": confidence, "method": method, "planned_uses": data.draw(st.integers(1, 10**9))}
    assert_survives_json(reported(measurement, slice_by=["site"], **options, **dict.fromkeys(checks, limit)))


@settings(max_examples=15)
@given(sizes, sizes)
def test_any_regression_gives_valid_json(label, prediction):
    rows = npz(x=np.float64([[prediction], [0], [-prediction]]), y=np.float64([label, 1, 0]))
    model = graph([node("Identity", ["x"], ["y"])], {"x": ("f8", ["N", 1])}, {"y": ("f8", ["N", 1])})
    assert_survives_json(score(model, rows, train=rows, baseline=model, require="mae<=baseline"))


def test_the_training_bound_solves_its_equation_and_is_null_where_it_proves_nothing():
    def bound(bits, holdout=None, **options):
        return reported(measured(holdout, train=scored(50_000, 5000), description_bits=bits), **options).train.bound

    divergence = stats.entropy([0.1, 0.9], [bound(800).high, 1 - bound(800).high])
    assert 50_000 * divergence == pytest.approx(800 * math.log(2) + math.log(20))
    assert [bound(10**6), bound(None), bound(800, scored(group_size=5), group="patient")] == [None] * 3
