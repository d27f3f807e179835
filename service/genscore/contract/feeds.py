"""The part of a plan that says how rows reach the model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from genscore_schemas.base import Schema
from genscore_schemas.finding import Finding
from genscore_schemas.options import Detector, Interpolation, Options, Pooling

Sizes = tuple[int, ...]
TokenRole = Literal["ids", "mask", "types", "positions", "further ids", "other"]
PADDED_ROLES: tuple[TokenRole, ...] = ("ids", "mask", "types", "positions")
"""The ids, and the inputs that can be made from them."""
TokenForm = Literal["text", "words", "lists", "array"]
"""What the dataset holds: sentences, lists of words, ids that still need padding or a mask, or the finished inputs."""


@dataclass(frozen=True)
class Fit:
    """Give a flat row the shape `unflattened`, reorder its `axes`, and then give it `shape`."""

    shape: Sizes
    axes: Sizes | None = None
    step: str | None = None
    """What this does to the data, in words; None if it does nothing worth telling."""
    unflattened: Sizes | None = None


@dataclass(frozen=True)
class Pixels:
    """How to prepare an image. The steps are taken in the order of: upright, channels, resizing, crop, bgr."""

    channels: int
    bgr: bool = False
    size: tuple[int, int] | None = None
    """Stretch it to this height and width."""
    shortest_edge: int | None = None
    """Or else scale it so that its shorter side has this length."""
    longest_edge: int | None = None
    side_multiple: int = 1
    """With `shortest_edge`: what the longer side may not exceed, and what both sides are then rounded down to."""
    letterbox: tuple[int, int] | None = None
    """Or else scale it to just fit this height and width, and centre it on grey."""
    interpolation: Interpolation = "bilinear"
    crop: tuple[int, int] | None = None
    """Cut this height and width from its centre."""
    crop_rounds_down: bool = False
    """For a margin of half a pixel, transformers rounds down and torchvision to even."""
    upright: bool = False
    """Turn it as its EXIF orientation says."""
    is_for_boxes: bool = False
    may_differ: bool = False
    """A detector's pictures keep where their files' pixels went, and may differ in size if it takes any."""

    def resized(self, height: int, width: int) -> tuple[int, int]:
        """The height and width of such an image before it is cropped."""
        if self.letterbox:
            scale = min(self.letterbox[0] / height, self.letterbox[1] / width)
            return max(1, round(height * scale)), max(1, round(width * scale))
        if self.size or not self.shortest_edge:
            return self.size or (height, width)
        short, long = sorted((height, width))
        edge: float = self.shortest_edge
        if self.longest_edge and long / short * edge > self.longest_edge:
            edge = self.longest_edge * short / long
        sides = (short, long) if round(edge) == short else (round(edge), int(edge * long / short))
        shorter, longer = (max(1, side - side % self.side_multiple) for side in sides)
        return (shorter, longer) if height <= width else (longer, shorter)

    def shape(self, stored: Sequence[int]) -> tuple[int, int, int]:
        """The height, width and channels that an image of the `stored` height and width has once it is prepared."""
        return (*(self.letterbox or self.crop or self.resized(*stored[:2])), self.channels)


class Scaling(Schema):
    """`(x / divide_by - mean) / std`, with one value or one for each channel."""

    divide_by: float
    mean: list[float]
    std: list[float]
    channel_axis: int


class CodedColumn(Schema):
    """A column that boosted trees may have learned as the codes of a category, and not as its values."""

    is_categorical: bool
    tested_codes: list[int]


class Feed(Schema):
    """How one input of the model is fed. A position counts the values of one row."""

    input: str
    dtype: str
    batch_axis: int | None
    """None for a graph that was exported from a single example, and so takes one bare row."""
    fixed_rows: int | None
    """The only number of rows that the input takes in one call, if there is one."""
    columns: list[str]
    """Empty for an input that is made from the token ids, or that is absent."""
    is_absent: bool = False
    """It is a DictVectorizer's key that the dataset lacks."""
    fit: Fit
    other_layout: Fit | None = None
    """For a flat row of colour pixels whose layout nobody stated: the other way to read it."""
    pixels: Pixels | None = None
    to_bgr: bool = False
    """For an array of colour pixels: its red and blue change places, before it is scaled."""
    scaling: Scaling | None = None
    token_role: TokenRole | None = None
    categories: dict[int, list[str]] = {}
    """By position: the texts that the graph's encoders know."""
    unrouted: list[int] = []
    """The positions that reach trees which do not say where a missing value goes."""
    coded: dict[int, CodedColumn] = {}
    missing_as: Literal["NaN", "0"] = "NaN"
    """What the model gets for a missing number. To a DictVectorizer it is an absent key."""

    @property
    def width(self) -> int:
        return math.prod(self.fit.shape)

    def column_at(self, position: int) -> str:
        if len(self.columns) == self.width:
            return self.columns[position]
        return f"{self.columns[0] if len(self.columns) == 1 else self.input}[{position}]"


class Padding(Schema):
    id: int
    is_left: bool


class Tokens(Schema):
    """How a model of token ids gets them."""

    form: TokenForm
    padding: Padding | None
    """None until the first rows have shown it, where no file declares it."""
    is_padded: bool = False
    """The dataset's ids hold padding already."""
    fixed_length: int | None
    max_length: int | None
    max_length_source: str
    truncates: bool
    """A longer row is cut to `max_length`, and not refused."""
    embedding_rows: int | None

    @property
    def are_made_here(self) -> bool:
        """By the model's tokenizer."""
        return self.form in ("text", "words")


class Embedding(Schema):
    """How an embedder gives a text its vector. It takes each text of a row apart."""

    output: str
    pooling: Pooling | None
    """None where the output is a vector for each text already."""
    lowers_case: bool = False


class Head(Schema):
    """What a detector puts out."""

    layout: Detector
    outputs: list[str]
    class_count: int | None
    """None for a layout that gives each box its class's number, and no score for every class."""

    @property
    def needs_nms(self) -> bool:
        return self.layout in ("yolov8", "yolov5")


class Feeding(Schema):
    """How a dataset's columns become the model's inputs."""

    options: Options
    """As this model takes them on this dataset. Here they are at hand for every block that is prepared."""
    feeds: list[Feed]
    tokens: Tokens | None = None
    embedding: Embedding | None = None
    head: Head | None = None
    may_hide_nan: bool
    expects_prepared_pixels: bool = False
    """The model has an image processor, which these arrays do not go through."""
    notes: list[str] = []
    findings: list[Finding] = []

    @property
    def columns(self) -> list[str]:
        return [column for feed in self.feeds for column in feed.columns]

    @property
    def width(self) -> int:
        return sum(feed.width for feed in self.feeds if feed.columns)

    def is_padded_here(self, feed: Feed) -> bool:
        """Whether the input is one of those that are padded and cut for each batch."""
        pads = self.tokens is not None and self.tokens.form != "array"
        return pads and feed.token_role in PADDED_ROLES


class Batching(Schema):
    batch_size: int
    block_rows: int
    """Rows that one thread takes at a time: a whole number of batches, unless they are sorted by length."""
    pads: bool = False
    """The model takes full batches only."""
    lifts_fixed_batch: bool = False
    """The graph's fixed batch is rewritten to a dynamic one."""
    batch_tokens: int | None = None
    """If set, a block's rows are sorted by length, and a batch ends before it would hold more tokens than this."""
    per_token_outputs: list[str] = []
    """Those with a result for each token, and so for the padding too."""
