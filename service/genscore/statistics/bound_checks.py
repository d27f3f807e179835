"""The checks that decide on a confidence bound: pass, fail, or not enough data."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from genscore.statistics.estimates import HIGH, MOST_ROWS, Increase, Rate, Side, opposite
from genscore.statistics.wording import counted, percent, points
from genscore_schemas.gate import Check, Verdict
from genscore_schemas.options import Method


@dataclass(frozen=True)
class Subject:
    """What a check holds to its limit: the holdout, or one class or slice of it."""

    title: str
    rows: int
    estimate: Rate | Increase


@dataclass(frozen=True)
class BoundCheck:
    """One limit that all of its subjects must clear."""

    name: str
    limit: float
    side: Side
    """Which bound must clear the limit: the high one for a maximum."""
    subjects: Sequence[Subject]
    holdout_rows: int
    risk: float
    method: Method
    grouped: bool

    @cached_property
    def verdict(self) -> Verdict:
        if all(self._clears(subject, self.holdout_rows) for subject in self.subjects):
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
        return Check(
            name=self.name,
            limit=self.limit,
            value=subject.estimate.value,
            bound=self._worst_case(subject),
            verdict=self.verdict,
            rows_needed=rows_needed,
            message=self._message(subject, rows_needed),
        )

    def _excess(self, value: float) -> float:
        """How far a value is on the wrong side of the limit."""
        return self.side * (value - self.limit)

    def _worst_case(self, subject: Subject, scale: float = 1.0) -> float:
        # A pass needs every subject to clear the limit, so one bad subject slips through with no more than the risk.
        return subject.estimate.bound(self.side, self.risk, self.method, scale)

    def _best_case(self, subject: Subject) -> float:
        # Any one subject can fail the check, so they share the risk.
        return subject.estimate.bound(opposite(self.side), self.risk / len(self.subjects), self.method)

    def _clears(self, subject: Subject, rows: int) -> bool:
        return self._excess(self._worst_case(subject, rows / self.holdout_rows)) <= 0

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

    def _message(self, subject: Subject, rows_needed: int | None) -> str:
        measured = f"{subject.title} is {percent(subject.estimate.value, 2)}"
        if self.verdict == "pass":
            return f"{self.name} passes: {measured} and at worst {self._standing(self._worst_case(subject))}."
        if self.verdict == "fail":
            return f"{self.name} fails: {measured} and at best {self._standing(self._best_case(subject))}."
        doubt = f"{measured} and could be {self._standing(self._worst_case(subject))}"
        return f"{self.name} is inconclusive: {doubt}; {self._way_out(rows_needed)}."

    def _standing(self, bound: float) -> str:
        excess = self._excess(bound)
        where = "inside" if excess <= 0 else "over" if self.side == HIGH else "under"
        return f"{percent(bound, 2)}, {points(excess)} {where} the limit of {percent(self.limit, 6)}"

    def _way_out(self, rows_needed: int | None) -> str:
        advice = (
            f"the same result would pass on a holdout of {counted(rows_needed, 'row')}"
            if rows_needed
            else "the same result would not pass on any number of rows"
        )
        if self.method == "hoeffding" and not self.grouped:
            exact = replace(self, method="exact").verdict
            if exact != "inconclusive":
                return f"{advice}, and method=exact would {exact} it now"
        return advice
