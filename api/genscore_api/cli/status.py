"""The exit status."""

from enum import IntEnum

from genscore.errors import BusyError, GenscoreError
from genscore_schemas.report import Report


class ExitStatus(IntEnum):
    DONE = 0
    NOT_PASSED = 1
    BAD_INPUT = 2
    SERVICE_FAILURE = 3


def status_of_report(report: Report) -> ExitStatus:
    return ExitStatus.DONE if report.gate is None or report.gate.verdict == "pass" else ExitStatus.NOT_PASSED


def status_of_error(error: GenscoreError) -> ExitStatus:
    if error.problem.code == "revoked":
        return ExitStatus.NOT_PASSED
    is_the_services = error.problem.status >= 500 or isinstance(error, BusyError)
    return ExitStatus.SERVICE_FAILURE if is_the_services else ExitStatus.BAD_INPUT
