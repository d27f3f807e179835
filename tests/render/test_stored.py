"""Reports that earlier releases stored."""

import math

import pytest

from genscore import render
from genscore.render.sections import overview
from genscore.report.headline import headline
from genscore.report.stored import upgraded
from genscore.studies.briefs import brief_of
from genscore.studies.ranking import contender
from genscore_schemas.options import Options
from genscore_schemas.report import Report
from tests.releases.test_promises import RELEASES, holds, recorded
from tests.support import showcase
from tests.support.measurements import classified, measured, reported, scored, sliced

STORED = {
    release.name: [each["report"] for each in recorded(release, "stored")["evaluations"] if each["report"]]
    for release in RELEASES
}
REGRESSION, _, GATED = STORED["1.0.0"]


def read(stored):
    return upgraded(Report.model_validate(stored))


def as_in_1_0_0(report):
    """With only the fields that the recorded reports of that release have."""
    stored = report.model_dump(include=set(GATED))
    stored["holdout"] = report.holdout.model_dump(include=set(GATED["holdout"]))
    if report.gate:
        kept = set(GATED["gate"]["checks"][0])
        stored["gate"]["checks"] = [check.model_dump(include=kept) for check in report.gate.checks]
    return stored


@pytest.mark.parametrize("release", STORED)
def test_a_stored_report_keeps_every_value_and_shows_in_every_view(release):
    for stored in STORED[release]:
        report = read(stored)
        assert holds(report.model_dump(mode="json"), stored)
        for view in (render.html, render.markdown, render.junit):
            assert "None" not in view(report)


def test_a_regressor_leads_with_its_mae():
    first = headline(read(REGRESSION))
    assert (first.metric, first.value) == (
        "mae",
        REGRESSION["regression"]["mae"],
    )


def test_a_check_has_its_reason_and_limits_its_metric():
    report = read(GATED)
    assert report.gate.checks[0].reason == "the error is 10% and at worst 18.65%, 6.3 points inside the limit of 25%"
    assert overview.key_figures(report).blocks[0].rows[0].note == "at worst 18.65%; limit 25%"


def tied():
    """The classes have one recall and the slices one error, and the smallest of each decides."""
    slices = sliced("site", {"north": (900, 180), "south": (100, 20)})
    holdout = classified({"a": (900, 180), "b": (100, 20)})
    return reported(measured(holdout, slices=slices), min_recall=0.7, max_slice_error=0.3, slice_by=["site"])


@pytest.mark.parametrize("make", [showcase.failing, showcase.inconclusive, tied])
def test_a_check_gets_back_what_it_rests_on(make):
    report, fields = make(), {"reason", "metric", "class_label", "slice_column", "slice_value"}
    checks = read(as_in_1_0_0(report)).gate.checks
    assert [each.model_dump(include=fields) for each in checks] == [
        each.model_dump(include=fields) for each in report.gate.checks
    ]


def test_grouped_rows_are_ranked_at_another_confidence():
    stored = as_in_1_0_0(reported(measured(scored(1000, 200, group_size=10)), group="patient", confidence=0.99))
    interval = contender("old", brief_of(read(stored)), Options(), 0.9).entry.error_interval
    assert (interval.hoeffding.epsilon, interval.exact) == (pytest.approx(math.sqrt(math.log(20) / 200)), None)
