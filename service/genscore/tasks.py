"""The table of tasks: all that genscore knows of each, outside its own module in `child/tasks`."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from genscore.metrics import classes, detection, entities, quantiles, ranking, regression, scores, similarity
from genscore.metrics.agreement import ANSWER_DISAGREEMENT, COSINE, DISAGREEMENT, SCORE_CHANGE
from genscore.metrics.metric import USUAL_K, Metric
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
    unit: str = "row"
    """What `holdout.rows` counts."""
    class_noun: str = "class"
    class_plural: str = "classes"
    headline_on_images: tuple[str, ...] = ()
    """Takes the place of `headline` for a model that is fed images."""
    headline_where_known: tuple[str, ...] = ()
    """Takes its place in a report that has these metrics."""
    headline_without_labels: tuple[str, ...] = ("disagreement",)
    """With `labels_from`: those of these that the report has."""
    needs_tolerance: bool = False
    """Whether only the request can say which rows are right. Then a condition on its metrics asks for the task."""
    also_share_right: tuple[Metric[Any], ...] = ()
    """The metrics that in this task alone are the share of answers that are right."""

    def without_labels(self) -> "TaskSpec":
        """Its words where the labels are a baseline's answers."""
        within = ", within ±{tolerance}" if self.needs_tolerance else ""
        return replace(
            self,
            correct_row="as the baseline has it",
            accuracy_title=f"Agreement{within}",
            wrong_rows=f"did not agree with the baseline in {{rows}}{within}",
            mistakes_title="Differences",
        )


CLASSIFICATION = TaskSpec(
    "classification",
    model_noun="a classifier with one answer per row",
    metrics=(*classes.OF_ONE_CLASS, *scores.OF_SCORES, DISAGREEMENT, SCORE_CHANGE),
    headline=("error",),
    headline_without_labels=("disagreement", "score_change"),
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
    headline_without_labels=("mae", "rmse"),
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
    metrics=(*classes.OF_SEVERAL_ANSWERS, DISAGREEMENT, ANSWER_DISAGREEMENT),
    headline=("micro_f1", "macro_f1", "answer_accuracy"),
    headline_without_labels=("answer_disagreement", "micro_f1"),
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
    metrics=(*classes.OF_SEVERAL_ANSWERS, *entities.OF_ENTITIES, DISAGREEMENT, ANSWER_DISAGREEMENT),
    headline=("macro_f1", "answer_accuracy"),
    headline_on_images=("mean_iou", "answer_accuracy"),
    headline_where_known=("entity_f1", "entity_precision", "entity_recall"),
    headline_without_labels=("answer_disagreement", "entity_f1"),
    weak_slice_metric="error",
    several_answers=True,
    correct_row="wholly right",
    accuracy_title="Rows wholly right",
    wrong_rows="got at least one token or pixel wrong in {rows}",
    mistakes_title="Worst rows",
    also_share_right=(classes.MICRO_F1,),  # each answer is one class, so every miss is also a false alarm
)
RANKING = TaskSpec(
    "ranking",
    model_noun="a ranker, and query",
    metrics=(*ranking.OF_QUERIES, classes.ACCURACY, DISAGREEMENT, COSINE),
    headline=("ndcg@10", "mrr", "recall@10"),
    weak_slice_metric="error",
    several_answers=False,
    correct_row="with a best candidate first",
    accuracy_title="Best candidate first",
    wrong_rows="did not put a best candidate first in {rows}",
    mistakes_title="Worst queries",
    unit="query",
    headline_without_labels=("disagreement", "mrr", "cosine"),
)
SIMILARITY = TaskSpec(
    "similarity",
    model_noun="an embedder",
    metrics=(similarity.SPEARMAN, classes.ACCURACY, DISAGREEMENT, COSINE),
    headline=("spearman",),
    weak_slice_metric="error",
    several_answers=False,
    correct_row="on its label's side of the median",
    accuracy_title="On the right side of the median",
    wrong_rows="was on the other side of the median than the label in {rows}",
    mistakes_title="Largest misses",
    headline_without_labels=("cosine", "spearman"),
)
DETECTION = TaskSpec(
    "detection",
    model_noun="a detector",
    metrics=(*detection.OF_BOXES, DISAGREEMENT),
    headline=("map", "map50"),
    weak_slice_metric="error",
    several_answers=True,
    correct_row="without a miss or a false alarm",
    accuracy_title="Pictures wholly right",
    wrong_rows="has a miss or a false alarm in {rows}",
    mistakes_title="Worst pictures",
    unit="picture",
    headline_without_labels=("map", "disagreement"),
)

TASKS = {
    task.name: task for task in (DETECTION, RANKING, SIMILARITY, REGRESSION, PER_POSITION, MULTILABEL, CLASSIFICATION)
}
"""In the order in which they are tried where a request names none. Classification takes whatever is left."""
METRICS = {metric.name: metric for task in reversed(TASKS.values()) for metric in task.metrics}
"""Those of `report.metrics`, which are also those that `require` takes."""

_K = re.compile(r"(?<=@)[1-9][0-9]{0,5}$")


def table_row(name: str) -> Metric[Any]:
    """That of `ndcg@3` is `ndcg@10`. Raises `KeyError` for a name that is no metric's."""
    return METRICS[_K.sub(str(USUAL_K), name)]


@lru_cache(maxsize=256)
def metric_named(name: str) -> Metric[Any]:
    row, k = table_row(name), _K.search(name)
    if k is None or row.name == name:
        return row
    return replace(row.given(int(k[0]), name), title=_K.sub(k[0], row.title))
