"""What a check holds to its limit."""

from dataclasses import dataclass

from genscore.contract.measurement import SliceCount
from genscore.errors import quoted
from genscore.statistics.estimates import Estimate
from genscore.wording import counted


@dataclass(frozen=True)
class Subject:
    """An estimate of a metric for the holdout, or for one class or slice of it."""

    title: str
    rows: int
    estimate: Estimate | None
    doubt: str | None = None
    """Why it can neither pass nor fail. A subject without an estimate has one."""
    class_label: str | None = None
    slice: SliceCount | None = None
    compared: tuple[float, float] | None = None
    """The model's value and the baseline's, where the estimate is the first less a multiple of the second."""


@dataclass(frozen=True)
class Fact:
    """A value that is compared with its limit as it stands, without a bound."""

    value: float | None
    statement: str
    ceiling: float | None = None
    """What a perfect model would reach on this holdout."""


def where(part: SliceCount) -> str:
    return f"where {quoted(part.column)} is {quoted(part.value)} ({counted(part.rows, 'row')})"
