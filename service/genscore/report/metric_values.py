"""The parts of the report that come from the metrics' sums."""

import math
from typing import Any

from genscore.contract.measurement import BinSums, MetricSums, PartSums, Sums
from genscore.metrics.estimating import estimate
from genscore.metrics.metric import Metric
from genscore.statistics.estimates import HIGH, LOW, Estimate, Rate
from genscore.statistics.intervals import interval
from genscore.tasks import metric_named
from genscore_schemas.metrics import CalibrationBin, Curves, MetricChange, Metrics, MetricValue
from genscore_schemas.options import Method, Options


def metrics_of(part: PartSums, options: Options) -> Metrics:
    """Every metric of the holdout or of a slice, with its two-sided interval."""
    return {key: _value(metric_named(key.partition("[")[0]), sums, part, options) for key, sums in part.metrics.items()}


def curves_of(sums: Sums, options: Options) -> Curves | None:
    if sums.curves is None:
        return None
    bins = sums.curves.calibration
    return Curves(
        positive_class=sums.curves.of_class,
        scale=sums.curves.scale,
        thresholds=sums.curves.thresholds,
        calibration=None if bins is None else [_bin(each, options.confidence) for each in bins],
    )


def _value(metric: Metric[Any], sums: MetricSums, part: PartSums, options: Options) -> MetricValue | None:
    own, change = estimate(metric, sums, part), estimate(metric, sums, part, factor=1)
    if own is None:
        return None
    baseline = None
    if change and sums.baseline:
        baseline = MetricChange(value=sums.baseline.value, change=change.value, **_interval(change, options))
    return MetricValue(value=own.value, baseline=baseline, **_interval(own, options))


def _interval(found: Estimate, options: Options) -> dict[str, object]:
    risk = (1 - options.confidence) / 2
    bounds = {name: found.bound(side, risk, options.bound_method) for name, side in (("low", LOW), ("high", HIGH))}
    ends = {name: bound if math.isfinite(bound) else None for name, bound in bounds.items()}
    return {**ends, "guarantee": found.guarantee_under(options.bound_method)}


def _bin(sums: BinSums, confidence: float) -> CalibrationBin:
    """Hoeffding's interval is too wide to show anything of a rare class, so it serves only where no other holds."""
    method: Method = "exact" if sums.effective_rows is None else "hoeffding"
    ends = interval(Rate(sums.observed, sums.effective_rows or sums.rows), confidence, method)
    return CalibrationBin(rows=sums.rows, predicted=sums.predicted, observed=sums.observed, **dict(ends))
