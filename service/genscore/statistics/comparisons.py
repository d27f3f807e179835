"""Tests of whether two figures differ by more than chance explains."""

import math

from scipy.special import betainc, ndtri

from genscore.statistics.estimates import Rate


def mcnemar(only_first_wrong: int, only_second_wrong: int) -> float:
    """The exact two-sided p-value for two models on the same rows."""
    fewer, more = sorted((only_first_wrong, only_second_wrong))
    return 1.0 if fewer == more else min(1.0, 2 * float(betainc(more, fewer + 1, 0.5)))


def exceeds(higher: Rate, lower: Rate, confidence: float) -> bool:
    """Whether the first of two shares, from separate rows, is higher beyond chance.

    This is the two-sided test of two proportions with Yates's correction. Unlike Fisher's test, which it
    approximates, it takes the fractional counts of grouped rows.
    """
    weight = 1 / higher.rows + 1 / lower.rows
    lead = higher.share - lower.share - weight / 2
    if lead <= 0:
        return False
    pooled = (higher.share * higher.rows + lower.share * lower.rows) / (higher.rows + lower.rows)
    return is_beyond_chance(lead, math.sqrt(pooled * (1 - pooled) * weight), confidence)


def is_beyond_chance(lead: float, standard_error: float, confidence: float) -> bool:
    """Whether a lead is positive by the two-sided normal test."""
    return lead > standard_error * -float(ndtri((1 - confidence) / 2))


def mae_noise(mae: float, rmse: float, rows: float) -> float:
    """The standard error of a mean absolute error."""
    return math.sqrt(max(0.0, (rmse - mae) * (rmse + mae)) / rows)
