"""Two-sided intervals on the true error, and the two calculators."""

import math
from fractions import Fraction

from genscore.contract.measurement import Count
from genscore.errors import GenscoreError
from genscore.statistics.estimates import HIGH, LOW, MOST_ROWS, Rate, error, hoeffding_margin
from genscore_schemas.intervals import Bounds, ErrorInterval, HoeffdingInterval, Interval
from genscore_schemas.options import Method


def interval(rate: Rate, confidence: float, method: Method) -> Interval:
    risk = (1 - confidence) / 2
    return Interval(low=rate.bound(LOW, risk, method), high=rate.bound(HIGH, risk, method))


def error_interval(count: Count, confidence: float) -> ErrorInterval:
    """Both intervals; the exact one needs independent rows, so grouped rows have none."""
    rate = Rate.wrong(count)
    hoeffding = interval(rate, confidence, "hoeffding")
    epsilon = hoeffding_margin(rate.rows, (1 - confidence) / 2)
    return ErrorInterval(
        hoeffding=HoeffdingInterval(low=hoeffding.low, high=hoeffding.high, epsilon=epsilon),
        exact=interval(rate, confidence, "exact") if count.effective_rows is None else None,
    )


def bounds(rows: int, correct: int, confidence: float = 0.95, min_accuracy: float | None = None) -> Bounds:
    """What `correct` of `rows` says about the true error."""
    if not 1 <= rows <= MOST_ROWS:
        raise GenscoreError("invalid_request", f"rows must be from 1 to {MOST_ROWS:,}.", "Give the holdout's size.")
    if not 0 <= correct <= rows:
        raise GenscoreError(
            "invalid_request",
            f"correct must be from 0 to rows, which is {rows:,}.",
            "Give the number of rows that the model got right.",
        )
    _require_share("confidence", confidence)
    count = Count(rows=rows, correct=correct)
    return Bounds(
        error=error(count),
        error_interval=error_interval(count, confidence),
        chance_below=None if min_accuracy is None else _chance_below(count, min_accuracy),
    )


def sample_size(epsilon: float, confidence: float = 0.95) -> int:
    """The fewest rows whose two-sided Hoeffding half-width is at most `epsilon`."""
    _require_share("epsilon", epsilon)
    _require_share("confidence", confidence)
    # As a float, the square of a tiny epsilon is zero.
    return math.ceil(Fraction(math.log(2 / (1 - confidence))) / (2 * Fraction(epsilon) ** 2))


def _chance_below(count: Count, min_accuracy: float) -> float:
    if not 0 <= min_accuracy <= 1:
        raise _not_a_share("min_accuracy", min_accuracy)
    lead = max(0.0, count.correct / count.rows - min_accuracy)
    return math.exp(-2 * count.rows * lead**2)


def _require_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise _not_a_share(name, value)


def _not_a_share(name: str, value: float) -> GenscoreError:
    return GenscoreError(
        "invalid_request", f"{name} is {value:g}, but must be between 0 and 1.", "Give a share, not a percentage."
    )
