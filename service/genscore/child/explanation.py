"""Tell the user what was decided for them, and what scoring showed."""

from collections.abc import Mapping
from typing import Any

from genscore.child.feeding.observations import feeding_findings, feeding_notes
from genscore.child.feeding.preparing import described
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.task import Task
from genscore.contract.plan import Plan, Plans, Stage
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation


def interpretation(plans: Plans, rows: Mapping[Stage, ScoredRows], task_notes: list[str]) -> Interpretation:
    plan = plans.stages["holdout"]
    notes = [*_reading_notes(plan, rows["holdout"]), *plan.notes, *task_notes]
    told = set(notes)
    for stage, other in plans.stages.items():
        own = _reading_notes(other, rows[stage]) if stage != "holdout" else []
        if stage == "baseline":  # it reads the same file as the model
            own = [note for note in own if note not in told]
            if (plan.options.threshold, other.options.threshold) != (None, None):
                own.append(f"The prediction is {other.task.prediction}.")
        notes += [f"In {stage}: {note}" for note in own]
    return Interpretation(
        format=plan.format,
        label=plan.label,
        inputs=described(plan.feeding),
        unused_columns=plan.unused_columns,
        output=plan.outputs[0],
        prediction=plan.task.prediction,
        threshold=plan.task.threshold,
        classes=None if plan.task.class_origin == "unlisted" else plan.task.classes,
        batch_size=plan.batching.batch_size,
        notes=notes,
    )


def all_findings(
    plans: Plans, rows: Mapping[Stage, ScoredRows], tasks: Mapping[Stage, Task[Any]]
) -> dict[Stage, list[Finding]]:
    findings = {}
    for stage, plan in plans.stages.items():
        found = [*plan.findings, *feeding_findings(plan.feeding, rows[stage].counts, len(rows[stage]))]
        if stage in ("holdout", "baseline"):
            found += tasks[stage].findings
        prefix = "" if stage == "holdout" else f"In {stage}: "
        findings[stage] = [finding.model_copy(update={"message": prefix + finding.message}) for finding in found]
    return findings


def _reading_notes(plan: Plan, rows: ScoredRows) -> list[str]:
    return [*rows.notes, *feeding_notes(plan.feeding, rows.counts, len(rows))]
