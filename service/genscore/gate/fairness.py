"""From a rate in each slice of one column to the difference or the ratio that a check holds to its limit."""

from collections.abc import Sequence

import numpy as np

from genscore.errors import quoted
from genscore.gate.limits import Condition, Subgroup
from genscore.metrics.disparities import Disparity
from genscore.statistics.disparities import Ratio
from genscore.wording import counted


def between_slices(condition: Condition, slices: Sequence[Subgroup], rows: int) -> list[Subgroup]:
    """A slice without a value stays beside the others' figure, where it holds up a pass but not a failure."""
    measure = condition.measure
    assert isinstance(measure, Disparity)
    of_class = "" if condition.class_label is None else f" of class {quoted(condition.class_label)}"
    title = f"the {measure.title}{of_class} by {quoted(condition.column)}"
    rated = [
        (each.estimate.value, each.estimate.rows, each.slice.value) for each in slices if each.estimate and each.slice
    ]
    unrated = [each for each in slices if each.doubt]
    if len(rated) < 2:
        doubt = f"{title} needs two slices, and has {len(rated)}; add rows of the others"
        return unrated or [Subgroup(title, rows, None, doubt)]
    (lowest, _, in_lowest), *_, (highest, _, in_highest) = sorted(rated)
    if highest == 0 and measure.spread is Ratio:
        doubt = (
            f"{title} has no value, since the {measure.rate.title} is 0 in every slice; limit its difference instead"
        )
        return [Subgroup(title, rows, None, doubt)]
    rates, trials, values = zip(*rated, strict=True)
    smallest, spell = int(np.argmin(trials)), measure.rate.spell
    spread = Subgroup(
        f"{title}, from {spell(lowest)} in {quoted(in_lowest)} to {spell(highest)} in {quoted(in_highest)},",
        rows,
        measure.spread(np.array(rates), np.array(trials)),
        class_label=slices[0].class_label,
        among=f"the {counted(round(trials[smallest]), 'row')} that it rests on in {quoted(values[smallest])}",
    )
    return [spread, *unrated]
