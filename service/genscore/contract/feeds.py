"""The part of a plan that says how rows reach the model."""

import math
from dataclasses import dataclass

from genscore_schemas.base import Schema
from genscore_schemas.finding import Finding

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class Fit:
    """Reorder a row's axes, if `axes` says so, and then give it `shape`."""

    shape: Sizes
    axes: Sizes | None = None
    step: str | None = None
    """What this does to the data, in words; None if it does nothing worth telling."""


class Scaling(Schema):
    """`(x / divide_by - mean) / std`, with one value or one for each channel."""

    divide_by: float
    mean: list[float]
    std: list[float]
    channel_axis: int


class Feed(Schema):
    """How one input of the model is fed."""

    input: str
    dtype: str
    batch_axis: int | None
    """None for a graph that was exported from a single example, and so takes one bare row."""
    fixed_rows: int | None
    """The only number of rows that the input takes in one call, if there is one."""
    columns: list[str]
    channels: int | None
    """For image files: how many channels to read."""
    fit: Fit
    scaling: Scaling | None

    @property
    def width(self) -> int:
        return math.prod(self.fit.shape)


class Feeding(Schema):
    """How a dataset's columns become the model's inputs."""

    feeds: list[Feed]
    may_hide_nan: bool
    notes: list[str] = []
    findings: list[Finding] = []

    @property
    def columns(self) -> list[str]:
        return [column for feed in self.feeds for column in feed.columns]

    @property
    def width(self) -> int:
        return sum(feed.width for feed in self.feeds)


class Batching(Schema):
    batch_size: int
    block_rows: int
    """Rows that one thread takes at a time: a whole number of batches."""
    pads: bool = False
    """The model takes full batches only."""
    lifts_fixed_batch: bool = False
    """The graph's fixed batch is rewritten to a dynamic one."""
