"""A check's figures in words: how it stands to its limit, and what held it back."""

import math
from collections.abc import Sequence

from genscore.contract.measurement import SliceCount
from genscore.errors import listed, quoted
from genscore.gate.limits import Condition, Subgroup
from genscore.metrics.metric import Measure
from genscore.statistics.estimates import Guard, Shortage
from genscore.wording import counted, joined, number, percent, points

_MOST_NAMED = 24
_GUARDS: dict[Guard | None, str] = {
    None: "the spread among",
    "floor": "the floor for failures too rare to show among",
    "unseen": "the allowance for large errors too rare to show among",
    "any_spread": "the widest spread that there could be among",
}


def against_limit(measure: Measure, value: float, limit: float) -> str:
    """How a value stands to its limit, such as "2 points over the limit of 20%"."""
    where = "over" if value > limit else "under"
    if measure.worse * (value - limit) <= 0:
        where = "inside"
    if measure.is_share:
        return f"{points(value - limit)} {where} the limit of {percent(limit, 6)}"
    distance = "exactly" if value == limit else f"{number(abs(value - limit), 2)} {where}"
    # It follows a number and a comma, and "59,294, 706" would read as one number.
    return f"which is {distance} the limit of {number(limit, 8)}"


def against_baseline(condition: Condition, own: float, baseline: float, bound: float) -> tuple[str, str]:
    """The value and its bound, as changes from the baseline's."""
    measure, limit, factor = condition.measure, condition.limit, condition.factor
    # A limit with no amount is a ratio. So is a loss's, since its unit is the label's.
    is_ratio = baseline > 0 and limit == 0 and (factor != 1 or math.isinf(measure.range.highest))

    def change(difference: float) -> str:
        size = points(difference) if measure.is_share else number(abs(difference))
        if is_ratio:
            size = f"{number(100 * abs(difference) / baseline, 2)}%"
        if measure.either_side:
            return f"{size} {'higher' if difference > 0 else 'lower'}" if difference else "no different"
        return f"{size} {'worse' if measure.worse * difference > 0 else 'better'}" if difference else "no worse"

    slack = (factor - 1) * baseline
    side = "inside" if measure.worse * (bound - limit) <= 0 else "past"
    return (
        f"{measure.spell(own)}, {change(own - baseline)} than the baseline's {measure.spell(baseline)},",
        f"{change(bound + slack)}, which is {side} the limit of {change(limit + slack)}",
    )


def obstacle(guard: Guard | None, subgroup: Subgroup, units: float, unit: str) -> str:
    """What sets a bound's width, such as "the spread among 91 groups"."""
    among = subgroup.among or counted(round(units), unit)
    if (rarest := subgroup.rarest) and unit != "group":
        among = f"the {counted(rarest.rows, 'row')} of class {quoted(rarest.label)}"
    elif rarest and guard == "floor":
        among = f"the groups that hold the {counted(rarest.rows, 'row')} of class {quoted(rarest.label)}"
    return f"{_GUARDS[guard]} {among}"


def lack(shortage: Shortage, subgroup: Subgroup, units: float, unit: str) -> str:
    """It follows "its bound needs"."""
    if shortage.of == "units":
        return f"{counted(shortage.needed, unit)}, and has {round(units):,}"
    if shortage.of == "effective_units":
        return f"weights or groups that are worth {shortage.needed} equal ones, and a few of them dominate"
    named = f", and {quoted(rarest.label)} has {rarest.rows:,}" if (rarest := subgroup.rarest) else ""
    if shortage.of == "images_per_class":
        return f"{counted(shortage.needed, unit)} with objects of each class, in the harmonic mean over them{named}"
    return f"{shortage.needed} rows in each class that it rests on{named}"


def left_out(slices: Sequence[SliceCount]) -> str:
    """A clause that names the slices which min_slice_rows keeps from a check. Empty without any."""
    by_column: dict[str, list[str]] = {}
    for each in slices:
        by_column.setdefault(each.column, []).append(each.value)
    most = _MOST_NAMED // max(1, len(by_column))
    named = [f"{listed(values, most)} of {quoted(column)}" for column, values in by_column.items()]
    return f"; min_slice_rows leaves out {joined(named)}" if named else ""
