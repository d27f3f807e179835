"""The gate options other than `require`: the metric that each limits, and how it is read from the counts of rows."""

from collections.abc import Callable
from dataclasses import dataclass

from genscore.contract.measurement import Measurement
from genscore.errors import quoted
from genscore.metrics.subjects import Fact, Subject, where
from genscore.statistics.estimates import Rate, error, independent_rows
from genscore.statistics.paired import Increase
from genscore.wording import counted, number, percent


@dataclass(frozen=True)
class GateOption:
    metric: str
    read: Callable[[Measurement], list[Subject] | Fact]
    """Gives an empty list if the measurement lacks what the option `needs`."""
    needs: str | None = None
    counts_rows: bool = True
    """Whether it counts right rows, for which a regression needs a tolerance."""


def _error(measurement: Measurement) -> list[Subject]:
    return [Subject("the error", measurement.holdout.rows, Rate.wrong(measurement.holdout))]


def _accuracy(measurement: Measurement) -> list[Subject]:
    return [Subject("the accuracy", measurement.holdout.rows, Rate.right(measurement.holdout))]


def _recalls(measurement: Measurement) -> list[Subject]:
    counts = measurement.holdout.classes
    return [
        Subject(
            f"the recall of class {quoted(each.label)} ({counted(each.rows, 'row')})",
            each.rows,
            Rate.right(each),
            class_label=each.label,
        )
        for each in (counts.classes if counts else [])
        if each.rows
    ]


def _slice_errors(measurement: Measurement) -> list[Subject]:
    return [Subject(f"the error {where(each)}", each.rows, Rate.wrong(each), slice=each) for each in measurement.slices]


def _gap(measurement: Measurement) -> list[Subject]:
    holdout, train = measurement.holdout, measurement.train
    if train is None:
        return []
    return [Subject("the error minus the training error", holdout.rows, Rate.wrong(holdout, less=error(train)))]


def _increase(measurement: Measurement) -> list[Subject]:
    holdout, baseline = measurement.holdout, measurement.baseline
    if baseline is None:
        return []
    lost, gained = baseline.only_model_wrong / holdout.rows, baseline.only_baseline_wrong / holdout.rows
    increase = Increase(lost, gained, independent_rows(holdout))
    return [Subject("the error", holdout.rows, increase, compared=(error(holdout), error(baseline.scoring)))]


def _g(measurement: Measurement) -> Fact:
    bits, points = measurement.capacity.mec_bits, measurement.points
    if bits == 0:
        return Fact(None, "no capacity was found in the model, so it has no G")
    g = points.correct / bits
    return Fact(g, f"G is {number(g, 4)}{_if_estimated(measurement)}", ceiling=points.distinct / bits)


def _mec_bits(measurement: Measurement) -> Fact:
    bits = measurement.capacity.mec_bits
    return Fact(bits, f"the capacity is {counted(bits, 'bit')}{_if_estimated(measurement)}")


def _overlap(measurement: Measurement) -> Fact | list[Subject]:
    rows = measurement.overlap_rows
    if rows is None:
        return []
    share = rows / measurement.holdout.rows
    return Fact(share, f"the training set holds {percent(share, 2)} of the holdout ({counted(rows, 'row')})")


def _if_estimated(measurement: Measurement) -> str:
    return " (only an estimate)" if measurement.capacity.basis == "estimated" else ""


GATE_OPTIONS = {
    "max_error": GateOption("error", _error),
    "min_accuracy": GateOption("accuracy", _accuracy),
    "min_recall": GateOption("recall", _recalls, needs="a classifier with one answer per row", counts_rows=False),
    "max_slice_error": GateOption("error", _slice_errors, needs="slice_by"),
    "max_gap": GateOption("gap", _gap, needs="the train file"),
    "max_error_increase": GateOption("error_increase", _increase, needs="the baseline file"),
    "min_g": GateOption("g", _g),
    "max_mec": GateOption("mec_bits", _mec_bits, counts_rows=False),
    "max_overlap": GateOption("overlap", _overlap, needs="the train file", counts_rows=False),
}
