"""From a metric's sums to an estimate with bounds, and to the subjects of a condition."""

from collections.abc import Sequence
from dataclasses import replace

from genscore.contract.measurement import Measurement, SliceCount
from genscore.contract.sums import Influences, MetricSums, PartSums
from genscore.errors import listed, quoted
from genscore.metrics import METRICS
from genscore.metrics.conditions import Condition, span
from genscore.metrics.metric import Metric
from genscore.metrics.subjects import Subject, where
from genscore.statistics.approximate import Smooth, Support
from genscore.statistics.estimates import Estimate
from genscore.statistics.paired import Increase

_OVERFLOWED = Influences(units=0, effective_units=0, class_rows=0, class_units=0, squares=[], cubes=[])


def estimate(metric: Metric, sums: MetricSums, part: PartSums, factor: float = 0) -> Estimate | None:
    """The model's metric, less `factor` times the baseline's. None if either has no value."""
    if sums.value is None:
        return None
    if factor == 0:
        if metric.from_count and sums.trials is not None:
            return metric.from_count(sums.value, sums.trials, part.rows)
        return replace(_smooth(metric, sums.value, sums.influences, factor), unseen=sums.unseen)
    if sums.baseline is None or sums.baseline.value is None:
        return None
    if metric.name == "accuracy" and factor == 1 and part.discordant:
        only_model_wrong, only_baseline_wrong = part.discordant
        # The model's accuracy exceeds the baseline's by as much as the baseline's error exceeds the model's.
        return Increase(only_baseline_wrong / part.rows, only_model_wrong / part.rows, part.rows)
    return _smooth(metric, sums.value - factor * sums.baseline.value, sums.baseline.influences, factor)


def subjects_of(condition: Condition, measurement: Measurement) -> list[Subject]:
    """Raises `invalid_request` if the metric does not apply to the model, or to the baseline."""
    metric, sums = condition.metric, measurement.sums
    if sums is None or condition.key not in sums.holdout.metrics:
        raise condition.refusal("does not apply to this model", f"{metric.name} needs {metric.needs}.")
    if condition.factor and sums.holdout.metrics[condition.key].baseline is None:
        hint = f"{metric.name} needs {metric.needs}. With baseline_column, scores go in baseline_score_column."
        raise condition.refusal("does not apply to the baseline", hint)
    label = condition.class_label or (sums.positive_class if metric.by_class else None)
    if not condition.in_each_slice:
        return [_subject(condition, label, sums.holdout, None)]
    return [_subject(condition, label, *pair) for pair in zip(sums.slices, measurement.slices, strict=True)]


def _subject(condition: Condition, label: str | None, part: PartSums, sliced: SliceCount | None) -> Subject:
    metric, sums = condition.metric, part.metrics[condition.key]
    title = f"the {metric.title}"
    if label is not None:
        title += f" of class {quoted(label)}"
    if sliced:
        title += f" {where(sliced)}"
    found = _estimate_for(condition, part)
    doubt = None
    if found is None:
        whose = "" if sums.value is None else " for the baseline"
        doubt = f"{title} has no value{whose}, since {metric.undefined}"
    elif sums.empty_classes:
        doubt = f"{title} is a mean over classes, and there are no rows of {listed(sums.empty_classes)}"
    compared = _both_values(sums) if found and condition.factor else None
    return Subject(title, part.rows, found, doubt, label, sliced, compared)


def _estimate_for(condition: Condition, part: PartSums) -> Estimate | None:
    metric, sums, factor = condition.metric, part.metrics[condition.key], condition.factor
    own = estimate(metric, sums, part, factor)
    if own is None or metric.multiple_of is None or not factor or condition.limit:
        return own
    # Held to a multiple of the baseline's, the labels' factor cancels. It is one inequality, so it gets one verdict.
    other = part.metrics[metric.multiple_of]
    shared = estimate(METRICS[metric.multiple_of], other, part, factor)
    assert isinstance(shared, Smooth), "it has a value wherever its multiple has one"
    size, others_size = (sum(_both_values(each)) for each in (sums, other))  # either model's alone may be 0
    return shared.times(size / others_size) if others_size else shared


def _both_values(sums: MetricSums) -> tuple[float, float]:
    assert sums.baseline
    return sums.value or 0, sums.baseline.value or 0


def _smooth(metric: Metric, value: float, influences: Influences | None, factor: float) -> Smooth:
    influences = influences or _OVERFLOWED
    lowest, highest = span(metric, factor)
    # Without ends, no floor allows for a class whose rows are few in effect, so that class must be large enough.
    effective_units = influences.effective_units if metric.has_ends else influences.class_units
    return Smooth(
        measured=value,
        rows=influences.units,
        support=Support(influences.units, effective_units, influences.class_rows),
        squares=_polynomial(influences.squares, 1 - factor),
        cubes=_polynomial(influences.cubes, 1 - factor),
        lowest=lowest,
        highest=highest,
        class_units=influences.class_units if metric.has_ends else None,
        erratic=metric.erratic,
        root=metric.root and factor == 0,
    )


def _polynomial(coefficients: Sequence[float], at: float) -> float:
    return sum(coefficient * at**power for power, coefficient in enumerate(coefficients))
