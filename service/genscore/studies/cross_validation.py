"""The error of a training procedure, from the errors of its folds."""

import math
from collections.abc import Sequence

from scipy.special import stdtrit

from genscore_schemas.intervals import Interval
from genscore_schemas.studies import CrossValidation


def cross_validation(
    errors: Sequence[float], confidence: float = 0.95, test_share: float | None = None
) -> CrossValidation:
    """Nadeau and Bengio's corrected t interval on the mean of the errors of two or more folds."""
    folds = len(errors)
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
