"""Calibration, a forecast's bias and quantiles: what is off in one direction, and what may be limited from either."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as sk

from genscore import render
from genscore.metrics.quantiles import banded
from genscore.report.headline import headline
from tests.metrics.making import binary, check_of, metrics, regressor
from tests.statistics.test_tight_bounds import best_bet
from tests.support.samples import logistic
from tests.support.scoring import codes, csv, passing_on, refused, score

random = np.random.default_rng(0)
LOGITS = random.normal(-0.5, 1, 4000)
LABELS = (random.random(4000) < special.expit(LOGITS)).astype(int)
SALES = random.uniform(50, 150, 2000)
CENTRES = SALES + random.normal(0, 5, 2000)
BANDS = {"low": CENTRES - 6.4, "middle": CENTRES, "high": CENTRES + 6.4}
QUANTILES = [0.1, 0.5, 0.9]


@pytest.mark.parametrize("shift", [-0.7, 0, 0.7])
@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_calibration_bias_takes_the_worse_side_of_the_tight_bound(shift, method):
    halves = (special.expit(LOGITS + shift) - LABELS + 1) / 2
    worst = max(2 * best_bet(each, np.ones(4000), 0.05) - 1 for each in (halves, 1 - halves))
    check = check_of("calibration_bias<=0.04", binary(LABELS, LOGITS + shift, "logit"), method=method)
    assert (check.verdict, check.guarantee) == ("fail" if shift else "pass", "strict")
    assert check.bound == pytest.approx(worst, abs=1e-5)


@pytest.mark.parametrize("weights", [None, random.lognormal(size=4000)], ids=["plain", "weighted"])
def test_a_bias_of_the_other_sign_is_no_gain_on_the_baseline(weights):
    high, fair, low, twin = (binary(LABELS, LOGITS + shift, "logit") for shift in (0.7, 0, -0.8, 0.01))
    pairs = (fair, high), (low, high), (low, fair)
    checks = [check_of("calibration_bias<=baseline+0.001", *pair, weights) for pair in pairs]
    assert [check.verdict for check in checks] == ["pass", "inconclusive", "fail"]
    assert checks[0].guarantee == ("strict" if weights is None else "approximate")
    assert check_of("calibration_bias<=baseline*0.5", fair, high, weights).verdict == "pass"
    assert check_of("calibration_bias<=baseline+0.06", twin, fair, weights).verdict == "pass"


def test_a_change_in_the_selection_rate_is_strict():
    model, baseline = (binary(LABELS, LOGITS + shift, "logit") for shift in (0.05, 0))
    changes = (model.predictions - 1.1 * baseline.predictions + 1.1) / 2.1
    check = check_of("selection_rate<=baseline*1.1", model, baseline)
    assert (check.verdict, check.guarantee) == ("pass", "strict")
    assert check.bound == pytest.approx(2.1 * best_bet(changes, np.ones(4000), 0.05) - 1.1)
    assert check_of("selection_rate>=baseline*1.2", model, baseline).verdict == "fail"


def test_a_report_says_when_a_model_is_off_in_one_direction():
    holdout = csv(a=LOGITS, b=LOGITS - 0.8, label=LABELS)
    assert "miscalibrated" not in codes(score(logistic(0), holdout))
    (finding,) = (each for each in score(logistic(1), holdout).findings if each.code == "miscalibrated")
    assert f"of {special.expit(LOGITS - 0.8).mean():.0%}, and {LABELS.mean():.1%}" in finding.message
    forecasts = [score(passing_on(1), csv(x=factor * CENTRES, label=SALES), task="regression") for factor in (1, 0.81)]
    assert ["biased" in codes(each) for each in forecasts] == [False, True]


@pytest.mark.parametrize(("factor", "verdicts"), [(0.81, "fail pass"), (1, "pass pass"), (1.2, "pass fail")])
def test_bias_is_limited_from_either_side_with_room_for_unseen_errors(factor, verdicts):
    model = regressor(SALES, factor * CENTRES)
    checks = [check_of(text, model) for text in ("bias>=-0.05", "bias<=0.05")]
    assert [check.verdict for check in checks] == verdicts.split()
    unseen = math.log(20) / 2000 * 10 * sk.root_mean_squared_error(SALES, factor * CENTRES) / SALES.mean()
    spread = stats.sem(factor * CENTRES - (1 + checks[0].value) * SALES) / SALES.mean() * stats.t.isf(0.005, 1999)
    assert [check.bound - check.value for check in checks] == pytest.approx(
        [-unseen - spread, unseen + spread], rel=0.02
    )


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.lists(st.floats(0.01, 0.99), min_size=1, max_size=4, unique=True), st.booleans())
def test_pinball_is_scikit_learns_and_coverage_reaches_from_the_lowest_output_to_the_highest(seed, quantiles, weighted):
    random = np.random.default_rng(seed)
    labels, bands = random.integers(9, size=80) * 1.0, random.integers(9, size=(80, len(quantiles))) * 1.0
    weights = random.lognormal(size=80) if weighted else None
    found = metrics(banded(labels, bands, quantiles), weights=weights)
    losses = [
        sk.mean_pinball_loss(labels, output, alpha=q, sample_weight=weights)
        for q, output in zip(quantiles, bands.T, strict=True)
    ]
    covered = [
        label <= max(row) and (len(row) == 1 or min(row) <= label) for label, row in zip(labels, bands, strict=True)
    ]
    assert found["pinball"].value == pytest.approx(np.mean(losses))
    assert found["coverage"].value == pytest.approx(np.average(covered, weights=weights))
    assert ("mae" in found) == (0.5 in quantiles)


def test_an_endless_band_covers_nothing():
    assert not banded(np.zeros(2), np.array([[-np.inf, np.inf], [np.nan, 1]]), [0.1, 0.9]).correct.any()


def test_a_model_of_quantiles_is_reported_by_its_own_metrics(tmp_path):
    require = ["coverage<=0.85", "coverage>=0.75", "pinball<=baseline*1.1"]
    options = {"quantiles": QUANTILES, "require": require, "max_error": 0.25, "accept": "baseline_is_model"}
    report = score(passing_on(3), csv(**BANDS, label=SALES), tmp_path / "rows", baseline=passing_on(3), **options)
    assert (report.gate.verdict, codes(report)) == ("pass", {"baseline_is_model"})
    assert report.holdout.correct == np.count_nonzero(abs(SALES - CENTRES) <= 6.4)
    assert report.metrics["mae"].value == pytest.approx(sk.mean_absolute_error(SALES, CENTRES), rel=1e-5)
    assert "within" not in render.markdown(report).lower()
    header = next(render.predictions_csv(tmp_path / "rows", full=True))
    assert header.endswith(b'"prediction:0.1","prediction:0.5","prediction:0.9"\n')


def test_a_limit_from_above_is_shown_as_one():
    report = score(passing_on(1), csv(x=BANDS["high"], label=SALES), quantiles=0.9, require="coverage<=0.95")
    lead, (check,) = headline(report), report.gate.checks
    assert (lead.higher_is_better, lead.high, codes(report)) == (False, check.bound, set())
    assert f"at worst {100 * check.bound:.2f}%; limit 95%" in render.markdown(report)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantiles": [0.1, 0.9]}, "it lists 2"),
        ({"quantiles": [10, 50, 90]}, "less than 1"),
        ({"quantiles": [0.1, 0.1, 0.9]}, "the same one twice"),
        ({"quantiles": QUANTILES, "tolerance": 5}, "tolerance does nothing"),
        ({"quantiles": QUANTILES, "task": "classification"}, "quantiles is for regression"),
        ({"quantiles": [0.1, 0.4, 0.9], "require": "mae<=5"}, "0.5 among any quantiles"),
        ({"require": "coverage>=0.8"}, "needs quantiles"),
        ({"require": "bias>=-5"}, "above -2 and below 2"),
        ({"require": "mape<=15"}, "15% is 0.15"),
    ],
)
def test_mistakes_are_refused(options, words):
    assert words in refused("invalid_request", passing_on(3), csv(**BANDS, label=SALES), **options)
