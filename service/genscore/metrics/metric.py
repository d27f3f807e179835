"""What a metric is, what it gives for some rows, and the two forms that most metrics take."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import ApSums, MetricSums
from genscore.metrics.rows import Floats, Rows, Sizes
from genscore.statistics.betting import GRID, SignedMean, TightMean
from genscore.statistics.estimates import HIGH, LOW, BoundedMean, Estimate, Rate, Side
from genscore.wording import number, percent
from genscore_schemas.options import LabelSource

R = TypeVar("R", bound=Rows)

USUAL_K = 10
"""How many of a query's first candidates count, in the metrics that every ranking's report has."""


@dataclass(frozen=True)
class Range:
    lowest: float
    highest: float
    is_share: bool = False
    """Whether it is written in percent."""
    is_share_right: bool = False
    """Whether it is the share of rows or answers that are right, or wrong, which a guess can make look good."""


SHARE_RIGHT = Range(0.0, 1.0, is_share=True, is_share_right=True)
SHARE = Range(0.0, 1.0, is_share=True)
ZERO_TO_ONE = Range(0.0, 1.0)
FROM_ZERO = Range(0.0, math.inf)


@dataclass(frozen=True)
class Need:
    """Something that a metric needs, and that its task's rows may lack."""

    words: str
    is_met: Callable[[Any], bool]
    is_of_scores: bool = False
    option: str | None = None
    """The option without which it cannot be met."""


BASELINE = Need("baseline or baseline_column", lambda rows: rows.changed is not None)


@dataclass(frozen=True)
class Measure:
    """A number that a gate can limit."""

    name: str
    title: str
    """As it stands within a sentence."""
    range: Range
    higher_is_better: bool
    needs: tuple[Need, ...] = ()
    either_side: bool = False
    """Whether a condition may limit it from above or from below. That then says which side is better."""
    is_mean_over_classes: bool = False

    def title_for(self, labels_from: LabelSource | None) -> str:
        """Agreeing with a baseline is not being right, so no sentence may call it that."""
        if labels_from is None:
            return self.title
        return "disagreement" if self.name == "error" else self.title.replace("accuracy", "agreement")

    @property
    def worse(self) -> Side:
        """The side whose bound must clear a limit."""
        return LOW if self.higher_is_better else HIGH

    @property
    def is_share(self) -> bool:
        return self.range.is_share

    @property
    def has_ends(self) -> bool:
        return math.isfinite(self.range.highest - self.range.lowest)

    @property
    def reads_scores(self) -> bool:
        """If so, it does not depend on where they are cut."""
        return any(need.is_of_scores for need in self.needs)

    def facing(self, higher_is_better: bool | None) -> Self:
        """As a condition sees it that limits it from below, or from above."""
        return replace(self, higher_is_better=bool(higher_is_better)) if self.either_side else self

    def span(self, factor: float) -> tuple[float, float]:
        """The lowest and the highest that it can be, less `factor` times the baseline's."""
        lowest, highest = self.range.lowest, self.range.highest
        return (lowest - factor * highest, highest - factor * lowest) if factor else (lowest, highest)

    def spell(self, value: float | None) -> str:
        return percent(value, 2) if self.is_share else number(value, 4)


@dataclass(frozen=True)
class Statistic:
    """A metric on some rows. The influences and the classes are computed only if an approximate bound asks for them."""

    value: float
    influences: Callable[[], Iterable[Floats]]
    """For each block of rows: how fast the value changes with each row's weight."""
    rests_on: Callable[[], Sizes]
    """The classes, of which the rarest limits what the value can prove."""
    trials: float | None = None
    """The units of the bound that needs only a count, for a metric that has one."""
    fewest_trials: float | None = None
    terms: Callable[[], Iterable[tuple[NDArray[Any], NDArray[Any]]]] | None = None
    """For a ratio, and for each block of rows: what each row adds to the numerator and to the denominator."""
    mean_of: int = 1
    empty_classes: Sequence[str] = ()
    """For a mean over classes: how many it has, and which classes of the model have no rows."""
    unseen: float = 0.0
    """For a regressor: how fast the value changes with the share of the data that has very large errors."""
    ap: ApSums | None = None


@dataclass(frozen=True, kw_only=True)
class Metric(Measure, Generic[R]):
    """A measure that is computed from each row's outcome. A report has it wherever its task's rows meet its needs."""

    compute: Callable[[R], Statistic | None]
    """Gives None where the metric has no value."""
    undefined: str = "no row has any weight"
    """Why it may have none."""
    from_count: Callable[[MetricSums, int], Estimate] | None = None
    """Makes an estimate from the sums and the number of all rows, where those are independent and have no weights."""
    by_class: bool = False
    """Whether a condition may name a class, which then takes the place of the positive one."""
    parameter: str | None = None
    """The argument of `compute` that a condition may set, as the 3 of ndcg@3 or the PER of entity_f1[PER] does."""
    needs_tolerance: bool = False
    """Whether, for a regression, it depends on how far off still counts as right."""
    is_absolute: bool = False
    """Whether it is the size of a mean from -1 to 1. Its statistic is that mean, turned so that it is not negative."""
    pairs_strictly: bool = False
    """For a share of all rows: whether its change from the baseline takes the strict bound of a mean."""
    heavy_tailed: bool = False
    is_root: bool = False
    """These two adjust the approximate bound; see `DeltaMethod`."""

    @property
    def is_rate(self) -> bool:
        """Whether it counts some rows among others."""
        return self.from_count is rate

    @property
    def is_bounded_mean(self) -> bool:
        return self.from_count is bounded_mean

    @property
    def is_always_tight(self) -> bool:
        """Whether it and its change from the baseline take the bound of `statistics/betting.py` under any method."""
        return isinstance(self.from_count, AlwaysTight)

    def given(self, value: object, name: str) -> Self:
        """With that value of its parameter."""
        assert self.parameter
        return replace(self, name=name, compute=partial(self.compute, **{self.parameter: value}))

    def applies_to(self, rows: R) -> bool:
        return all(need.is_met(rows) for need in self.needs)


def counted(sums: MetricSums) -> tuple[float, float]:
    """The value and its trials, for a `from_count`."""
    assert sums.value is not None
    assert sums.trials is not None
    return sums.value, sums.trials


def rate(sums: MetricSums, rows: int) -> Rate:
    return Rate(*counted(sums))


def bounded_mean(sums: MetricSums, rows: int) -> BoundedMean:
    if sums.histogram is None:
        return BoundedMean(*counted(sums))
    return TightMean(*counted(sums), counts=np.array(sums.histogram))


@dataclass(frozen=True)
class AlwaysTight:
    """The `from_count` of a mean of values from `lowest` to 1."""

    lowest: float = 0.0

    def __call__(self, sums: MetricSums, rows: int) -> SignedMean:
        values = self.lowest + (1 - self.lowest) * GRID
        return SignedMean(counted(sums)[0], values, np.array(sums.histogram), self.lowest)


def ratio(rows: R, terms: Callable[[R], tuple[NDArray[Any], NDArray[Any]]]) -> Statistic | None:
    """One sum over the rows divided by another. `terms` gives what each row of a block adds to the two."""
    numerator = denominator = 0.0
    for block in rows.blocks:
        above, below = terms(block)
        numerator += block.total(above)
        denominator += block.total(below)
    if not (0 < denominator < np.inf and np.isfinite(numerator / denominator)):
        return None
    value = numerator / denominator

    def influences() -> Iterator[Floats]:
        for above, below in map(terms, rows.blocks):
            yield (above - value * below) / denominator

    def rests_on() -> Sizes:
        return rows.size_of(np.concatenate([terms(block)[1] > 0 for block in rows.blocks]))

    return Statistic(value, influences, rests_on, trials=denominator, terms=lambda: map(terms, rows.blocks))


def mean(rows: R, term: Callable[[R], NDArray[Any]]) -> Statistic | None:
    found = ratio(rows, lambda block: (term(block), np.ones(len(block), bool)))
    return changed(found, rests_on=lambda: rows.size)


def changed(statistic: Statistic | None, **changes: Any) -> Statistic | None:
    return statistic and replace(statistic, **changes)
