"""The pages on reports and gating are true of the code."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from genscore.options import parse_options
from genscore_schemas.finding import WARNING_CODES
from genscore_schemas.options import GATE_OPTIONS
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


def test_every_finding_is_listed_and_every_listed_one_exists():
    package = ROOT / "service" / "genscore"
    source = "".join(path.read_text() for path in package.rglob("*.py"))
    reporting = "".join(path.read_text() for path in (package / "report").glob("*.py"))
    child = "".join(path.read_text() for path in (package / "child").rglob("*.py"))
    made = {*re.findall(r'\b(?:_?warning|info)\(\s*"(\w+)"[,)]', reporting + child)}
    made |= {*re.findall(r'Finding\(\s*code="(\w+)"', source)}
    listed = set(re.findall(r"^\| `(\w+)` \| (?:warning|info|either) \|", REPORT_PAGE, re.MULTILINE))
    assert "not_above_chance" in made
    assert made <= listed
    assert {code for code in listed if f'"{code}"' not in source} == set()


def test_accept_takes_the_code_of_every_warning():
    assert sorted(re.findall(r"^\| `(\w+)` \| (?:warning|either) \|", REPORT_PAGE, re.MULTILINE)) == list(WARNING_CODES)


def test_the_quoted_answers_are_real():
    assert quotes(REPORT_PAGE) == reported().summary
    assert quotes(GATING_PAGE) == reported(max_error=0.23).gate.checks[0].message


def test_every_gate_option_is_explained():
    assert [name for name in GATE_OPTIONS if f"`{name}`" not in GATING_PAGE] == []


def test_the_page_shows_the_options_file_and_it_is_a_valid_gate():
    text = (ROOT / "examples" / "gate" / "gate.json").read_text()
    assert text in GATING_PAGE
    assert parse_options(json.loads(text)).gate_limits


@pytest.mark.parametrize(("percent_wrong", "limit"), [(0, 0.01), (1, 0.02), (5, 0.1), (8, 0.1), (9, 0.1)])
def test_the_table_of_holdout_sizes(percent_wrong, limit):
    columns = [{}, {"method": "exact"}, {"method": "exact", "planned_uses": 20}]
    gates = [reported(measured(scored(100, percent_wrong)), max_error=limit, **options).gate for options in columns]
    sizes = " | ".join(f"{gate.checks[0].rows_needed:,}" for gate in gates)
    assert f"| {percent_wrong}% | {limit} | {sizes} |" in GATING_PAGE
