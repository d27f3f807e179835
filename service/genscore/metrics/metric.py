"""What a metric is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from genscore.statistics.estimates import HIGH, LOW, Estimate, Side
from genscore.wording import number, percent


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    """As it stands within a sentence."""
    higher_is_better: bool
    is_share: bool = False
    """Whether it is written in percent."""
    lowest: float = 0.0
    highest: float = 1.0
    needs: str = ""
    """What a request must have for the metric to apply."""
    undefined: str = "no row has any weight"
    """Why it may have no value although it applies."""
    from_count: Callable[[float, float, int], Estimate] | None = None
    """Makes an estimate from the value, its trials and all rows, where rows are independent and have no weights."""
    by_class: bool = False
    """Whether a condition may name a class."""
    counts_rows: bool = False
    """Whether it counts right rows, for which a regression needs a tolerance."""
    needs_baseline: bool = False
    is_share_right: bool = False
    """Whether it is the share of rows or answers that are right, or wrong, which a guess can make look good."""
    from_scores: bool = False
    """Whether it reads the scores, and so does not depend on where they are cut."""
    multiple_of: str | None = None
    """The metric that it equals, but for a factor that the labels alone decide."""
    erratic: bool = False
    root: bool = False
    """These two adjust the approximate bound; see `Smooth`."""

    @property
    def worse(self) -> Side:
        """The side whose bound must clear a limit."""
        return LOW if self.higher_is_better else HIGH

    @property
    def has_ends(self) -> bool:
        return math.isfinite(self.highest - self.lowest)

    def spell(self, value: float | None) -> str:
        return percent(value, 2) if self.is_share else number(value, 4)


def strict(kind: Callable[[float, float], Estimate]) -> Callable[[float, float, int], Estimate]:
    """A `from_count` for a strict bound, which holds on any number of rows."""
    return lambda value, trials, rows: kind(value, trials)
