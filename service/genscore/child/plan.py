"""The first step: decide how each model meets each dataset, from the graph, the request and the first rows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child import mec, supervision
from genscore.child.baseline import inherited_names, options_for_baseline
from genscore.child.datasets import Batch, DataOptions, Dataset, Role, open_dataset
from genscore.child.feeding.batches import Selection, no_rows
from genscore.child.feeding.binding import bind
from genscore.child.feeding.idle_options import refuse_idle_options
from genscore.child.feeding.images import refuse_idle_image_options
from genscore.child.feeding.lost_words import lost_words
from genscore.child.graph.loading import load_model
from genscore.child.parsed_batches import BatchSource
from genscore.child.rereading import layout_findings, refuse_unprepared_arrays, with_doubted_codes
from genscore.child.row_columns import sliced
from genscore.child.runtime.batching import choose_batching, open_runner
from genscore.child.runtime.model import Model, open_model
from genscore.child.runtime.runner import Results
from genscore.child.runtime.streams import Workers
from genscore.child.score import Scorer, selection_for
from genscore.child.tasks import open_task, tasks_to_try
from genscore.child.tasks.class_names import are_the_same_classes, refuse_moved_names
from genscore.child.tasks.task import Sample, Task, misfit
from genscore.contract.caches import NO_CACHES, CacheFolders
from genscore.contract.plan import CountedModel, Plan, Plans, Shard, Stage, TaskPlan
from genscore.errors import GenscoreError, blamed, prefixed, quoted
from genscore.files import EvaluationFiles, LocalFile, model_digest
from genscore.gate.conditions import needs_true_labels
from genscore_schemas.options import OPTIONS, Options
from genscore_schemas.report import ModelInfo

MOST_CLASSES = 100_000
"""A report has an entry for each, and is put together outside the job's limits."""
_REREAD_ROWS = 256


def blamed_on(stage: Stage) -> AbstractContextManager[None]:
    """A refusal is about the model and the holdout, unless it says otherwise."""
    return nullcontext() if stage == "holdout" else prefixed(f"In {stage}: ", stage)


@dataclass(frozen=True)
class Planner:
    files: EvaluationFiles
    workers: Workers
    open_files: ExitStack
    caches: CacheFolders = NO_CACHES

    def plan(self, options: Options, policy: Options | None = None) -> tuple[Plans, dict[Stage, Scorer]]:
        """`policy` has the own options of the one that judges the model."""
        model, counted = _open_and_count(self.files.model, options)
        holdout = self._supervised_scorer(model, options, policy) if policy else self._scorer(model, "holdout", options)
        scorers: dict[Stage, Scorer] = {"holdout": holdout}
        # The task is settled now, and a named one is taken at its word.
        task = None if holdout.plan.task.class_origin == "single_score" else holdout.plan.task.name
        for role in ("train", "validation"):
            if getattr(self.files, role):
                if options.labels_from:
                    raise needs_true_labels(f"The {blamed(role)} file")
                with blamed_on(role):
                    like_holdout = options.model_copy(update={"top_k": None, "task": task})
                    scorers[role] = self._scorer(model, role, like_holdout, like=holdout)
        refuse_idle_options([(scorer.plan.feeding, scorer.dataset) for scorer in scorers.values()])
        counted_baseline, inherited = None, []
        if self.files.baseline:
            with blamed_on("baseline"):
                baseline, counted_baseline = _open_and_count(self.files.baseline, options)
                scorers["baseline"] = scorer = self._baseline_scorer(baseline, holdout)
                if options.baseline_options is not None:  # it may well have no use for one that it inherits
                    refuse_idle_options([(scorer.plan.feeding, scorer.dataset)])
            inherited = inherited_names(options, scorer)
        stages = {stage: scorer.plan for stage, scorer in scorers.items()}
        return Plans(model=counted, baseline=counted_baseline, stages=stages, inherited=inherited), scorers

    def reopen(self, plan: Plan, shard: Shard) -> Scorer:
        """A scorer for one shard of a stage that another child has planned."""
        files = self.files.baseline if shard.stage == "baseline" else self.files.model
        model = open_model(load_model(files), plan.options.device)
        source = self.source("holdout" if shard.stage == "baseline" else shard.stage, plan)
        runner = open_runner(model, plan.feeding, plan.outputs, plan.batching)
        return Scorer(plan, model, runner, source, source.batches(shard.start, shard.stop))

    def source(self, role: Role, plan: Plan) -> BatchSource:
        """The batches that a plan reads, without its model."""
        dataset, task = self.dataset(role, plan.options), type(open_task(plan.task, plan.options))
        return self._source(dataset, selection_for(dataset, plan.feeding, task, plan.named_labels))

    def dataset(self, role: Role, options: Options) -> Dataset:
        opening = open_dataset(getattr(self.files, role), DataOptions.of(options), role, self.files.images)
        dataset = self.open_files.enter_context(opening)
        refuse_idle_image_options(dataset, options)
        return dataset

    def _source(self, dataset: Dataset, selection: Selection) -> BatchSource:
        folder = self.caches.parsed if dataset.file.role == "holdout" else None
        return BatchSource(dataset, selection, self.workers, folder)

    def _supervised_scorer(self, model: Model, options: Options, policy: Options) -> Scorer:
        """The columns are checked before the model runs, since its failure could tell what it was fed."""
        own = self.dataset("holdout", options)
        ruled = own if policy.for_readers == options.for_readers else self.dataset("holdout", policy)
        supervision.refuse_forbidden_columns(own, ruled, bind(model, own, options))
        scorer = self._first_that_fits(model, own, options, None)
        supervision.refuse_chosen_answers(scorer.plan, own, policy)
        return replace(scorer, rechecks=True)

    def _baseline_scorer(self, baseline: Model, holdout: Scorer) -> Scorer:
        """A threshold for probabilities would handicap a baseline that gives logits, and the other way round."""
        options = options_for_baseline(baseline, holdout)
        if options.threshold is None or holdout.plan.options.baseline_options is not None:
            return self._scorer(baseline, "holdout", options)
        with suppress(GenscoreError):  # a fault that is not the threshold's shows again without it
            scorer = self._scorer(baseline, "holdout", options)
            if scorer.plan.task.threshold_scale == holdout.plan.task.threshold_scale:
                return scorer
        return self._scorer(baseline, "holdout", options.model_copy(update={"threshold": None}))

    def _scorer(self, model: Model, role: Role, options: Options, like: Scorer | None = None) -> Scorer:
        """A training or validation set is read `like` the holdout: with its column order and its class folders."""
        return self._first_that_fits(model, self.dataset(role, options), options, like)

    def _first_that_fits(self, model: Model, dataset: Dataset, options: Options, like: Scorer | None) -> Scorer:
        tried = (self._try(task, model, dataset, options, like) for task in tasks_to_try(model, dataset, options))
        return next(filter(None, tried))

    def _try(
        self, task: type[Task[Any]], model: Model, dataset: Dataset, options: Options, like: Scorer | None
    ) -> Scorer | None:
        feeding = bind(model, dataset, options, like.plan.feeding if like else None)
        choice = task.choose_outputs(model, options)
        class_names = options.classes or model.class_names or choice.classes or []
        named_labels = not task.numeric_label and are_the_same_classes(dataset.label.class_names, class_names)
        if not task.numeric_label and not named_labels:
            refuse_moved_names(dataset.label.class_names, class_names)
        source = self._source(dataset, selection_for(dataset, feeding, task, named_labels))
        batches = source.batches()
        first = next(batches, None)
        if first is None:
            raise no_rows()
        trial = choose_batching(model, feeding, choice.tensors, first.tensors, options.batch_size)
        class_folders = (like.dataset.class_folders if like else None) or dataset.class_folders
        is_per_token = choice.output.name in trial.runner.batching.per_token_outputs
        sample = Sample(model, dataset, first, choice, trial.results, class_folders, feeding, is_per_token)
        task_plan = task.decide(sample, options)
        if task_plan is None:
            return None
        _refuse_too_many_classes(task_plan)
        is_compared = bool(self.files.baseline) and dataset.file.role == "holdout"
        task_plan = task_plan.model_copy(update={"is_compared": is_compared})
        for name in options.not_for(task_plan.name):  # passed over in silence, it would change what the result means
            reason = f"it is for {' or '.join(OPTIONS[name].tasks)}, and the task is {task_plan.name}"
            raise misfit(name, reason, OPTIONS[name].for_other_tasks)
        first_rows = [tensor[:_REREAD_ROWS] for tensor in first.tensors]
        judge = partial(_right_rows, task_plan, options, first)
        refuse_unprepared_arrays(model, dataset, trial.runner, first_rows, judge)
        if like:  # what there is to say of the model has been said for the holdout
            notes, findings = [], list(dataset.findings)
        else:
            word_notes, word_findings = lost_words(model, first.tensors)
            notes = [*task_plan.notes, *trial.notes, *word_notes]
            findings = [*model.findings, *dataset.findings, *task_plan.findings, *trial.findings, *word_findings]
            findings += layout_findings(trial.runner, first_rows, judge)
        used = set(feeding.columns)
        plan = Plan(
            format=dataset.format,
            label=", ".join(column.name for column in dataset.labels) or "the baseline's answers",
            named_labels=named_labels,
            unused_columns=[*dataset.unused, *(column.name for column in dataset.features if column.name not in used)],
            slice_columns=[column.name for column in dataset.slices],
            feeding=with_doubted_codes(trial.runner, first_rows, judge),
            outputs=choice.tensors,
            batching=trial.runner.batching,
            task=task_plan,
            notes=notes,
            findings=findings,
        )
        return Scorer(plan, model, trial.runner, source, chain([first], batches))


def _open_and_count(files: Sequence[LocalFile], options: Options) -> tuple[Model, CountedModel]:
    loaded = load_model(files)
    size = sum(file.bytes for file in files)
    info = ModelInfo(
        digest=model_digest(files), graph=loaded.graph_digest, bytes=size, producer=loaded.producer, opset=loaded.opset
    )
    return open_model(loaded, options.device), CountedModel(info=info, capacity=mec.count(loaded, options.tree_rule))


def _refuse_too_many_classes(plan: TaskPlan) -> None:
    count = len(plan.targets or plan.classes)
    if count > MOST_CLASSES:
        raise GenscoreError(
            "limit_exceeded",
            f"The model's output {quoted(plan.output)} has {count:,} classes, tags or targets, "
            f"and the limit is {MOST_CLASSES:,}.",
            f"If another output holds the prediction, name it in {blamed('output')}.",
        )


def _right_rows(plan: TaskPlan, options: Options, batch: Batch, results: Results) -> NDArray[np.bool_]:
    """Which of the batch's first rows these results get right."""
    task, rows = open_task(plan, options), len(results[plan.output])
    if batch.labels is None:
        return np.zeros(rows, bool)
    try:
        labels = sliced(task.read_labels(batch), slice(rows))
        return np.asarray(task.sample_outcomes(results, labels).correct)
    except GenscoreError:  # a few rows may look like a mismatch; the whole file will tell
        return np.zeros(rows, bool)
