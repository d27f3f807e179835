from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from genscore import render
from genscore.render.text import compact, markdown_text, printable
from tests.support import showcase
from tests.support.measurements import reported

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
SYNTAX = "[a](b) <i> | *c* `d` _e_ ~~f~~ &amp; \\\n# g"


def cases(report, name=None):
    suites = ElementTree.fromstring(render.junit(report, render.Evidence(name)).encode())
    return suites, {case.get("name"): case.find("failure") for case in suites.iter("testcase")}


def test_junit_has_a_case_per_check_and_fails_all_that_did_not_pass():
    suites, failures = cases(reported(max_error=0.21, max_mec=2, min_g=1))
    kinds = {name: None if failure is None else failure.get("type") for name, failure in failures.items()}
    assert kinds == {"max_error": "inconclusive", "max_mec": "fail", "min_g": None}
    assert (suites.get("tests"), suites.get("failures")) == ("3", "2")
    assert "limit of 21%" in failures["max_error"].get("message")


def test_junit_without_a_gate_is_not_empty():
    assert cases(reported())[1] == {"evaluation": None}


@given(st.text(st.characters(), min_size=1))
def test_junit_is_well_formed_whatever_the_name(name):
    assert cases(reported(), name)[0].get("name") == printable(name)


def test_markdown_opens_with_the_verdict_and_why():
    lines = render.markdown(showcase.failing(), render.Evidence("pets")).splitlines()
    assert lines[0] == "## ❌ Gate failed: pets"
    assert lines[6].startswith("| `min_recall` | ❌ fail | The recall of class 'ferret'")


def test_users_text_adds_no_markdown():
    def structure(text):
        tokens = GITHUB.parse(render.markdown(showcase.crowded(text), showcase.evidence(text)))
        return [part.type for token in tokens for part in token.children or [token] if part.type != "text"]

    assert structure(SYNTAX) == structure("plain")


def test_markdown_fits_a_pull_request_comment():
    assert len(render.markdown(showcase.crowded("some name ", 1000, pad=300))) < 65_536


@given(st.text("ab _*`[]()<>&#|~\\!:/.;$\n", min_size=1))
def test_escaped_markdown_reads_as_the_original(text):
    (inline,) = GITHUB.parseInline(f"x{markdown_text(text)}x")
    assert [(part.type, part.content) for part in inline.children] == [("text", f"x{printable(text)}x")]


def test_markdown_neither_links_nor_mentions():
    assert markdown_text("https://a www.b @c max_error") == r"https\://a www\.b @&#8288;c max_error"


@pytest.mark.parametrize(
    ("rows", "text"), [(9_999, "9999"), (10_000, "10k"), (999_999, "999k"), (1_250_000, "1.2M"), (10**7, "10M")]
)
def test_a_count_fits_its_cell(rows, text):
    assert compact(rows) == text
