"""What rests on the evidence beside a report: which files it is about, who sent them, and what an admin overruled."""

from datetime import UTC, datetime

from genscore.render.blocks import Depth, Identities, Identity, Section
from genscore.render.evidence import Evidence
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.policy import Overruling
from genscore_schemas.report import Report


def identities(report: Report, evidence: Evidence) -> Section:
    files = evidence.files
    rows = [
        Identity("Model", files.get("model", ""), report.model.digest),
        Identity("Holdout", files.get("holdout", ""), report.holdout.digest),
    ]
    if report.baseline:
        rows.append(Identity("Baseline", files.get("baseline", ""), report.baseline.digest))
    if report.baseline_column:
        rows.append(Identity("Baseline", f"the column {report.baseline_column.column}"))
    if evidence.evaluation:
        rows += _on_a_service(evidence.evaluation)
    return Section("Evidence", "", [Identities(rows)], Depth.GLANCE)


def overruled(verdict: Section, evaluation: Evaluation | None) -> Section:
    """The verdict's section, headed by what an admin has made of it."""
    if evaluation and evaluation.waiver:
        lead = f"{_told('Waived', evaluation.waiver)} {verdict.lead}"
        verdict = verdict._replace(title=f"{verdict.title}, but waived", lead=lead)
    if evaluation and evaluation.revocation:
        # The report's own summary goes, since it may say that the model passes.
        earlier = f" {_told('It had been waived', evaluation.waiver)}" if evaluation.waiver else ""
        lead = f"{_told('Revoked', evaluation.revocation)} Do not deploy it, whatever its other checks say.{earlier}"
        verdict = verdict._replace(title="Model revoked", lead=lead)
    return verdict


def _on_a_service(evaluation: Evaluation) -> list[Identity]:
    sender = f", sent by {evaluation.token}" if evaluation.token else ""
    rows = [Identity("Evaluation", f"{_date(evaluation.created_at)}{sender}", evaluation.id)]
    if policy := evaluation.policy:
        rows.insert(0, Identity("Policy", f"{policy.name}, version {policy.version}", policy.digest))
    return rows


def _told(deed: str, overruling: Overruling) -> str:
    return f'{deed} by {overruling.token or "an admin"} on {_date(overruling.at)}: "{overruling.reason}".'


def _date(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
