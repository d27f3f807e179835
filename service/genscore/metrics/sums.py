"""From rows to the few sums that a metric and its bounds are made of."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genscore.contract.measurement import BaselineSums, GroupTable, Influences, MetricSums, PartSums, RareClass
from genscore.metrics.classes import ACCURACY
from genscore.metrics.metric import Metric, R, Statistic
from genscore.metrics.rows import Floats, Rows
from genscore.statistics.betting import histogram
from genscore_schemas.options import Method

_EMPTY_CLASSES_NAMED = 5


@np.errstate(all="ignore")  # what is not finite is reported as having no value
def sum_part(
    metrics: Sequence[Metric[R]],
    rows: R,
    baseline: R | None = None,
    named: Mapping[str, int] | None = None,
    method: Method = "hoeffding",
    gated: Collection[str] = (),
) -> PartSums:
    """For a holdout or a slice: those of the metrics that apply, with what the bounds of that `method` need.

    `named` has the classes that conditions name, and `gated` the keys of the metrics that they limit here.
    """
    own, other = rows.counting, None if baseline is None else baseline.counting
    applying = (metric for metric in metrics if metric.applies_to(own))
    sums = {metric.name: _metric_sums(metric, own, other, method, metric.name in gated) for metric in applying}
    for spelling, number in (named or {}).items():
        of_class = replace(own, positive=number), None if other is None else replace(other, positive=number)
        by_class = {f"{metric.name}[{spelling}]": metric for metric in metrics if metric.by_class}
        by_class = {key: metric for key, metric in by_class.items() if not metric.parameter}
        sums |= {key: _metric_sums(metric, *of_class, method, key in gated) for key, metric in by_class.items()}
    discordant = None
    if other is not None and own.is_plain:
        discordant = int((other.correct & ~own.correct).sum()), int((own.correct & ~other.correct).sum())
    return PartSums(rows=len(rows), metrics=sums, discordant=discordant)


@np.errstate(all="ignore")
def values_of(metrics: Sequence[Metric[R]], rows: R) -> dict[str, float | None]:
    """By name, without what their bounds would need."""
    statistics = {metric.name: metric.compute(rows.counting) for metric in metrics}
    return {name: statistic.value if statistic else None for name, statistic in statistics.items()}


def group_table(groups: NDArray[np.integer], totals: NDArray[Any], sizes: NDArray[Any] | None = None) -> GroupTable:
    """From each row's group, and the whole numbers that it adds to a ratio. Without `sizes`, it is a mean."""
    summed = np.array([np.bincount(groups, each) for each in (sizes, totals)], np.int64)
    summed = summed[:, summed[0] > 0]
    _, first, counts = np.unique((summed[0] << 32) + summed[1], return_index=True, return_counts=True)
    return GroupTable(sizes=summed[0, first].tolist(), totals=summed[1, first].tolist(), groups=counts.tolist())


def gains_table(rows: Rows, baseline: Rows) -> GroupTable:
    return group_table(np.asarray(rows.groups), rows.correct.view(np.int8) - baseline.correct.view(np.int8))


def _metric_sums(metric: Metric[R], rows: R, baseline_rows: R | None, method: Method, is_gated: bool) -> MetricSums:
    statistic, baseline = metric.compute(rows), None
    has_tables = is_gated and metric.is_rate and rows.groups is not None and rows.weights is None
    if baseline_rows is not None and metric.applies_to(baseline_rows):
        baseline = _baseline_sums(metric, rows, statistic, baseline_rows, method)
        if has_tables and metric is ACCURACY:
            baseline = baseline.model_copy(update={"groups": gains_table(rows, baseline_rows)})
    if statistic is None:
        return MetricSums(value=None, baseline=baseline)
    has_trials = statistic.trials is not None and metric.from_count is not None
    is_counted = has_trials and rows.is_plain and (metric.is_rate or method != "normal")
    is_tight = metric.is_absolute or metric.is_always_tight
    is_tight |= metric.is_bounded_mean and (method == "exact" or is_gated)
    return MetricSums(
        value=statistic.value,
        trials=statistic.trials if is_counted else None,
        fewest_trials=statistic.fewest_trials,
        histogram=_histogram(statistic, metric.range.lowest) if is_counted and is_tight else None,
        groups=group_table(np.asarray(rows.groups), *_terms(statistic)) if has_tables and has_trials else None,
        rarest=_rarest(statistic) if is_gated else None,
        influences=None if is_counted else _own_influences(rows, statistic),
        unseen=statistic.unseen,
        empty_classes=list(statistic.empty_classes[:_EMPTY_CLASSES_NAMED]),
        ap=statistic.ap,
        baseline=baseline,
    )


def _baseline_sums(
    metric: Metric[R], rows: R, statistic: Statistic | None, baseline_rows: R, method: Method
) -> BaselineSums:
    other = metric.compute(baseline_rows)
    if statistic is None or other is None:
        return BaselineSums(value=other.value if other else None)
    is_strict = rows.is_plain and method != "normal"
    if metric.pairs_strictly and is_strict:
        own, others = (_terms(each)[0] for each in (statistic, other))
        discordant = np.count_nonzero(own & ~others), np.count_nonzero(others & ~own)
        return BaselineSums(value=other.value, discordant=discordant)
    return BaselineSums(
        value=other.value,
        influences=_paired_influences(rows, statistic, other),
        histograms=_paired_histograms(statistic, other) if metric.is_absolute and is_strict else None,
        changes=_histogram_of_changes(statistic, other) if metric.is_always_tight and is_strict else None,
        ap=other.ap,
    )


def _paired_histograms(statistic: Statistic, baseline: Statistic) -> list[list[float]]:
    assert statistic.terms
    assert baseline.terms
    blocks = [
        [histogram((own + 1 - other) / 2), histogram((own + other) / 2)]
        for (own, _), (other, _) in zip(statistic.terms(), baseline.terms(), strict=True)
    ]
    return list(np.sum(blocks, axis=0).tolist())


def _histogram_of_changes(statistic: Statistic, baseline: Statistic) -> list[float]:
    own, others = (_terms(each)[0] for each in (statistic, baseline))
    return list(histogram((own - others + 1) / 2).tolist())


def _histogram(statistic: Statistic, lowest: float) -> list[float]:
    assert statistic.terms
    counted = (values if counts.all() else values[counts] for values, counts in statistic.terms())
    blocks = [histogram((values - lowest) / (1 - lowest) if lowest else values) for values in counted]
    return list(np.sum(blocks, axis=0).tolist())


def _terms(statistic: Statistic) -> list[NDArray[Any]]:
    assert statistic.terms
    return list(map(np.concatenate, zip(*statistic.terms(), strict=True)))


def _rarest(statistic: Statistic) -> RareClass | None:
    """None where no class is rare beside the others."""
    classes = statistic.rests_on()
    place = int(classes.rows.argmin())
    label, rows = classes.labels[place] if classes.labels else None, int(classes.rows[place])
    is_rare = len(classes.rows) == 1 or 2 * rows <= classes.rows.max()
    return RareClass(label=label, rows=rows) if label is not None and is_rare else None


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
