"""The third step: from the plans and the scored rows to the counts that a report is made of."""

import platform
import time
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.binding import described
from genscore.child.feeding.observations import feeding_findings, feeding_notes
from genscore.child.outcomes import Outcomes
from genscore.child.plan import blamed_on
from genscore.child.predictions import write_predictions
from genscore.child.runtime.streams import Workers
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.counts import effective_size
from genscore.child.tallies.points import count_overlap, count_points
from genscore.child.tallies.slices import count_slices, read_groups
from genscore.child.tasks import open_task
from genscore.contract.measurement import BaselineCount, ClassCounts, Measurement, Residuals, Scoring
from genscore.contract.plan import CountedModel, Plan, Plans, Stage
from genscore.sandbox import cpu_name
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.report import Runtime

_VERSIONS = {
    "python": platform.python_version(),
    **{package: version(package) for package in ("genscore", "onnxruntime", "onnx", "numpy", "pyarrow")},
}


@dataclass(frozen=True)
class _Tallied:
    outcomes: Outcomes
    groups: NDArray[np.int32] | None
    scoring: Scoring
    notes: list[str]


def summarise(
    plans: Plans, rows: Mapping[Stage, ScoredRows], predictions: Path, workers: Workers, started: float
) -> Measurement:
    """Also writes the holdout's predictions. `started` is when the evaluation began, by `time.perf_counter`."""
    plan = plans.stages["holdout"]
    holdout = _tally(plans, rows, "holdout")
    writing = workers.submit(write_predictions, predictions, holdout.outcomes)
    points = count_points(rows["holdout"], holdout.outcomes, holdout.groups, workers)
    writing.result()
    return Measurement(
        task=plan.task.name,
        model=plans.model.info,
        capacity=plans.model.capacity,
        input_width=plan.feeding.width,
        holdout_digest=plans.holdout_digest,
        holdout=holdout.scoring,
        points=points,
        slices=count_slices(rows["holdout"], plan.slice_columns, holdout.outcomes.correct, holdout.groups),
        train=_tally(plans, rows, "train").scoring if "train" in rows else None,
        overlap_rows=count_overlap(rows["holdout"], rows["train"]) if "train" in rows else None,
        validation=_tally(plans, rows, "validation").scoring if "validation" in rows else None,
        baseline=_paired(plans.baseline, _tally(plans, rows, "baseline"), holdout) if plans.baseline else None,
        interpretation=_interpretation(
            plan, [*_reading_notes(plan, rows["holdout"]), *plan.notes, *holdout.notes, *_notes(plans, rows)]
        ),
        findings=_findings(plans, rows),
        runtime=Runtime(
            versions=_VERSIONS, cpu=cpu_name(), threads=workers.threads, seconds=time.perf_counter() - started
        ),
    )


def _tally(plans: Plans, all_rows: Mapping[Stage, ScoredRows], stage: Stage) -> _Tallied:
    task, rows = open_task(plans.stages[stage].task), all_rows[stage]
    with blamed_on(stage):
        outcomes = task.outcomes(rows)
    groups = read_groups(rows)
    counts = task.tally(rows, outcomes, groups)
    scoring = Scoring(
        rows=rows.rows,
        correct=np.count_nonzero(outcomes.correct),
        effective_rows=None if groups is None else effective_size(groups),
        non_finite_rows=np.count_nonzero(~rows.numbers("answered")),
        classes=counts if isinstance(counts, ClassCounts) else None,
        residuals=counts if isinstance(counts, Residuals) else None,
    )
    return _Tallied(outcomes, groups, scoring, task.notes)


def _paired(counted: CountedModel, baseline: _Tallied, model: _Tallied) -> BaselineCount:
    return BaselineCount(
        digest=counted.info.digest,
        mec_bits=counted.capacity.mec_bits,
        scoring=baseline.scoring,
        only_model_wrong=np.count_nonzero(baseline.outcomes.correct & ~model.outcomes.correct),
        only_baseline_wrong=np.count_nonzero(model.outcomes.correct & ~baseline.outcomes.correct),
    )


def _interpretation(plan: Plan, notes: list[str]) -> Interpretation:
    return Interpretation(
        format=plan.format,
        label=plan.label,
        inputs=described(plan.feeding),
        unused_columns=plan.unused_columns,
        output=plan.outputs[0],
        prediction=plan.task.prediction,
        threshold=plan.task.threshold,
        classes=plan.task.classes or None,
        batch_size=plan.batching.batch_size,
        notes=notes,
    )


def _reading_notes(plan: Plan, rows: ScoredRows) -> list[str]:
    return [*rows.notes, *feeding_notes(plan.feeding, rows.counts, rows.rows)]


def _notes(plans: Plans, rows: Mapping[Stage, ScoredRows]) -> list[str]:
    """What there is to tell of the stages after the holdout's."""
    notes = []
    for stage, plan in plans.stages.items():
        if stage in ("train", "validation"):
            notes += [f"In {stage}: {note}" for note in _reading_notes(plan, rows[stage])]
    if plans.baseline and plans.stages["holdout"].options.threshold is not None:
        notes.append(f"In baseline: The prediction is {plans.stages['baseline'].task.prediction}.")
    return notes


def _findings(plans: Plans, rows: Mapping[Stage, ScoredRows]) -> list[Finding]:
    findings = []
    for stage, plan in plans.stages.items():
        for finding in [*plan.findings, *feeding_findings(plan.feeding, rows[stage].counts, rows[stage].rows)]:
            if stage != "holdout":
                finding = finding.model_copy(update={"message": f"In {stage}: {finding.message}"})
            findings.append(finding)
    return findings
