"""Metrics of a classifier: of its predictions, of its scores, and of several answers in a row."""

import math

from genscore.metrics.metric import Metric, strict
from genscore.statistics.approximate import RoughRate, Support
from genscore.statistics.estimates import F1, BoundedMean, MeanOfRates, Rate

_CLASSIFIER = "a classifier with one answer per row"
_POSITIVE_CLASS = "a classifier and its positive class: set positive_class, or name the class as in recall[fraud]>=0.6"
_PROBABILITIES = "a classifier that puts out probabilities or logits, not margins or labels alone"
_NO_POSITIVES = "no row is of that class"
_NO_ANSWERS = "no answer is scored"


def _average_precision(value: float, positives: float, rows: int) -> RoughRate:
    return RoughRate(value, positives, Support(units=rows, effective_units=rows, class_rows=positives))


METRICS = [
    Metric(
        "accuracy",
        "accuracy",
        higher_is_better=True,
        is_share=True,
        needs="a classifier; for a regressor, use min_accuracy",
        from_count=strict(Rate),
        counts_rows=True,
        is_share_right=True,
    ),
    Metric(
        "top_k_accuracy",
        "top-k accuracy",
        higher_is_better=True,
        is_share=True,
        needs="a classifier with a score for each class, and top_k",
        from_count=strict(Rate),
        is_share_right=True,
    ),
    Metric(
        "balanced_accuracy",
        "balanced accuracy",
        higher_is_better=True,
        is_share=True,
        needs=_CLASSIFIER,
        from_count=strict(MeanOfRates),
    ),
    Metric(
        "precision",
        "precision",
        higher_is_better=True,
        is_share=True,
        needs=_POSITIVE_CLASS,
        undefined="that class is never predicted",
        from_count=strict(Rate),
        by_class=True,
    ),
    Metric(
        "recall",
        "recall",
        higher_is_better=True,
        is_share=True,
        needs=_POSITIVE_CLASS,
        undefined=_NO_POSITIVES,
        from_count=strict(Rate),
        by_class=True,
    ),
    Metric(
        "f1",
        "F1",
        higher_is_better=True,
        needs=_POSITIVE_CLASS,
        undefined="that class is neither a label nor a prediction",
        from_count=strict(F1),
        by_class=True,
    ),
    Metric(
        "false_positive_rate",
        "false-positive rate",
        higher_is_better=False,
        is_share=True,
        needs="a classifier with one answer per row, and its positive class: set positive_class",
        undefined="every row is of the positive class",
        from_count=strict(Rate),
    ),
    Metric(
        "roc_auc",
        "ROC AUC",
        higher_is_better=True,
        needs="a classifier with one answer per row that puts out scores for 2 to 100 classes",
        undefined="there are no two classes to tell apart",
        from_count=strict(BoundedMean),
        from_scores=True,
    ),
    Metric(
        "average_precision",
        "average precision",
        higher_is_better=True,
        needs="a classifier that puts out scores, and its positive class: set positive_class",
        undefined="no row is of the positive class",
        from_count=_average_precision,
        from_scores=True,
    ),
    Metric("log_loss", "log loss", higher_is_better=False, highest=math.inf, needs=_PROBABILITIES, from_scores=True),
    Metric(
        "brier",
        "Brier score",
        higher_is_better=False,
        needs=f"two classes, and {_PROBABILITIES}",
        from_count=strict(BoundedMean),
        from_scores=True,
    ),
    Metric(
        "answer_accuracy",
        "answer accuracy",
        higher_is_better=True,
        is_share=True,
        needs="task=multilabel or task=per_position",
        undefined=_NO_ANSWERS,
        from_count=strict(BoundedMean),
        is_share_right=True,
    ),
    Metric(
        "micro_f1",
        "micro F1",
        higher_is_better=True,
        needs="task=multilabel or task=per_position",
        undefined=_NO_ANSWERS,
    ),
    Metric("macro_f1", "macro F1", higher_is_better=True, needs="a classifier", undefined=_NO_ANSWERS),
    Metric(
        "mean_iou",
        "mean IoU",
        higher_is_better=True,
        needs="task=multilabel or task=per_position",
        undefined=_NO_ANSWERS,
    ),
]
