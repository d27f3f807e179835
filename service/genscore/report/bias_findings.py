"""Findings on a model that is off in one direction, which its other metrics can hide."""

from collections.abc import Iterator

from genscore.contract.measurement import Measurement
from genscore.findings import FindingKind
from genscore.report.findings import RaisedFinding, found
from genscore.wording import percent
from genscore_schemas.report import Report

_NOTABLE_SHARE_OF_THE_RARER_KIND = 0.1
_NOTABLE_BIAS = 0.05


def find(report: Report, measurement: Measurement) -> Iterator[RaisedFinding]:
    yield from _miscalibrated(report, measurement)
    yield from _biased(report)


def _miscalibrated(report: Report, measurement: Measurement) -> Iterator[RaisedFinding]:
    bias, shares = report.metrics.get("calibration_bias"), measurement.sums.curves
    if not bias or not bias.low or not shares or not shares.calibration or measurement.sums.positive_class is None:
        return
    predicted = sum(each.share * each.predicted for each in shares.calibration)
    observed = sum(each.share * each.observed for each in shares.calibration)
    if bias.low >= _NOTABLE_SHARE_OF_THE_RARER_KIND * min(observed, 1 - observed):
        yield found(
            FindingKind.miscalibrated,
            f"The model gives the positive class a mean probability of {percent(predicted)}, and {percent(observed)} "
            "of the rows have it. Training on rebalanced or older data does that. If the probabilities are used as "
            "such, calibrate them, and gate on calibration_bias.",
        )


def _biased(report: Report) -> Iterator[RaisedFinding]:
    """A median is not meant to add up to the labels."""
    bias = report.metrics.get("bias")
    if not bias or bias.low is None or bias.high is None or (report.regression and report.regression.quantiles):
        return
    if abs(bias.value) >= _NOTABLE_BIAS and not bias.low <= 0 <= bias.high:
        yield found(
            FindingKind.biased,
            f"In all, the predictions are {percent(abs(bias.value))} too {'high' if bias.value > 0 else 'low'}. "
            "If their sum matters, as a forecast's does, gate on bias>=-0.05 and bias<=0.05.",
        )
