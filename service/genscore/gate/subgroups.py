"""From a condition of `require` and the metrics' sums to what its check holds to the limit."""

from functools import partial
from typing import Any

from genscore.contract.measurement import Measurement, MetricSums, PartSums, SliceCount
from genscore.errors import listed, quoted
from genscore.gate.conditions import column_among, what_it_needs
from genscore.gate.grammar import refusal
from genscore.gate.limits import Condition, Subgroup, where
from genscore.metrics.disparities import Disparity
from genscore.metrics.estimating import estimate
from genscore.metrics.metric import Metric
from genscore.metrics.regression import MAE, R2, RMSE, WAPE
from genscore.statistics.approximate import DeltaMethod
from genscore.statistics.estimates import Estimate

_MEND = "mend that, or gate on another metric"


def from_sums(condition: Condition, measurement: Measurement) -> list[Subgroup]:
    """Raises `invalid_request` if the metric does not apply to the model, or to the baseline."""
    metric, sums = condition.metric, measurement.sums
    if condition.key not in sums.holdout.metrics:
        raise refusal(condition.name, "does not apply to this model", what_it_needs(metric))
    if condition.factor and sums.holdout.metrics[condition.key].baseline is None:
        hint = f"{what_it_needs(metric)} With baseline_column, scores go in baseline_score_column."
        raise refusal(condition.name, "does not apply to the baseline", hint)
    label = condition.class_label or (sums.positive_class if metric.by_class else None)
    subgroup = partial(_subgroup, condition, label, measurement)
    if not condition.in_each_slice:
        return [subgroup(sums.holdout, None)]
    if isinstance(condition.measure, Disparity) and sums.holdout.metrics[condition.key].influences:
        raise refusal(condition.name, "needs one answer of that class for each row", "Limit difference(accuracy).")
    columns = {each.column for each in measurement.slices}
    columns = {column_among(condition, columns)} if condition.column else columns
    parts = zip(sums.slices, measurement.slices, strict=True)
    return [subgroup(part, sliced) for part, sliced in parts if sliced.column in columns]


def _subgroup(
    condition: Condition,
    label: str | None,
    measurement: Measurement,
    part: PartSums,
    sliced: SliceCount | None,
) -> Subgroup:
    metric, sums = condition.metric, part.metrics[condition.key]
    title = f"the {metric.title_for(measurement.labels_from)}"
    if label is not None:
        title += f" of class {quoted(label)}"
    if sliced:
        title += f" {where(sliced, measurement)}"
    found = estimate(metric, sums, part, condition.factor)
    if found and condition.factor and not condition.limit:
        found = _same_inequality(metric, part, condition.factor, bool(measurement.sums.targets)) or found
    doubt = None
    if found is None:
        whose = "" if sums.value is None else " for the baseline"
        doubt = f"{title} has no value{whose}, since {metric.undefined}; "
        doubt += (
            "add rows there, or leave small slices out with min_slice_rows" if sliced and metric.has_ends else _MEND
        )
    elif sums.empty_classes:
        doubt = f"{title} is a mean over classes, and there are no rows of {listed(sums.empty_classes)}; "
        doubt += "add some, or name the classes that matter in mean_over"
    compared = _both_values(sums) if found and condition.factor else None
    return Subgroup(title, part.rows, found, doubt, label, sliced, compared, sums.rarest)


def _same_inequality(metric: Metric[Any], part: PartSums, factor: float, has_targets: bool) -> Estimate | None:
    """Held to the baseline's alone, what the labels add to WAPE and R² cancels. One inequality gets one verdict."""
    if metric is WAPE:
        shared = estimate(MAE, part.metrics[MAE.name], part, factor)
        # Either model's alone may be 0.
        size, shared_size = (sum(_both_values(part.metrics[each.name])) for each in (WAPE, MAE))
    elif metric is R2 and factor == 1 and not has_targets:
        shared = estimate(RMSE, part.metrics[RMSE.name], part, factor)
        own, other = _both_values(part.metrics[RMSE.name])
        size, shared_size = (sum(_both_values(part.metrics[R2.name])) - 2) * (own + other), own * own + other * other
    else:
        return None
    return shared.times(size / shared_size) if isinstance(shared, DeltaMethod) and shared_size else shared


def _both_values(sums: MetricSums) -> tuple[float, float]:
    assert sums.baseline
    return sums.value or 0, sums.baseline.value or 0
