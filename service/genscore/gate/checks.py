"""One check of the gate: its verdict, the rows that it would need, and its message."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from genscore.contract.measurement import Count, Measurement, SliceCount
from genscore.errors import GenscoreError, quoted
from genscore.gate import reasons
from genscore.gate.fairness import between_slices
from genscore.gate.limits import Condition, ExactValue, Subgroup
from genscore.gate.subgroups import from_sums
from genscore.metrics.disparities import Disparity
from genscore.statistics.estimates import MOST_ROWS, Estimate, Guard, opposite
from genscore.tasks import TASKS
from genscore.wording import counted, number
from genscore_schemas.gate import Check, Verdict
from genscore_schemas.metrics import Guarantee
from genscore_schemas.options import Method, Options

_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}


def worded(name: str, verdict: Verdict, reason: str, **figures: Any) -> Check:
    """A check with its message. It has no bound and no rows needed, unless `figures` give them."""
    figures = {"bound": None, "rows_needed": None} | figures
    return Check(name=name, verdict=verdict, reason=reason, message=f"{name} {_VERBS[verdict]}: {reason}.", **figures)


def decide(condition: Condition, measurement: Measurement, options: Options) -> Check:
    """Raises `invalid_request` for a condition that the measurement cannot answer."""
    has_choice = options.choose_threshold and condition.follows_threshold
    risk_share = measurement.threshold_risk if has_choice else 1
    found = _prepared(condition, measurement, options, risk_share or 1)
    check = found.result() if isinstance(found, _BoundCheck) else found
    return check if risk_share else _without_a_threshold(condition, check)


def passes(condition: Condition, measurement: Measurement, options: Options, risk_share: float) -> bool:
    """The verdict alone, at a share of the allowed risk."""
    found = _prepared(condition, measurement, options, risk_share)
    return found.passes if isinstance(found, _BoundCheck) else found.verdict == "pass"


def _prepared(
    condition: Condition, measurement: Measurement, options: Options, risk_share: float
) -> "Check | _BoundCheck":
    found = condition.from_counts(measurement) if condition.from_counts else from_sums(condition, measurement)
    if isinstance(found, ExactValue):
        return _exact_check(condition, found)
    if not found:
        raise GenscoreError("invalid_request", f"{condition.name} has nothing to check here.", "Leave it out.")
    fewest, holdout = options.min_slice_rows or 0, measurement.holdout
    left_out = [each.slice for each in found if each.slice and each.rows < fewest]
    kept = [each for each in found if not each.slice or each.rows >= fewest]
    if not kept:
        kept = [Subgroup("", holdout.rows, None, "no slice is large enough; add rows, or lower min_slice_rows")]
    elif isinstance(condition.measure, Disparity):
        kept = between_slices(condition, kept, holdout.rows)
    risk = risk_share * (1 - options.confidence) / (options.planned_uses or 1)
    return _BoundCheck(condition, kept, holdout, risk, options.bound_method, left_out, TASKS[measurement.task].unit)


def _without_a_threshold(condition: Condition, check: Check) -> Check:
    """Its figures are those of the model's own decisions, on which nobody asked for a verdict."""
    value = condition.measure.spell(check.value)
    own = "" if check.value is None else f"; as the model itself decides, this one measures {value}"
    reason = (
        f"no threshold passes every check that depends on it{own}; "
        "see in the curves what the scores can reach, and add rows or choose other limits"
    )
    figures = check.model_dump(exclude={"name", "verdict", "reason", "message", "rows_needed", "bound", "best"})
    return worded(check.name, "inconclusive", reason, **figures)


def _exact_check(condition: Condition, found: ExactValue) -> Check:
    measure, limit, value, reason = condition.measure, condition.limit, found.value, found.statement
    verdict: Verdict = "fail"
    if value is not None:
        reason += f", {reasons.against_limit(measure, value, limit)}"
        if measure.worse * (value - limit) <= 0:
            verdict = "pass"
    if found.ceiling is not None and found.ceiling < limit:
        reason += f"; even a perfect score on this holdout gives only {number(found.ceiling, 4)}"
    return worded(condition.name, verdict, reason, limit=limit, value=value, metric=measure.name)


@dataclass
class _BoundCheck:
    """One limit that the confidence bounds of all its subgroups must clear."""

    condition: Condition
    subgroups: Sequence[Subgroup]
    holdout: Count
    risk: float
    method: Method
    left_out: Sequence[SliceCount]
    unit: str

    def __post_init__(self) -> None:
        self.measure, self.limit, self.factor = self.condition.measure, self.condition.limit, self.condition.factor

    @cached_property
    def verdict(self) -> Verdict:
        if self._past_limit:
            return "fail"
        return "pass" if self.passes else "inconclusive"

    @property
    def passes(self) -> bool:
        estimates = [estimate for _, estimate in self._sound if self._excess(estimate.value) <= 0]
        are_all_inside = len(estimates) == len(self.subgroups)
        return are_all_inside and all(self._clears(each, self.holdout.rows) for each in estimates)

    def result(self) -> Check:
        neediest, rows_needed = self._rows_needed()
        subgroup = self._deciding_subgroup(neediest)
        estimate = subgroup.estimate
        figures: dict[str, object] = {
            "limit": self.limit,
            "value": estimate.value if estimate else None,
            "metric": self.measure.name,
            "guarantee": self._guarantee(estimate) if estimate else None,
            "class_label": subgroup.class_label,
            "slice_column": subgroup.slice.column if subgroup.slice else self.condition.column,
            "slice_value": subgroup.slice.value if subgroup.slice else None,
            "higher_is_better": self.measure.higher_is_better,
            "against_baseline": self.factor > 0,
        }
        left_out = reasons.left_out(self.left_out)
        if subgroup.doubt or estimate is None:
            return worded(self.condition.name, self.verdict, f"{subgroup.doubt}{left_out}", **figures)
        bounds = {"bound": self._worst_case(estimate), "best": self._best_case(estimate)}
        figures |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
        reason = self._reason(subgroup, estimate, rows_needed) + left_out
        return worded(self.condition.name, self.verdict, reason, rows_needed=rows_needed, **figures)

    def _guarantee(self, estimate: Estimate) -> Guarantee:
        # A few large groups that are badly wrong can be missing from a holdout, and no bound on its groups shows that.
        return "approximate" if self._is_grouped else estimate.guarantee_under(self.method)

    @property
    def _is_grouped(self) -> bool:
        return self.holdout.effective_rows is not None

    @cached_property
    def _sound(self) -> list[tuple[Subgroup, Estimate]]:
        """The subgroups that can pass or fail."""
        return [
            (subgroup, subgroup.estimate) for subgroup in self.subgroups if subgroup.estimate and not subgroup.doubt
        ]

    @cached_property
    def _past_limit(self) -> list[tuple[Subgroup, Estimate]]:
        return [
            (subgroup, estimate)
            for subgroup, estimate in self._sound
            if self._excess(estimate.value) > 0 and self._excess(self._best_case(estimate)) > 0
        ]

    def _excess(self, value: float) -> float:
        """How far a value is on the wrong side of the limit."""
        return self.measure.worse * (value - self.limit)

    def _worst_case(self, estimate: Estimate) -> float:
        # A pass needs every subgroup to clear the limit, so one bad subgroup slips through with no more than the risk.
        return estimate.bound(self.measure.worse, self.risk, self.method)

    def _best_case(self, estimate: Estimate) -> float:
        # Any one subgroup can fail the check, so they share the risk.
        return estimate.bound(opposite(self.measure.worse), self.risk / len(self.subgroups), self.method)

    def _clears(self, estimate: Estimate, rows: int) -> bool:
        return estimate.clears(self.limit, self.measure.worse, self.risk, self.method, rows / self.holdout.rows)

    def _deciding_subgroup(self, neediest: Subgroup | None) -> Subgroup:
        """One that more rows would not mend; else the one that needs most rows; else the one whose bound is worst."""
        if self._past_limit:
            return max(self._past_limit, key=lambda pair: self._excess(self._best_case(pair[1])))[0]
        for subgroup in self.subgroups:
            if subgroup.doubt:
                return subgroup
        if neediest and self.verdict == "inconclusive":
            return neediest

        def badness(pair: tuple[Subgroup, Estimate]) -> tuple[bool, float, float]:
            excess = self._excess(pair[1].value)
            return excess >= 0, self._excess(self._worst_case(pair[1])), excess

        return max(self._sound, key=badness)[0]

    def _rows_needed(self) -> tuple[Subgroup | None, int | None]:
        """The smallest holdout that would pass with the same values and proportions, and the subgroup that needs it."""
        if any(self._excess(estimate.value) >= 0 for _, estimate in self._sound):
            return None, None
        # An exact bound can be jagged, so a few rows less might pass where these do not. That would be no advice.
        rows = 1 if self.verdict == "pass" else self.holdout.rows
        neediest = None
        # With the likely neediest subgroup first, most others take one look instead of a search.
        for subgroup, estimate in sorted(self._sound, key=lambda pair: self._room(pair[1])):
            clears = partial(self._clears, estimate)
            if clears(rows):
                continue
            neediest, too_few = subgroup, rows
            while not clears(rows):
                if rows == MOST_ROWS:
                    return subgroup, None
                too_few, rows = rows, min(16 * rows, MOST_ROWS)
            rows = bisect_left(range(rows), True, lo=too_few + 1, key=clears)
        return neediest, min(rows, self.holdout.rows) if self.verdict == "pass" else rows

    def _room(self, estimate: Estimate) -> float:
        return -math.sqrt(estimate.rows) * self._excess(estimate.value)

    def _reason(self, subgroup: Subgroup, estimate: Estimate, rows_needed: int | None) -> str:
        bound = self._best_case(estimate) if self.verdict == "fail" else self._worst_case(estimate)
        if subgroup.compared is None:
            value = self.measure.spell(estimate.value)
            case = f"{self.measure.spell(bound)}, {reasons.against_limit(self.measure, bound, self.limit)}"
        else:
            value, case = reasons.against_baseline(self.condition, *subgroup.compared, bound)
        measured = f"{subgroup.title} is {value}"
        if self.verdict != "inconclusive":
            return f"{measured} and at {'worst' if self.verdict == 'pass' else 'best'} {case}"
        way_out = self._way_out(subgroup, estimate, rows_needed)
        if self.measure.is_mean_over_classes and subgroup.rarest:
            way_out += f"; mean_over can leave {quoted(subgroup.rarest.label)} out of the mean"
        basis = subgroup, estimate.rows, "group" if self._is_grouped else self.unit
        if shortage := estimate.shortage(self.method):
            needs = reasons.lack(shortage, *basis)
            return f"{measured.removesuffix(',')}, but its approximate bound needs {needs}; {way_out}"
        if self._excess(estimate.value) >= 0:
            return f"{measured} and could be {case}; {way_out}"
        return f"{measured} and could be {case}, given {reasons.obstacle(self._guard(estimate), *basis)}; {way_out}"

    def _guard(self, estimate: Estimate) -> Guard | None:
        return estimate.guard(self.limit, self.measure.worse, self.risk, self.method)

    def _way_out(self, subgroup: Subgroup, estimate: Estimate, rows_needed: int | None) -> str:
        if not rows_needed:
            standing = "is not inside the limit" if self._excess(estimate.value) >= 0 else "is too near the limit"
            advice = (
                f"the same result would not pass on any number of rows, since the value itself {standing}, "
                "so improve the model or choose another limit"
            )
            return advice + self._other_method(estimate, None)
        advice = f"the same result would pass on a holdout of {counted(rows_needed, self.unit)}"
        is_a_part = subgroup.rows < self.holdout.rows
        if is_a_part:
            own_rows = math.ceil(rows_needed * subgroup.rows / self.holdout.rows)
            advice += f", {own_rows:,} of them in that {'slice' if subgroup.slice else 'class'}"
        if self._is_grouped:
            groups = 1 + int(estimate.rows * (rows_needed - 1) / self.holdout.rows)  # the rows are already rounded up
            advice += f"{',' if is_a_part else ''} in {counted(groups, 'group')}"
        return advice + self._other_method(estimate, rows_needed)

    def _other_method(self, estimate: Estimate, rows_needed: int | None) -> str:
        """The normal bound is offered only where a guard is in the way, and not to shave the spread."""
        if self.method == "hoeffding" or estimate.shortage(self.method):
            exact = replace(self, method="exact")
            if exact.verdict != "inconclusive":
                return f"{', and' if rows_needed else ';'} method=exact would {exact.verdict} it now"
            _, fewer = exact._rows_needed()
            if rows_needed and fewer and fewer <= rows_needed / 2:
                return f", or on {fewer:,} with method=exact"
        guard = self._guard(estimate)
        if not rows_needed or not (guard or estimate.shortage(self.method)):
            return ""
        if guard == "any_spread":  # the measured spread was not summed
            return "; method=normal would take the measured spread, and is less cautious"
        if replace(self, method="normal").verdict == "pass":
            return ", and method=normal, which is less cautious, would pass it now"
        return ""
