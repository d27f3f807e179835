"""Two-sided intervals on the true error, and the two calculators."""

import math
from fractions import Fraction

from genscore.errors import GenscoreError
from genscore.statistics.estimates import HIGH, LOW, MOST_ROWS, Count, Rate, hoeffding_margin
from genscore_schemas.intervals import Bounds, ErrorInterval, HoeffdingInterval, Interval
from genscore_schemas.options import Method


def interval(rate: Rate, confidence: float, method: Method) -> Interval:
    risk = (1 - confidence) / 2
    return Interval(low=rate.bound(LOW, risk, method), high=rate.bound(HIGH, risk, method))


def error_interval(count: Count, confidence: float) -> ErrorInterval:
    """Both intervals; the exact one needs independent rows, so grouped rows have none."""
    return _both_intervals(Rate.wrong(count), confidence, grouped=count.effective_rows is not None)


def _both_intervals(rate: Rate, confidence: float, grouped: bool = False) -> ErrorInterval:
    hoeffding = interval(rate, confidence, "hoeffding")
    epsilon = hoeffding_margin(rate.rows, (1 - confidence) / 2)
    return ErrorInterval(
        hoeffding=HoeffdingInterval(low=hoeffding.low, high=hoeffding.high, epsilon=epsilon),
        exact=None if grouped else interval(rate, confidence, "exact"),
    )


def bounds(rows: int, correct: int, confidence: float = 0.95, min_accuracy: float | None = None) -> Bounds:
    """What `correct` of `rows` says about the true error."""
    if not 1 <= rows <= MOST_ROWS:
        raise GenscoreError("invalid_request", f"rows must be from 1 to {MOST_ROWS:,}.", "Give the holdout's size.")
    if not 0 <= correct <= rows:
        detail = f"correct must be from 0 to rows, which is {rows:,}."
        raise GenscoreError("invalid_request", detail, "Give the number of rows that the model got right.")
    wrong = Rate((rows - correct) / rows, rows)
    chance_below = None
    if min_accuracy is not None:
        lead = max(0.0, correct / rows - min_accuracy)
        chance_below = math.exp(-2 * rows * lead**2)
    return Bounds(error=wrong.share, error_interval=_both_intervals(wrong, confidence), chance_below=chance_below)


def sample_size(epsilon: float, confidence: float = 0.95) -> int:
    """The fewest rows whose two-sided Hoeffding half-width is at most `epsilon`."""
    # As a float, the square of a tiny epsilon is zero.
    return math.ceil(Fraction(math.log(2 / (1 - confidence))) / (2 * Fraction(epsilon) ** 2))
