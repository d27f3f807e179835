"""One check of the gate: its verdict, the rows that it would need, and its message."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

from genscore.contract.measurement import Count
from genscore.metrics.metric import Metric
from genscore.metrics.subjects import Fact, Subject
from genscore.statistics.estimates import MOST_ROWS, Estimate, opposite
from genscore.wording import counted, number, percent, points
from genscore_schemas.gate import Check, Verdict
from genscore_schemas.options import Options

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
    against_baseline: bool = False

    @property
    def needs_baseline(self) -> bool:
        return self.against_baseline or self.metric.needs_baseline

    @cached_property
    def verdict(self) -> Verdict:
        if self._past_limit:
            return "fail"
        all_sound = len(self._sound) == len(self.subjects)
        if all_sound and all(self._clears(estimate, self.holdout.rows) for _, estimate in self._sound):
            return "pass"
        return "inconclusive"

    def doubted(self, doubt: str) -> Self:
        return replace(self, subjects=[replace(subject, doubt=doubt) for subject in self.subjects])

    def passes_without(self, repeats: int, most_share: float = 1.0) -> bool:
        """Whether the same values would pass if each subject had that many fewer rows, and at most that share of them.

        Repeats are counted only for the holdout as a whole, so any one class or slice might hold them all.
        """
        for subject, estimate in self._sound:
            # With `group`, the bounds of the gate options may already rest on fewer rows than would be left.
            counted_rows = subject.rows if self.holdout.effective_rows is None else estimate.rows
            scale = min(most_share, max(1, subject.rows - repeats) / counted_rows)
            if self._excess(self._worst_case(estimate, scale)) > 0:
                return False
        return True

    def result(self) -> Check:
        subject = self._deciding_subject()
        estimate = subject.estimate
        figures: dict[str, object] = {
            "limit": self.limit,
            "value": estimate.value if estimate else None,
            "metric": self.metric.name,
            "guarantee": estimate.guarantee if estimate else None,
            "class_label": subject.class_label,
            "slice_column": subject.slice.column if subject.slice else None,
            "slice_value": subject.slice.value if subject.slice else None,
            "against_baseline": self.against_baseline,
        }
        if subject.doubt or estimate is None:
            return worded(self.name, self.verdict, subject.doubt or "", **figures)
        rows_needed = self._rows_needed()
        bounds = {"bound": self._worst_case(estimate), "best": self._best_case(estimate)}
        figures |= {name: bound for name, bound in bounds.items() if math.isfinite(bound)}
        reason = self._reason(subject, estimate, rows_needed)
        return worded(self.name, self.verdict, reason, rows_needed=rows_needed, **figures)

    @property
    def _risk(self) -> float:
        return (1 - self.options.confidence) / (self.options.planned_uses or 1)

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

    def _worst_case(self, estimate: Estimate, scale: float = 1.0) -> float:
        # A pass needs every subject to clear the limit, so one bad subject slips through with no more than the risk.
        return estimate.bound(self.metric.worse, self._risk, self.options.method, scale)

    def _best_case(self, estimate: Estimate) -> float:
        # Any one subject can fail the check, so they share the risk.
        return estimate.bound(opposite(self.metric.worse), self._risk / len(self.subjects), self.options.method)

    def _clears(self, estimate: Estimate, rows: int) -> bool:
        return estimate.clears(self.limit, self.metric.worse, self._risk, self.options.method, rows / self.holdout.rows)

    def _deciding_subject(self) -> Subject:
        """The one whose bound is worst; but first one in doubt or past the limit, which more rows would not mend."""
        if self._past_limit:
            return max(self._past_limit, key=lambda pair: self._excess(self._best_case(pair[1])))[0]
        for subject in self.subjects:
            if subject.doubt:
                return subject

        def badness(pair: tuple[Subject, Estimate]) -> tuple[bool, float, float]:
            excess = self._excess(pair[1].value)
            return excess >= 0, self._excess(self._worst_case(pair[1])), excess

        return max(self._sound, key=badness)[0]

    def _rows_needed(self) -> int | None:
        """The smallest holdout that would pass with the same values, classes, slices and sizes of group."""
        estimates = [estimate for _, estimate in self._sound]
        if any(self._excess(estimate.value) >= 0 for estimate in estimates):
            return None
        # An exact bound can be jagged, so a few rows less might pass where these do not. That would be no advice.
        rows = 1 if self.verdict == "pass" else self.holdout.rows + 1
        # With the likely neediest subject first, most others take one look instead of a search.
        for estimate in sorted(estimates, key=lambda each: -math.sqrt(each.rows) * self._excess(each.value)):
            clears = partial(self._clears, estimate)
            too_few = rows - 1
            while not clears(rows):
                if rows == MOST_ROWS:
                    return None
                too_few, rows = rows, min(16 * rows, MOST_ROWS)
            rows = bisect_left(range(rows), True, lo=too_few + 1, key=clears)
        return min(rows, self.holdout.rows) if self.verdict == "pass" else rows

    def _reason(self, subject: Subject, estimate: Estimate, rows_needed: int | None) -> str:
        measured = f"{subject.title} is {self.metric.spell(estimate.value)}"
        if estimate.shortage:
            return f"{measured}, but its approximate bound needs {estimate.shortage}; {self._way_out(rows_needed)}"
        bound = self._best_case(estimate) if self.verdict == "fail" else self._worst_case(estimate)
        standing = f"{self.metric.spell(bound)}, {_against_limit(self.metric, bound, self.limit)}"
        if self.verdict == "inconclusive":
            return f"{measured} and could be {standing}; {self._way_out(rows_needed)}"
        return f"{measured} and at {'worst' if self.verdict == 'pass' else 'best'} {standing}"

    def _way_out(self, rows_needed: int | None) -> str:
        advice = "the same result would not pass on any number of rows"
        if rows_needed:
            advice = f"the same result would pass on a holdout of {counted(rows_needed, 'row')}"
        if self.options.method == "exact" or self.holdout.effective_rows is not None:
            return advice
        exact = replace(self, options=self.options.model_copy(update={"method": "exact"}))
        if exact.verdict != "inconclusive":
            return f"{advice}, and method=exact would {exact.verdict} it now"
        fewer = exact._rows_needed()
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
