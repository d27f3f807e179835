"""Axes. A position is a percentage of the plot, so that plots stretch while their text keeps its size."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from genscore.metrics.metric import Measure
from genscore.render.text import compact, given_percent

# Keeps the difference of any two values finite.
_LARGEST = 1e300
_MOST_TICKS = 6


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False

    @property
    def long_labels(self) -> bool:
        """Whether the labels would run into each other, or off the page, on a phone."""
        return max(map(len, self.ticks.values()), default=0) > 6

    def at(self, value: float) -> float:
        """From 0 to 100; a value beyond an end sits on that end."""
        value = min(max(value, self.low), self.high)
        low, high, value = map(math.log if self.logarithmic else float, (self.low, self.high, value))
        return round(100 * ((value - low) / (high - low)), 2)

    def down(self, value: float) -> float:
        """The position on an axis that goes up, since a plot counts from its top."""
        return round(100 - self.at(value), 2)


def linear(values: Iterable[float], spell: Callable[[float], str] | None = None) -> Scale:
    """The shortest scale with round ends and at most five steps that holds `values`."""
    bounded = [min(max(value, -_LARGEST), _LARGEST) for value in values]
    low, high = min(bounded), max(bounded)
    if high - low <= max(abs(high) * 1e-6, 1 / _LARGEST):
        margin = max(abs(high) / 100, 1)
        low, high = low - margin, high + margin
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    steps = (power * factor for factor in (1, 2, 2.5, 5, 10, 20))
    step = next(step for step in steps if math.ceil(high / step) - math.floor(low / step) <= 5)
    ticks = [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
    return Scale(ticks[0], ticks[-1], {tick: spell(tick) if spell else _short(tick, step) for tick in ticks})


def shares(values: Iterable[float]) -> Scale:
    """From 0% to a round share above `values`."""
    return linear([0, min(max([0.0001, *values]) * 1.04, 1)], given_percent)


def few_shares(values: Iterable[float]) -> Scale:
    """As `shares`, with only the three ticks that a small plot has room for."""
    high = shares(values).high
    return Scale(0, high, {tick: given_percent(tick) for tick in (0, high / 2, high)})


def of_metric(metric: Measure, values: Sequence[float]) -> Scale:
    """With a little room at both ends, as far as the metric's range allows. A change in a metric may lie below that."""
    low, high = min(values), max(values)
    room = (high - low) / 25 or abs(high) / 25 or 0.01
    low = max(low - room, metric.range.lowest) if low >= metric.range.lowest else low - room
    return linear([low, min(high + room, metric.range.highest)], given_percent if metric.is_share else None)


def around_one(values: Iterable[float]) -> Scale:
    """A logarithmic scale with 1 in its middle."""
    decades = max([1, *(math.ceil(abs(math.log10(value))) for value in values if value > 0)])
    if decades > 1 and decades % 2:
        decades += 1  # so that the ticks can fall half way to each end
    ticks = [10.0**exponent for exponent in range(-decades, decades + 1, max(decades // 2, 1))]
    return Scale(ticks[0], ticks[-1], {tick: _short(tick, step=tick) for tick in ticks}, logarithmic=True)


def counts(values: Sequence[int]) -> Scale:
    """Logarithmic, with room at both ends. A count of 0 sits on the left end."""
    low, high = max(min(values), 1) / 1.6, max(*values, 1) * 1.6
    powers = [10**exponent for exponent in range(math.ceil(math.log10(high)))]
    for factors in ((1, 2, 5), (1, 3), (1,)):
        ticks = [factor * power for power in powers for factor in factors if low <= factor * power <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    kept = ticks[:: math.ceil(len(ticks) / _MOST_TICKS)]
    return Scale(low, high, {tick: compact(tick) for tick in kept}, logarithmic=True)


def _short(tick: float, step: float) -> str:
    """250k in the place of 250,000, where the steps are large enough for that to be shorter."""
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if step >= 1000 and size <= abs(tick) < 1000 * size:
            return f"{tick / size:.9g}{suffix}"
    return f"{tick:,.9g}"
