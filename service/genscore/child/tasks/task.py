"""What a task must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Dataset
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.outputs import OutputChoice, choose_output
from genscore.contract.feeds import Feeding
from genscore.contract.measurement import Relabelling
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed, private, quoted
from genscore.metrics.metric import Metric, R
from genscore.metrics.rows import Selection
from genscore.wording import counted
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Sample:
    """The dataset's first batch, and what the model gave for its first rows."""

    model: Model
    dataset: Dataset
    batch: Batch
    choice: OutputChoice
    results: Results
    class_folders: Sequence[str] | None
    feeding: Feeding
    is_per_token: bool
    """The result follows the tokens or words, of which each row has its own number."""

    @property
    def result(self) -> NDArray[Any]:
        return self.results[self.choice.output.name]

    @property
    def second(self) -> NDArray[Any] | None:
        return self.results.get(self.choice.second or "")


class Task(ABC, Generic[R]):
    """One stage's task. `R` is the kind of rows that its metrics take."""

    numeric_label: ClassVar[bool] = False
    """Whether labels are numbers, which a dataset's class names never replace as it is read."""

    def __init__(self, plan: TaskPlan, options: Options) -> None:
        self.plan, self.options = plan, options
        self.notes: list[str] = []
        self.findings: list[Finding] = []
        """With `notes`: what `outcomes` has to tell."""

    # Planning

    @staticmethod
    @abstractmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        """Whether to try this task, for a request that names none."""

    @staticmethod
    @abstractmethod
    def has_several_labels(dataset: Dataset) -> bool:
        """Whether to read each row's label as an array of answers."""

    @classmethod
    def reads_numbers(cls, dataset: Dataset) -> bool:
        """Whether to read this dataset's labels as numbers rather than as the names of classes."""
        return cls.numeric_label

    @staticmethod
    def choose_outputs(model: Model, options: Options) -> OutputChoice:
        return choose_output(model, options, numeric=False)

    @staticmethod
    @abstractmethod
    def decide(sample: Sample, options: Options) -> TaskPlan | None:
        """What the output means, from the graph, the request and its shape: never from what scores best.

        None leaves a request that names no task to the next one that applies.
        """

    # Scoring

    def read_labels(self, batch: Batch) -> Any:
        """The labels for `judge`. Batches come in the file's order, so a refusal names the first bad row."""
        return batch.labels

    @abstractmethod
    def judge(self, results: Results, labels: Any) -> Columns:
        """The columns to keep for these rows: labels, predictions and scores. Any thread may call it."""

    @abstractmethod
    def answers(self, results: Results) -> Columns:
        """As `judge`, for rows without labels: all that `labelled_by` needs of a model, or of its baseline."""

    # Summarising

    @abstractmethod
    def labelled_by(self, scored: ScoredRows, baseline: Self, answers: ScoredRows) -> ScoredRows:
        """Rows without labels, as `judge` would have left them had the baseline's `answers` been their labels."""

    def by_unit(self, scored: ScoredRows) -> ScoredRows:
        """One row for each unit that the task counts, where that is not a row of the file."""
        return scored

    @abstractmethod
    def outcomes(self, scored: ScoredRows, holdout: R | None) -> R:
        """Which rows are right. It takes all rows, since a default tolerance or an unlisted class depends on them.

        `holdout` is how the model did on the holdout, for the other stages.
        """

    def sample_outcomes(self, results: Results, labels: Any) -> R:
        """As `outcomes`, for a few rows that are not stored. They may look like a mismatch that the file is not."""
        return self.outcomes(ScoredRows.in_memory(self.judge(results, labels)), None)

    def sample_order(self, results: Results) -> NDArray[np.floating] | None:
        """For a task whose metrics rest on the order of the rows' scores: those of a few rows."""
        return None

    def column_outcomes(self, scored: ScoredRows, holdout: R) -> R:
        """As `outcomes`, for the predictions in the baseline's column. Call it after the holdout's `outcomes`."""
        raise NotImplementedError("The option baseline_column lists only the tasks that have this method.")

    def aligned(self, baseline: R, model: R) -> R:
        """A baseline's rows in the model's terms."""
        return baseline

    def changed(self, baseline: R, model: R) -> NDArray[np.bool_]:
        """The rows that the two predict differently."""
        return np.asarray((baseline.predictions != model.predictions).reshape(len(model), -1).any(axis=1))

    def compared(self, model: R, baseline: R, scored: ScoredRows, others: ScoredRows | None) -> R:
        """The model's rows, with how far each is from the baseline's, which are not yet `aligned`.

        `others` are the baseline's scored rows, unless it is a column.
        """
        return model

    def named_metrics(self, rows: R) -> list[Metric[R]]:
        """The metrics whose parameter a condition sets."""
        return []

    def named_classes(self, rows: R) -> dict[str, int]:
        """The number of each class that a condition names, by the condition's spelling."""
        return {}

    def counts(self, rows: R) -> dict[str, Any]:
        """The fields of a `Scoring` that only this task has. The warnings about a guessing model come from them."""
        return {}

    def tables(self, rows: R, baseline: R | None) -> dict[str, Any]:
        """The fields of the `Sums` that only this task has."""
        return {}

    def strata(self, rows: R) -> NDArray[np.integer]:
        """Each row's class, if it has one. Leaks and runs of errors are counted within each."""
        return np.zeros(len(rows), np.uint8)

    def sort_keys(self, rows: R) -> list[NDArray[Any]]:
        """What the file may be sorted by, beside its features."""
        return []

    def losses(self, rows: R) -> NDArray[np.floating] | None:
        """How far off each row is, where that says more than whether it is correct."""
        return None

    def relabelling(self, rows: R) -> Relabelling | None:
        """A value of the option `classes` that would get far more rows right."""
        return None

    @abstractmethod
    def shown(self, rows: R, which: Selection) -> Columns:
        """For the predictions file, as text or floats: `label`, `prediction` and any `score`; or `answer_share`."""

    def each_answer(self, scored: ScoredRows, rows: R, place: slice) -> Columns:
        """For the predictions file, where a row has a few answers that have names: see `answer_columns`."""
        return {}

    @abstractmethod
    def severity(self, rows: R, which: Selection) -> NDArray[np.floating]:
        """Higher for the mistakes that a reader should see first."""


def misfit(option: str, reason: str, hint: str | None = None) -> GenscoreError:
    name, equals, value = option.partition("=")  # as in task=regression
    hint = hint or f"Leave {option} out, or choose another output."
    return GenscoreError("invalid_request", f"{blamed(name)}{equals}{value} does not apply: {reason}.", hint)


def refuse_unanswered(is_unanswered: NDArray[np.bool_]) -> None:
    """Left out, such rows could be the very ones on which a copy goes wrong."""
    if count := int(np.count_nonzero(is_unanswered)):
        row = int(is_unanswered.argmax())
        raise GenscoreError(
            "label_missing",
            f"The baseline gives NaN or infinity for {counted(count, 'row')}, the first of which is row {row + 1:,} "
            f"of {len(is_unanswered):,}, so it has no answer there to take as the label.",
            "Look for missing values in those rows, and fill them in as in production or remove the rows.",
        ).about("baseline")


def answers_differ_in_kind(own: str, others: str) -> GenscoreError:
    return GenscoreError(
        "input_mismatch",
        f"For each row the model gives {own}, but the baseline {others}, so their answers cannot be compared.",
        f"Send the original as the baseline. If it is fed or read otherwise, say how in {blamed('baseline_options')}.",
    ).about("baseline")


def unclear_task(reason: str, ways: str) -> GenscoreError:
    """Labels would have shown it, and read as another task two models can seem to agree."""
    detail = f"{reason} Without labels, nothing tells what it predicts."
    return GenscoreError("invalid_request", detail, f"Set {blamed('task')} to {ways}.")


def shapes_differ(output: str, result: NDArray[Any], label_shape: tuple[int, ...], advice: str = "") -> GenscoreError:
    labels = f"the labels have the shape {list(label_shape)}" if label_shape else "each row has one label"
    return GenscoreError(
        "model_unsupported" if not label_shape else "input_mismatch",
        f"For each row, the model's output {quoted(output)} has the shape {private(list(result.shape[1:]))}, "
        f"but {labels}.",
        "Give a label for each tag, target, token or pixel, "
        f"in one array or in several columns named by {blamed('labels')}. "
        f"{advice}A detector needs a holdout of boxes, and generation cannot be scored.",
    )
