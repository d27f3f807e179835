"""The gate's verdict."""

from typing import Literal

from genscore_schemas.base import Schema
from genscore_schemas.options import Method

Verdict = Literal["pass", "fail", "inconclusive"]


class Check(Schema):
    """One limit, and how the model stands to it."""

    name: str
    """The gate option."""
    limit: float
    value: float | None
    """What was measured; for the class or slice that decides, where there are several."""
    bound: float | None
    """The one-sided confidence bound that must clear the limit; null where the value itself is compared."""
    verdict: Verdict
    rows_needed: int | None
    """The size of holdout at which the same value would pass; null if none would."""
    reason: str | None = None
    """The message without the check's name and verdict; null in reports stored by 1.0.0."""
    message: str
    """The verdict and its margin, in one line."""


class Gate(Schema):
    """Fails if any check fails, and passes only if all pass."""

    verdict: Verdict
    method: Method
    checks: list[Check]
