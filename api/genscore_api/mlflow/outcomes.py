"""What a version is told: its verdict, its numbers and the reasons, as tags."""

import textwrap
from typing import Literal, Self

from genscore.errors import GenscoreError, quoted
from genscore.wording import percent
from genscore_api.mlflow.policy import Policy
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.gate import Verdict
from genscore_schemas.report import Report

_LONGEST_REASON = 2000  # with the remarks, still within the 5,000 characters of an older registry's tag


class Outcome(Schema):
    """Each field is a tag, and they are written in this order: whoever sees a verdict can read the rest."""

    error: float | None = None
    g: float | None = None
    mec_bits: int | None = None
    evaluation: str | None = None
    summary: str | None = None
    verdict: Verdict | Literal["pending", "error"]

    def tags(self) -> dict[str, str | None]:
        """None for a tag that the version should not have."""
        return {f"genscore.{name}": None if value is None else str(value) for name, value in self}

    def remarking(self, remark: str) -> Self:
        return self.model_copy(update={"summary": f"{self.summary} {remark}"})


PENDING = Outcome(verdict="pending")


def failure(error: GenscoreError, evaluation: str | None = None) -> Outcome:
    return Outcome(verdict="error", summary=_fitted(str(error)), evaluation=evaluation)


def result(evaluation: Evaluation, policy: Policy) -> Outcome:
    """Of an evaluation that has finished."""
    if evaluation.problem:
        return failure(GenscoreError.from_problem(evaluation.problem), evaluation.id)
    report = evaluation.report
    assert report, "a finished evaluation has a problem or a report"
    outcome = Outcome(
        error=report.holdout.error,
        g=report.generalization.g,
        mec_bits=report.capacity.mec_bits,
        evaluation=evaluation.id,
        summary=_fitted(report.summary),
        verdict=report.gate.verdict if report.gate else "inconclusive",
    )
    return outcome.remarking(_comparison(report, policy)) if policy.baseline_alias else outcome


def _comparison(report: Report, policy: Policy) -> str:
    alias = quoted(policy.baseline_alias)
    if report.baseline and policy.baseline:
        unchecked = "" if "max_error_increase" in policy.options.gate_limits else ", but no check compares the two"
        return (
            f"The baseline {alias}, version {policy.baseline.number}, "
            f"is right on {percent(1 - report.baseline.error)}{unchecked}."
        )
    missing = f"There is no baseline yet, since no other version has the alias {alias}"
    if report.gate:
        return f"{missing}, so this one was judged on its other checks."
    return f"{missing}, and the policy has no other check, so this one is not promoted."


def _fitted(text: str) -> str:
    """A registry on PostgreSQL cannot store a NUL."""
    return textwrap.shorten(text.replace("\0", " "), _LONGEST_REASON)
