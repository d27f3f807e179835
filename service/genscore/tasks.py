"""What the rest of genscore needs to know of each task, so that none of it asks which task a report is of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskSpec:
    """In its words, `{rows}` stands for a count of rows, and `{tolerance}` for the report's tolerance."""

    name: str
    headline: tuple[str, ...]
    """The metrics that say most about a model, the most telling first."""
    weak_slice_metric: str
    """What `WeakSlice.error` measures."""
    several_answers: bool
    """Whether a row has no one label, and is right only if all its answers are."""
    accuracy_title: str
    wrong_rows: str
    """It follows "the model"."""
    mistakes_title: str
    """For wrong rows that have no score to be ordered by."""
    class_noun: str = "class"
    class_plural: str = "classes"
    headline_on_images: tuple[str, ...] = ()
    """Takes the place of `headline` for a model that is fed images."""


CLASSIFICATION = TaskSpec(
    "classification",
    headline=("error",),
    weak_slice_metric="error",
    several_answers=False,
    accuracy_title="Accuracy",
    wrong_rows="got {rows} wrong",
    mistakes_title="Some mistakes",
)
REGRESSION = TaskSpec(
    "regression",
    headline=("mae", "rmse"),
    weak_slice_metric="mae",
    several_answers=False,
    accuracy_title="Within ±{tolerance}",
    wrong_rows="missed the label by more than {tolerance} in {rows}",
    mistakes_title="Largest misses",
)
MULTILABEL = TaskSpec(
    "multilabel",
    headline=("micro_f1", "macro_f1", "answer_accuracy"),
    weak_slice_metric="error",
    several_answers=True,
    accuracy_title="Rows wholly right",
    wrong_rows="got at least one tag wrong in {rows}",
    mistakes_title="Worst rows",
    class_noun="tag",
    class_plural="tags",
)
PER_POSITION = TaskSpec(
    "per_position",
    headline=("macro_f1", "answer_accuracy"),
    headline_on_images=("mean_iou", "answer_accuracy"),
    weak_slice_metric="error",
    several_answers=True,
    accuracy_title="Rows wholly right",
    wrong_rows="got at least one token or pixel wrong in {rows}",
    mistakes_title="Worst rows",
)

TASKS = {task.name: task for task in (CLASSIFICATION, REGRESSION, MULTILABEL, PER_POSITION)}
