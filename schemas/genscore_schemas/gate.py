"""The gate's verdict."""

from typing import Literal

from genscore_schemas.base import Schema
from genscore_schemas.metrics import Guarantee
from genscore_schemas.options import Method

Verdict = Literal["pass", "fail", "inconclusive"]


class Check(Schema):
    """One limit, and how the model stands to it."""

    name: str
    """The gate option, the text of a `require` condition, `strict`, or under a policy `not_revoked`."""
    limit: float
    value: float | None
    """What was measured; for the class or slice that decides, where there are several."""
    bound: float | None
    """The one-sided confidence bound that must clear the limit; null where there is none."""
    verdict: Verdict
    rows_needed: int | None
    """The size of holdout at which the same value would pass; null if none would, or if a warning stops it."""
    reason: str | None = None
    """The message without the check's name and verdict."""
    message: str
    """The verdict and its margin, in one line."""
    metric: str | None = None
    """What is held to the limit."""
    guarantee: Guarantee | None = None
    """A strict bound holds for any data at any size. Null where the value itself is compared."""
    best: float | None = None
    """The bound on the other side, which must be past the limit for the check to fail."""
    class_label: str | None = None
    """The class that `value` is of."""
    slice_column: str | None = None
    slice_value: str | None = None
    """With `slice_column`, the slice that `value` is of. Null for a difference or a ratio between its slices."""
    higher_is_better: bool | None = None
    """For a check with a bound: whether `limit` is the least that passes, and not the most."""
    against_baseline: bool = False
    """Whether `value`, `bound`, `best` and `limit` are the model's figure less the baseline's."""
    stopped_by: list[str] = []
    """The codes of the warnings that keep it from passing. `accept` lifts them."""


class Gate(Schema):
    """Fails if any check fails, and passes only if all pass."""

    verdict: Verdict
    method: Method
    checks: list[Check]
