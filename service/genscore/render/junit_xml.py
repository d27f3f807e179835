"""The gate as JUnit XML, which CI systems show beside a build's tests."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from genscore.render.text import printable
from genscore_schemas.report import Report


def junit(report: Report, name: str | None = None) -> str:
    """A case per check; an inconclusive one is a failure too. Without a gate, one case says that the model ran."""
    title = printable(name or "genscore")
    cases = _cases(report, title)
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
    lines = [report.summary, *(f"{finding.severity}: {finding.message}" for finding in report.findings)]
    SubElement(suite, "system-out").text = "\n".join(map(printable, lines))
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


def _properties(report: Report) -> dict[str, object]:
    properties = {
        "model": report.model.digest,
        "holdout": report.holdout.digest,
        "rows": report.holdout.rows,
        "error": report.holdout.error,
        "mec_bits": report.capacity.mec_bits,
        "g": report.generalization.g,
        **{printable(key): found.value for key, found in report.metrics.items() if found},
    }
    return {key: value for key, value in properties.items() if value is not None}
