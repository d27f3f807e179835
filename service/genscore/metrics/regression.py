"""Metrics of a regressor's errors. No strict bound exists for them, since one error can be of any size."""

import math
from functools import partial

from genscore.metrics.metric import Metric

_NOT_FINITE = "a prediction is not a finite number"

_error_metric = partial(
    Metric,
    higher_is_better=False,
    highest=math.inf,
    needs="a regressor",
    undefined=f"{_NOT_FINITE}, or no row has any weight",
)

METRICS = [
    _error_metric("mae", "MAE"),
    _error_metric("rmse", "RMSE", root=True),
    _error_metric(
        "r2",
        "R²",
        higher_is_better=True,
        lowest=-math.inf,
        highest=1.0,
        undefined=f"all labels are equal, or {_NOT_FINITE}",
        erratic=True,
    ),
    _error_metric(
        "wape",
        "WAPE",
        is_share=True,
        undefined=f"all labels are 0, or {_NOT_FINITE}",
        erratic=True,
        multiple_of="mae",
    ),
]
