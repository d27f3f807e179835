"""Errors, as RFC 9457 problem details."""

from typing import Literal

from genscore_schemas.base import Schema

Code = Literal[
    "busy",
    "class_mismatch",
    "conflict",
    "dataset_empty",
    "dataset_unreadable",
    "forbidden",
    "gate_failed",
    "gate_inconclusive",
    "inference_failed",
    "input_mismatch",
    "internal_error",
    "invalid_request",
    "label_missing",
    "label_not_found",
    "limit_exceeded",
    "method_not_allowed",
    "model_data_missing",
    "model_unreadable",
    "model_unsupported",
    "not_found",
    "revoked",
    "tolerance_required",
    "unauthorized",
    "unavailable",
]


class Span(Schema):
    """The characters of a problem's `detail` or `hint` from `start` up to `end`."""

    part: Literal["detail", "hint"]
    start: int
    end: int


class Problem(Schema):
    """Why a request or an evaluation failed."""

    type: str = "about:blank"
    title: str
    """The HTTP status in words."""
    status: int
    code: Code
    """A stable name for programs to act on."""
    detail: str
    """The cause: which file, line, column or tensor."""
    hint: str
    """The fix."""
    fields: list[str] = []
    """The options or files at fault."""
    cells: list[Span] | None = None
    """Where the text repeats values from a dataset's rows. Null if an earlier release did not record it."""
