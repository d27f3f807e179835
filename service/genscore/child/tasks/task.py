"""What a task must offer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch
from genscore.child.outcomes import Outcomes
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import Columns, ScoredRows
from genscore.child.tasks.outputs import Reading
from genscore.contract.measurement import ClassCounts, Residuals
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, quoted
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Sample:
    """What the model gave for the first rows."""

    reading: Reading
    result: NDArray[Any]
    second: NDArray[Any] | None
    class_folders: Sequence[str] | None


class Task(ABC):
    numeric_label: ClassVar[bool]

    def __init__(self, plan: TaskPlan) -> None:
        self.plan = plan
        self.notes: list[str] = []

    @staticmethod
    @abstractmethod
    def decide(sample: Sample, options: Options) -> TaskPlan:
        """What the output means, from the graph, the request and its shape: never from what scores best."""

    def read_labels(self, batch: Batch) -> Columns:
        """The columns that `judge` needs. Batches come in the file's order, so a refusal names the first bad row."""
        return {"label": batch.labels}

    @abstractmethod
    def judge(self, results: Results, labels: Columns) -> Columns:
        """The columns to keep for these rows, with `correct` and `answered` among them. Any thread may call it."""

    @abstractmethod
    def outcomes(self, rows: ScoredRows) -> Outcomes: ...

    @abstractmethod
    def tally(self, rows: ScoredRows, outcomes: Outcomes, groups: NDArray[np.int32] | None) -> ClassCounts | Residuals:
        """The counts that only this task has."""


def several_answers(sample: Sample) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"The model's output {quoted(sample.reading.output.name)} gives {sample.result.shape[1]} answers per row. "
        "Several targets or several labels per row cannot be scored.",
        "Export one model or one output for each target. If these are class scores, leave tolerance out.",
    )


def misfit(option: str, reason: str) -> GenscoreError:
    return GenscoreError(
        "invalid_request", f"{option} does not apply: {reason}.", f"Leave {option} out, or choose another output."
    )
