"""Situations from the field, metrics, and several answers per row, each against its source framework's answers."""

import re

import pytest

from genscore.errors import GenscoreError
from tests.support.cases import case, folders_of
from tests.support.scoring import score

# These say that a result is poor, but not why.
GENERAL_WARNINGS = {
    *("not_above_chance", "class_never_predicted", "missing_classes", "duplicate_rows", "unknown_labels"),
    *("no_better_than_mean", "capacity_estimated"),
}


def folders(*topics):
    return pytest.mark.parametrize("folder", folders_of(*topics), ids=lambda folder: folder.name)


def counts(report):
    return report.holdout.rows, report.holdout.correct


@folders("field")
def test_the_right_count_or_the_cause(folder):
    fields, expected = case(folder)
    wanted = expected["rows"], expected["correct"]
    try:
        report = score(**fields)
        warnings = [each for each in report.findings if each.severity == "warning"]
        causes = [each.message for each in warnings if each.code not in GENERAL_WARNINGS]
        found, said = counts(report), "" if expected.get("only_a_refusal") else " ".join(causes)
    except GenscoreError as error:
        found, said = None, str(error)
    said = said.lower().replace(fields["holdout"].name, "")
    assert found == wanted or any(re.search(rf"\b{word}", said) for word in expected.get("or_names", ())), said
    if "mended_by" in expected:
        assert counts(score(**fields | expected["mended_by"])) == wanted


@folders("metrics", "answers", "folders", "ranking", "entities", "fidelity")
def test_scikit_learns_metrics(folder):
    fields, expected = case(folder)
    named = expected.get("named", {})
    report = score(**fields, **({"require": [f"{name}>=0.2" for name in named]} if named else {}))
    assert report.task == expected.get("task", report.task)
    assert counts(report) == (expected["rows"], expected.get("correct", report.holdout.correct))
    metrics = expected.get("metrics", {}) | named
    known = {name: value for name, value in metrics.items() if value is not None}
    found = {name: metric.value for name, metric in report.metrics.items() if name in metrics}
    assert found == pytest.approx(known, rel=expected.get("tolerance", 1e-3))
