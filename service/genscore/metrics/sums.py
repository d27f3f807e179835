"""From rows to the few sums that a metric is made of, and from those to an estimate with bounds."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from genscore.contract.measurement import BaselineSums, Influences, MetricSums, PartSums
from genscore.metrics.classes import ACCURACY
from genscore.metrics.metric import Metric, R, Statistic
from genscore.metrics.rows import Floats, Rows
from genscore.statistics.approximate import DeltaMethod, Support
from genscore.statistics.estimates import Estimate
from genscore.statistics.paired import Increase

_EMPTY_CLASSES_NAMED = 5
_OVERFLOWED = Influences(units=0, effective_units=0, class_rows=0, class_units=0, squares=[], cubes=[])


@np.errstate(all="ignore")  # what is not finite is reported as having no value
def sum_part(
    metrics: Sequence[Metric[R]], rows: R, baseline: R | None = None, named: Mapping[str, int] | None = None
) -> PartSums:
    """For a holdout or a slice: those of the metrics that apply. `named` has the classes that conditions name."""
    own, other = rows.counting, None if baseline is None else baseline.counting
    sums = {metric.name: _metric_sums(metric, own, other) for metric in metrics if metric.applies_to(own)}
    for spelling, number in (named or {}).items():
        of_class = replace(own, positive=number), None if other is None else replace(other, positive=number)
        sums |= {f"{each.name}[{spelling}]": _metric_sums(each, *of_class) for each in metrics if each.by_class}
    discordant = None
    if other is not None and own.is_plain:
        discordant = int((other.correct & ~own.correct).sum()), int((own.correct & ~other.correct).sum())
    return PartSums(rows=len(rows), metrics=sums, discordant=discordant)


@np.errstate(all="ignore")
def values_of(metrics: Sequence[Metric[R]], rows: R) -> dict[str, float | None]:
    """By name, without what their bounds would need."""
    statistics = {metric.name: metric.compute(rows.counting) for metric in metrics}
    return {name: statistic.value if statistic else None for name, statistic in statistics.items()}


def _metric_sums(metric: Metric[R], rows: R, baseline_rows: R | None) -> MetricSums:
    statistic, baseline = metric.compute(rows), None
    if baseline_rows is not None and metric.applies_to(baseline_rows):
        other = metric.compute(baseline_rows)
        paired = statistic and other and _paired_influences(rows, statistic, other)
        baseline = BaselineSums(value=other.value if other else None, influences=paired)
    if statistic is None:
        return MetricSums(value=None, baseline=baseline)
    is_counted = rows.is_plain and statistic.trials is not None and metric.from_count
    return MetricSums(
        value=statistic.value,
        trials=statistic.trials if is_counted else None,
        influences=None if is_counted else _own_influences(rows, statistic),
        unseen=statistic.unseen,
        empty_classes=list(statistic.empty_classes[:_EMPTY_CLASSES_NAMED]),
        baseline=baseline,
    )


def _own_influences(rows: Rows, statistic: Statistic) -> Influences | None:
    """None if the sums overflow."""
    sums = np.zeros(2)
    for own in _by_unit(rows, statistic.influences()):
        squares = own * own
        sums += squares.sum(), (squares * own).sum()
    return _influences(rows, [statistic], sums[:1], sums[1:])


def _paired_influences(rows: Rows, statistic: Statistic, baseline: Statistic) -> Influences | None:
    """The model's influence less c times the baseline's is `difference + (1 - c) * other`. This expands its powers."""
    squares, cubes = np.zeros(3), np.zeros(4)
    for own, other in zip(_by_unit(rows, statistic.influences()), _by_unit(rows, baseline.influences()), strict=True):
        difference = own - other
        terms = [difference * difference, difference * other, other * other]
        squares += [term.sum() for term in terms]
        cubes += [*((term * difference).sum() for term in terms), (terms[2] * other).sum()]
    return _influences(rows, [statistic, baseline], squares * [1, 2, 1], cubes * [1, 3, 3, 1])


def _by_unit(rows: Rows, influences: Iterable[Floats]) -> Iterator[Floats]:
    weighted = (
        each if block.weights is None else each * block.weights
        for block, each in zip(rows.blocks, influences, strict=True)
    )
    if rows.groups is None:
        yield from weighted
        return
    by_group = np.zeros(int(rows.groups.max()) + 1)
    for block, each in zip(rows.blocks, weighted, strict=True):
        np.add.at(by_group, np.asarray(block.groups), each)
    yield by_group


def _influences(rows: Rows, statistics: list[Statistic], squares: ArrayLike, cubes: ArrayLike) -> Influences | None:
    if not (np.isfinite(squares).all() and np.isfinite(cubes).all()):
        return None
    effective_units = float(rows.size.units[0])
    class_rows, class_units = len(rows), effective_units
    for statistic in statistics:
        classes = statistic.rests_on()
        class_rows = min(class_rows, int(classes.rows.min()))
        class_units = min(class_units, float(classes.units.min()) * statistic.mean_of)
    return Influences(
        units=len(rows) if rows.groups is None else int(rows.groups.max()) + 1,
        effective_units=effective_units,
        class_rows=class_rows,
        class_units=class_units,
        squares=np.asarray(squares).tolist(),
        cubes=np.asarray(cubes).tolist(),
    )


def estimate(metric: Metric[Any], sums: MetricSums, part: PartSums, factor: float = 0) -> Estimate | None:
    """The model's metric, less `factor` times the baseline's. None if either has no value."""
    if sums.value is None:
        return None
    if factor == 0:
        if metric.from_count and sums.trials is not None:
            return metric.from_count(sums.value, sums.trials, part.rows)
        return replace(_delta_method(metric, sums.value, sums.influences, factor), unseen=sums.unseen)
    if sums.baseline is None or sums.baseline.value is None:
        return None
    if metric is ACCURACY and factor == 1 and part.discordant:
        only_model_wrong, only_baseline_wrong = part.discordant
        # The model's accuracy exceeds the baseline's by as much as the baseline's error exceeds the model's.
        return Increase(only_baseline_wrong / part.rows, only_model_wrong / part.rows, part.rows)
    return _delta_method(metric, sums.value - factor * sums.baseline.value, sums.baseline.influences, factor)


def _delta_method(metric: Metric[Any], value: float, influences: Influences | None, factor: float) -> DeltaMethod:
    influences = influences or _OVERFLOWED
    lowest, highest = metric.span(factor)
    # Without ends, no floor allows for a class whose rows are few in effect, so that class must be large enough.
    effective_units = influences.effective_units if metric.has_ends else influences.class_units
    return DeltaMethod(
        measured=value,
        rows=influences.units,
        support=Support(influences.units, effective_units, influences.class_rows),
        squares=_polynomial(influences.squares, 1 - factor),
        cubes=_polynomial(influences.cubes, 1 - factor),
        lowest=lowest,
        highest=highest,
        class_units=influences.class_units if metric.has_ends else None,
        heavy_tailed=metric.heavy_tailed,
        is_root=metric.is_root and factor == 0,
    )


def _polynomial(coefficients: Sequence[float], at: float) -> float:
    return sum(coefficient * at**power for power, coefficient in enumerate(coefficients))
