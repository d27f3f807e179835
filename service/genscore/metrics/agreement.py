"""How far two models agree: in their predictions, in their probabilities, and in the order of their scores."""

import numpy as np
from numpy.typing import NDArray

from genscore.metrics.class_rows import Answered, Classified, Scores
from genscore.metrics.classes import shares_of_answers
from genscore.metrics.metric import (
    BASELINE,
    SHARE,
    ZERO_TO_ONE,
    AlwaysTight,
    Metric,
    Need,
    Range,
    Statistic,
    mean,
    rate,
    ratio,
)
from genscore.metrics.rows import Floats, Rows
from genscore.metrics.scores import probabilities

_FLOAT_ROUNDING = 1e-5
_COARSEST_ROUNDING = 0.01
_FEW_ROWS = 0.01


def disagreement(rows: Rows) -> Statistic | None:
    """rows that the baseline predicts differently / rows

    >>> from dataclasses import replace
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


def answer_disagreement(rows: Answered) -> Statistic | None:
    """The mean, over the rows that have a scored answer, of: answers that the baseline gives otherwise / scored answers

    >>> shares_of_answers(np.array([1, 0]), scored=np.array([4, 0]))
    (array([0.25, 0.  ]), array([ True, False]))
    """
    return ratio(rows, lambda block: shares_of_answers(np.asarray(block.differing), block.scored))


def score_change(rows: Classified) -> Statistic | None:
    """The mean of: half the summed absolute differences between the two models' probabilities

    >>> probability_change(np.array([[0.5, 0.5, 0], [np.nan] * 3]), np.array([[0.25, 0.5, 0.25]] * 2))
    array([0.25, 1.  ], dtype=float32)
    """
    return mean(rows, lambda block: np.asarray(block.score_change, float))


def probability_change(own: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.float32]:
    """From probabilities as `[rows, classes]`. A row without them has changed as far as any can."""
    return np.asarray(np.fmin(np.abs(own - others).sum(axis=1) / 2, 1), np.float32)


def cosine(rows: Rows) -> Statistic | None:
    """The mean cosine between the two models' vectors.

    >>> cosines_between(np.array([[0.6, 0.8], [np.nan, 0]]), np.array([[1.0, 0], [1, 0]]))
    array([ 0.6, -1. ])
    """
    return mean(rows, lambda block: np.asarray(block.cosines))


def cosines_between(own: NDArray[np.floating], others: NDArray[np.floating]) -> Floats:
    """Of vectors of length 1, along the last axis. One with a NaN is as far off as any can be."""
    return np.asarray(np.fmax((own.astype(np.float64) * others).sum(axis=-1), -1).clip(max=1))


_VECTORS = Need("two embedders whose vectors have one length", lambda rows: rows.cosines is not None)
COSINE = Metric(
    "cosine",
    "cosine with the baseline",
    Range(-1.0, 1.0),
    higher_is_better=True,
    needs=(BASELINE, _VECTORS),
    compute=cosine,
    from_count=AlwaysTight(lowest=-1),
)
ANSWER_DISAGREEMENT = Metric(
    "answer_disagreement",
    "answer disagreement",
    SHARE,
    higher_is_better=False,
    needs=(BASELINE,),
    compute=answer_disagreement,
    undefined="no answer is scored",
    from_count=AlwaysTight(),
)
_PROBABILITIES = Need(
    "probabilities of the same classes from both models", lambda rows: rows.score_change is not None, is_of_scores=True
)
SCORE_CHANGE = Metric(
    "score_change",
    "score change",
    ZERO_TO_ONE,
    higher_is_better=False,
    needs=(BASELINE, _PROBABILITIES),
    compute=score_change,
    from_count=AlwaysTight(),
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
