"""What was decided for the user."""

from typing import Literal

from genscore_schemas.base import Schema

Source = Literal["line", "sheet_row", "row", "index", "picture"]


class InputBinding(Schema):
    """How one input of the model was fed."""

    name: str
    columns: list[str]
    """The columns or arrays that went in, in order."""
    type: str
    """The element type that they were cast to."""
    shape: list[int | None]
    """The shape of one row; null where it varies."""
    steps: list[str] = []
    """What was done to fit them, such as transposing or scaling."""


class Interpretation(Schema):
    """Every decision about how the data met the model."""

    format: str
    source: Source | None = None
    """What a row's `source` is. An `index` counts from 0, and the others from 1. A `picture` is a path or an id."""
    label: str
    inputs: list[InputBinding]
    unused_columns: list[str]
    output: str
    prediction: str
    """How that output became a prediction, in words."""
    threshold: float | None
    threshold_chosen: bool = False
    """Whether `choose_threshold` has chosen it. Then the model must be deployed with it."""
    classes: list[str] | None
    """The label that each of the model's classes stands for, in the model's order."""
    batch_size: int
    notes: list[str]
    """Tidying and rewrites that changed anything: a title skipped, an encoding chosen, labels matched loosely."""

    @property
    def chosen_threshold(self) -> float | None:
        return self.threshold if self.threshold_chosen else None
