"""How far two models agree: in their predictions, and in the order that their scores put the rows in."""

import numpy as np

from genscore.metrics.class_rows import Scores
from genscore.metrics.metric import BASELINE, SHARE, Metric, Statistic, mean, rate
from genscore.metrics.rows import Floats, Rows
from genscore.metrics.scores import probabilities

_FLOAT_ROUNDING = 1e-5
_COARSEST_ROUNDING = 0.01
_FEW_ROWS = 0.01


def disagreement(rows: Rows) -> Statistic | None:
    """rows that the baseline predicts differently / rows

    >>> from dataclasses import replace
    >>> from genscore.metrics.class_rows import Classified
    >>> disagreement(replace(Classified.of([0, 1], [0, 1]), changed=np.array([True, False]))).value
    0.5
    """
    return mean(rows, lambda block: np.asarray(block.changed))


DISAGREEMENT = Metric(
    "disagreement",
    "disagreement with the baseline",
    SHARE,
    higher_is_better=False,
    needs=(BASELINE,),
    compute=disagreement,
    from_count=rate,
    needs_tolerance=True,
)


def score_correlation(model: Scores, baseline: Scores) -> float | None:
    """Spearman's correlation. None where the scores do not compare, or they differ by no more than rounding."""
    pair = _comparable_scores(model, baseline)
    if pair is None:
        return None
    answered = np.isfinite(pair).all(axis=0)
    own, other = pair[0][answered], pair[1][answered]
    rounding = _FLOAT_ROUNDING + max(_step(own), _step(other))
    if np.count_nonzero(np.abs(own - other) > rounding) <= _FEW_ROWS * len(own):
        return None
    own, other = _centred_ranks(own), _centred_ranks(other)
    spread = np.sqrt((own @ own) * (other @ other))
    return float(own @ other / spread) if spread else 0.0


def _comparable_scores(model: Scores, baseline: Scores) -> list[Floats] | None:
    """With three or more classes, the probability of each row's label."""
    if model.of_label is not None and baseline.of_label is not None:
        return [model.of_label.astype(np.float64), baseline.of_label.astype(np.float64)]
    if model.positive is None or baseline.positive is None:
        return None
    return [
        scores.astype(np.float64) if scale == "margin" else probabilities(scores, scale)
        for scores, scale in ((model.positive, model.scale), (baseline.positive, baseline.scale))
    ]


def _step(scores: Floats) -> float:
    """Scores that were quantised, or saved with few digits, lie on a grid of this width."""
    return float(np.diff(np.unique(scores)).min(initial=_COARSEST_ROUNDING))


def _centred_ranks(scores: Floats) -> Floats:
    """Ties share the mean of their ranks."""
    _, codes, ties = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - ties / 2 - len(scores) / 2)[codes])
