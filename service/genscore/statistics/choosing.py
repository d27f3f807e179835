"""Choose among candidates that were fixed before any row was seen, with a guarantee that covers the choice."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

LOGITS = tuple(step / 10 for step in range(100, -101, -1))
"""The thresholds that are tried, from the highest down."""


class Chosen(NamedTuple):
    candidate: float
    risk_share: float


def last_to_pass(candidates: Sequence[float], passes: Callable[[float, float], bool]) -> Chosen | None:
    """Each candidate has an equal share of the risk, and one that passes hands on all that it had to the next.

    So all those that should not pass, taken together, do so with no more than the whole risk.

    >>> last_to_pass([4, 3, 2, 1], lambda candidate, risk_share: candidate in (3, 2))
    Chosen(candidate=2, risk_share=0.5)
    """
    chosen, run = None, 1
    for candidate in candidates:
        risk_share = run / len(candidates)
        chosen, run = (Chosen(candidate, risk_share), run + 1) if passes(candidate, risk_share) else (chosen, 1)
    return chosen
