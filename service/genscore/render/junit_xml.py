"""The gate as JUnit XML, which CI systems show beside a build's tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from genscore.render.evidence import NO_EVIDENCE, Evidence
from genscore.render.sections import outline
from genscore.render.text import printable
from genscore_schemas.report import Report


def junit(report: Report, evidence: Evidence = NO_EVIDENCE) -> str:
    """A case per check; an inconclusive one is a failure too. Without a gate, one case says that the model ran."""
    title = printable(evidence.name or "genscore")
    cases = _cases(evidence.applied_to(report), title)
    totals = {
        "name": title,
        "tests": str(len(cases)),
        "failures": str(sum(case.find("failure") is not None for case in cases)),
        "errors": "0",
        "time": f"{report.runtime.seconds:.3f}",
    }
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals, skipped="0")
    properties = SubElement(suite, "properties")
    for key, value in _properties(report).items():
        SubElement(properties, "property", name=key, value=str(value))
    suite.extend(cases)
    SubElement(suite, "system-out").text = "\n".join(map(printable, _output(report, evidence)))
    indent(suites)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, encoding="unicode")}\n'


def _cases(report: Report, title: str) -> list[Element]:
    if report.gate is None:
        return [Element("testcase", classname=title, name="evaluation")]
    cases = []
    for check in report.gate.checks:
        case = Element("testcase", classname=title, name=printable(check.name))
        message = printable(check.message) + (f" Its bound is {check.guarantee}." if check.guarantee else "")
        if check.verdict == "pass":
            SubElement(case, "system-out").text = message
        else:
            SubElement(case, "failure", type=check.verdict, message=message).text = message
        cases.append(case)
    return cases


def _output(report: Report, evidence: Evidence) -> list[str]:
    verdict, *_, last = outline(report, evidence)
    findings = [f"{finding.severity}: {finding.message}" for finding in report.findings]
    rows = [row for table in last.brief_tables() for row in table.rows]
    return [verdict.lead, *findings, *(f"{topic}: {', '.join(filter(None, cells))}" for topic, *cells in rows)]


def _properties(report: Report) -> dict[str, object]:
    properties = {
        "model": report.model.digest,
        "holdout": report.holdout.digest,
        "rows": report.holdout.rows,
        "error": report.holdout.error,
        "mec_bits": report.capacity.mec_bits,
        "g": report.generalization.g,
        "train_g": report.train.g if report.train else None,
        "bytes": report.model.bytes,
        "threshold": report.interpretation.chosen_threshold,
        **{printable(key): found.value for key, found in report.metrics.items() if found},
    }
    return {key: value for key, value in properties.items() if value is not None}
