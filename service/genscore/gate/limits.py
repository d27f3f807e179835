"""A condition, and the gate options as conditions that count rows, whatever their weights."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from genscore.contract.measurement import GroupTable, Measurement, RareClass, SliceCount
from genscore.errors import quoted
from genscore.findings import NO_CHECKS, Checks
from genscore.metrics.classes import ACCURACY, RECALL
from genscore.metrics.disparities import DISPARITIES, Disparity
from genscore.metrics.estimating import by_group
from genscore.metrics.metric import BASELINE, FROM_ZERO, SHARE, SHARE_RIGHT, Measure, Metric, Range
from genscore.statistics.estimates import Estimate, Rate, error, independent_rows
from genscore.statistics.paired import Increase
from genscore.tasks import METRICS, TASKS, metric_named
from genscore.wording import counted, number, percent


@dataclass(frozen=True)
class Subgroup:
    """The holdout, or one class or slice of it, with its estimate of what a condition limits."""

    title: str
    rows: int
    estimate: Estimate | None
    doubt: str | None = None
    """Why it can neither pass nor fail. One without an estimate has a doubt."""
    class_label: str | None = None
    slice: SliceCount | None = None
    compared: tuple[float, float] | None = None
    """The model's value and the baseline's, where the estimate is the first less a multiple of the second."""
    rarest: RareClass | None = None
    among: str | None = None
    """In words, the rows that its bound's width comes from, if those are neither all of its own nor a class."""


@dataclass(frozen=True)
class ExactValue:
    """One that is compared with its limit as it stands, without a bound."""

    value: float | None
    statement: str
    ceiling: float | None = None
    """What a perfect model would reach on this holdout."""


@dataclass(frozen=True)
class Condition:
    """`measure - factor * (the baseline's)` must clear `limit`."""

    name: str
    """The gate option, or the text in `require`."""
    limit: float
    measure: Measure
    factor: float = 0
    class_label: str | None = None
    in_each_slice: bool = False
    column: str | None = None
    """The one whose slices it is about, if it is not about those of all `slice_by`."""
    from_counts: Callable[[Measurement], list[Subgroup] | ExactValue] | None = None
    """Marks a condition that counts rows. The others read the metrics' sums, which follow `weight`."""
    needs_tolerance: bool = False
    kind: Checks = NO_CHECKS
    """For the warnings that stop this one gate option."""
    of_the_files: bool = False
    """Whether it limits something that the model's answers have no part in."""
    needs_true_labels: bool = False
    """As every comparison with the baseline does too."""

    @property
    def metric(self) -> Metric[Any]:
        """For a condition of `require`: the metric whose sums it reads."""
        return self.measure.rate if isinstance(self.measure, Disparity) else metric_named(self.measure.name)

    @property
    def follows_threshold(self) -> bool:
        return not (self.of_the_files or self.measure.reads_scores)

    @property
    def key(self) -> str:
        """Its name among the sums and in `report.metrics`."""
        return self.metric.name if self.class_label is None else f"{self.metric.name}[{self.class_label}]"

    @property
    def needs_baseline(self) -> bool:
        return self.factor > 0 or BASELINE in self.measure.needs


def where(part: SliceCount, measurement: Measurement) -> str:
    return f"where {quoted(part.column)} is {quoted(part.value)} ({counted(part.rows, TASKS[measurement.task].unit)})"


def _error(measurement: Measurement) -> list[Subgroup]:
    wrong = by_group(Rate.wrong(measurement.holdout), _groups(measurement), mirrored=True)
    return [Subgroup(f"the {ERROR.title_for(measurement.labels_from)}", measurement.holdout.rows, wrong)]


def _accuracy(measurement: Measurement) -> list[Subgroup]:
    right = by_group(Rate.right(measurement.holdout), _groups(measurement))
    return [Subgroup(f"the {ACCURACY.title_for(measurement.labels_from)}", measurement.holdout.rows, right)]


def _recalls(measurement: Measurement) -> list[Subgroup]:
    counts, tables = measurement.holdout.classes, measurement.sums.groups
    classes = [each for each in (counts.classes if counts else []) if each.rows]
    return [
        Subgroup(
            f"the recall of class {quoted(each.label)} ({counted(each.rows, 'row')})",
            each.rows,
            by_group(Rate.right(each), tables.classes[place] if tables else None),
            class_label=each.label,
        )
        for place, each in enumerate(classes)
    ]


def _slice_errors(measurement: Measurement) -> list[Subgroup]:
    tables = measurement.sums.groups
    return [
        Subgroup(
            f"the {ERROR.title_for(measurement.labels_from)} {where(each, measurement)}",
            each.rows,
            by_group(Rate.wrong(each), tables.slices[place] if tables else None, mirrored=True),
            slice=each,
        )
        for place, each in enumerate(measurement.slices)
    ]


def _gap(measurement: Measurement) -> list[Subgroup]:
    holdout, train = measurement.holdout, measurement.train
    if train is None:
        return []
    gap = by_group(Rate.wrong(holdout, less=error(train)), _groups(measurement), mirrored=True)
    return [Subgroup("the error minus the training error", holdout.rows, gap)]


def _increase(measurement: Measurement) -> list[Subgroup]:
    holdout, baseline, tables = measurement.holdout, measurement.baseline, measurement.sums.groups
    if baseline is None:
        return []
    lost, gained = baseline.only_model_wrong / holdout.rows, baseline.only_baseline_wrong / holdout.rows
    plain = Increase(lost, gained, independent_rows(holdout))
    increase = by_group(plain, tables.gains if tables else None, lowest=-1, mirrored=True)
    return [Subgroup("the error", holdout.rows, increase, compared=(error(holdout), error(baseline.scoring)))]


def _groups(measurement: Measurement) -> GroupTable | None:
    return measurement.sums.groups.holdout if measurement.sums.groups else None


def _g(measurement: Measurement) -> ExactValue:
    bits, points = measurement.capacity.mec_bits, measurement.points
    if bits == 0:
        return ExactValue(None, "no capacity was found in the model, so it has no G")
    g = points.correct / bits
    return ExactValue(g, f"G is {number(g, 4)}{_if_estimated(measurement)}", ceiling=points.distinct / bits)


def _mec_bits(measurement: Measurement) -> ExactValue:
    bits = measurement.capacity.mec_bits
    return ExactValue(bits, f"the capacity is {counted(bits, 'bit')}{_if_estimated(measurement)}")


def _bytes(measurement: Measurement) -> ExactValue:
    return ExactValue(measurement.model.bytes, f"the model has {counted(measurement.model.bytes, 'byte')}")


def _overlap(measurement: Measurement) -> ExactValue | list[Subgroup]:
    rows = measurement.overlap_rows
    if rows is None:
        return []
    share = rows / measurement.holdout.rows
    return ExactValue(share, f"the training set holds {percent(share, 2)} of the holdout ({counted(rows, 'row')})")


def _if_estimated(measurement: Measurement) -> str:
    return " (only an estimate)" if measurement.capacity.basis == "estimated" else ""


_lower_is_better = partial(Measure, higher_is_better=False)
ERROR = _lower_is_better("error", "error", SHARE_RIGHT)
_GAP = _lower_is_better("gap", "error minus the training error", Range(-1, 1, is_share=True))
_INCREASE = _lower_is_better("error_increase", "error minus the baseline's", replace(SHARE_RIGHT, lowest=-1))
_OVERLAP = _lower_is_better("overlap", "overlap with the training set", SHARE)
_CAPACITY = _lower_is_better("mec_bits", "capacity", FROM_ZERO)
_SIZE = _lower_is_better("bytes", "size", FROM_ZERO)
_G = Measure("g", "G", FROM_ZERO, higher_is_better=True)

_of_right_rows = partial(Condition, needs_tolerance=True)
# A row becomes a condition by taking the request's limit.
GATE_OPTIONS = {
    each.name: each
    for each in (
        _of_right_rows("max_error", 0, ERROR, from_counts=_error),
        _of_right_rows("min_accuracy", 0, ACCURACY, from_counts=_accuracy),
        _of_right_rows("max_slice_error", 0, ERROR, from_counts=_slice_errors),
        _of_right_rows("max_gap", 0, _GAP, from_counts=_gap, kind=Checks.MAX_GAP, needs_true_labels=True),
        _of_right_rows("max_error_increase", 0, _INCREASE, from_counts=_increase, factor=1),
        _of_right_rows("min_g", 0, _G, from_counts=_g, kind=Checks.MIN_G, needs_true_labels=True),
        Condition("min_recall", 0, RECALL, from_counts=_recalls, kind=Checks.MIN_RECALL),
        Condition("max_mec", 0, _CAPACITY, from_counts=_mec_bits, kind=Checks.MAX_MEC, of_the_files=True),
        Condition("max_bytes", 0, _SIZE, from_counts=_bytes, of_the_files=True),
        Condition("max_overlap", 0, _OVERLAP, from_counts=_overlap, of_the_files=True),
    )
}
MEASURES: dict[str, Measure] = {
    **METRICS,
    **DISPARITIES,
    **{each.measure.name: each.measure for each in GATE_OPTIONS.values()},
}
