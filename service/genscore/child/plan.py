"""The first step: decide how each model meets each dataset, from the graph, the request and the first rows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from genscore.child import mec
from genscore.child.baseline import inherited_names, options_for_baseline
from genscore.child.datasets import Batch, DataOptions, Dataset, Role, open_dataset
from genscore.child.feeding.binding import bind
from genscore.child.feeding.images import refuse_idle_image_options
from genscore.child.graph.loading import load_model
from genscore.child.row_columns import sliced
from genscore.child.runtime.batching import choose_batching, layout_findings, open_runner
from genscore.child.runtime.model import Model, open_model
from genscore.child.runtime.runner import Results
from genscore.child.runtime.streams import Workers
from genscore.child.score import Scorer, read_batches
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks import open_task, tasks_to_try
from genscore.child.tasks.class_names import are_the_same_classes
from genscore.child.tasks.task import Sample, Task, misfit
from genscore.contract.plan import CountedModel, Plan, Plans, Shard, Stage, TaskPlan
from genscore.errors import GenscoreError, prefixed
from genscore.files import EvaluationFiles, LocalFile, model_digest
from genscore_schemas.options import OPTIONS, Options
from genscore_schemas.report import ModelInfo

_LAYOUT_ROWS = 256


def blamed_on(stage: Stage) -> AbstractContextManager[None]:
    """A refusal is about the model and the holdout, unless it says otherwise."""
    return nullcontext() if stage == "holdout" else prefixed(f"In {stage}: ", stage)


@dataclass(frozen=True)
class Planner:
    files: EvaluationFiles
    workers: Workers
    open_files: ExitStack

    def plan(self, options: Options) -> tuple[Plans, dict[Stage, Scorer]]:
        model, counted = _open_and_count(self.files.model, options)
        holdout = self._scorer(model, "holdout", options)
        scorers: dict[Stage, Scorer] = {"holdout": holdout}
        # The task is settled now, and a named one is taken at its word.
        task = None if holdout.plan.task.class_origin == "single_score" else holdout.plan.task.name
        for role in ("train", "validation"):
            if getattr(self.files, role):
                with blamed_on(role):
                    like_holdout = options.model_copy(update={"top_k": None, "task": task})
                    scorers[role] = self._scorer(model, role, like_holdout, like=holdout)
        counted_baseline, inherited = None, []
        if self.files.baseline:
            with blamed_on("baseline"):
                baseline, counted_baseline = _open_and_count(self.files.baseline, options)
                scorers["baseline"] = self._baseline_scorer(baseline, holdout)
            inherited = inherited_names(options, scorers["baseline"])
        stages = {stage: scorer.plan for stage, scorer in scorers.items()}
        return Plans(model=counted, baseline=counted_baseline, stages=stages, inherited=inherited), scorers

    def reopen(self, plan: Plan, shard: Shard) -> Scorer:
        """A scorer for one shard of a stage that another child has planned."""
        files = self.files.baseline if shard.stage == "baseline" else self.files.model
        model = open_model(load_model(files), plan.options.device)
        dataset = self.dataset("holdout" if shard.stage == "baseline" else shard.stage, plan.options)
        runner = open_runner(model, plan.feeding, plan.outputs, plan.batching)
        task = type(open_task(plan.task, plan.options))
        batches = read_batches(dataset, plan.feeding, task, self.workers, plan.named_labels, shard.start, shard.stop)
        return Scorer(plan, model, runner, dataset, batches)

    def dataset(self, role: Role, options: Options) -> Dataset:
        opening = open_dataset(getattr(self.files, role), DataOptions.of(options), role, self.files.images)
        dataset = self.open_files.enter_context(opening)
        refuse_idle_image_options(dataset, options)
        return dataset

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
        dataset = self.dataset(role, options)
        tried = (self._try(task, model, dataset, options, like) for task in tasks_to_try(model, dataset, options))
        return next(filter(None, tried))

    def _try(
        self, task: type[Task[Any]], model: Model, dataset: Dataset, options: Options, like: Scorer | None
    ) -> Scorer | None:
        feeding = bind(model, dataset, options, like.plan.feeding if like else None)
        choice = task.choose_outputs(model, options)
        class_names = options.classes or model.class_names or choice.classes or []
        named_labels = not task.numeric_label and are_the_same_classes(dataset.label.class_names, class_names)
        batches = read_batches(dataset, feeding, task, self.workers, named_labels)
        first = next(batches, None)
        if first is None:
            raise GenscoreError("dataset_empty", "The data has no rows.", "Send a file with at least one labelled row.")
        trial = choose_batching(model, feeding, choice.tensors, first.tensors, options.batch_size)
        class_folders = (like.dataset.class_folders if like else None) or dataset.class_folders
        is_per_token = choice.output.name in trial.runner.batching.per_token_outputs
        sample = Sample(model, dataset, first, choice, trial.results, class_folders, is_per_token)
        task_plan = task.decide(sample, options)
        if task_plan is None:
            return None
        for name in options.not_for(task_plan.name):  # passed over in silence, it would change what the result means
            reason = f"it is for {' or '.join(OPTIONS[name].tasks)}, and the task is {task_plan.name}"
            raise misfit(name, reason, OPTIONS[name].for_other_tasks)
        if like:  # what there is to say of the model has been said for the holdout
            notes, findings = [], list(dataset.findings)
        else:
            notes = [*task_plan.notes, *trial.notes]
            findings = [*model.findings, *dataset.findings, *task_plan.findings, *trial.findings]
            first_rows = [tensor[:_LAYOUT_ROWS] for tensor in first.tensors]
            findings += layout_findings(trial.runner, first_rows, partial(_count_right, task_plan, options, first))
        used = set(feeding.columns)
        plan = Plan(
            format=dataset.format,
            label=", ".join(column.name for column in dataset.labels),
            named_labels=named_labels,
            unused_columns=[*dataset.unused, *(column.name for column in dataset.features if column.name not in used)],
            slice_columns=[column.name for column in dataset.slices],
            feeding=trial.runner.feeding,
            outputs=choice.tensors,
            batching=trial.runner.batching,
            task=task_plan,
            notes=notes,
            findings=findings,
        )
        return Scorer(plan, model, trial.runner, dataset, chain([first], batches))


def _open_and_count(files: Sequence[LocalFile], options: Options) -> tuple[Model, CountedModel]:
    loaded = load_model(files)
    size = sum(file.bytes for file in files)
    info = ModelInfo(digest=model_digest(files), bytes=size, producer=loaded.producer, opset=loaded.opset)
    return open_model(loaded, options.device), CountedModel(info=info, capacity=mec.count(loaded, options.tree_rule))


def _count_right(plan: TaskPlan, options: Options, batch: Batch, results: Results) -> int:
    """How many of the batch's first rows these results get right."""
    task = open_task(plan, options)
    try:
        labels = sliced(task.read_labels(batch), slice(len(results[plan.output])))
        return int(task.outcomes(ScoredRows.in_memory(task.judge(results, labels)), None).correct.sum())
    except GenscoreError:  # a few rows may look like a mismatch; the whole file will tell
        return 0
