"""Every view says what its report is about, and what an admin has made of it."""

from xml.etree import ElementTree

import pytest

import genscore
from genscore import render
from genscore.contract.history import Standing
from genscore.policies.withholding import without_rows
from genscore.render.sections import labels, outline
from genscore.report.gate import Checked
from genscore.report.headline import headline
from genscore_api.cli import terminal
from genscore_schemas.options import Options
from tests.render.test_ci_formats import GITHUB
from tests.render.test_metrics import ESTIMATE, FRAUD, LOGIT, PRICE, evaluated
from tests.render.test_page import Parsed
from tests.support import showcase
from tests.support.measurements import BASELINE, HOLDOUT, MODEL, measured, reported
from tests.support.samples import sign_of, table

SYNTAX = "[b]<i>*a*_b_|`c`&amp;"


@pytest.fixture(params=["html", "markdown", "junit", "terminal"])
def read(request, capsys):
    """The text that a person finds in one view."""

    def in_the_terminal(report, evidence):
        terminal.show_report(report, evidence, None)
        return capsys.readouterr().out

    return {
        "html": lambda *shown: Parsed(render.html(*shown).partition("<main>")[2]).text,
        "markdown": lambda *shown: Parsed(GITHUB.render(render.markdown(*shown))).text,
        "junit": lambda *shown: "".join(ElementTree.fromstring(render.junit(*shown).encode()).itertext()),
        "terminal": in_the_terminal,
    }[request.param]


def missing(text, *expected):
    return [each for each in expected if each not in text]


def test_a_report_alone_has_its_whole_digests(read):
    assert missing(read(showcase.failing(), render.Evidence()), MODEL, HOLDOUT, BASELINE) == []


def test_on_a_service_it_names_the_files_the_sender_and_the_policy(read):
    text = read(showcase.failing(), showcase.evidence(SYNTAX, overruled=()))
    names = [f"{SYNTAX} {part}" for part in ("model", "holdout", "baseline", "sender")]
    assert missing(text, *names, MODEL, HOLDOUT, BASELINE, "e" * 32, "2026-03-01 09:30 UTC", "fraud, version 7") == []


def test_a_waiver_has_its_admin_and_reason_and_leaves_the_verdict(read):
    report = showcase.inconclusive()
    text = read(report, showcase.evidence(SYNTAX, overruled=["waiver"]))
    assert missing(text, f"Waived by {SYNTAX} admin", f"{SYNTAX} waiver", "The gate is inconclusive") == []


def test_a_revoked_pass_says_so_first_and_does_not_read_as_a_pass(read):
    text = " ".join(read(showcase.passing(), showcase.evidence("x", overruled=["revocation"])).split())
    assert missing(text, 'Revoked by x admin on 2026-03-01 09:30 UTC: "x revocation"') == []
    assert "Gate passed" not in text
    assert "passes the gate" not in text


def test_a_revoked_pass_has_the_sign_of_a_failure_and_a_failing_case():
    shown = showcase.passing(), showcase.evidence("x", overruled=["revocation"])
    assert render.markdown(*shown).startswith("## ❌ Model revoked: x\n")
    assert '<section class="verdict fail">' in render.html(*shown)
    suites = ElementTree.fromstring(render.junit(*shown).encode())
    assert [case.get("name") for case in suites.iterfind(".//testcase[failure]")] == ["not_revoked"]
    assert (suites.get("tests"), suites.get("failures")) == ("3", "1")


@pytest.mark.parametrize("options", [{}, {"max_error": 0.5}], ids=["alone", "with another"])
def test_checks_that_measure_nothing_are_shown_once(read, options):
    standing = Standing(revoked_for="a leak", uncompared={"max_error_increase": 0.01, "f1>=baseline": 0})
    gate = Checked(measured(), Options(**options), standing).gate()
    report, evidence = reported().model_copy(update={"gate": gate}), showcase.evidence("x", ["revocation"])
    assert "None" not in read(report, evidence)
    (checks,) = outline(report, evidence)[0].blocks
    assert [row[0] for row in checks.rows] == ["not_revoked", *standing.uncompared, *options]
    assert render.junit(report, evidence).count("<failure") == 3
    assert (headline(report).value, headline(report).limit) == (0.2, options.get("max_error"))


def test_a_notebook_names_the_files_but_equal_bytes_make_equal_json(tmp_path):
    (tmp_path / "q1.csv").write_bytes(table(20))
    (tmp_path / "march.onnx").write_bytes(sign_of(0))
    named = genscore.evaluate(tmp_path / "march.onnx", tmp_path / "q1.csv")
    in_memory = genscore.evaluate(sign_of(0), tmp_path / "q1.csv")
    assert missing(named._repr_html_(), "march.onnx", "q1.csv") == []
    assert f"&lt;dt&gt;Model&lt;/dt&gt;&lt;dd&gt; &lt;code&gt;{named.model.digest}" in in_memory._repr_html_()
    assert named.model_dump(exclude={"runtime"}) == in_memory.model_dump(exclude={"runtime"})


@pytest.fixture(scope="module")
def withheld(tmp_path_factory):
    """A submitter's reports: of probabilities, of too few of them for a calibration, and of a regressor."""
    folder = tmp_path_factory.mktemp("withheld")
    reports = [
        evaluated(folder, "Sigmoid", LOGIT, FRAUD),
        evaluated(folder, "Sigmoid", [-2, -1, 1, 2], [0, 1, 0, 1]),
        evaluated(folder, "Identity", ESTIMATE, PRICE, task="regression"),
    ]
    return list(map(without_rows, reports))


def test_a_submitters_report_has_no_empty_plot(withheld):
    calibrated, tiny, regressor = withheld
    (group,) = labels.scores(calibrated).blocks
    assert [(plot.title, bool(plot.bins)) for plot in group.blocks] == [("Calibration", True)]
    assert (labels.scores(tiny), labels.predicted_against_actual(regressor)) == (None, None)


def test_a_submitters_report_speaks_of_nothing_that_it_lacks(read, withheld):
    for report in withheld:
        text = read(report, render.Evidence())
        assert [words for words in ("None", "Thresholds", "The ring", "predictions file") if words in text] == []
