"""The gate: each limit held against its metric, and the verdict of them all."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from genscore.contract.measurement import Count, Measurement
from genscore.errors import GenscoreError
from genscore.metrics import GATED_BY
from genscore.metrics.metric import Fact, Metric, Subject
from genscore.report.generalization import distinct_count
from genscore.statistics.estimates import MOST_ROWS, opposite
from genscore.wording import counted, number, percent, points
from genscore_schemas.gate import Check, Gate, Verdict
from genscore_schemas.options import Options

_VERBS: dict[Verdict, str] = {"fail": "fails", "inconclusive": "is inconclusive", "pass": "passes"}  # worst first


def decide(measurement: Measurement, options: Options) -> Gate | None:
    """The gate's verdict, or None if no gate option is set."""
    checks = [_check(GATED_BY[name], limit, measurement, options) for name, limit in options.gate_limits.items()]
    if not checks:
        return None
    verdict = min((check.verdict for check in checks), key=list(_VERBS).index)
    return Gate(verdict=verdict, method=options.method, checks=checks)


def passed_on_repeats(gate: Gate, measurement: Measurement, options: Options) -> list[str]:
    """The checks that passed, but might not if each repeated row counted once.

    Repeats are counted only for the holdout as a whole, so any one class or slice might hold them all.
    """
    distinct = distinct_count(measurement.points)
    once = measurement.model_copy(update={"holdout": measurement.holdout.model_copy(update=dict(distinct))})

    def passes_once(check: Check) -> bool:
        metric = GATED_BY[check.name]
        if metric.name in ("error", "accuracy", "gap"):
            return _check(metric, check.limit, once, options).verdict == "pass"
        subjects = metric.read(measurement)
        if isinstance(subjects, Fact):
            return True
        bound_check = _BoundCheck(metric, check.limit, subjects, measurement.holdout, options)
        return bound_check.passes_without(measurement.holdout.rows - distinct.rows)

    return [check.name for check in gate.checks if check.verdict == "pass" and not passes_once(check)]


def _check(metric: Metric, limit: float, measurement: Measurement, options: Options) -> Check:
    found = metric.read(measurement)
    if isinstance(found, Fact):
        return _fact_check(metric, limit, found)
    if not found:
        hint = f"Send {metric.needs}, or leave {metric.option} out."
        raise GenscoreError("invalid_request", f"{metric.option} needs {metric.needs}.", hint)
    return _BoundCheck(metric, limit, found, measurement.holdout, options).result()


def _fact_check(metric: Metric, limit: float, fact: Fact) -> Check:
    passed = fact.value is not None and metric.worse * (fact.value - limit) <= 0
    verdict: Verdict = "pass" if passed else "fail"
    reason = fact.statement
    if fact.value is not None:
        reason += f", {_against_limit(metric, fact.value, limit)}"
    if fact.ceiling is not None and fact.ceiling < limit:
        reason += f"; even a perfect score on this holdout gives only {number(fact.ceiling, 4)}"
    return Check(
        name=metric.option,
        limit=limit,
        value=fact.value,
        bound=None,
        verdict=verdict,
        rows_needed=None,
        reason=reason,
        message=f"{metric.option} {_VERBS[verdict]}: {reason}.",
    )


def _against_limit(metric: Metric, value: float, limit: float) -> str:
    """How a value stands to its limit, such as "2 points over the limit of 20%"."""
    where = "over" if value > limit else "under"
    if not metric.is_share:
        distance = "exactly" if value == limit else f"{number(abs(value - limit), 2)} {where}"
        return f"{distance} the limit of {number(limit, 8)}"
    if metric.worse * (value - limit) <= 0:
        where = "inside"
    return f"{points(value - limit)} {where} the limit of {percent(limit, 6)}"


@dataclass(frozen=True)
class _BoundCheck:
    """One limit that all of its subjects must clear."""

    metric: Metric
    limit: float
    subjects: Sequence[Subject]
    holdout: Count
    options: Options

    @property
    def _risk(self) -> float:
        return (1 - self.options.confidence) / (self.options.planned_uses or 1)

    @cached_property
    def verdict(self) -> Verdict:
        if all(self._clears(subject, self.holdout.rows) for subject in self.subjects):
            return "pass"
        return "fail" if self._past_limit else "inconclusive"

    def passes_without(self, repeats: int) -> bool:
        """Whether the same shares would pass if each subject rested on that many fewer rows."""

        def scale(subject: Subject) -> float:
            return min(1.0, max(1, subject.rows - repeats) / subject.estimate.rows)

        return all(self._excess(self._worst_case(subject, scale(subject))) <= 0 for subject in self.subjects)

    def result(self) -> Check:
        subject = self._deciding_subject()
        rows_needed = self._rows_needed()
        reason = self._reason(subject, rows_needed)
        return Check(
            name=self.metric.option,
            limit=self.limit,
            value=subject.estimate.value,
            bound=self._worst_case(subject),
            verdict=self.verdict,
            rows_needed=rows_needed,
            reason=reason,
            message=f"{self.metric.option} {_VERBS[self.verdict]}: {reason}.",
        )

    def _excess(self, value: float) -> float:
        """How far a value is on the wrong side of the limit."""
        return self.metric.worse * (value - self.limit)

    def _worst_case(self, subject: Subject, scale: float = 1.0) -> float:
        # A pass needs every subject to clear the limit, so one bad subject slips through with no more than the risk.
        return subject.estimate.bound(self.metric.worse, self._risk, self.options.method, scale)

    def _best_case(self, subject: Subject) -> float:
        # Any one subject can fail the check, so they share the risk.
        risk = self._risk / len(self.subjects)
        return subject.estimate.bound(opposite(self.metric.worse), risk, self.options.method)

    def _clears(self, subject: Subject, rows: int) -> bool:
        return self._excess(self._worst_case(subject, rows / self.holdout.rows)) <= 0

    @cached_property
    def _past_limit(self) -> list[Subject]:
        suspects = (subject for subject in self.subjects if self._excess(subject.estimate.value) > 0)
        return [subject for subject in suspects if self._excess(self._best_case(subject)) > 0]

    def _deciding_subject(self) -> Subject:
        """The one whose bound is worst; but first one measured past the limit, which more rows would not mend."""
        if self.verdict == "fail":
            return max(self._past_limit, key=lambda subject: self._excess(self._best_case(subject)))
        return max(
            self.subjects,
            key=lambda subject: (self._excess(subject.estimate.value) >= 0, self._excess(self._worst_case(subject))),
        )

    def _rows_needed(self) -> int | None:
        """The smallest holdout that would pass with the same shares, classes, slices and sizes of group."""
        if any(self._excess(subject.estimate.value) >= 0 for subject in self.subjects):
            return None
        rows = 1
        # With the likely neediest subject first, most others take one look instead of a search.
        for subject in sorted(self.subjects, key=lambda s: s.estimate.rows * self._excess(s.estimate.value) ** 2):
            clears = partial(self._clears, subject)
            too_few = rows - 1
            while not clears(rows):
                if rows == MOST_ROWS:
                    return None
                too_few, rows = rows, min(16 * rows, MOST_ROWS)
            rows = bisect_left(range(rows), True, lo=too_few + 1, key=clears)
        return rows

    def _reason(self, subject: Subject, rows_needed: int | None) -> str:
        bound = self._best_case(subject) if self.verdict == "fail" else self._worst_case(subject)
        standing = f"{percent(bound, 2)}, {_against_limit(self.metric, bound, self.limit)}"
        measured = f"{subject.title} is {percent(subject.estimate.value, 2)}"
        if self.verdict == "inconclusive":
            return f"{measured} and could be {standing}; {self._way_out(rows_needed)}"
        return f"{measured} and at {'worst' if self.verdict == 'pass' else 'best'} {standing}"

    def _way_out(self, rows_needed: int | None) -> str:
        advice = "the same result would not pass on any number of rows"
        if rows_needed:
            advice = f"the same result would pass on a holdout of {counted(rows_needed, 'row')}"
        if self.options.method == "hoeffding" and self.holdout.effective_rows is None:
            exact = replace(self, options=self.options.model_copy(update={"method": "exact"})).verdict
            if exact != "inconclusive":
                return f"{advice}, and method=exact would {exact} it now"
        return advice
