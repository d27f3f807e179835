"""The exceptions that genscore raises on purpose, and the wording that their messages share."""

import errno
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from http import HTTPStatus
from itertools import accumulate
from typing import Any, Literal, Self, get_args

from genscore_schemas.problem import Code, Problem, Span

_STATUS: dict[Code, int] = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "revoked": 410,
    "gate_failed": 412,
    "gate_inconclusive": 412,
    "busy": 429,
    "internal_error": 500,
    "unavailable": 503,
}
_RENAMED_IN_PYTHON_3_13 = {413: "Content Too Large", 422: "Unprocessable Content"}
# Unicode keeps these noncharacters for a program's own use, and `quoted` escapes them in users' text.
_FIELD, _START, _END = "\ufdd0", "\ufdd1", "\ufdd2"
_BLAMED = re.compile(rf"{_FIELD}(\w+){_FIELD}")
_PRIVATE = re.compile(f"{_START}([^{_END}]*){_END}")
WITHHELD = "[withheld]"
NO_SPACE = {errno.ENOSPC, errno.EDQUOT}
_Part = Literal["detail", "hint"]


class GenscoreError(Exception):
    """A refusal. Its `problem` names the cause and the fix.

    As with `OSError`, a code that callers handle apart makes an instance of its own subclass.
    """

    def __new__(cls, code: Code, *_: object, **__: object) -> "GenscoreError":
        return super().__new__(_SUBCLASSES.get(code, cls) if cls is GenscoreError else cls)

    def __init__(
        self, code: Code, detail: str, hint: str, status: int | None = None, fields: Iterable[str] = ()
    ) -> None:
        """`detail` and `hint` may hold the marks of `blamed` and `private`, which become data here."""
        status = status or _STATUS.get(code, 422)
        title = _RENAMED_IN_PYTHON_3_13.get(status) or HTTPStatus(status).phrase
        fields = list(dict.fromkeys([*fields, *_BLAMED.findall(detail + hint)])) or _file_at_fault(code)
        detail, cells_of_detail = _unmarked(detail, "detail")
        hint, cells_of_hint = _unmarked(hint, "hint")
        cells = cells_of_detail + cells_of_hint
        super().__init__(f"{detail} {hint}")
        self.problem = Problem(
            title=title, status=status, code=code, detail=detail, hint=hint, fields=fields, cells=cells
        )

    @classmethod
    def from_problem(cls, problem: Problem, prefix: str = "") -> "GenscoreError":
        """The error behind a problem that crossed a process or a network, with `prefix` before its detail."""
        detail, hint = prefix + marked(problem, "detail"), marked(problem, "hint")
        return cls(problem.code, detail, hint, problem.status, _BLAMED.findall(prefix) or problem.fields)

    def about(self, role: str) -> Self:
        """Blame the file of this role, if the refusal blames only the model or the holdout by default."""
        if self.problem.fields == _file_at_fault(self.problem.code):
            self.problem = self.problem.model_copy(update={"fields": _file_at_fault(self.problem.code, role)})
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_problem, (self.problem,)


class BusyError(GenscoreError):
    """The queue is full for now."""


class InferenceFailedError(GenscoreError):
    """The model loads, but fails on this data."""


class InvalidRequestError(GenscoreError):
    """The request cannot be served as it is put."""


class ModelDataMissingError(GenscoreError):
    """A file of the model is not there."""


class NotFoundError(GenscoreError):
    """There is no such route, evaluation, file or token."""


class UnauthorizedError(GenscoreError):
    """The caller has no valid token."""


class UnavailableError(GenscoreError):
    """Something that the service needs is out, and may come back."""


class DiskFullError(UnavailableError):
    """Unlike other outages, it may be the job's own doing."""


_SUBCLASSES: dict[Code, type[GenscoreError]] = {
    "busy": BusyError,
    "inference_failed": InferenceFailedError,
    "invalid_request": InvalidRequestError,
    "model_data_missing": ModelDataMissingError,
    "not_found": NotFoundError,
    "unauthorized": UnauthorizedError,
    "unavailable": UnavailableError,
}


def blamed(field: str) -> str:
    """Write an option or a file's role into a refusal, as one of its `fields`. Not for findings or notes."""
    return f"{_FIELD}{field}{_FIELD}"


def private(text: object) -> str:
    """Write what comes from a dataset's rows into a refusal, as one of its `cells`. Not for findings or notes."""
    return f"{_START}{str(text).replace(_START, '').replace(_END, '')}{_END}"


def marked(problem: Problem, part: _Part) -> str:
    """A problem's detail or hint, to be written into another refusal. If its cells are not known, all of it is one."""
    text: str = getattr(problem, part)
    if problem.cells is None:
        return private(text)
    for span in reversed(problem.cells):
        if span.part == part:
            text = text[: span.start] + private(text[span.start : span.end]) + text[span.end :]
    return text


def without_cells(problem: Problem) -> Problem:
    """The problem for someone who may not see the rows."""
    detail, hint = (_PRIVATE.sub(WITHHELD, marked(problem, part)) for part in get_args(_Part))
    return problem.model_copy(update={"detail": detail, "hint": hint, "cells": []})


def our_fault(logged_under: str | None = None) -> GenscoreError:
    """For an exception that nobody expected, once it is in the log."""
    hint = f"Its log has the cause under {logged_under}." if logged_under else "Its log has the cause."
    return GenscoreError("internal_error", "genscore failed in a way that it should not.", hint)


def disk_full() -> DiskFullError:
    return DiskFullError("unavailable", "The disk is full.", "Try again once some of its space has been freed.")


@contextmanager
def prefixed(prefix: str, role: str | None = None) -> Iterator[None]:
    """Begin any refusal's detail with `prefix`, which says what it is about, such as the file of `role`.

    An option that the prefix blames takes the place of the refusal's own fields.
    """
    try:
        yield
    except GenscoreError as error:
        longer = error.from_problem(error.problem, prefix)
        raise (longer.about(role) if role else longer) from None


def reason_of(error: Mapping[str, Any]) -> str:
    """Why pydantic refused a value, as the end of a sentence. `error` is one of a `ValidationError`'s `errors()`."""
    if error["type"] == "string_pattern_mismatch":  # its own message is the regular expression
        return "it does not have the right form"
    message: str = error["msg"]
    return message.removeprefix("Value error, ").replace("Input", "it", 1)


def invalid_value(name: str, error: Mapping[str, Any], hint: str) -> GenscoreError:
    """The refusal of a value that pydantic did not take. It repeats the value, so it is not for secrets."""
    return GenscoreError("invalid_request", f"{blamed(name)} is {quoted(error['input'])}: {reason_of(error)}.", hint)


def quoted(text: object) -> str:
    """A user's value, short enough for a message and with its control characters escaped."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[object], most: int = 12) -> str:
    """Users' values, quoted, with a count in the place of a long tail."""
    shown = ", ".join(quoted(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, ready to lead a hint; empty if none is near."""
    return "".join(f"Did you mean {quoted(near)}? " for near in get_close_matches(name[:200], list(known), n=1))


def _unmarked(text: str, part: _Part) -> tuple[str, list[Span]]:
    text = text.encode(errors="backslashreplace").decode()  # file names and JSON can hold lone surrogates
    pieces = _PRIVATE.split(_BLAMED.sub(r"\1", text))
    ends = list(accumulate(map(len, pieces)))
    spans = [Span(part=part, start=start, end=end) for start, end in zip(ends[::2], ends[1::2], strict=False)]
    return "".join(pieces), spans


def _file_at_fault(code: Code, role: str | None = None) -> list[str]:
    """For a refusal that blames nothing else. `role` counts if it is of the kind that the code speaks of."""
    if code.startswith(("model_", "inference_")):
        return ["baseline" if role == "baseline" else "model"]
    if code.startswith(("dataset_", "label_")):
        return [role if role and role != "baseline" else "holdout"]
    return []
