"""The pages on reports and gating are true of the code."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from genscore.findings import WARNINGS, Checks, FindingKind
from genscore.options import parse_options
from genscore_schemas.options import GATE_LIMITS
from genscore_schemas.report import Report
from tests.support.measurements import measured, reported, scored

ROOT = Path(__file__).parents[2]
REPORT_PAGE = (ROOT / "docs" / "report.md").read_text()
GATING_PAGE = (ROOT / "docs" / "gating.md").read_text()


def field_names(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from field_names(field.annotation)
    for argument in get_args(annotation):
        yield from field_names(argument)


def section(name):
    """The part of the page under the heading that names the field; the top level has no such heading."""
    parts = REPORT_PAGE.split("\n## ")
    return next((part for part in parts if f"`{name}`" in part.partition("\n")[0]), parts[1])


def quotes(page):
    return " ".join(line.removeprefix("> ") for line in page.splitlines() if line.startswith("> "))


@pytest.mark.parametrize("name", [name for name in Report.model_fields if name != "capacity"])
def test_every_field_is_explained_in_its_section(name):
    fields = {name, *field_names(Report.model_fields[name].annotation)}
    assert {field for field in fields if f"`{field}`" not in section(name)} == set()


def test_every_finding_is_listed_with_its_severity():
    listed = dict(re.findall(r"^\| `(\w+)` \| (warning|info|either) \|", REPORT_PAGE, re.MULTILINE))
    at_worst = {code: severity.replace("either", "warning") for code, severity in listed.items()}
    assert at_worst == {kind.name: kind.severity for kind in FindingKind}


WHAT_IS_STOPPED = {
    Checks.BOUNDED: "every check with a bound",
    Checks.NEED_COPIES: "the checks that would not pass without the copies",
    Checks.SHARE_RIGHT: "checks on the share that is right",
    Checks.PREDICTIONS: "checks with a bound, but for those on scores",
    Checks.BASELINE: "checks against the baseline",
    Checks.DISAGREEMENT: "`disagreement`",
    Checks.MIN_RECALL: "`min_recall`",
    Checks.MAX_GAP: "`max_gap`",
    Checks.MIN_G: "`min_g`",
    Checks.MAX_MEC: "`max_mec`",
}


def test_the_table_of_what_each_warning_stops():
    table = GATING_PAGE.partition("| Warning | Stops |")[2].partition("\n\n")[0]
    listed = {}
    for _, codes, stops, *_ in (line.split("|") for line in table.splitlines()[2:]):
        listed |= dict.fromkeys(re.findall(r"`(\w+)`", codes), stops.strip().lower())
    stopping = {kind.name: warning.stops for kind, warning in WARNINGS.items() if warning.stops}
    assert listed == {code: "; ".join(map(WHAT_IS_STOPPED.get, stops)) for code, stops in stopping.items()}


def test_the_quoted_answers_are_real():
    assert quotes(REPORT_PAGE) == reported().summary
    assert quotes(GATING_PAGE) == " ".join(
        each.gate.checks[0].message
        for each in (reported(max_error=0.22), reported(measured(train=scored(), overlap_rows=400), max_error=0.3))
    )


def test_every_gate_option_is_explained():
    assert [name for name in GATE_LIMITS if f"`{name}`" not in GATING_PAGE] == []


def test_the_tutorial_shows_the_options_file_and_it_is_a_valid_gate():
    text = (ROOT / "examples" / "gate" / "gate.json").read_text()
    assert text in (ROOT / "docs" / "tutorial.md").read_text()
    assert parse_options(json.loads(text)).gate_limits


@pytest.mark.parametrize(("percent_wrong", "limit"), [(0, 0.01), (1, 0.02), (5, 0.1), (8, 0.1), (9, 0.1)])
def test_the_table_of_holdout_sizes(percent_wrong, limit):
    columns = [{}, {"planned_uses": 20}, {"method": "hoeffding"}]
    gates = [reported(measured(scored(100, percent_wrong)), max_error=limit, **options).gate for options in columns]
    sizes = " | ".join(f"{gate.checks[0].rows_needed:,}" for gate in gates)
    assert f"| {percent_wrong}% | {limit} | {sizes} |" in GATING_PAGE
