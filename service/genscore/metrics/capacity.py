"""Metrics of what a model could have memorized. They have no confidence bound."""

from genscore.contract.measurement import Measurement
from genscore.metrics.metric import Fact, Metric, Subject
from genscore.statistics.estimates import LOW
from genscore.wording import counted, number, percent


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


METRICS = [
    Metric("g", "min_g", _g, worse=LOW, is_share=False),
    Metric("mec_bits", "max_mec", _mec_bits, is_share=False),
    Metric("overlap", "max_overlap", _overlap, needs="the train file"),
]
