import json
import re
from pathlib import Path

import pytest

import genscore
from genscore.contract.measurement import Relabelling, Runs
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding
from tests.support.measurements import MODEL, classified, measured, paired, regressed, reported, scored

HOLDOUT = scored(1000, 200)
GROUPED = scored(1000, 200, group_size=10)
WITH_STRAY_LABEL = classified({"a": (500, 50), "b": (480, 50), "C": (20, 20)}, unknown=["C"])
RARE = classified({"0": (9900, 120), "1": (100, 40)})
NEVER = classified({"0": (9950, 0), "1": (50, 50)})


def case(name, measurement, expected, **options):
    return pytest.param(measurement, options, expected, id=name)


@pytest.mark.parametrize(
    ("measurement", "options", "expected"),
    [
        case("sound", measured(train=scored(900, 160), validation=scored(), baseline=paired(HOLDOUT, 40, 20)), ""),
        case("sound regression", measured(regressed(), train=regressed()), "", tolerance=1),
        case("a guess", measured(scored(1000, 500)), "not_above_chance!"),
        case("a lead that may be luck", measured(scored(20, 8)), "not_above_chance!"),
        case("the mean", measured(regressed(squared=4000)), "no_better_than_mean!", tolerance=1),
        case("two deviations", measured(regressed(spread=4000)), "wide_tolerance!", tolerance=4),
        case("under two deviations", measured(regressed(spread=4000)), "", tolerance=3.9),
        case("a few repeats", measured(points=(990, 792)), "duplicate_rows"),
        case("many repeats", measured(points=(900, 720)), "duplicate_rows!"),
        case("repeats that group covers", measured(GROUPED, points=(100, 80)), "duplicate_rows", min_recall=0.6),
        case("NaN", measured(scored(non_finite=3)), "non_finite_output!"),
        case("NaN in training", measured(train=scored(non_finite=3)), "non_finite_output!"),
        case("NaN in validation", measured(validation=scored(non_finite=3)), "non_finite_output!"),
        case("NaN in the baseline", measured(baseline=paired(HOLDOUT, 0, 50, non_finite=50)), "non_finite_output!"),
        case("a stray label", measured(WITH_STRAY_LABEL), "unknown_labels!"),
        case("a stray training label", measured(train=WITH_STRAY_LABEL), "unknown_labels!"),
        case("overlap", measured(train=scored(), overlap_rows=1), "train_overlap!"),
        case(
            "memorized",
            measured(scored(1000, 500), train=scored(100, 1)),
            "not_above_chance! memorized_training_set! overfit",
        ),
        case("never fitted", measured(scored(1000, 500), train=scored(100, 2)), "not_above_chance! overfit"),
        case("fitted and general", measured(scored(1000, 40), train=scored(1000, 0)), ""),
        case("overfit", measured(scored(1000, 60), train=scored(1000, 0)), "overfit"),
        case("overfit to a rare class", measured(RARE, train=classified({"0": (9900, 0), "1": (100, 0)})), "overfit"),
        case(
            "more of a hard class",
            measured(
                classified({"0": (1000, 50), "1": (1000, 500)}), train=classified({"0": (1600, 80), "1": (400, 200)})
            ),
            "",
        ),
        case(
            "an equal MAE",
            measured(regressed(wrong=900), train=regressed(wrong=100), validation=regressed(wrong=100)),
            "default_tolerance",
            task="regression",
        ),
        case(
            "twice the MAE",
            measured(regressed(), train=regressed(absolute=250, squared=100)),
            "default_tolerance overfit",
            task="regression",
        ),
        case("a rare class, found", measured(RARE, train=RARE), ""),
        case("a rare class, never found", measured(NEVER, train=NEVER), "not_above_chance! class_never_predicted!"),
        case("runs", measured(runs=Runs(neighbours=150, expected=40)), "errors_in_runs!"),
        case("no tolerance", measured(regressed(spread=0)), "default_tolerance", task="regression"),
        case("files swapped", measured(train=scored(1000, 300)), "train_worse_than_holdout!"),
        case("a lookup table", measured(train=scored(100, 20), mec_bits=101), "capacity_exceeds_training_set"),
        case("just no lookup table", measured(train=scored(100, 20), mec_bits=100, parameters=202), ""),
        case("any labels", measured(train=scored(100, 20), parameters=203), "parameters_exceed_training_set"),
        case("tuned", measured(validation=scored(1000, 150)), "validation_better_than_holdout!"),
        case("lucky validation", measured(validation=scored(100, 15)), ""),
        case("lucky groups", measured(GROUPED, validation=scored(1000, 150)), ""),
        case("harder validation", measured(validation=scored(1000, 300)), ""),
        case("reused", measured(), "holdout_reused!", uses=3, planned_uses=2),
        case("used as planned", measured(), "", uses=2, planned_uses=2),
        case("no plan", measured(), "", uses=50),
        case("itself", measured(baseline=paired(HOLDOUT, 0, 0, digest=MODEL)), "baseline_is_model!"),
        case("a guessing baseline", measured(baseline=paired(HOLDOUT, 0, 300)), "baseline_not_above_chance!"),
        case("grouped pairs", measured(GROUPED, baseline=paired(GROUPED, 40, 20)), "p_value_ignores_groups!"),
        case(
            "one class",
            measured(classified({"a": (100, 0), "b": (0, 0)}), train=scored(100, 0)),
            "single_class! not_above_chance!",
        ),
        case("a class lacking", measured(classified({"a": (50, 5), "b": (50, 0), "c": (0, 0)})), "missing_classes!"),
        case(
            "a class ignored",
            measured(classified({"a": (500, 0), "b": (500, 0), "c": (10, 10)})),
            "class_never_predicted!",
        ),
        case("G cannot exceed 1", measured(mec_bits=1000), "holdout_too_small_for_g"),
        case("G could exceed 1", measured(mec_bits=999), ""),
        case("the risk given as confidence", measured(), "low_confidence!", confidence=0.05),
        case("estimated", measured(estimated=True), "capacity_estimated!"),
    ],
)
def test_each_situation_gets_its_findings_and_no_others(measurement, options, expected):
    """An exclamation mark stands for a warning."""
    findings = reported(measurement, **options).findings
    assert [each.code + "!" * (each.severity == "warning") for each in findings] == expected.split()


def test_a_guess_points_at_how_the_model_is_fed():
    (finding,) = reported(measured(scored(1000, 500))).findings
    assert all(word in finding.message for word in ("order of the columns", "classes", "scaling"))


def test_findings_made_while_measuring_are_merged_once_with_warnings_first():
    dropped = Finding(code="index_column_dropped", severity="info", message="Left out.")
    batches = Finding(code="batch_dependent", severity="warning", message="Rows interact.")
    findings = reported(measured(findings={"holdout": [dropped, batches, dropped]}, estimated=True)).findings
    assert [each.code for each in findings] == ["batch_dependent", "capacity_estimated", "index_column_dropped"]


def test_permuted_classes_come_with_the_value_to_try():
    names = sorted(map(str, range(1000)))
    (finding,) = reported(measured(relabelling=Relabelling(classes=names, correct=990))).findings
    assert (finding.code, "would get 990" in finding.message) == ("classes_look_permuted", True)
    assert json.loads(finding.message.partition("classes=")[2]) == names


def test_repeats_and_overlap_are_worded_by_what_identifies_a_row():
    measurement = measured(points=(500, 400), train=scored(), overlap_rows=10)
    repeats, overlap = (each.message for each in reported(measurement, id="customer").findings)
    assert "500 of the 1,000 values of 'customer'" in repeats
    assert "holds the 'customer' of 10 holdout rows" in overlap
    assert all("with id" in each.message for each in reported(measurement).findings)


def test_a_perfect_model_on_two_groups_is_not_told_that_it_is_fed_wrongly():
    report = reported(measured(scored(140, 0, group_size=70), train=scored(100, 0)), group="camera")
    (finding,) = report.findings
    assert "worth only 2 independent rows" in finding.message
    assert "too few groups" in report.summary


def test_every_kind_of_finding_is_raised_somewhere():
    source = "".join(path.read_text(encoding="utf-8") for path in Path(genscore.__file__).parent.rglob("*.py"))
    assert set(re.findall(r"FindingKind\.(\w+)", source)) == {kind.name for kind in FindingKind}
