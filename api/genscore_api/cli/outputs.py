"""What a command leaves behind: its exit status, and the files that it writes."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from genscore.errors import GenscoreError, quoted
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


def prepare(paths: Sequence[Path], inputs: Sequence[Path | None]) -> None:
    """Empty the files first, as a shell's `>` does.

    A wrong path then shows before the long part, and a run that fails leaves no earlier pass for CI to pick up.
    """
    taken = [path.resolve() for path in inputs if path]
    for path in paths:
        if path.resolve() in taken:
            detail = f"The output {quoted(path)} is also an input or another output."
            raise GenscoreError("invalid_request", detail, "Give each output a file of its own.")
        taken.append(path.resolve())
    for path in paths:
        write(path, "")


def write(path: Path, text: str) -> None:
    with _writing(path):
        path.write_text(text, encoding="utf-8")


def copy(source: Path, path: Path) -> None:
    with _writing(path), source.open("rb") as content, path.open("wb") as out:
        shutil.copyfileobj(content, out)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        detail = f"The output {quoted(path)} cannot be written: {error.strerror}."
        raise GenscoreError("invalid_request", detail, "Give the path of a file that you may write.") from None
