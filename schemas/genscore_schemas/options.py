"""The options of an evaluation. Form fields, flags and the reference page all derive from this one class."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from genscore_schemas.base import Confidence, Schema

Task = Literal["classification", "regression"]
TreeRule = Literal["leaves", "depth"]
Method = Literal["hoeffding", "exact"]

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
_CLASSIFICATION_OPTIONS = ("classes", "threshold", "top_k", "min_recall")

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
    features: list[str] | None = Field(None, min_length=1)
    """The feature columns, in the model's order. Default: all others, in the file's order."""
    ignore: list[str] = []
    """Columns to leave out."""
    classes: list[_ClassName] | None = Field(None, min_length=2)
    """The label that each output index stands for."""
    task: Task | None = None
    """Classification or regression. Default: detected."""
    tolerance: float | None = Field(None, ge=0)
    """A regression row is correct when its prediction is at most this far off. Regression must have it."""
    output: str | None = None
    """Which of the model's outputs to read."""
    threshold: float | None = None
    """A single score above this is the second class. Default: 0.5 after a sigmoid, otherwise 0."""
    top_k: int | None = Field(None, ge=1, le=10**6)
    """Also report how often the label is not among this many highest scores."""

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

    confidence: Confidence = 0.95
    """The confidence of every interval and gate check."""
    tree_rule: TreeRule = "leaves"
    """Count a tree's capacity by its leaves or by its depth."""
    slice_by: list[str] = Field([], max_length=10)
    """Columns to break the error down by."""
    group: str | None = None
    """The column whose rows belong together, such as a patient or a device. It widens the intervals."""
    batch_size: int | None = Field(None, ge=1, le=10**6)
    """Rows per call of the model. Default: chosen from the size of a row."""
    name: _Text | None = None
    """Your own name for this evaluation."""
    tags: list[_Text] = Field([], max_length=50)
    """Your own labels for this evaluation."""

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
    """Gate: the true error exceeds the baseline's by at most this; negative demands a gain. Needs baseline."""
    method: Method = "hoeffding"
    """The gate's confidence bound. The exact one is never wider."""
    planned_uses: int | None = Field(None, ge=1, le=10**9)
    """How many models this holdout will gate; each then spends that share of the allowed risk."""

    @property
    def gate_limits(self) -> dict[str, float]:
        """The gate options that are set."""
        return {name: limit for name in GATE_OPTIONS if (limit := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        regression = self.task == "regression" or self.tolerance is not None
        both = [name for name in self.features or [] if name in self.ignore]
        contradictions = {
            "max_error and min_accuracy set the same limit; give one of them": (
                self.max_error is not None and self.min_accuracy is not None
            ),
            "tolerance is for regression, but task is classification": (
                self.task == "classification" and self.tolerance is not None
            ),
            **{
                f"{name} is for classification, but task or tolerance asks for regression": (
                    regression and getattr(self, name) is not None
                )
                for name in _CLASSIFICATION_OPTIONS
            },
            "method=exact needs independent rows, which group rules out": (
                self.method == "exact" and self.group is not None
            ),
            "max_slice_error needs slice_by": self.max_slice_error is not None and not self.slice_by,
            f"features and ignore both name {', '.join(both)}": bool(both),
            f"features names the label, {self.label}": self.label in (self.features or []),
        }
        for message, holds in contradictions.items():
            if holds:
                raise ValueError(message)
        return self
