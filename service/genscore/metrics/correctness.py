"""Metrics that count right and wrong rows."""

from genscore.contract.measurement import Measurement
from genscore.errors import quoted
from genscore.metrics.metric import Metric, Subject
from genscore.statistics.estimates import LOW, Increase, Rate, error, independent_rows
from genscore.wording import counted


def _error(measurement: Measurement) -> list[Subject]:
    return [Subject("the error", measurement.holdout.rows, Rate.wrong(measurement.holdout))]


def _accuracy(measurement: Measurement) -> list[Subject]:
    return [Subject("the accuracy", measurement.holdout.rows, Rate.right(measurement.holdout))]


def _recalls(measurement: Measurement) -> list[Subject]:
    counts = measurement.holdout.classes
    return [
        Subject(f"the recall of class {quoted(each.label)} ({counted(each.rows, 'row')})", each.rows, Rate.right(each))
        for each in (counts.classes if counts else [])
        if each.rows
    ]


def _slice_errors(measurement: Measurement) -> list[Subject]:
    subjects = []
    for each in measurement.slices:
        title = f"the error where {quoted(each.column)} is {quoted(each.value)} ({counted(each.rows, 'row')})"
        subjects.append(Subject(title, each.rows, Rate.wrong(each)))
    return subjects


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
    return [Subject("the error minus the baseline's", holdout.rows, Increase(lost, gained, independent_rows(holdout)))]


METRICS = [
    Metric("error", "max_error", _error),
    Metric("accuracy", "min_accuracy", _accuracy, worse=LOW),
    Metric("class_recall", "min_recall", _recalls, needs="a classifier", worse=LOW),
    Metric("slice_error", "max_slice_error", _slice_errors, needs="slice_by"),
    Metric("gap", "max_gap", _gap, needs="the train file"),
    Metric("error_increase", "max_error_increase", _increase, needs="the baseline file"),
]
