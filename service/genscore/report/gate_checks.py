"""One check of the gate: its verdict, the rows that it would need, and its message."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from genscore.contract.measurement import Count
from genscore.metrics.metric import Metric
from genscore.metrics.subjects import Fact, Subject
from genscore.statistics.estimates import MOST_ROWS, Estimate, opposite
from genscore.wording import counted, number, percent, points
from genscore_schemas.gate import Check, Verdict
from genscore_schemas.metrics import Guarantee
from genscore_schemas.options import Method, Options

_VERBS = {"pass": "passes", "fail": "fails", "inconclusive": "is inconclusive"}


def worded(name: str, verdict: Verdict, reason: str, **figures: Any) -> Check:
    """A check with its message. It has no bound and no rows needed, unless `figures` give them."""
    figures = {"bound": None, "rows_needed": None} | figures
    return Check(name=name, verdict=verdict, reason=reason, message=f"{name} {_VERBS[verdict]}: {reason}.", **figures)


@dataclass(frozen=True)
class FactCheck:
    """A limit on a value that needs no bound."""

    name: str
    metric: Metric
    limit: float
    fact: Fact

    def result(self) -> Check:
        value, ceiling, reason = self.fact.value, self.fact.ceiling, self.fact.statement
        verdict: Verdict = "fail"
        if value is not None:
            reason += f", {_against_limit(self.metric, value, self.limit)}"
            if self.metric.worse * (value - self.limit) <= 0:
                verdict = "pass"
        if ceiling is not None and ceiling < self.limit:
            reason += f"; even a perfect score on this holdout gives only {number(ceiling, 4)}"
        return worded(self.name, verdict, reason, limit=self.limit, value=value, metric=self.metric.name)


@dataclass(frozen=True)
class BoundCheck:
    """One limit that the confidence bounds of all its subjects must clear."""

    name: str
    metric: Metric
    limit: float
    subjects: Sequence[Subject]
    holdout: Count
    options: Options
    factor: float = 0
    """The multiple of the baseline's value that each estimate has had subtracted."""

    @cached_property
    def verdict(self) -> Verdict:
        if self._past_limit:
            return "fail"
        all_sound = len(self._sound) == len(self.subjects)
        if all_sound and all(self._clears(estimate, self.holdout.rows) for _, estimate in self._sound):
            return "pass"
        return "inconclusive"

    def result(self) -> Check:
        neediest, rows_needed = self._rows_needed()
        subject = self._deciding_subject(neediest)
        estimate = subject.estimate
        figures: dict[str, object] = {
            "limit": self.limit,
            "value": estimate.value if estimate else None,
            "metric": self.metric.name,
            "guarantee": self._guarantee(estimate) if estimate else None,
            "class_label": subject.class_label,
            "slice_column": subject.slice.column if subject.slice else None,
            "slice_value": subject.slice.value if subject.slice else None,
            "against_baseline": self.factor > 0,
        }
        if subject.doubt or estimate is None:
            return worded(self.name, self.verdict, subject.doubt or "", **figures)
        bounds = {"bound": self._worst_case(estimate), "best": self._best_case(estimate)}
        figures |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
        reason = self._reason(subject, estimate, rows_needed)
        return worded(self.name, self.verdict, reason, rows_needed=rows_needed, **figures)

    @property
    def _method(self) -> Method:
        return self.options.bound_method

    @property
    def _risk(self) -> float:
        return (1 - self.options.confidence) / (self.options.planned_uses or 1)

    def _guarantee(self, estimate: Estimate) -> Guarantee:
        # A few large groups that are badly wrong can be missing from a holdout, and no bound on its groups shows that.
        return estimate.guarantee if self.holdout.effective_rows is None else "approximate"

    @cached_property
    def _sound(self) -> list[tuple[Subject, Estimate]]:
        """The subjects that can pass or fail."""
        return [(subject, subject.estimate) for subject in self.subjects if subject.estimate and not subject.doubt]

    @cached_property
    def _past_limit(self) -> list[tuple[Subject, Estimate]]:
        return [
            (subject, estimate)
            for subject, estimate in self._sound
            if self._excess(estimate.value) > 0 and self._excess(self._best_case(estimate)) > 0
        ]

    def _excess(self, value: float) -> float:
        """How far a value is on the wrong side of the limit."""
        return self.metric.worse * (value - self.limit)

    def _worst_case(self, estimate: Estimate) -> float:
        # A pass needs every subject to clear the limit, so one bad subject slips through with no more than the risk.
        return estimate.bound(self.metric.worse, self._risk, self._method)

    def _best_case(self, estimate: Estimate) -> float:
        # Any one subject can fail the check, so they share the risk.
        return estimate.bound(opposite(self.metric.worse), self._risk / len(self.subjects), self._method)

    def _clears(self, estimate: Estimate, rows: int) -> bool:
        return estimate.clears(self.limit, self.metric.worse, self._risk, self._method, rows / self.holdout.rows)

    def _deciding_subject(self, neediest: Subject | None) -> Subject:
        """One that more rows would not mend; else the one that needs most rows; else the one whose bound is worst."""
        if self._past_limit:
            return max(self._past_limit, key=lambda pair: self._excess(self._best_case(pair[1])))[0]
        for subject in self.subjects:
            if subject.doubt:
                return subject
        if neediest and self.verdict == "inconclusive":
            return neediest

        def badness(pair: tuple[Subject, Estimate]) -> tuple[bool, float, float]:
            excess = self._excess(pair[1].value)
            return excess >= 0, self._excess(self._worst_case(pair[1])), excess

        return max(self._sound, key=badness)[0]

    def _rows_needed(self) -> tuple[Subject | None, int | None]:
        """The smallest holdout that would pass with the same values and proportions, and the subject that needs it."""
        if any(self._excess(estimate.value) >= 0 for _, estimate in self._sound):
            return None, None
        # An exact bound can be jagged, so a few rows less might pass where these do not. That would be no advice.
        rows = 1 if self.verdict == "pass" else self.holdout.rows
        neediest = None
        # With the likely neediest subject first, most others take one look instead of a search.
        for subject, estimate in sorted(self._sound, key=lambda pair: self._room(pair[1])):
            clears = partial(self._clears, estimate)
            if clears(rows):
                continue
            neediest, too_few = subject, rows
            while not clears(rows):
                if rows == MOST_ROWS:
                    return subject, None
                too_few, rows = rows, min(16 * rows, MOST_ROWS)
            rows = bisect_left(range(rows), True, lo=too_few + 1, key=clears)
        return neediest, min(rows, self.holdout.rows) if self.verdict == "pass" else rows

    def _room(self, estimate: Estimate) -> float:
        return -math.sqrt(estimate.rows) * self._excess(estimate.value)

    def _reason(self, subject: Subject, estimate: Estimate, rows_needed: int | None) -> str:
        bound = self._best_case(estimate) if self.verdict == "fail" else self._worst_case(estimate)
        if subject.compared is None:
            value = self.metric.spell(estimate.value)
            case = f"{self.metric.spell(bound)}, {_against_limit(self.metric, bound, self.limit)}"
        else:
            value, case = self._compared(*subject.compared, bound)
        measured = f"{subject.title} is {value}"
        if self.verdict != "inconclusive":
            return f"{measured} and at {'worst' if self.verdict == 'pass' else 'best'} {case}"
        way_out = self._way_out(subject, rows_needed)
        if estimate.shortage:
            return f"{measured.removesuffix(',')}, but its approximate bound needs {estimate.shortage}; {way_out}"
        return f"{measured} and could be {case}; {way_out}"

    def _compared(self, own: float, baseline: float, bound: float) -> tuple[str, str]:
        """The value and its bound in words, as changes from the baseline's."""
        metric = self.metric
        # A limit with no amount is a ratio. So is a loss's, since its unit is the label's.
        is_ratio = baseline > 0 and self.limit == 0 and (self.factor != 1 or math.isinf(metric.highest))

        def change(difference: float) -> str:
            size = points(difference) if metric.is_share else number(abs(difference))
            if is_ratio:
                size = f"{number(100 * abs(difference) / baseline, 2)}%"
            return f"{size} {'worse' if metric.worse * difference > 0 else 'better'}" if difference else "no worse"

        slack = (self.factor - 1) * baseline
        side = "inside" if self._excess(bound) <= 0 else "past"
        return (
            f"{metric.spell(own)}, {change(own - baseline)} than the baseline's {metric.spell(baseline)},",
            f"{change(bound + slack)}, which is {side} the limit of {change(self.limit + slack)}",
        )

    def _way_out(self, subject: Subject, rows_needed: int | None) -> str:
        advice = "the same result would not pass on any number of rows"
        if rows_needed:
            advice = f"the same result would pass on a holdout of {counted(rows_needed, 'row')}"
        if rows_needed and subject.rows < self.holdout.rows:
            own_rows = math.ceil(rows_needed * subject.rows / self.holdout.rows)
            advice += f", {own_rows:,} of them in that {'slice' if subject.slice else 'class'}"
        if self._method == "exact" or self.holdout.effective_rows is not None:
            return advice
        exact = replace(self, options=self.options.model_copy(update={"method": "exact"}))
        if exact.verdict != "inconclusive":
            return f"{advice}, and method=exact would {exact.verdict} it now"
        _, fewer = exact._rows_needed()
        if rows_needed and fewer and fewer <= rows_needed / 2:
            return f"{advice}, or on {fewer:,} with method=exact"
        return advice


def _against_limit(metric: Metric, value: float, limit: float) -> str:
    """How a value stands to its limit, such as "2 points over the limit of 20%"."""
    where = "over" if value > limit else "under"
    if metric.worse * (value - limit) <= 0:
        where = "inside"
    if metric.is_share:
        return f"{points(value - limit)} {where} the limit of {percent(limit, 6)}"
    distance = "exactly" if value == limit else f"{number(abs(value - limit), 2)} {where}"
    return f"{distance} the limit of {number(limit, 8)}"
