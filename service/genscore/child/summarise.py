"""The third step: from the plans and the scored rows to the counts, notes and findings that a report is made of."""

import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from genscore.child.counting import HoldoutCounter, as_counted
from genscore.child.datasets import Categories
from genscore.child.diagnosis import Search, find_weak_slices
from genscore.child.diagnosis.shift import Side, find_shift
from genscore.child.feeding.fingerprints import Hashes
from genscore.child.feeding.observations import feeding_findings, feeding_notes
from genscore.child.feeding.preparing import described
from genscore.child.parsed_batches import BatchSource
from genscore.child.plan import Planner
from genscore.child.predictions import Predictions, source_of
from genscore.child.queries import Queries
from genscore.child.recheck import recheck_findings
from genscore.child.score import columns_with_a_role
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies import digests
from genscore.child.tallies.points import count_distinct, first_copies, leaked_rows
from genscore.child.tallies.runs import find_runs
from genscore.child.tallies.sketches import sketch_ids, sketch_points
from genscore.child.tallies.slices import read_slices, slices_of
from genscore.child.tasks.task import Task
from genscore.child.thresholds import choose_threshold
from genscore.contract.measurement import HoldoutCounts, Measurement, Points, Runs
from genscore.contract.plan import Plan, Plans, Stage
from genscore.findings import FindingKind
from genscore.metrics.rows import Rows
from genscore.sandbox import cpu_name
from genscore.statistics.estimates import independent_rows
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import Interpretation
from genscore_schemas.report import Runtime, Shift

_VERSIONS = {
    "python": platform.python_version(),
    **{package: version(package) for package in ("genscore", "onnx", "numpy", "pyarrow")},
    "onnxruntime": onnxruntime.__version__,  # its GPU build is a package of another name
}


class Summariser:
    def __init__(
        self, planner: Planner, plans: Plans, scored: Mapping[Stage, ScoredRows], holdout: BatchSource | None = None
    ) -> None:
        """`holdout` is for a child that has it open already."""
        self._holdout = holdout
        self._lines, scored = scored, as_counted(plans, scored)
        """The rows of the files, where `_scored` has the units that count."""
        plans, self._threshold_risk = choose_threshold(plans, scored, planner.workers)
        self._planner, self._plans, self._scored = planner, plans, scored
        self._plan, self._workers = plans.stages["holdout"], planner.workers
        self._counter = HoldoutCounter(plans, scored)
        self._task, self._rows = self._counter.task, self._counter.rows

    def summarise(self, predictions_path: Path, started: float) -> Measurement:
        """Also writes the holdout's predictions. `started` is when the evaluation began, by `time.perf_counter`."""
        plans, plan, scored, rows = self._plans, self._plan, self._scored["holdout"], self._rows
        slices = read_slices(scored, plan.slice_columns)
        search = self._search() if plan.options.find_slices else None
        counting = self._workers.submit(self._counter.counts, slices)
        predictions = Predictions(self._task, scored, rows)
        # These sort, so they come first, while the other thread still has the metrics that take no memory.
        runs, mistakes, relabelling = self._runs(), predictions.mistakes(), self._task.relabelling(rows)
        predictions.write(predictions_path, self._counter.baseline, slices, search.members if search else [])
        counts = counting.result()  # before the hashes are read, so that the two do not take their memory together
        hashes = digests.point_hashes(scored, rows)
        rows_digest = digests.rows_digest(hashes)
        points, ids = self._distinct(hashes), self._distinct(scored.numbers("id_hash")) if "id_hash" in scored else None
        sketches = [sketch_points(hashes, points.distinct)]
        if ids and (by_id := sketch_ids(scored, rows, ids.distinct)):
            sketches.append(by_id)
        # Groups may already have taken the repeats out of the bounds.
        counts_copies = plan.options.check_names and (ids or points).distinct < independent_rows(counts.holdout)
        return Measurement(
            task=plan.task.name,
            labels_from=plan.options.labels_from,
            model=plans.model.info.model_copy(update={"weight_types": plans.model.capacity.weight_types}),
            capacity=plans.model.capacity,
            input_width=plan.feeding.width,
            holdout_digest=self._planner.files.holdout.digest,
            rows_digest=rows_digest,
            sketches=sketches,
            reading=digests.reading_digest(plan),
            trial=digests.trial_digest(plan, rows_digest),
            **dict(counts),
            points=points,
            ids=ids,
            without_copies=self._without_copies(slices) if counts_copies else None,
            **(self._train() if "train" in self._scored else {}),
            validation=self._counter.other("validation")[0] if "validation" in self._scored else None,
            mistakes=mistakes,
            weak_slices=search.weak_slices if search else None,
            runs=runs,
            relabelling=relabelling,
            threshold_risk=self._threshold_risk,
            interpretation=interpretation(plans, self._lines, self._task.notes),
            findings=all_findings(plans, self._lines, self._counter.tasks),
            runtime=Runtime(
                versions=_VERSIONS,
                cpu=cpu_name(),
                device=plan.options.device,
                threads=self._workers.threads,
                seconds=time.perf_counter() - started,
            ),
        )

    def _distinct(self, hashes: Hashes) -> Points:
        return count_distinct(hashes, self._rows.correct, self._rows.groups, self._workers)

    def _without_copies(self, slices: Mapping[str, Categories]) -> HoldoutCounts:
        kept = first_copies(_identities(self._scored["holdout"], self._rows))
        stages: list[Stage] = ["holdout", "baseline"]
        once = HoldoutCounter(
            self._plans, {stage: self._scored[stage].only(kept) for stage in stages if stage in self._scored}
        )
        return once.counts(slices_of(slices, kept))

    def _train(self) -> dict[str, Any]:
        """The fields of the measurement that come from the training set."""
        scored, (scoring, rows) = self._scored["train"], self._counter.other("train")
        bits = digests.description_bits(self._planner.files.model, self._plan.options, len(rows))
        points = ids = count_distinct(digests.point_hashes(scored, rows), rows.correct, None, self._workers)
        if bits and "id_hash" in scored:
            ids = count_distinct(scored.numbers("id_hash"), rows.correct, None, self._workers)
        if ids.distinct < len(rows):
            bits = None  # repeated rows support no bound
        holdout, leaked = self._scored["holdout"], leaked_rows(self._lines["holdout"], self._lines["train"])
        if isinstance(holdout, Queries):  # it is the relevant candidates that a model gains from having seen
            leaked = holdout.mean_of(leaked & (holdout.candidates.numbers("label") > 0)) > 0
        return {
            "shift": None if isinstance(holdout, Queries) else self._shift(rows),
            "train": scoring,
            "train_points": points,
            "description_bits": bits,
            "overlap_rows": np.count_nonzero(leaked),
            "overlap_by_class": np.bincount(self._task.strata(self._rows)[leaked]).tolist(),
        }

    def _shift(self, train: Rows) -> list[Shift] | None:
        def side(role: Literal["holdout", "train"], rows: Rows) -> Side:
            plan = self._plans.stages[role]
            return Side(self._planner.dataset(role, plan.options), plan.feeding.columns, rows)

        return find_shift(side("train", train), side("holdout", self._rows), self._workers)

    def _search(self) -> Search:
        options, rows = self._plan.options, self._rows
        dataset = self._planner.dataset("holdout", options)
        barred, losses = columns_with_a_role(dataset), self._task.losses(rows)
        search = find_weak_slices(dataset, barred, rows.correct, losses, rows.groups, options.confidence, self._workers)
        if search.obstacle:
            message = f"The search for weak slices did not run: {search.obstacle}. Name slices yourself in slice_by."
            self._task.findings.append(FindingKind.slices_not_searched.found(message))
        return search

    def _runs(self) -> Runs | None:
        rows, task = self._rows, self._task
        scored = self._scored["holdout"]
        if rows.groups is not None or (isinstance(scored, Queries) and not scored.are_together):
            return None
        errors, losses = [~rows.correct], task.losses(rows)
        if losses is not None:  # a tolerance that nearly all rows meet, or miss, would hide the runs
            errors.append(losses > np.median(losses))
        return find_runs(errors, task.strata(rows), task.sort_keys(rows), self._features)

    def _features(self) -> Iterator[Sequence[NDArray[Any]]]:
        # Neither a query nor a detector's picture has one value of a feature.
        if isinstance(self._scored["holdout"], Queries) or self._plan.feeding.head:
            return iter(())
        source = self._holdout or self._planner.source("holdout", self._plan)
        return (batch.tensors for batch in source.batches())


def _identities(scored: ScoredRows, rows: Rows) -> Hashes:
    """The hashes by which repeated rows are known."""
    return scored.numbers("id_hash") if "id_hash" in scored else digests.point_hashes(scored, rows)


def interpretation(plans: Plans, rows: Mapping[Stage, ScoredRows], task_notes: list[str]) -> Interpretation:
    plan = plans.stages["holdout"]
    notes = [*_reading_notes(plan, rows["holdout"]), *plan.notes, *task_notes]
    told = set(notes)
    for stage, other in plans.stages.items():
        own = _reading_notes(other, rows[stage]) if stage != "holdout" else []
        if stage == "baseline":  # it reads the same file as the model
            own = [note for note in own if note not in told]
            if plan.options.cuts_scores or other.options.cuts_scores:
                own.append(f"The prediction is {other.task.prediction}.")
        notes += [f"In {stage}: {note}" for note in own]
    return Interpretation(
        format=plan.format,
        source=source_of(plan.format, rows["holdout"]),
        label=plan.label,
        inputs=described(plan.feeding),
        unused_columns=plan.unused_columns,
        output=plan.outputs[0],
        prediction=plan.task.prediction,
        threshold=plan.task.threshold,
        threshold_chosen=plan.options.choose_threshold is not None and plan.options.threshold is not None,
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
            found += [*tasks[stage].findings, *recheck_findings(rows[stage].counts)]
        prefix = "" if stage == "holdout" else f"In {stage}: "
        findings[stage] = [finding.model_copy(update={"message": prefix + finding.message}) for finding in found]
    return findings


def _reading_notes(plan: Plan, rows: ScoredRows) -> list[str]:
    return [*rows.notes, *feeding_notes(plan.feeding, rows.counts, len(rows))]
