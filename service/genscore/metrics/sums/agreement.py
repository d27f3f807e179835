"""Whether two models' scores put the rows in the same order. Their labels can agree although the scores do not."""

import numpy as np

from genscore.metrics.sums.rows import Classified, Floats
from genscore.metrics.sums.scores import probabilities

_FLOAT_ROUNDING = 1e-5
_COARSEST_ROUNDING = 0.01
_FEW_ROWS = 0.01


def score_correlation(model: Classified, baseline: Classified) -> float | None:
    """Spearman's correlation. None without scores, or where they differ by no more than rounding."""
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


def _comparable_scores(model: Classified, baseline: Classified) -> list[Floats] | None:
    """With three or more classes, the probability of each row's label."""
    if model.label_probabilities is not None and baseline.label_probabilities is not None:
        return [model.label_probabilities.astype(np.float64), baseline.label_probabilities.astype(np.float64)]
    if model.scores is None or baseline.scores is None:
        return None
    with np.errstate(over="ignore"):
        return [
            scores.astype(np.float64) if scale == "margin" else probabilities(scores, scale)
            for scores, scale in ((model.scores, model.scale), (baseline.scores, baseline.scale))
        ]


def _step(scores: Floats) -> float:
    """Scores that were quantised, or saved with few digits, lie on a grid of this width."""
    return float(np.diff(np.unique(scores)).min(initial=_COARSEST_ROUNDING))


def _centred_ranks(scores: Floats) -> Floats:
    """Ties share the mean of their ranks."""
    _, codes, ties = np.unique(scores, return_inverse=True, return_counts=True)
    return np.asarray((ties.cumsum() - ties / 2 - len(scores) / 2)[codes])
