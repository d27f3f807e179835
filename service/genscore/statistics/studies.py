"""Conclusions from several evaluations: Occam's ranking and cross-validation."""

import math
from collections.abc import Callable, Iterable, Sequence

from scipy.special import stdtrit

from genscore.errors import GenscoreError
from genscore.statistics.comparisons import mcnemar
from genscore_schemas.intervals import Interval
from genscore_schemas.studies import CrossValidation, Ranking, RankingEntry

Disagreements = Callable[[RankingEntry, RankingEntry], tuple[int, int]]
"""How many rows only the first of two models gets wrong, and how many only the second."""


def ranking(entries: Iterable[RankingEntry], disagreements: Disagreements, confidence: float = 0.95) -> Ranking:
    """Order models scored on one holdout by capacity, mark the Pareto front and make Occam's choice.

    The first entry of each model stands for it. `disagreements` is asked only about models smaller than the most
    accurate one, and only until one is chosen.
    """
    by_model: dict[str, RankingEntry] = {}
    for entry in entries:
        by_model.setdefault(entry.model, entry)
    ordered = sorted(by_model.values(), key=lambda entry: (entry.mec_bits, entry.error))
    if not ordered:
        return Ranking(entries=[], recommended=None)
    best = min(ordered, key=lambda entry: entry.error)
    choice = next(each for each in ordered if each is best or mcnemar(*disagreements(each, best)) >= 1 - confidence)
    return Ranking(entries=_with_front(ordered), recommended=choice.evaluation)


def cross_validation(
    errors: Sequence[float], confidence: float = 0.95, test_share: float | None = None
) -> CrossValidation:
    """Nadeau and Bengio's corrected t interval on the mean of the folds' errors."""
    folds = len(errors)
    if folds < 2:
        raise GenscoreError(
            "invalid_request", "Cross-validation needs at least two folds.", "Give one evaluation for each fold."
        )
    mean = math.fsum(errors) / folds
    variance = math.fsum((error - mean) ** 2 for error in errors) / (folds - 1)
    test_per_train = 1 / (folds - 1) if test_share is None else test_share / (1 - test_share)
    std_error = math.sqrt(variance * (1 / folds + test_per_train))
    margin = -float(stdtrit(folds - 1, (1 - confidence) / 2)) * std_error
    return CrossValidation(
        folds=folds,
        mean_error=mean,
        std_error=std_error,
        interval=Interval(low=max(0.0, mean - margin), high=min(1.0, mean + margin)),
        confidence=confidence,
    )


def _with_front(ordered: Sequence[RankingEntry]) -> list[RankingEntry]:
    """In this order a model is on the front if it beats every error before it, or ties with the one that did."""
    marked, leader = [], ordered[0]
    for entry in ordered:
        if entry.error < leader.error:
            leader = entry
        on_front = (entry.mec_bits, entry.error) == (leader.mec_bits, leader.error)
        marked.append(entry.model_copy(update={"pareto": on_front}))
    return marked
