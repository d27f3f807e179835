"""The table of tasks: all that genscore knows of each, outside its own module in `child/tasks`."""

from dataclasses import dataclass, replace
from typing import Any

from genscore.metrics import classes, quantiles, regression, scores
from genscore.metrics.agreement import DISAGREEMENT
from genscore.metrics.metric import Metric
from genscore_schemas.options import Task


@dataclass(frozen=True)
class TaskSpec:
    """In its words, `{rows}` stands for a count of rows, and `{tolerance}` for the report's tolerance."""

    name: Task
    model_noun: str
    """It follows "this metric needs"."""
    metrics: tuple[Metric[Any], ...]
    headline: tuple[str, ...]
    """The metrics that say most about a model, the most telling first."""
    weak_slice_metric: str
    """What `WeakSlice.error` measures."""
    several_answers: bool
    """Whether a row has no one label, and is right only if all its answers are."""
    correct_row: str
    """It follows "the row is"."""
    accuracy_title: str
    wrong_rows: str
    """It follows "the model"."""
    mistakes_title: str
    """For wrong rows that have no score to be ordered by."""
    class_noun: str = "class"
    class_plural: str = "classes"
    headline_on_images: tuple[str, ...] = ()
    """Takes the place of `headline` for a model that is fed images."""
    needs_tolerance: bool = False
    """Whether only the request can say which rows are right. Then a condition on its metrics asks for the task."""
    also_share_right: tuple[Metric[Any], ...] = ()
    """The metrics that in this task alone are the share of answers that are right."""


CLASSIFICATION = TaskSpec(
    "classification",
    model_noun="a classifier with one answer per row",
    metrics=(*classes.OF_ONE_CLASS, *scores.OF_SCORES, DISAGREEMENT),
    headline=("error",),
    weak_slice_metric="error",
    several_answers=False,
    correct_row="right",
    accuracy_title="Accuracy",
    wrong_rows="got {rows} wrong",
    mistakes_title="Some mistakes",
)
REGRESSION = TaskSpec(
    "regression",
    model_noun="a regressor",
    metrics=(*regression.OF_NUMBERS, *quantiles.OF_QUANTILES, DISAGREEMENT),
    headline=("mae", "rmse"),
    weak_slice_metric="mae",
    several_answers=False,
    correct_row="within {tolerance} of the label",
    accuracy_title="Within ±{tolerance}",
    wrong_rows="missed the label by more than {tolerance} in {rows}",
    mistakes_title="Largest misses",
    needs_tolerance=True,
)
QUANTILES = replace(
    REGRESSION,
    headline=("pinball", "coverage"),
    weak_slice_metric="pinball",
    correct_row="covered",
    accuracy_title="Rows covered",
    wrong_rows="did not cover the label in {rows}",
    needs_tolerance=False,
)
"""A regression with the option `quantiles`."""
MULTILABEL = TaskSpec(
    "multilabel",
    model_noun="task=multilabel",
    metrics=(*classes.OF_SEVERAL_ANSWERS, DISAGREEMENT),
    headline=("micro_f1", "macro_f1", "answer_accuracy"),
    weak_slice_metric="error",
    several_answers=True,
    correct_row="wholly right",
    accuracy_title="Rows wholly right",
    wrong_rows="got at least one tag wrong in {rows}",
    mistakes_title="Worst rows",
    class_noun="tag",
    class_plural="tags",
)
PER_POSITION = TaskSpec(
    "per_position",
    model_noun="task=per_position",
    metrics=(*classes.OF_SEVERAL_ANSWERS, DISAGREEMENT),
    headline=("macro_f1", "answer_accuracy"),
    headline_on_images=("mean_iou", "answer_accuracy"),
    weak_slice_metric="error",
    several_answers=True,
    correct_row="wholly right",
    accuracy_title="Rows wholly right",
    wrong_rows="got at least one token or pixel wrong in {rows}",
    mistakes_title="Worst rows",
    also_share_right=(classes.MICRO_F1,),  # each answer is one class, so every miss is also a false alarm
)

TASKS = {task.name: task for task in (REGRESSION, PER_POSITION, MULTILABEL, CLASSIFICATION)}
"""In the order in which they are tried where a request names none. Classification takes whatever is left."""
METRICS = {metric.name: metric for task in reversed(TASKS.values()) for metric in task.metrics}
"""Those of `report.metrics`, which are also those that `require` takes."""
