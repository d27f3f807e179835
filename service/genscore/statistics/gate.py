"""The gate: what each option holds to its limit, and the verdict of them all."""

from collections.abc import Collection
from typing import TypeVar

from genscore.contract.measurement import Measurement
from genscore.errors import GenscoreError, quoted
from genscore.statistics.bound_checks import BoundCheck, Subject
from genscore.statistics.estimates import HIGH, LOW, Increase, Rate, error, independent_rows
from genscore.statistics.generalization import distinct_count
from genscore.statistics.wording import counted, number, percent, points
from genscore_schemas.gate import Check, Gate, Verdict
from genscore_schemas.options import Options

_T = TypeVar("_T")


def decide(measurement: Measurement, options: Options) -> Gate | None:
    """The gate's verdict, or None if no gate option is set."""
    checks = [_check(name, limit, measurement, options) for name, limit in options.gate_limits.items()]
    if not checks:
        return None
    return Gate(verdict=_overall({check.verdict for check in checks}), method=options.method, checks=checks)


def passed_on_repeats(gate: Gate, measurement: Measurement, options: Options) -> list[str]:
    """The checks that passed, but might not if each repeated row counted once.

    Repeats are counted only for the holdout as a whole, so any one class or slice might hold them all.
    """
    distinct = distinct_count(measurement.points)
    once = measurement.model_copy(update={"holdout": measurement.holdout.model_copy(update=dict(distinct))})

    def passes_once(check: Check) -> bool:
        if check.name in ("max_error", "min_accuracy", "max_gap"):
            return _bound_check(check.name, check.limit, once, options).verdict == "pass"
        repeats = measurement.holdout.rows - distinct.rows
        return _bound_check(check.name, check.limit, measurement, options).passes_without(repeats)

    passed = (check for check in gate.checks if check.verdict == "pass" and check.bound is not None)
    return [check.name for check in passed if not passes_once(check)]


def _overall(verdicts: Collection[Verdict]) -> Verdict:
    if "fail" in verdicts:
        return "fail"
    return "inconclusive" if "inconclusive" in verdicts else "pass"


def _check(name: str, limit: float, measurement: Measurement, options: Options) -> Check:
    match name:
        case "min_g":
            return _min_g(limit, measurement)
        case "max_mec":
            return _max_mec(limit, measurement)
        case "max_overlap":
            return _max_overlap(limit, measurement)
    return _bound_check(name, limit, measurement, options).result()


def _bound_check(name: str, limit: float, measurement: Measurement, options: Options) -> BoundCheck:
    return BoundCheck(
        name=name,
        limit=limit,
        side=LOW if name.startswith("min_") else HIGH,
        subjects=_SUBJECTS[name](measurement),
        holdout_rows=measurement.holdout.rows,
        risk=(1 - options.confidence) / (options.planned_uses or 1),
        method=options.method,
        grouped=measurement.holdout.effective_rows is not None,
    )


def _error(measurement: Measurement) -> list[Subject]:
    return [Subject("the error", measurement.holdout.rows, Rate.wrong(measurement.holdout))]


def _accuracy(measurement: Measurement) -> list[Subject]:
    return [Subject("the accuracy", measurement.holdout.rows, Rate.right(measurement.holdout))]


def _recalls(measurement: Measurement) -> list[Subject]:
    counts = _required(measurement.holdout.classes, "min_recall", "a classifier")
    return [
        Subject(f"the recall of class {quoted(each.label)} ({counted(each.rows, 'row')})", each.rows, Rate.right(each))
        for each in counts.classes
        if each.rows
    ]


def _slice_errors(measurement: Measurement) -> list[Subject]:
    return [
        Subject(
            f"the error where {quoted(each.column)} is {quoted(each.value)} ({counted(each.rows, 'row')})",
            each.rows,
            Rate.wrong(each),
        )
        for each in _required(measurement.slices or None, "max_slice_error", "slice_by")
    ]


def _gap(measurement: Measurement) -> list[Subject]:
    train = _required(measurement.train, "max_gap", "the train file")
    holdout = measurement.holdout
    return [Subject("the error minus the training error", holdout.rows, Rate.wrong(holdout, less=error(train)))]


def _increase(measurement: Measurement) -> list[Subject]:
    baseline = _required(measurement.baseline, "max_error_increase", "the baseline file")
    holdout = measurement.holdout
    lost, gained = baseline.only_model_wrong / holdout.rows, baseline.only_baseline_wrong / holdout.rows
    return [Subject("the error minus the baseline's", holdout.rows, Increase(lost, gained, independent_rows(holdout)))]


_SUBJECTS = {
    "max_error": _error,
    "min_accuracy": _accuracy,
    "min_recall": _recalls,
    "max_slice_error": _slice_errors,
    "max_gap": _gap,
    "max_error_increase": _increase,
}


def _min_g(limit: float, measurement: Measurement) -> Check:
    bits = measurement.capacity.mec_bits
    if bits == 0:
        return _value_check("min_g", limit, None, False, "no capacity was found in the model, so it has no G")
    g, ceiling = measurement.points.correct / bits, measurement.points.distinct / bits
    standing = f"G is {number(g, 4)}{_if_estimated(measurement)}, {_margin(g, limit)}"
    if ceiling < limit:
        standing += f"; even a perfect score on this holdout gives only {number(ceiling, 4)}"
    return _value_check("min_g", limit, g, g >= limit, standing)


def _max_mec(limit: float, measurement: Measurement) -> Check:
    bits = measurement.capacity.mec_bits
    standing = f"the capacity is {counted(bits, 'bit')}{_if_estimated(measurement)}, {_margin(bits, limit)}"
    return _value_check("max_mec", limit, bits, bits <= limit, standing)


def _max_overlap(limit: float, measurement: Measurement) -> Check:
    rows = _required(measurement.overlap_rows, "max_overlap", "the train file")
    share = rows / measurement.holdout.rows
    margin = f"{points(share - limit)} {'inside' if share <= limit else 'over'} the limit of {percent(limit, 6)}"
    standing = f"the training set holds {percent(share, 2)} of the holdout ({counted(rows, 'row')}), {margin}"
    return _value_check("max_overlap", limit, share, share <= limit, standing)


def _value_check(name: str, limit: float, value: float | None, passed: bool, standing: str) -> Check:
    return Check(
        name=name,
        limit=limit,
        value=value,
        bound=None,
        verdict="pass" if passed else "fail",
        rows_needed=None,
        message=f"{name} {'passes' if passed else 'fails'}: {standing}.",
    )


def _margin(value: float, limit: float) -> str:
    distance = f"{number(abs(value - limit), 2)} {'over' if value > limit else 'under'}"
    return f"{'exactly' if value == limit else distance} the limit of {number(limit, 8)}"


def _if_estimated(measurement: Measurement) -> str:
    return " (only an estimate)" if measurement.capacity.basis == "estimated" else ""


def _required(counts: _T | None, name: str, what: str) -> _T:
    if counts is None:
        raise GenscoreError("invalid_request", f"{name} needs {what}.", f"Send {what}, or leave {name} out.")
    return counts
