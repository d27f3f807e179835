"""The first step: decide how each model meets each dataset, from the graph, the request and the first rows."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain

from genscore.child import mec
from genscore.child.baseline import inherited_options
from genscore.child.datasets import Role, open_dataset
from genscore.child.feeding.binding import bind
from genscore.child.graph.loading import load_model
from genscore.child.runtime.batching import choose_batching
from genscore.child.runtime.model import Model, open_model
from genscore.child.runtime.streams import Workers
from genscore.child.score import Scorer, read_batches
from genscore.child.tasks import choose_task
from genscore.child.tasks.outputs import choose_output
from genscore.child.tasks.task import Sample
from genscore.contract.plan import CountedModel, Plan, Plans, Stage
from genscore.errors import GenscoreError, prefixed
from genscore.files import EvaluationFiles, LocalFile, model_digest
from genscore_schemas.options import Options
from genscore_schemas.report import ModelInfo


def blamed_on(stage: Stage) -> AbstractContextManager[None]:
    """A refusal is about the model and the holdout, unless it says otherwise."""
    return nullcontext() if stage == "holdout" else prefixed(f"In {stage}: ")


@dataclass(frozen=True)
class Planner:
    workers: Workers
    open_files: ExitStack

    def plan(self, files: EvaluationFiles, options: Options) -> tuple[Plans, dict[Stage, Scorer]]:
        model, counted = _open_and_count(files.model, options)
        holdout = self._scorer(model, files.holdout, "holdout", options)
        scorers: dict[Stage, Scorer] = {"holdout": holdout}
        without_top_k = options.model_copy(update={"top_k": None})
        for role in ("train", "validation"):
            if file := getattr(files, role):
                with blamed_on(role):
                    scorers[role] = self._scorer(model, file, role, without_top_k, like=holdout)
        counted_baseline = None
        if files.baseline:
            with blamed_on("baseline"):
                baseline, counted_baseline = _open_and_count(files.baseline, options)
                scorers["baseline"] = self._baseline_scorer(baseline, files.holdout, holdout)
        stages = {stage: scorer.plan for stage, scorer in scorers.items()}
        plans = Plans(model=counted, baseline=counted_baseline, holdout_digest=files.holdout.digest, stages=stages)
        return plans, scorers

    def _baseline_scorer(self, baseline: Model, file: LocalFile, holdout: Scorer) -> Scorer:
        """A threshold for probabilities would handicap a baseline that gives logits, and the other way round."""
        options = inherited_options(baseline, holdout)
        if options.threshold is not None:
            with suppress(GenscoreError):  # a fault that is not the threshold's shows again without it
                scorer = self._scorer(baseline, file, "holdout", options)
                if scorer.plan.task.gives_probabilities == holdout.plan.task.gives_probabilities:
                    return scorer
        return self._scorer(baseline, file, "holdout", options.model_copy(update={"threshold": None}))

    def _scorer(
        self, model: Model, file: LocalFile, role: Role, options: Options, like: Scorer | None = None
    ) -> Scorer:
        """A training or validation set is read `like` the holdout: with its column order and its class folders."""
        dataset = self.open_files.enter_context(open_dataset(file, options, role))
        task = choose_task(options)
        feeding = bind(model, dataset, options, like.plan.feeding if like else None)
        reading = choose_output(model, options, task.numeric_label)
        batches = read_batches(dataset, feeding, task.numeric_label, self.workers)
        first = next(batches, None)
        if first is None:
            raise GenscoreError("dataset_empty", "The data has no rows.", "Send a file with at least one labelled row.")
        trial = choose_batching(model, feeding, reading.tensors, first.tensors, options.batch_size)
        class_folders = (like.dataset.class_folders if like else None) or dataset.class_folders
        task_plan = task.decide(Sample(reading, *trial.results, class_folders), options)
        if like:  # what there is to say of the model has been said for the holdout
            notes, findings = [], list(dataset.findings)
        else:
            notes = [*task_plan.notes, *trial.notes]
            findings = [*model.findings, *dataset.findings, *task_plan.findings, *trial.findings]
        used = set(feeding.columns)
        plan = Plan(
            options=options,
            format=dataset.format,
            label=dataset.label.name,
            unused_columns=[*dataset.unused, *(column.name for column in dataset.features if column.name not in used)],
            slice_columns=[column.name for column in dataset.slices],
            feeding=trial.runner.feeding,
            outputs=reading.tensors,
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
    return open_model(loaded), CountedModel(info=info, capacity=mec.count(loaded, options.tree_rule))
