"""The options of an evaluation. Form fields, flags and the reference page all derive from this one class."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from genscore_schemas.base import Confidence, Schema

Task = Literal["classification", "regression", "multilabel", "per_position"]
TreeRule = Literal["leaves", "depth"]
Method = Literal["hoeffding", "exact"]
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]
Channels = Literal["rgb", "bgr"]
Layout = Literal["channels_first", "channels_last"]
Device = Literal["cpu", "cuda"]

GATE_OPTIONS = (
    "max_error",
    "min_accuracy",
    "min_g",
    "max_mec",
    "min_recall",
    "max_slice_error",
    "max_gap",
    "max_overlap",
    "max_error_increase",
)
FEEDING_OPTIONS = (
    *("features", "text", "max_length"),
    *("divide_by", "mean", "std", "resize", "crop", "size", "interpolation", "channels", "layout"),
)
READING_OPTIONS = ("classes", "output", "threshold")
MODEL_OPTIONS = (*FEEDING_OPTIONS, *READING_OPTIONS, "batch_size")
"""The options that describe a model, and not the data. A baseline with `baseline_options` inherits none of them."""
BASELINE_OPTIONS = (*MODEL_OPTIONS, "ignore")
"""What `baseline_options` may hold."""

_TASKS_THAT_TAKE = {
    "tolerance": ["regression"],
    "classes": ["classification", "multilabel", "per_position"],
    "threshold": ["classification", "multilabel", "per_position"],
    "labels": ["regression", "multilabel"],
    **{name: ["classification"] for name in ("top_k", "min_recall", "positive_class")},
}

# No confidence bound ever reaches 0 or 1, so a limit at either end could never pass, or never fail.
_Share = Annotated[float, Field(gt=0, lt=1)]
_Difference = Annotated[float, Field(gt=-1, lt=1)]
_Pixels = Annotated[int, Field(ge=1, le=8192)]
_Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_ClassName = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]


class Options(Schema):
    """How to read the holdout, and which checks the model must pass."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    label: str | None = None
    """The label column or array. Default: label, labels, target, y or class, in any case."""
    labels: list[str] | None = Field(None, min_length=1)
    """Several label columns, one for each tag or target, in the order of the model's outputs."""
    ignore_label: _ClassName = "-100"
    """The label of a token or pixel that is not scored."""
    header: bool = True
    """Whether a table's first row names its columns. If not, they are called 1, 2, 3 and so on."""
    id: str | None = None
    """The column that identifies a row. It is no feature, and leaks and repeats are judged by it."""
    features: list[str] | None = Field(None, min_length=1)
    """The feature columns, in the model's order. Default: all others, in the file's order."""
    ignore: list[str] = []
    """Columns to leave out."""
    classes: list[_ClassName] | None = Field(None, min_length=2)
    """The label that each output index stands for."""
    positive_class: _ClassName | None = None
    """The class that precision, recall and the like are about. Default: the 1 or true of 0/1, -1/1 and false/true."""
    task: Task | None = None
    """What is predicted: a class, numbers, several tags, or a class for each token or pixel. Default: detected."""
    tolerance: float | None = Field(None, ge=0)
    """A regression row is correct when its prediction is at most this far off. Checks that count rows need it."""
    output: str | None = None
    """Which of the model's outputs to read."""
    threshold: float | None = None
    """Predict the positive class, or a tag, above this score. Default for one score: 0.5 after a sigmoid, else 0."""
    top_k: int | None = Field(None, ge=1, le=10**6)
    """Also report how often the label is not among this many highest scores."""

    text: list[str] | None = Field(None, min_length=1, max_length=2)
    """The column of sentences for a model with a tokenizer, or two for pairs. Default: the only column of text."""
    max_length: int | None = Field(None, ge=1, le=10**6)
    """The most tokens of a row; the rest are cut off. Default: the model's own limit."""

    image: str | None = None
    """The column of pictures, or of their paths in the part images. Default: the only column of pictures."""
    divide_by: float | None = Field(None, gt=0)
    """Divide pixels by this. Image files for a floating-point input must have it, even if it is 1."""
    mean: list[float] | None = Field(None, min_length=1)
    """Subtract this after dividing: one value, or one per channel."""
    std: list[Annotated[float, Field(gt=0)]] | None = Field(None, min_length=1)
    """Divide by this last: one value, or one per channel."""
    resize: _Pixels | None = None
    """Scale each image so that its shorter side has this many pixels."""
    crop: _Pixels | None = None
    """Cut a square of this many pixels from the centre of each image."""
    size: list[_Pixels] | None = Field(None, min_length=2, max_length=2)
    """Stretch each image to this height and width."""
    interpolation: Interpolation | None = None
    """How to scale an image. Default: as the model's image processor does, otherwise bilinear."""
    channels: Channels | None = None
    """The order in which the model takes the colours of image files. Default: as its metadata says, otherwise rgb."""
    layout: Layout | None = None
    """Whether a flat row of pixels holds one colour after another, or one pixel after another. Default: the model's."""

    baseline_options: dict[str, JsonValue] | None = None
    """A JSON object of the options that feed and read the baseline. Default: it shares the model's."""
    baseline_column: str | None = None
    """The column of another model's predictions, which stands in for a baseline."""
    baseline_score_column: str | None = None
    """The column of that model's scores for the positive class."""

    confidence: Confidence = 0.95
    """The confidence of every interval and gate check."""
    tree_rule: TreeRule = "leaves"
    """Count a tree's capacity by its leaves or by its depth."""
    slice_by: list[str] = Field([], max_length=10)
    """Columns to break the error down by."""
    find_slices: bool = False
    """Search the table's columns for slices where the model is much worse than elsewhere."""
    weight: str | None = None
    """The column of each row's weight in the metrics."""
    group: str | None = None
    """The column whose rows belong together, such as a patient or a device. It widens the intervals."""
    batch_size: int | None = Field(None, ge=1, le=10**6)
    """Rows per call of the model. Default: chosen from the size of a row."""
    device: Device = "cpu"
    """Where to run the model."""
    name: _Text | None = None
    """Your own name for this evaluation."""
    tags: list[_Text] = Field([], max_length=50)
    """Your own labels for this evaluation."""

    require: list[_Text] = Field([], max_length=50)
    """Gate: conditions on any metric, such as roc_auc>=0.9, recall[fraud]>=0.6 or rmse<=baseline*1.02."""
    max_error: _Share | None = None
    """Gate: the true error is at most this."""
    min_accuracy: _Share | None = None
    """Gate: the true accuracy is at least this."""
    min_g: float | None = Field(None, ge=0)
    """Gate: G is at least this."""
    max_mec: int | None = Field(None, ge=0, le=2**53)
    """Gate: the capacity is at most this many bits."""
    min_recall: _Share | None = None
    """Gate: the true recall of every class in the holdout is at least this."""
    max_slice_error: _Share | None = None
    """Gate: the true error of every slice is at most this. Needs slice_by."""
    max_gap: _Difference | None = None
    """Gate: the true error exceeds the training error by at most this. Needs train."""
    max_overlap: float | None = Field(None, ge=0, lt=1)
    """Gate: at most this share of the holdout's rows is also in the training set. Needs train."""
    max_error_increase: _Difference | None = None
    """Gate: the true error exceeds the baseline's by at most this; negative demands a gain. Needs a baseline."""
    method: Method | None = None
    """The confidence bound. The exact one is never wider. Default: exact in a gate without group, else hoeffding."""
    planned_uses: int | None = Field(None, ge=1, le=10**9)
    """How many models this holdout will gate; each then spends that share of the allowed risk."""
    strict: bool = False
    """Every warning stops the gate, and not only the checks that it bears on."""
    accept: list[_Text] = Field([], max_length=100)
    """The codes of warnings that stop no check."""

    @property
    def gate_limits(self) -> dict[str, float]:
        """The gate options that are set, apart from `require`."""
        return {name: limit for name in GATE_OPTIONS if (limit := getattr(self, name)) is not None}

    @property
    def check_names(self) -> list[str]:
        """The names of the gate's checks; empty if there is no gate."""
        return [*self.gate_limits, *self.require]

    @property
    def bound_method(self) -> Method:
        """The method in force. A plain report keeps Hoeffding's intervals, which can be checked by hand."""
        return self.method or ("exact" if self.check_names and self.group is None else "hoeffding")

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        task = self.task or ("regression" if self.tolerance is not None else None)
        for name, tasks in _TASKS_THAT_TAKE.items():
            if task and task not in tasks and getattr(self, name) is not None:
                asked = f"task is {task}" if name == "tolerance" else f"task or tolerance asks for {task}"
                raise ValueError(f"{name} is for {' or '.join(tasks)}, but {asked}")
        features = self.features or []
        both = [name for name in features if name in self.ignore]
        labels = [name for name in features if name == self.label or name in (self.labels or [])]
        contradictions = {
            "max_error and min_accuracy set the same limit; give one of them": (
                self.max_error is not None and self.min_accuracy is not None
            ),
            "label and labels both name the label; give one of them": self.label and self.labels,
            "size and resize both scale the images; give one of them": self.size and self.resize,
            "method=exact needs independent rows, which group rules out": (
                self.method == "exact" and self.group is not None
            ),
            "max_slice_error needs slice_by": self.max_slice_error is not None and not self.slice_by,
            "baseline_score_column needs baseline_column": self.baseline_score_column and not self.baseline_column,
            "strict needs a gate, and no check is set": self.strict and not self.check_names,
            f"features and ignore both name {', '.join(both)}": both,
            f"features names the label, {', '.join(labels)}": labels,
        }
        for message, holds in contradictions.items():
            if holds:
                raise ValueError(message)
        return self
