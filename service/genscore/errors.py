"""The one exception that genscore raises on purpose, and the wording that its messages share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from http import HTTPStatus
from typing import Any

from genscore_schemas.problem import Code, Problem

_STATUS: dict[Code, int] = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "gate_failed": 412,
    "gate_inconclusive": 412,
    "busy": 429,
    "internal_error": 500,
    "unavailable": 503,
}
_RENAMED_IN_PYTHON_3_13 = {413: "Content Too Large", 422: "Unprocessable Content"}


class GenscoreError(Exception):
    """A refusal. Its `problem` names the cause and the fix."""

    def __init__(self, code: Code, detail: str, hint: str, status: int | None = None) -> None:
        super().__init__(f"{detail} {hint}")
        status = status or _STATUS.get(code, 422)
        title = _RENAMED_IN_PYTHON_3_13.get(status) or HTTPStatus(status).phrase
        self.problem = Problem(title=title, status=status, code=code, detail=_encodable(detail), hint=_encodable(hint))

    @classmethod
    def from_problem(cls, problem: Problem) -> "GenscoreError":
        """The error behind a problem that crossed a process or a network."""
        return cls(problem.code, problem.detail, problem.hint, problem.status)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_problem, (self.problem,)


def our_fault(logged_under: str | None = None) -> GenscoreError:
    """For an exception that nobody expected, once it is in the log."""
    hint = f"Its log has the cause under {logged_under}." if logged_under else "Its log has the cause."
    return GenscoreError("internal_error", "genscore failed in a way that it should not.", hint)


@contextmanager
def prefixed(prefix: str) -> Iterator[None]:
    """Begin any refusal's detail with `prefix`, which says the file or model that it is about."""
    try:
        yield
    except GenscoreError as error:
        problem = error.problem
        raise GenscoreError(problem.code, prefix + problem.detail, problem.hint, problem.status) from None


def reason_of(error: Mapping[str, Any]) -> str:
    """Why pydantic refused a value, as the end of a sentence. `error` is one of a `ValidationError`'s `errors()`."""
    if error["type"] == "string_pattern_mismatch":  # its own message is the regular expression
        return "it does not have the right form"
    message: str = error["msg"]
    return message.removeprefix("Value error, ").replace("Input", "it", 1)


def invalid_value(name: str, error: Mapping[str, Any], hint: str) -> GenscoreError:
    """The refusal of a value that pydantic did not take. It repeats the value, so it is not for secrets."""
    return GenscoreError("invalid_request", f"{name} is {quoted(error['input'])}: {reason_of(error)}.", hint)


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


def _encodable(text: str) -> str:
    """File names and JSON can hold lone surrogates, which UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()
