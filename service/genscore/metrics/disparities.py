"""How far apart a rate is among the slices of one column. A gate can limit these, but a report does not list them."""

from dataclasses import dataclass
from typing import Any

from genscore.metrics.classes import ACCURACY, FALSE_POSITIVE_RATE, PRECISION, RECALL, SELECTION_RATE
from genscore.metrics.metric import SHARE, ZERO_TO_ONE, Measure, Metric
from genscore.statistics.disparities import Difference, Ratio, Spread

RATES = (SELECTION_RATE, RECALL, FALSE_POSITIVE_RATE, PRECISION, ACCURACY)


@dataclass(frozen=True, kw_only=True)
class Disparity(Measure):
    rate: Metric[Any]
    spread: type[Spread]


def _difference(rate: Metric[Any]) -> Disparity:
    name, title = f"difference({rate.name})", f"difference in {rate.title}"
    return Disparity(name, title, SHARE, higher_is_better=False, needs=rate.needs, rate=rate, spread=Difference)


def _ratio(rate: Metric[Any]) -> Disparity:
    name, title = f"ratio({rate.name})", f"ratio in {rate.title}"
    return Disparity(name, title, ZERO_TO_ONE, higher_is_better=True, needs=rate.needs, rate=rate, spread=Ratio)


DISPARITIES = {each.name: each for rate in RATES for each in (_difference(rate), _ratio(rate))}
