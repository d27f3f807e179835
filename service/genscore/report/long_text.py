"""Bound every text in a report, since any of them may come from a user's file."""

import hashlib
from typing import Any

from pydantic import BaseModel

from genscore_schemas.report import Report

_LONGEST_NAME = 200
_LONGEST_PROSE = 8000  # enough for a `classes` value of 1,000 numbers
_PROSE = {"summary", "message", "reason", "notes", "steps", "rule", "description"}


def with_bounded_text(report: Report) -> Report:
    bounded: Report = _bounded(report, _LONGEST_NAME)
    return bounded


def _bounded(value: Any, longest: int) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return _cut(value, longest)
    if isinstance(value, list):
        return [_bounded(each, longest) for each in value]
    if isinstance(value, BaseModel):  # only one that changes is copied, since a report can hold 100,000 classes
        fields = _bounded(vars(value), longest)
        return value if fields == vars(value) else value.model_copy(update=fields)
    if isinstance(value, dict):
        return {
            _cut(field, _LONGEST_NAME): _bounded(each, _LONGEST_PROSE if field in _PROSE else longest)
            for field, each in value.items()
        }
    return value


def _cut(text: str, longest: int) -> str:
    """A cut text ends in a digest of the whole, so that texts which differed still do."""
    if len(text) <= longest:
        return text
    mark = f"…{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:8]}"
    return text[: longest - len(mark)] + mark
