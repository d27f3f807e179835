"""From a condition of `require` and the metrics' sums to what its check holds to the limit."""

from typing import Any

from genscore.contract.measurement import Measurement, MetricSums, PartSums, SliceCount
from genscore.errors import listed, quoted
from genscore.gate.conditions import refusal, what_it_needs
from genscore.gate.limits import Condition, Subgroup, where
from genscore.metrics.metric import Metric
from genscore.metrics.sums import estimate
from genscore.statistics.approximate import DeltaMethod
from genscore.statistics.estimates import Estimate
from genscore.tasks import METRICS


def from_sums(condition: Condition, measurement: Measurement) -> list[Subgroup]:
    """Raises `invalid_request` if the metric does not apply to the model, or to the baseline."""
    metric, sums = METRICS[condition.measure.name], measurement.sums
    if condition.key not in sums.holdout.metrics:
        raise refusal(condition.name, "does not apply to this model", what_it_needs(metric))
    if condition.factor and sums.holdout.metrics[condition.key].baseline is None:
        hint = f"{what_it_needs(metric)} With baseline_column, scores go in baseline_score_column."
        raise refusal(condition.name, "does not apply to the baseline", hint)
    label = condition.class_label or (sums.positive_class if metric.by_class else None)
    if not condition.in_each_slice:
        return [_subgroup(condition, metric, label, sums.holdout, None)]
    return [_subgroup(condition, metric, label, *pair) for pair in zip(sums.slices, measurement.slices, strict=True)]


def _subgroup(
    condition: Condition, metric: Metric[Any], label: str | None, part: PartSums, sliced: SliceCount | None
) -> Subgroup:
    sums, title = part.metrics[condition.key], f"the {metric.title}"
    if label is not None:
        title += f" of class {quoted(label)}"
    if sliced:
        title += f" {where(sliced)}"
    found = _estimate(condition, metric, part)
    doubt = None
    if found is None:
        whose = "" if sums.value is None else " for the baseline"
        doubt = f"{title} has no value{whose}, since {metric.undefined}"
    elif sums.empty_classes:
        doubt = f"{title} is a mean over classes, and there are no rows of {listed(sums.empty_classes)}"
    compared = _both_values(sums) if found and condition.factor else None
    return Subgroup(title, part.rows, found, doubt, label, sliced, compared)


def _estimate(condition: Condition, metric: Metric[Any], part: PartSums) -> Estimate | None:
    sums, factor = part.metrics[condition.key], condition.factor
    own = estimate(metric, sums, part, factor)
    if own is None or metric.multiple_of is None or not factor or condition.limit:
        return own
    # Held to a multiple of the baseline's, the labels' factor cancels. It is one inequality, so it gets one verdict.
    other = part.metrics[metric.multiple_of.name]
    shared = estimate(metric.multiple_of, other, part, factor)
    assert isinstance(shared, DeltaMethod), "it has a value wherever its multiple has one"
    size, others_size = (sum(_both_values(each)) for each in (sums, other))  # either model's alone may be 0
    return shared.times(size / others_size) if others_size else shared


def _both_values(sums: MetricSums) -> tuple[float, float]:
    assert sums.baseline
    return sums.value or 0, sums.baseline.value or 0
