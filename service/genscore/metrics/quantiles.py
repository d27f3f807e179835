"""The metrics of a regressor that gives quantiles of one label."""

from collections.abc import Sequence

import numpy as np

from genscore.metrics.metric import FROM_ZERO, SHARE_RIGHT, Metric, Need, Statistic, mean, rate
from genscore.metrics.regression import NOT_FINITE, Regressed, mean_loss
from genscore.metrics.rows import Floats

_QUANTILES = Need("quantiles", lambda rows: bool(rows.quantiles), option="quantiles")


def banded(labels: Floats, bands: Floats, quantiles: Sequence[float], tolerance: float = 0.0) -> Regressed:
    """A row is correct if its label is from the lowest output to the highest, or at or below a single one."""
    labels, bands = labels.reshape(-1, 1), bands.reshape(len(labels), -1)
    with np.errstate(over="ignore"):  # in single precision, in which a model gives 0.3 for a label of 0.3
        narrow = labels[:, 0].astype(np.float32)
    lowest = bands.min(axis=1) if len(quantiles) > 1 else -np.inf
    inside = (lowest <= np.maximum(labels[:, 0], narrow)) & (np.minimum(labels[:, 0], narrow) <= bands.max(axis=1))
    middle = int(np.abs(np.subtract(quantiles, 0.5)).argmin())
    return Regressed(
        labels=labels,
        predictions=bands[:, middle : middle + 1],
        correct=inside & np.isfinite(bands).all(axis=1),
        tolerance=tolerance,
        quantiles=tuple(quantiles),
        bands=bands,
    )


def pinball_losses(rows: Regressed) -> Floats:
    """As `[rows, quantiles]`."""
    misses, quantiles = rows.labels - np.asarray(rows.bands), np.array(rows.quantiles)
    return np.asarray(np.maximum(quantiles * misses, (quantiles - 1) * misses))


def pinball(rows: Regressed) -> Statistic | None:
    """The mean, over the rows and the quantiles q, of: q times a miss that is too low, or 1 - q times one too high

    >>> pinball(banded(np.array([10.0]), np.array([6.0, 18.0]), [0.25, 0.75])).value
    1.5
    """
    return mean_loss(rows, pinball_losses)


def coverage(rows: Regressed) -> Statistic | None:
    """covered rows / rows

    >>> coverage(banded(np.array([1.0, 5.0]), np.array([[0.0, 2.0], [0.0, 2.0]]), [0.1, 0.9])).value
    0.5
    """
    return mean(rows, lambda block: block.correct)


PINBALL = Metric(
    "pinball",
    "pinball loss",
    FROM_ZERO,
    higher_is_better=False,
    needs=(_QUANTILES,),
    compute=pinball,
    undefined=f"{NOT_FINITE}, or no row has any weight",
)
COVERAGE = Metric(
    "coverage",
    "coverage",
    SHARE_RIGHT,
    higher_is_better=True,
    either_side=True,
    needs=(_QUANTILES,),
    compute=coverage,
    from_count=rate,
    pairs_strictly=True,
)

OF_QUANTILES = (PINBALL, COVERAGE)
