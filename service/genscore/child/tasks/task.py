"""What a task must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Dataset
from genscore.child.outcomes import Outcomes
from genscore.child.row_columns import Columns
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.outputs import Reading
from genscore.contract.measurement import Relabelling
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, quoted
from genscore_schemas.finding import Finding
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Sample:
    """The dataset's first batch, and what the model gave for its first rows."""

    model: Model
    dataset: Dataset
    batch: Batch
    reading: Reading
    result: NDArray[Any]
    second: NDArray[Any] | None
    class_folders: Sequence[str] | None
    is_per_token: bool
    """The result follows the tokens or words, of which each row has its own number."""


class Task(ABC):
    numeric_label: ClassVar[bool] = False
    predicts_numbers: ClassVar[bool] = False

    def __init__(self, plan: TaskPlan) -> None:
        self.plan = plan
        self.notes: list[str] = []
        self.findings: list[Finding] = []
        """With `notes`: what `outcomes` has to tell."""

    @staticmethod
    @abstractmethod
    def applies(model: Model, dataset: Dataset, options: Options) -> bool:
        """Whether to try this task, for a request that names none."""

    @staticmethod
    @abstractmethod
    def has_several_labels(dataset: Dataset) -> bool:
        """Whether to read each row's label as an array of answers."""

    @staticmethod
    @abstractmethod
    def decide(sample: Sample, options: Options) -> TaskPlan | None:
        """What the output means, from the graph, the request and its shape: never from what scores best.

        None leaves a request that names no task to the next one that applies.
        """

    def read_labels(self, batch: Batch) -> Any:
        """The labels for `judge`. Batches come in the file's order, so a refusal names the first bad row."""
        return batch.labels

    @abstractmethod
    def judge(self, results: Results, labels: Any) -> Columns:
        """The columns to keep for these rows: labels, predictions and scores. Any thread may call it."""

    @abstractmethod
    def outcomes(self, rows: ScoredRows, holdout: Outcomes | None) -> Outcomes:
        """Which rows are right. It takes all rows, since a default tolerance or an unlisted class depends on them.

        `holdout` is how the model did on the holdout, for the other stages.
        """

    def column_outcomes(self, rows: ScoredRows, holdout: Outcomes) -> Outcomes:
        """As `outcomes`, for the predictions in the baseline's column. Call it after the holdout's `outcomes`."""
        raise NotImplementedError("A task that takes no baseline_column refuses it when it decides.")

    def counts(self, outcomes: Outcomes, groups: NDArray[np.int32] | None) -> dict[str, Any]:
        """The fields of a `Scoring` that only this task has."""
        return {}

    def losses(self, outcomes: Outcomes) -> NDArray[np.floating] | None:
        """How far off each row is, where that says more than whether it is correct."""
        return None

    def relabelling(self, outcomes: Outcomes) -> Relabelling | None:
        """A value of the option `classes` that would get far more rows right."""
        return None

    @abstractmethod
    def shown(self, outcomes: Outcomes, rows: slice | NDArray[np.intp]) -> Columns:
        """What the predictions file says of these rows."""

    @abstractmethod
    def severity(self, outcomes: Outcomes, wrong_rows: NDArray[np.intp]) -> NDArray[np.floating]:
        """Higher for the mistakes that a reader should see first."""


def misfit(option: str, reason: str, hint: str | None = None) -> GenscoreError:
    hint = hint or f"Leave {option} out, or choose another output."
    return GenscoreError("invalid_request", f"{option} does not apply: {reason}.", hint)


def refuse_ignore_label(options: Options) -> None:
    """For a task that scores every label. Passed over in silence, the marker would be scored as a real one."""
    if options.ignore_label != Options.model_fields["ignore_label"].default:
        raise misfit(
            "ignore_label", "it is for tags, tokens and pixels", "Leave it out, and remove the unlabelled rows."
        )


def shapes_differ(output: str, result: NDArray[Any], label_shape: tuple[int, ...], advice: str = "") -> GenscoreError:
    labels = f"the labels have the shape {list(label_shape)}" if label_shape else "each row has one label"
    return GenscoreError(
        "model_unsupported" if not label_shape else "input_mismatch",
        f"For each row, the model's output {quoted(output)} has the shape {list(result.shape[1:])}, but {labels}.",
        "Give a label for each tag, target, token or pixel, in one array or in several columns named by labels. "
        f"{advice}Detection and generation cannot be scored.",
    )
