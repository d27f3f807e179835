"""From a metric's sums to an estimate with bounds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from genscore.contract.measurement import ApSums, BaselineSums, GroupTable, Influences, MetricSums, PartSums
from genscore.metrics.classes import ACCURACY
from genscore.metrics.metric import Metric
from genscore.statistics.absolute import Absolute, AbsoluteChange
from genscore.statistics.approximate import DeltaMethod, Support
from genscore.statistics.average_precision import MapBound
from genscore.statistics.betting import GRID, SignedMean
from genscore.statistics.estimates import Estimate
from genscore.statistics.grouped import Grouped
from genscore.statistics.paired import Increase

_OVERFLOWED = Influences(units=0, effective_units=0, class_rows=0, class_units=0, squares=[], cubes=[])


def estimate(metric: Metric[Any], sums: MetricSums, part: PartSums, factor: float = 0) -> Estimate | None:
    """The model's metric, less `factor` times the baseline's. None if either has no value."""
    if sums.value is None:
        return None
    if factor == 0:
        own = _own(metric, sums, part.rows)
        return Absolute(own) if metric.is_absolute else own
    baseline = sums.baseline
    if baseline is None or baseline.value is None:
        return None
    value = sums.value - factor * baseline.value
    if metric.is_absolute:
        return _absolute_change(metric, sums.value, baseline, factor)
    if baseline.changes and factor == 1:
        return SignedMean(value, 2 * GRID - 1, np.array(baseline.changes), lowest=-1)
    if baseline.discordant:
        both = round(sums.value * part.rows) - baseline.discordant[0]
        counts = np.array([both, *baseline.discordant, part.rows - both - sum(baseline.discordant)], float)
        return SignedMean(value, np.array([1 - factor, 1, -factor, 0]), counts, lowest=-factor)
    if metric is ACCURACY and factor == 1 and part.discordant:
        only_model_wrong, only_baseline_wrong = part.discordant
        # The model's accuracy exceeds the baseline's by as much as the baseline's error exceeds the model's.
        return Increase(only_baseline_wrong / part.rows, only_model_wrong / part.rows, part.rows)
    change = _delta_method(metric, value, baseline.influences, factor)
    if sums.ap and baseline.ap:
        return _map_bound(change, sums.ap, sums.ap.fair - factor * baseline.ap.fair)
    return by_group(change, baseline.groups, lowest=-1) if factor == 1 else change


def _own(metric: Metric[Any], sums: MetricSums, rows: int) -> Estimate:
    assert sums.value is not None
    if metric.from_count and sums.trials is not None:
        return metric.from_count(sums, rows)
    own = _delta_method(metric, sums.value, sums.influences, factor=0)
    if sums.ap:
        return _map_bound(own, sums.ap, sums.ap.fair)
    lowest = -own.highest if metric.is_absolute else own.lowest
    return by_group(replace(own, lowest=lowest, unseen=sums.unseen, unseen_either_way=metric.either_side), sums.groups)


def _map_bound(spread: DeltaMethod, ap: ApSums, fair: float) -> MapBound:
    """It asks for enough images in the mean over the classes, and not in each."""
    spread = replace(spread, support=replace(spread.support, class_rows=np.inf))
    return MapBound(spread, spread.rows, spread.value - fair, ap.step, ap.images_per_class)


def _absolute_change(metric: Metric[Any], own: float, baseline: BaselineSums, factor: float) -> Estimate:
    def less(times: float) -> Estimate:
        value, reach = own - times * (baseline.value or 0), 1 + factor
        if baseline.histograms and factor == 1:
            return SignedMean(value, reach * (2 * GRID - 1), np.array(baseline.histograms[times < 0]), -reach, reach)
        return replace(_delta_method(metric, value, baseline.influences, times), lowest=-reach, highest=reach)

    return AbsoluteChange(less(factor), less(-factor))


def by_group(plain: Estimate, table: GroupTable | None, lowest: float = 0, mirrored: bool = False) -> Estimate:
    """With the exact bound of grouped rows, if they are. `mirrored` counts the wrong rows in place of the right."""
    if table is None:
        return plain
    sizes, totals, groups = np.array([table.sizes, table.totals, table.groups], float)
    return Grouped(sizes, (1 + lowest) * sizes - totals if mirrored else totals, groups, plain, lowest)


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
