"""The exit status."""

from enum import IntEnum

from genscore_schemas.problem import Problem
from genscore_schemas.report import Report


class ExitStatus(IntEnum):
    DONE = 0
    NOT_PASSED = 1
    BAD_INPUT = 2
    SERVICE_FAILURE = 3


def status_of_report(report: Report) -> ExitStatus:
    return ExitStatus.DONE if report.gate is None or report.gate.verdict == "pass" else ExitStatus.NOT_PASSED


def status_of_problem(problem: Problem) -> ExitStatus:
    return ExitStatus.SERVICE_FAILURE if problem.status >= 500 or problem.code == "busy" else ExitStatus.BAD_INPUT
