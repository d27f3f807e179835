"""The table of metrics, with a module for each family. Importing it loads neither NumPy nor SciPy."""

from genscore.metrics import classification, regression
from genscore.metrics.metric import Metric, strict
from genscore.statistics.estimates import Rate

_DISAGREEMENT = Metric(
    "disagreement",
    "disagreement with the baseline",
    higher_is_better=False,
    is_share=True,
    needs="baseline or baseline_column",
    from_count=strict(Rate),
    counts_rows=True,
    needs_baseline=True,
)
_SUMMED = [*classification.METRICS, *regression.METRICS, _DISAGREEMENT]
_ONLY_IN_GATE_OPTIONS = [
    Metric("error", "error", higher_is_better=False, is_share=True, is_share_right=True),
    Metric("gap", "error minus the training error", higher_is_better=False, is_share=True, lowest=-1),
    Metric(
        "error_increase",
        "error minus the baseline's",
        higher_is_better=False,
        is_share=True,
        lowest=-1,
        is_share_right=True,
    ),
    Metric("overlap", "overlap with the training set", higher_is_better=False, is_share=True),
    Metric("g", "G", higher_is_better=True, highest=float("inf")),
    Metric("mec_bits", "capacity", higher_is_better=False, highest=float("inf")),
]

METRICS = {metric.name: metric for metric in (*_SUMMED, *_ONLY_IN_GATE_OPTIONS)}
REQUIRABLE = tuple(metric.name for metric in _SUMMED)
"""The metrics of `report.metrics`, which are also those that `require` takes."""
