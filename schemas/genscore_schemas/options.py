"""The options of an evaluation. Form fields, flags and the reference page all derive from this one class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BeforeValidator, ConfigDict, FailFast, Field, JsonValue, model_validator

from genscore_schemas.base import Confidence, Schema

Task = Literal["classification", "regression", "multilabel", "per_position", "ranking", "similarity", "detection"]
Detector = Literal["detr", "rtdetr", "yolov8", "yolov5", "end_to_end", "boxes"]
TreeRule = Literal["leaves", "depth"]
Method = Literal["hoeffding", "exact", "normal"]
Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]
Channels = Literal["rgb", "bgr"]
Layout = Literal["channels_first", "channels_last"]
Device = Literal["cpu", "cuda"]
Scope = Literal["data", "feeding", "output", "runtime", "report", "gate"]
LabelSource = Literal["baseline"]
Pooling = Literal["mean", "cls"]
Section = Literal[
    "Gate", "Columns", "Predictions", "Text and images", "Baseline", "Rankers and embedders", "Detection", "Other"
]


@dataclass(frozen=True)
class Option:
    """What genscore must know of an option beyond its type. Each field of `Options` is annotated with one."""

    scope: Scope
    """Feeding and output options describe one model: a baseline may have its own, and `uses` tells them apart."""
    section: Section
    """Its place in the form and in the reference page."""
    _: KW_ONLY
    tasks: tuple[Task, ...] = get_args(Task)
    implies_task: bool = False
    """Setting it asks for its one task."""
    refused_late: bool = False
    """Only the evaluation refuses it for another task. Stored requests hold such pairs, and must stay valid."""
    for_other_tasks: str = "Leave it out."
    """That refusal's hint."""
    needs: Literal["train", "baseline"] | None = None
    """The file without which it means nothing."""
    per_model: bool = False
    """A baseline may have its own, although it is no feeding or output option."""
    names_columns: bool = False
    """A feeding option that readers see too, since it says which columns to read."""
    image_files_only: bool = False
    overrules_processor: bool = False
    """It takes the place of a setting in preprocessor_config.json."""
    is_check: bool = True
    """In the scope gate: whether it is the limit of one check."""
    in_rankings: bool = True
    in_copies: bool = False
    """Whether a randomized copy of a dataset takes it."""
    ordered: bool = True
    """For a list: whether the order of its items matters."""
    may_be_empty: bool = False


_MOST_NAMED = 12
_RIVALS = (
    ("{} and {} set the same limit; give one of them", "max_error", "min_accuracy"),
    ("{} and {} both name the label; give one of them", "label", "labels"),
    ("{} and {} both scale the images; give one of them", "size", "resize"),
    ("{} and {} both set the threshold; give one of them", "choose_threshold", "threshold"),
    ("{} overrules the order of the scores that {} needs; give one of them", "choose_threshold", "top_k"),
    ("{} cover true labels, which {} does without; compare them as targets", "quantiles", "labels_from"),
)
_COMPANIONS = {"max_slice_error": "slice_by", "min_slice_rows": "slice_by", "baseline_score_column": "baseline_column"}
_WITH_CLASSES: tuple[Task, ...] = ("classification", "multilabel", "per_position", "detection")
_OF_SINGLE_ROWS: tuple[Task, ...] = tuple(task for task in get_args(Task) if task != "ranking")
_BASELINE_COLUMN = Option(
    "data",
    "Baseline",
    tasks=("classification", "regression"),
    refused_late=True,
    for_other_tasks="Send the baseline as a model.",
    in_rankings=False,
)

# No confidence bound ever reaches 0 or 1, so a limit at either end could never pass, or never fail.
_Share = Annotated[float, Field(gt=0, lt=1)]
_Difference = Annotated[float, Field(gt=-1, lt=1)]
_Pixels = Annotated[int, Field(ge=1, le=8192)]
_Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_ClassName = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, bool) else value)]
# pydantic would otherwise make an error of a kilobyte for every wrong item.
_LONG_LIST = Field(min_length=1, fail_fast=True)


class ContradictionError(ValueError):
    """Options that do not fit together. Each `{}` in the sentence stands for one of `fields`."""

    def __init__(self, sentence: str, *fields: str, columns: Sequence[str] = ()) -> None:
        more = f" and {len(columns) - _MOST_NAMED:,} more" if len(columns) > _MOST_NAMED else ""
        named = ", ".join(name[:60] for name in columns[:_MOST_NAMED])
        super().__init__(sentence.format(*fields, columns=named + more))
        self.fields = fields


class Options(Schema):
    """How to read the holdout, and which checks the model must pass."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    label: Annotated[str | None, Option("data", "Columns", in_copies=True)] = None
    """The label column or array. Default: label, labels, target, y or class, in any case."""
    labels: Annotated[
        list[str] | None,
        _LONG_LIST,
        Option("data", "Columns", tasks=("classification", "regression", "multilabel")),
    ] = None
    """Several label columns, one for each tag, target or class, in the order of the model's outputs."""
    ignore_label: Annotated[
        _ClassName,
        Option(
            "data",
            "Predictions",
            tasks=("multilabel", "per_position"),
            refused_late=True,
            for_other_tasks="Leave it out, and remove the unlabelled rows.",
        ),
    ] = "-100"
    """The label of a token or pixel that is not scored."""
    header: Annotated[bool, Option("data", "Columns")] = True
    """Whether a table's first row names its columns. If not, they are called 1, 2, 3 and so on."""
    split: Annotated[_Text | None, Option("data", "Columns", in_copies=True)] = None
    """The split to read, if the file or folder has several. Default: test for a holdout, train for a copy."""
    id: Annotated[str | None, Option("data", "Columns")] = None
    """The column that identifies a row. It is no feature, and leaks and repeats are judged by it."""
    features: Annotated[
        list[str] | None, _LONG_LIST, Option("feeding", "Columns", names_columns=True, in_copies=True)
    ] = None
    """The feature columns, in the model's order. Default: all others, in the file's order."""
    ignore: Annotated[
        list[str], FailFast(), Option("data", "Columns", per_model=True, in_copies=True, ordered=False)
    ] = []
    """Columns to leave out."""
    classes: Annotated[
        list[_ClassName] | None,
        Field(min_length=2, fail_fast=True),
        Option("output", "Predictions", tasks=_WITH_CLASSES),
    ] = None
    """The label that each output index stands for."""
    positive_class: Annotated[
        _ClassName | None, Option("report", "Predictions", tasks=("classification", "ranking"))
    ] = None
    """The class that precision, recall and the like are about. Default: the 1 or true of 0/1, -1/1 and false/true."""
    task: Annotated[Task | None, Option("report", "Predictions")] = None
    """What is predicted: a class, numbers, tags, a class for each token or pixel, and so on. Default: detected."""
    tolerance: Annotated[
        float | None, Field(ge=0), Option("report", "Predictions", tasks=("regression",), implies_task=True)
    ] = None
    """A regression row is correct when its prediction is at most this far off. Checks that count rows need it."""
    quantiles: Annotated[
        list[_Share] | None,
        Field(min_length=1, max_length=1000),
        Option("report", "Predictions", tasks=("regression",), implies_task=True),
    ] = None
    """The quantile of the label that each output stands for. A row is then correct if they cover it."""
    output: Annotated[str | None, Option("output", "Predictions")] = None
    """Which of the model's outputs to read."""
    threshold: Annotated[float | None, Option("output", "Predictions", tasks=_WITH_CLASSES)] = None
    """Predict the positive class, a tag or a box above this score. Default: 0.5, or 0 for one raw score."""
    top_k: Annotated[int | None, Field(ge=1, le=10**6), Option("report", "Predictions", tasks=("classification",))] = (
        None
    )
    """Also report how often the label is not among this many highest scores."""
    mean_over: Annotated[
        list[_ClassName] | None, _LONG_LIST, Option("report", "Predictions", tasks=_WITH_CLASSES, ordered=False)
    ] = None
    """The classes that a mean over classes, such as macro_f1, is taken over. Default: all."""

    text: Annotated[
        list[str] | None, Field(min_length=1, max_length=2), Option("feeding", "Text and images", names_columns=True)
    ] = None
    """The column of sentences for a model with a tokenizer, or two for pairs. Default: the only column of text."""
    max_length: Annotated[int | None, Option("feeding", "Text and images")] = Field(None, ge=1, le=10**6)
    """The most tokens of a row; the rest are cut off. Default: the model's own limit."""

    image: Annotated[str | None, Option("data", "Text and images")] = None
    """The column of pictures, or of their paths in the part images. Default: the only column of pictures."""
    divide_by: Annotated[float | None, Field(gt=0), Option("feeding", "Text and images", overrules_processor=True)] = (
        None
    )
    """Divide pixels by this. Image files for a floating-point input need it, unless the model declares their range."""
    mean: Annotated[list[float] | None, _LONG_LIST, Option("feeding", "Text and images", overrules_processor=True)] = (
        None
    )
    """Subtract this after dividing: one value, or one per channel."""
    std: Annotated[
        list[Annotated[float, Field(gt=0)]] | None,
        _LONG_LIST,
        Option("feeding", "Text and images", overrules_processor=True),
    ] = None
    """Divide by this last: one value, or one per channel."""
    resize: Annotated[
        _Pixels | None,
        Option("feeding", "Text and images", image_files_only=True, overrules_processor=True, in_copies=True),
    ] = None
    """Scale each image so that its shorter side has this many pixels."""
    crop: Annotated[
        _Pixels | None,
        Option("feeding", "Text and images", image_files_only=True, overrules_processor=True, in_copies=True),
    ] = None
    """Cut a square of this many pixels from the centre of each image."""
    size: Annotated[
        list[_Pixels] | None,
        Field(min_length=2, max_length=2),
        Option("feeding", "Text and images", image_files_only=True, overrules_processor=True),
    ] = None
    """Stretch each image to this height and width."""
    interpolation: Annotated[
        Interpolation | None, Option("feeding", "Text and images", image_files_only=True, overrules_processor=True)
    ] = None
    """How to scale an image. Default: as the model's image processor does, otherwise bilinear."""
    channels: Annotated[Channels | None, Option("feeding", "Text and images")] = None
    """The order in which the model takes RGB pixels. Default: rgb, or for image files what its metadata says."""
    layout: Annotated[Layout | None, Option("feeding", "Text and images")] = None
    """Whether a flat row of pixels holds one colour after another, or one pixel after another. Default: the model's."""

    detector: Annotated[Detector | None, Option("output", "Detection", tasks=("detection",))] = None
    """The layout of a detector's outputs. Default: read from their names and shapes, and from the metadata."""
    nms_iou: Annotated[float | None, Field(ge=0, le=1), Option("output", "Detection", tasks=("detection",))] = None
    """For yolov8 and yolov5: drop a box whose IoU with a better one of its class is over this. Default: 0.7."""

    baseline_options: Annotated[
        dict[str, JsonValue] | None, Option("runtime", "Baseline", needs="baseline", in_rankings=False)
    ] = None
    """A JSON object of the options that feed and read the baseline. Default: it shares the model's."""
    labels_from: Annotated[LabelSource | None, Option("data", "Baseline", needs="baseline", in_rankings=False)] = None
    """Take the baseline's answers as the labels, so that a copy is held to its original on unlabelled rows."""
    baseline_column: Annotated[str | None, _BASELINE_COLUMN] = None
    """The column of another model's predictions, which stands in for a baseline."""
    baseline_score_column: Annotated[str | None, _BASELINE_COLUMN] = None
    """The column of that model's scores for the positive class."""

    query: Annotated[str | None, Option("data", "Rankers and embedders", tasks=("ranking",), implies_task=True)] = None
    """The column whose equal values form one query. Each row is then a candidate, and its label a relevance."""
    pooling: Annotated[Pooling | None, Option("output", "Rankers and embedders", tasks=("ranking", "similarity"))] = (
        None
    )
    """How an embedder's vectors for the tokens become one for the text. Default: as 1_Pooling/config.json says."""

    confidence: Annotated[Confidence, Option("report", "Gate")] = 0.95
    """The confidence of every interval and gate check."""
    tree_rule: Annotated[TreeRule, Option("report", "Other")] = "leaves"
    """Count a tree's capacity by its leaves or by its depth."""
    slice_by: Annotated[list[str], Option("data", "Columns", ordered=False)] = Field([], max_length=10)
    """Columns to break the error down by."""
    find_slices: Annotated[bool, Option("report", "Columns", tasks=_OF_SINGLE_ROWS, in_rankings=False)] = False
    """Search the table's columns for slices where the model is much worse than elsewhere."""
    weight: Annotated[str | None, Option("data", "Columns")] = None
    """The column of each row's weight in the metrics."""
    group: Annotated[str | None, Option("data", "Columns")] = None
    """The column whose rows belong together, such as a patient or a device. It widens the intervals."""
    batch_size: Annotated[int | None, Option("runtime", "Other", per_model=True)] = Field(None, ge=1, le=10**6)
    """Rows per call of the model. Default: chosen from the size of a row."""
    device: Annotated[Device, Option("runtime", "Other")] = "cpu"
    """Where to run the model."""
    name: Annotated[_Text | None, Option("report", "Other", may_be_empty=True, in_rankings=False)] = None
    """Your own name for this evaluation."""
    tags: Annotated[
        list[_Text],
        Field(max_length=50),
        Option("report", "Other", may_be_empty=True, in_rankings=False, ordered=False),
    ] = []
    """Your own labels for this evaluation."""

    require: Annotated[list[_Text], Option("gate", "Gate", is_check=False, ordered=False)] = Field([], max_length=50)
    """Gate: conditions on any metric, such as roc_auc>=0.9, recall[fraud]>=0.6 or rmse<=baseline*1.02."""
    max_error: Annotated[_Share | None, Option("gate", "Gate")] = None
    """Gate: the true error is at most this."""
    min_accuracy: Annotated[_Share | None, Option("gate", "Gate")] = None
    """Gate: the true accuracy is at least this."""
    min_g: Annotated[float | None, Option("gate", "Gate")] = Field(None, ge=0)
    """Gate: G is at least this."""
    max_mec: Annotated[int | None, Option("gate", "Gate")] = Field(None, ge=0, le=2**53)
    """Gate: the capacity is at most this many bits."""
    max_bytes: Annotated[int | None, Option("gate", "Gate")] = Field(None, ge=1, le=2**53)
    """Gate: the model's files have at most this many bytes in all."""
    min_recall: Annotated[_Share | None, Option("gate", "Gate", tasks=("classification",))] = None
    """Gate: the true recall of every class in the holdout is at least this."""
    max_slice_error: Annotated[_Share | None, Option("gate", "Gate")] = None
    """Gate: the true error of every slice is at most this. Needs slice_by."""
    max_gap: Annotated[_Difference | None, Option("gate", "Gate", needs="train")] = None
    """Gate: the true error exceeds the training error by at most this. Needs train."""
    max_overlap: Annotated[float | None, Option("gate", "Gate", needs="train")] = Field(None, ge=0, lt=1)
    """Gate: at most this share of the holdout's rows is also in the training set. Needs train."""
    max_error_increase: Annotated[_Difference | None, Option("gate", "Gate", needs="baseline")] = None
    """Gate: the true error exceeds the baseline's by at most this; negative demands a gain. Needs a baseline."""
    min_slice_rows: Annotated[int | None, Option("gate", "Gate", is_check=False)] = Field(None, ge=1, le=2**53)
    """Leave slices with fewer rows out of every check. Needs slice_by."""
    choose_threshold: Annotated[
        Literal["lowest", "highest"] | None, Option("gate", "Gate", tasks=("classification",), is_check=False)
    ] = None
    """Take the lowest or the highest threshold at which every check that depends on it passes."""
    method: Annotated[Method | None, Option("gate", "Gate", is_check=False)] = None
    """The bound; normal is narrowest, but approximate. Default: exact in a gate without group, else hoeffding."""
    planned_uses: Annotated[int | None, Option("gate", "Gate", is_check=False)] = Field(None, ge=1, le=10**9)
    """How many models this holdout will gate; each then spends that share of the allowed risk."""
    strict: Annotated[bool, Option("gate", "Gate", is_check=False)] = False
    """Every warning stops the gate, and not only the checks that it bears on."""
    accept: Annotated[list[_Text], Option("gate", "Gate", is_check=False, ordered=False)] = Field([], max_length=100)
    """The codes of warnings that stop no check."""

    @property
    def gate_limits(self) -> dict[str, float]:
        """The gate options that are set, apart from `require`."""
        return {name: limit for name in GATE_LIMITS if (limit := getattr(self, name)) is not None}

    @property
    def check_names(self) -> list[str]:
        """The names of the gate's checks; empty if there is no gate."""
        return [*self.gate_limits, *self.require]

    @property
    def bound_method(self) -> Method:
        """The method in force. A plain report keeps Hoeffding's intervals, which can be checked by hand."""
        return self.method or ("exact" if self.check_names and self.group is None else "hoeffding")

    @property
    def cuts_scores(self) -> bool:
        """Whether a threshold, given or chosen, takes the place of the model's own decision."""
        return self.threshold is not None or self.choose_threshold is not None

    @property
    def for_readers(self) -> dict[str, Any]:
        """All that the parsing of a dataset may see."""
        return {name: value for name, value in self if OPTIONS[name].scope == "data" or OPTIONS[name].names_columns}

    def given(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of the options that are set to something other than their default."""
        return {name: value for name in names if (value := getattr(self, name)) != Options.model_fields[name].default}

    def not_for(self, task: Task) -> list[str]:
        """The options that are set, but are for other tasks."""
        return list(self.given(name for name, option in OPTIONS.items() if task not in option.tasks))

    @model_validator(mode="after")
    def _refuse_options_of_other_tasks(self) -> Self:
        task = asked_task(vars(self))
        for name in self.not_for(task) if task else ():
            if not OPTIONS[name].refused_late:
                asking = next(iter(self.given(_IMPLYING)), _IMPLYING[0])
                asked = "task is" if name in _IMPLYING else f"task or {asking} asks for"
                raise ContradictionError(f"{{}} is for {' or '.join(OPTIONS[name].tasks)}, but {asked} {task}", name)
        return self

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        for sentence, first, second in _RIVALS:
            if len(self.given([first, second])) == 2:
                raise ContradictionError(sentence, first, second)
        for name in self.given(_COMPANIONS):
            if not getattr(self, _COMPANIONS[name]):
                raise ContradictionError("{} needs {}", name, _COMPANIONS[name])
        if self.task == "ranking" and self.query is None:
            raise ContradictionError("{} is ranking, which needs {}", "task", "query")
        if self.quantiles and len(set(self.quantiles)) < len(self.quantiles):
            raise ContradictionError("{} has the same one twice", "quantiles")
        if len(self.quantiles or ()) > 1 and self.baseline_column:
            raise ContradictionError("{} holds one number, and there are several {}", "baseline_column", "quantiles")
        if self.strict and not self.check_names:
            raise ContradictionError("{} needs a gate, and no check is set", "strict")
        return self

    @model_validator(mode="after")
    def _refuse_two_roles(self) -> Self:
        ignored, labelling = set(self.ignore), {self.label, *(self.labels or [])}
        if both := [name for name in self.features or [] if name in ignored]:
            raise ContradictionError("{} and {} both name {columns}", "features", "ignore", columns=both)
        if labels := [name for name in self.features or [] if name in labelling]:
            raise ContradictionError("{} names the label, {columns}", "features", columns=labels)
        return self


def _declared(name: str) -> Option:
    for each in Options.model_fields[name].metadata:
        if isinstance(each, Option):
            return each
    raise TypeError(f"Annotate the field {name} with an Option, which gives its scope.")


def in_scope(*scopes: Scope) -> tuple[str, ...]:
    return tuple(name for scope in scopes for name, option in OPTIONS.items() if option.scope == scope)


def needing(role: str) -> list[str]:
    return [name for name, option in OPTIONS.items() if option.needs == role]


def asked_task(values: Mapping[str, Any]) -> Task | None:
    """The task that these options name or imply. Without one, it is detected."""
    implied = (OPTIONS[name].tasks[0] for name in _IMPLYING if values.get(name) is not None)
    return values.get("task") or next(implied, None)


OPTIONS = {name: _declared(name) for name in Options.model_fields}
LIST_OPTIONS = frozenset(
    name
    for name, field in Options.model_fields.items()
    if list in map(get_origin, (field.annotation, *get_args(field.annotation)))
)
COPY_OPTIONS = tuple(name for name, option in OPTIONS.items() if option.in_copies)
GATE_LIMITS = tuple(name for name in in_scope("gate") if OPTIONS[name].is_check)
BASELINE_OPTIONS = (
    *in_scope("feeding", "output"),
    *(name for name in in_scope("runtime", "data", "report") if OPTIONS[name].per_model),
)
"""What `baseline_options` may hold. Of these, a baseline that has its own inherits only the data's."""
_IMPLYING = [name for name, option in OPTIONS.items() if option.implies_task]
