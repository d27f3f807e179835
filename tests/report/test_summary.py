import re

import pytest

from genscore.findings import FindingKind
from tests.support.measurements import MODEL, classified, measured, paired, regressed, reported, scored

HOLDOUT = scored(1000, 200)


def sentences(report):
    first, second = re.split(r"(?<=\.) ", report.summary)
    return first, second


def test_a_sound_result():
    assert sentences(reported()) == (
        "The model is right on 80% of 1,000 holdout rows; on new data of the same kind, "
        "expect 75.7% to 84.3% (95% confidence).",
        "G is 267: 800 distinct holdout rows right, over 3 bits of capacity.",
    )
    assert "77.4% to 82.4%" in reported(method="exact").summary


def test_regression_names_the_tolerance():
    assert "is within 0.25 of the label on 80%" in reported(measured(regressed()), tolerance=0.25).summary


@pytest.mark.parametrize(
    ("options", "opening"),
    [
        ({"max_error": 0.24}, "The model passes the gate on max_error with 95% confidence: on 1,000 holdout rows, the"),
        ({"max_mec": 3}, "The model passes the gate, which sets no limit on error:"),
        ({"max_error": 0.23, "max_mec": 2}, "The model fails the gate on max_mec: the capacity is 3 bits"),
        ({"max_error": 0.21}, "The gate is inconclusive on max_error: the error is 20% and could be 22.2%"),
        ({"max_error": 0.22, "min_recall": 0.79}, "The gate is inconclusive on min_recall (and 1 other check):"),
    ],
    ids=str,
)
def test_the_verdict_leads(options, opening):
    assert sentences(reported(**options))[0].startswith(opening)


@pytest.mark.parametrize(
    ("measurement", "options", "phrase"),
    [
        (measured(scored(1000, 500)), {}, "G (167) misleads here, because the model is not clearly better"),
        (measured(scored(1000, 500)), {"min_g": 1}, "classes and scaling; G is 167, with a MEC of 3 bits."),
        (measured(classified({"a": (30, 0), "b": (0, 0)})), {}, "G (10) misleads here, because no model can"),
        (measured(regressed(squared=5000)), {"tolerance": 1}, "misleads here, because the model is no closer"),
        (measured(regressed()), {"tolerance": 100}, "misleads here, because the tolerance is so wide"),
        (measured(train=scored(), overlap_rows=300, mec_bits=500), {}, "only through rows seen in training"),
        (measured(mec_bits=8000), {}, "G is 0.1, with a MEC of 8,000 bits."),
        (measured(mec_bits=900), {}, "over 900 bits of capacity; more holdout rows would raise it"),
        (measured(mec_bits=900), {"max_error": 0.5}, "G is 0.889, with a MEC of 900 bits."),
        (measured(train=scored(600, 120)), {}, "G is 160 on the training set, and on the holdout G is 267: 800"),
        (measured(train=scored(600, 120)), {"max_error": 0.5}, "G is 160 on the training set and 267 on the holdout,"),
        (measured(regressed(wrong=1000)), {"tolerance": 0.1}, "G is 0, with a MEC of 3 bits."),
        (measured(mec_bits=800), {}, "G is 1: 800 distinct holdout rows right, over 800 bits of capacity."),
        (measured(mec_bits=799), {}, "G is 1.001"),
        (measured(mec_bits=0), {}, "There is no G"),
        (measured(scored(1000, 500), mec_bits=0), {}, "and the model is not clearly better"),
    ],
)
def test_it_says_what_g_means_and_when_it_misleads(measurement, options, phrase):
    assert phrase in sentences(reported(measurement, **options))[1]


@pytest.mark.parametrize(
    ("measurement", "options", "phrase"),
    [
        (measured(estimated=True), {"max_mec": 3}, "only an estimate, so G may be wrong"),
        (
            measured(baseline=paired(HOLDOUT, 0, 100, non_finite=150)),
            {"max_error_increase": 0},
            "the baseline gives NaN or infinity for 150 holdout rows, which makes it easier to beat",
        ),
        (measured(baseline=paired(HOLDOUT, 0, 0, digest=MODEL)), {"max_error_increase": 0.1}, "the same file"),
        (measured(train=scored(1000, 600)), {"max_gap": 0}, "does worse on its training set"),
        (measured(train=scored(), overlap_rows=400), {"max_error": 0.3}, "40% of the holdout is also in the training"),
        (
            measured(classified({"a": (500, 5), "b": (500, 0), "c": (0, 0)})),
            {"min_recall": 0.9},
            "no rows of 1 class of the model, which min_recall therefore did not check",
        ),
        (measured(), {"max_error": 0.3, "planned_uses": 1, "uses": 2}, "has now been used 2 times"),
        (measured(), {"max_error": 0.21, "confidence": 0.05}, "the confidence is set to only 5%"),
        (
            measured(findings={"holdout": [FindingKind.batch_dependent.found("Rows interact.")]}),
            {"max_error": 0.3},
            "depends on the other rows in its batch",
        ),
    ],
)
def test_a_warning_is_named_once_and_still_when_it_is_accepted(measurement, options, phrase):
    stopped = reported(measurement, **options)
    assert stopped.summary.count(phrase) == 1
    report = reported(measurement, **options, accept=[finding.code for finding in stopped.findings])
    assert report.gate.verdict == "pass"
    assert sentences(report)[1].startswith("Take care: ")
    assert phrase in report.summary


def test_column_order_is_not_suspected_of_a_model_that_fits_its_training_set():
    guess = scored(1000, 500)
    assert "column order" in reported(measured(guess)).summary
    assert "column order" not in reported(measured(guess, train=scored(100, 0))).summary


def test_many_warnings_are_counted_and_g_is_still_explained():
    codes = ["batch_dependent", "empty_feature", "layout_doubtful", "category_codes", "training_mode"]
    findings = {"holdout": [FindingKind[code].found("Odd.") for code in codes]}
    caution = sentences(reported(measured(scored(1000, 500), findings=findings)))[1]
    assert "in the other layout; the findings hold 2 more warnings; G (167) misleads" in caution


def test_overfitting_leads_and_nothing_is_said_of_generalizing():
    measurement = measured(scored(1000, 300), train=scored(1000, 0))
    overfits = "he model overfits (0% error in training, 30% on the holdout)"
    assert reported(measurement).summary.startswith(f"T{overfits}: it is right on 70%")
    assert sentences(reported(measurement, max_error=0.4))[1].startswith(f"Take care: t{overfits}")
    assert not re.search("generaliz|memoriz", reported(measurement).summary)
