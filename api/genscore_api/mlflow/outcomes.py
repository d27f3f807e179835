"""What a version is told: its verdict, its numbers and the reasons, as tags."""

import json
import textwrap
from collections.abc import Collection
from typing import Literal, Self

from genscore.errors import GenscoreError, listed, quoted
from genscore.policies.champions import comparisons
from genscore.wording import number, percent
from genscore_api.mlflow.policy import PROMOTE_TO, TagPolicy
from genscore_schemas.base import Schema
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.gate import Check, Verdict
from genscore_schemas.policy import Overruling, PolicyVersion
from genscore_schemas.report import Report

_LONGEST_TAG = 5000  # in an older registry
_LONGEST_REASON = 2000  # which leaves room for the remarks
_METRIC = "genscore.metrics."
EVALUATION_TAG = "genscore.evaluation"


class Outcome(Schema):
    """Each field is a tag, and they are written in this order: whoever sees a verdict can read the rest."""

    error: float | None = None
    g: float | None = None
    train_g: float | None = None
    mec_bits: int | None = None
    threshold: float | None = None
    """The one that `choose_threshold` has chosen."""
    metrics: dict[str, float] = {}
    """A tag each, so that MLflow can search by them."""
    checks: str | None = None
    evaluation: str | None = None
    policy: str | None = None
    policy_version: int | None = None
    summary: str | None = None
    verdict: Verdict | Literal["pending", "error"]

    def tags(self) -> dict[str, str]:
        metrics = {_METRIC + name: value for name, value in self.metrics.items()}
        others = {f"genscore.{name}": value for name, value in self if name != "metrics" and value is not None}
        return {key: str(value) for key, value in (metrics | others).items()}

    def remarking(self, remark: str) -> Self:
        return self.model_copy(update={"summary": f"{self.summary} {remark}"})

    def under(self, policy: PolicyVersion, model_tags: Collection[str]) -> Self:
        """Say which named policy has judged, and which of the model's tags it has overruled."""
        outcome = self.model_copy(update={"policy": policy.name, "policy_version": policy.version})
        remark = f"Version {policy.version} of the policy {quoted(policy.name)} judged it"
        ignored = sorted(set(model_tags) - {PROMOTE_TO})
        return outcome.remarking(f"{remark}, and ignored the tags {listed(ignored)}." if ignored else f"{remark}.")


PENDING = Outcome(verdict="pending")


def is_result_tag(key: str) -> bool:
    return key.startswith(_METRIC) or key in (f"genscore.{name}" for name in Outcome.model_fields)


def failure(error: GenscoreError, evaluation: str | None = None) -> Outcome:
    return Outcome(verdict="error", summary=_fitted(str(error)), evaluation=evaluation)


def revoked(passed: Outcome, revocation: Overruling) -> Outcome:
    summary = f"An admin has revoked this model, for the reason {quoted(revocation.reason)}. Before: {passed.summary}"
    return passed.model_copy(update={"verdict": "fail", "summary": summary})


def result(evaluation: Evaluation, policy: TagPolicy | None) -> Outcome:
    """Of an evaluation that has finished, under these tags or else under a named policy."""
    if evaluation.problem:
        return failure(GenscoreError.from_problem(evaluation.problem), evaluation.id)
    report = evaluation.report
    assert report, "a finished evaluation has a problem or a report"
    outcome = Outcome(
        error=report.holdout.error,
        g=report.generalization.g,
        train_g=report.train.g if report.train else None,
        mec_bits=report.capacity.mec_bits,
        threshold=report.interpretation.chosen_threshold,
        # MLflow allows no brackets in a tag's key, so a metric of one class appears only among the checks.
        metrics={name: metric.value for name, metric in report.metrics.items() if metric and "[" not in name},
        checks=_checks(report.gate.checks) if report.gate else None,
        evaluation=evaluation.id,
        summary=_fitted(report.summary),
        verdict=report.gate.verdict if report.gate else "inconclusive",
    )
    if policy is None:
        return outcome.remarking(f"The policy's baseline {_standing(report)}.") if report.baseline else outcome
    return outcome.remarking(_comparison(report, policy)) if policy.baseline_alias else outcome


def _comparison(report: Report, policy: TagPolicy) -> str:
    alias = quoted(policy.baseline_alias)
    if report.baseline and policy.baseline:
        unchecked = "" if comparisons(policy.options) else ", but no check compares the two"
        return f"The baseline {alias}, version {policy.baseline.number}, {_standing(report)}{unchecked}."
    missing = f"There is no baseline yet, since no other version has the alias {alias}"
    if report.gate:
        return f"{missing}, so this one was judged on its other checks."
    return f"{missing}, and the policy has no other check, so this one is not promoted."


def _standing(report: Report) -> str:
    """How the baseline does. For a regression, the rows that count as right may rest on no tolerance of the user's."""
    assert report.baseline
    mae = report.metrics.get("mae")
    if mae and mae.baseline:
        return f"has an MAE of {number(mae.baseline.value)}"
    return f"is right on {percent(1 - report.baseline.error)}"


def _checks(checks: list[Check]) -> str:
    """As JSON, with those that did not pass first, and as many as fit in a tag."""
    fields = {"name", "verdict", "value", "bound", "limit", "guarantee"}
    entries = [check.model_dump(include=fields) for check in sorted(checks, key=lambda check: check.verdict == "pass")]
    while len(json.dumps(entries)) > _LONGEST_TAG:
        entries.pop()
    return json.dumps(entries)


def _fitted(text: str) -> str:
    """A registry on PostgreSQL cannot store a NUL."""
    return textwrap.shorten(text.replace("\0", " "), _LONGEST_REASON)
