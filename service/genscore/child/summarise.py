"""The third step: from the plans and the scored rows to the counts that a report is made of."""

import platform
import time
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.diagnosis import find_weak_slices
from genscore.child.explanation import all_findings, interpretation
from genscore.child.outcomes import Outcomes
from genscore.child.plan import Planner, blamed_on
from genscore.child.predictions import Predictions
from genscore.child.score import read_batches
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies import digests
from genscore.child.tallies.counts import effective_size
from genscore.child.tallies.pairing import aligned
from genscore.child.tallies.points import count_distinct, first_copies, leaked_rows
from genscore.child.tallies.runs import find_runs
from genscore.child.tallies.sketches import sketch_ids, sketch_points
from genscore.child.tallies.slices import count_slices, read_groups, read_slices, slices_of
from genscore.child.tallies.sums import changed_rows, sum_metrics
from genscore.child.tasks import open_task
from genscore.contract.measurement import BaselineCount, HoldoutCounts, Measurement, Points, Runs, Scoring
from genscore.contract.plan import Plans, Stage
from genscore.contract.sums import Sums
from genscore.sandbox import cpu_name
from genscore.statistics.estimates import independent_rows
from genscore_schemas.report import Runtime, WeakSlice

_VERSIONS = {
    "python": platform.python_version(),
    **{package: version(package) for package in ("genscore", "onnx", "numpy", "pyarrow")},
    "onnxruntime": onnxruntime.__version__,  # its GPU build is a package of another name
}


class Summariser:
    def __init__(self, planner: Planner, plans: Plans, rows: Mapping[Stage, ScoredRows]) -> None:
        self._planner, self._plans, self._rows = planner, plans, rows
        self._plan, self._workers = plans.stages["holdout"], planner.workers
        self._tasks = {stage: open_task(plan.task) for stage, plan in plans.stages.items()}
        self._holdout = self._tasks["holdout"].outcomes(rows["holdout"], None)
        self._groups = read_groups(rows["holdout"])

    def summarise(self, predictions_path: Path, started: float) -> Measurement:
        """Also writes the holdout's predictions. `started` is when the evaluation began, by `time.perf_counter`."""
        plans, plan, rows, holdout = self._plans, self._plan, self._rows["holdout"], self._holdout
        baseline_count, baseline = self._baseline()
        slices = read_slices(rows, plan.slice_columns)
        summing = self._workers.submit(self._sums, baseline, slices)
        scoring = self._scoring("holdout", holdout, self._groups)
        predictions = Predictions(self._tasks["holdout"], rows, holdout)
        predictions.write(predictions_path, baseline, slices)
        mistakes, runs = predictions.mistakes(), self._runs()
        sums = summing.result()  # before the hashes are read, so that the two do not take their memory together
        hashes = digests.point_hashes(rows, holdout)
        rows_digest = digests.rows_digest(hashes)
        points, ids = count_distinct(hashes, holdout.correct, self._groups, self._workers), self._ids()
        sketches = [sketch_points(hashes, points.distinct)]
        if ids and (by_id := sketch_ids(rows, holdout, ids.distinct)):
            sketches.append(by_id)
        train, description_bits = self._train()
        leaked = leaked_rows(rows, self._rows["train"]) if train else np.zeros(0, bool)
        # Groups may already have taken the repeats out of the bounds.
        counts_copies = plan.options.check_names and (ids or points).distinct < independent_rows(scoring)
        return Measurement(
            task=plan.task.name,
            model=plans.model.info,
            capacity=plans.model.capacity,
            input_width=plan.feeding.width,
            holdout_digest=self._planner.files.holdout.digest,
            rows_digest=rows_digest,
            sketches=sketches,
            reading=digests.reading_digest(plan),
            trial=digests.trial_digest(plan, rows_digest),
            holdout=scoring,
            points=points,
            ids=ids,
            slices=count_slices(slices, holdout.correct, self._groups),
            train=train,
            overlap_rows=np.count_nonzero(leaked) if train else None,
            overlap_by_class=np.bincount(holdout.labels[leaked]).tolist() if train and scoring.classes else [],
            description_bits=description_bits,
            validation=self._other("validation")[0] if "validation" in self._rows else None,
            baseline=baseline_count,
            sums=sums,
            without_copies=self._without_copies(slices) if counts_copies else None,
            mistakes=mistakes,
            weak_slices=self._weak_slices() if plan.options.find_slices else None,
            runs=runs,
            relabelling=self._tasks["holdout"].relabelling(holdout),
            interpretation=interpretation(plans, self._rows, self._tasks["holdout"].notes),
            findings=all_findings(plans, self._rows, self._tasks),
            runtime=Runtime(
                versions=_VERSIONS,
                cpu=cpu_name(),
                device=plan.options.device,
                threads=self._workers.threads,
                seconds=time.perf_counter() - started,
            ),
        )

    def _sums(self, baseline: Outcomes | None, slices: Mapping[str, Categories]) -> Sums:
        rows, plan = self._rows["holdout"], self._plan
        weights = rows.numbers("weight") if "weight" in rows else None
        columns = weights, self._groups, list(slices.values())
        return sum_metrics(self._holdout, baseline, *columns, plan.options, plan.task.name)

    def _without_copies(self, slices: Mapping[str, Categories]) -> HoldoutCounts:
        rows = self._rows["holdout"]
        kept = first_copies(rows.numbers("id_hash") if "id_hash" in rows else digests.point_hashes(rows, self._holdout))
        stages: list[Stage] = ["holdout", "baseline"]
        kept_rows = {stage: self._rows[stage].only(kept) for stage in stages if stage in self._rows}
        once = Summariser(self._planner, self._plans, kept_rows)
        baseline_count, baseline = once._baseline()
        slices = slices_of(slices, kept)
        return HoldoutCounts(
            holdout=once._scoring("holdout", once._holdout, once._groups),
            slices=count_slices(slices, once._holdout.correct, once._groups),
            baseline=baseline_count,
            sums=once._sums(baseline, slices),
        )

    def _scoring(self, stage: Stage, outcomes: Outcomes, groups: NDArray[np.int32] | None = None) -> Scoring:
        return Scoring(
            rows=len(outcomes.correct),
            correct=np.count_nonzero(outcomes.correct),
            effective_rows=None if groups is None else effective_size(groups),
            non_finite_rows=np.count_nonzero(~outcomes.answered),
            **self._tasks[stage].counts(outcomes, groups),
        )

    def _other(self, stage: Stage) -> tuple[Scoring, Outcomes]:
        with blamed_on(stage):
            outcomes = self._tasks[stage].outcomes(self._rows[stage], self._holdout)
        return self._scoring(stage, outcomes, read_groups(self._rows[stage])), outcomes

    def _ids(self) -> Points | None:
        rows = self._rows["holdout"]
        if "id_hash" not in rows:
            return None
        return count_distinct(rows.numbers("id_hash"), self._holdout.correct, self._groups, self._workers)

    def _train(self) -> tuple[Scoring | None, int | None]:
        """Its counts, and the length of the model's description if its rows could support a bound."""
        if "train" not in self._rows:
            return None, None
        rows, (scoring, outcomes) = self._rows["train"], self._other("train")
        bits = digests.description_bits(self._planner.files.model, self._plan.options, len(rows))
        if bits is None:
            return scoring, None
        hashes = rows.numbers("id_hash") if "id_hash" in rows else digests.point_hashes(rows, outcomes)
        distinct = count_distinct(hashes, outcomes.correct, None, self._workers)
        return scoring, bits if distinct.distinct == len(rows) else None

    def _baseline(self) -> tuple[BaselineCount | None, Outcomes | None]:
        plans, model, column = self._plans, self._holdout, self._plan.options.baseline_column
        if plans.baseline:
            scoring, baseline = self._other("baseline")
            baseline = aligned(baseline, model)
            identity = {
                "digest": plans.baseline.info.digest,
                "mec_bits": plans.baseline.capacity.mec_bits,
                "reading": digests.reading_digest(plans.stages["baseline"]),
            }
        elif column:
            baseline = self._tasks["holdout"].column_outcomes(self._rows["holdout"], model)
            scoring, identity = self._scoring("holdout", baseline, self._groups), {"column": column}
        else:
            return None, None
        count = BaselineCount(
            scoring=scoring,
            only_model_wrong=np.count_nonzero(baseline.correct & ~model.correct),
            only_baseline_wrong=np.count_nonzero(model.correct & ~baseline.correct),
            changed=np.count_nonzero(changed_rows(baseline, model)),
            inherited=plans.inherited,
            **identity,
        )
        return count, baseline

    def _weak_slices(self) -> list[WeakSlice]:
        options, holdout = self._plan.options, self._holdout
        dataset = self._planner.dataset("holdout", options)
        roles = (*dataset.labels, dataset.id, dataset.baseline, dataset.baseline_score, dataset.image)
        barred = [column.name for column in roles if column]
        losses = self._tasks["holdout"].losses(holdout)
        return find_weak_slices(
            dataset, barred, holdout.correct, losses, self._groups, options.confidence, self._workers
        )

    def _runs(self) -> Runs | None:
        if self._groups is not None:
            return None
        holdout, losses = self._holdout, self._tasks["holdout"].losses(self._holdout)
        errors, own_columns = [~holdout.correct], []
        if losses is not None:  # a tolerance that nearly all rows meet, or miss, would hide the runs
            errors.append(losses > np.median(losses))
            own_columns = [holdout.labels, holdout.predictions]
        elif holdout.scores and holdout.scores.positive is not None:
            own_columns = [holdout.scores.positive]
        classes = np.zeros(len(holdout.correct), np.uint8)
        if holdout.class_names and not holdout.answers:  # in the smallest type, which sorts fastest
            classes = holdout.labels.astype(np.min_scalar_type(len(holdout.class_names)))
        return find_runs(errors, classes, own_columns, self._features)

    def _features(self) -> Iterator[Sequence[NDArray[Any]]]:
        dataset = self._planner.dataset("holdout", self._plan.options)
        batches = read_batches(dataset, self._plan.feeding, type(self._tasks["holdout"]), self._workers)
        return (batch.tensors for batch in batches)
