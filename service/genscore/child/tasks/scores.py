"""A classifier's scores: what they are, which of them to keep, and which way they point."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.row_columns import NO_ANSWER, Columns, recoded
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.decoding import by_threshold
from genscore.child.tasks.task import Sample
from genscore.contract.plan import TaskPlan
from genscore.errors import GenscoreError, blamed
from genscore.metrics.agreement import probability_change
from genscore.metrics.class_rows import Classified, Scores
from genscore.metrics.curves import opposite
from genscore.metrics.scores import probabilities
from genscore_schemas.metrics import ScoreScale

_MOST_RANKED_CLASSES = 100
_MOST_SCORES_KEPT = 2**24
"""Each slice reads every class's scores. Up to this many stay in memory between slices."""
_ROUNDING = 1e-3
_LEAST_AGREEMENT = 0.9
# skl2onnx spells some linear classifiers as a MatMul, and then looks the label up with ArrayFeatureExtractor.
_GIVE_MARGINS = ("SVM", "Linear", "TreeEnsemble", "ArrayFeatureExtractor")


def score_scale(sample: Sample, classes: int) -> ScoreScale | None:
    """None if the model gives neither a score for each of so many classes, nor a single one for two."""
    choice = sample.choice
    scores = sample.second if choice.is_label else sample.result
    if scores is None or scores.ndim != 2 or scores.dtype.kind not in "fiu":
        return None
    if scores.shape[1] != classes and (scores.shape[1], classes) != (1, 2):
        return None
    if choice.ends_in_softmax or (scores.shape[1] > 1 and are_probabilities(scores)):
        return "probability"
    if choice.ends_in_probabilities:
        return "probability" if scores.shape[1] == 1 else "margin"  # separate sigmoids only rank the classes
    if scores.shape[1] == 1 and are_shares(scores):
        return "probability"  # until a later row says otherwise
    operators = (node.op_type for node in sample.model.proto.graph.node if node.domain == "ai.onnx.ml")
    is_classical = any(operator.startswith(_GIVE_MARGINS) for operator in operators)
    return "margin" if is_classical or scores.dtype.kind != "f" else "logit"


def are_shares(scores: NDArray[Any]) -> bool:
    return not ((scores < -_ROUNDING) | (scores > 1 + _ROUNDING)).any()


def are_probabilities(scores: NDArray[Any]) -> bool:
    rows = scores[~np.isnan(scores).any(axis=1)]
    return are_shares(rows) and bool(np.allclose(rows.sum(axis=1), 1, atol=1e-2))


def score_columns(
    scale: ScoreScale,
    scores: NDArray[Any],
    labels: NDArray[np.int32] | None,
    predicted: NDArray[np.integer],
    kept: int | None,
) -> Columns:
    """The columns that `read_scores` needs. `kept` is the class whose scores to keep as `score`."""
    if scores.shape[1] <= 2:
        return {"score": _binary_score(scale, _floats(scores), kept)}
    scores = np.where((predicted == NO_ANSWER)[:, None], np.nan, _by_class(scale, scores))
    rows, classes = np.arange(len(scores)), scores.shape[1]
    columns = {"prediction_score": scores[rows, predicted], "ranks_first": scores.argmax(axis=1) == predicted}
    if kept is not None:
        columns["score"] = scores[:, kept]
    if scale != "margin" and labels is not None:
        columns["label_probability"] = of_labels(scores, labels)
    if classes <= _MOST_RANKED_CLASSES:
        columns |= {f"score {code}": column for code, column in enumerate(np.ascontiguousarray(scores.T))}
    return columns


def of_labels(scores: NDArray[np.floating], labels: NDArray[np.int32]) -> NDArray[np.floating]:
    """Each row's score for its label, and 0 for a label that is no class."""
    classes = scores.shape[1]
    return np.asarray(scores[np.arange(len(scores)), labels.clip(max=classes - 1)] * (labels < classes))


def all_scores(scale: ScoreScale, scores: NDArray[Any]) -> Columns:
    """For `read_all_scores`, where there are too many classes for a column of each."""
    is_needed = scores.shape[1] > _MOST_RANKED_CLASSES
    return {"scores": _by_class(scale, scores).astype(np.float32)} if is_needed else {}


def runner_up_columns(scale: ScoreScale, scores: NDArray[Any], positive: int) -> Columns:
    """For three or more classes: what is predicted where the positive class is not above the threshold."""
    others = np.delete(np.arange(scores.shape[1], dtype=np.int32), positive)
    best = others[scores[:, others].argmax(axis=1)]
    return {"runner_up": best, "runner_up_score": _by_class(scale, scores)[np.arange(len(best)), best]}


def cut_at(threshold: float, rows: Classified, scored: ScoredRows) -> Classified:
    """The rows as a threshold predicts them. It cuts the very numbers that the curves show, so the two agree."""
    scores, positive = rows.scores, rows.scored_class
    assert scores
    assert scores.positive is not None
    is_above = by_threshold(scores.positive[:, None], threshold)
    if scores.of_prediction is None:
        predictions = recoded(is_above, [1 - positive, positive])
    else:
        predictions = np.where(is_above == 0, scored.numbers("runner_up"), recoded(is_above, [positive, positive]))
        of_prediction = np.where(is_above == 0, scored.numbers("runner_up_score"), scores.positive)
        scores = replace(scores, of_prediction=of_prediction)
    return replace(rows, predictions=predictions, correct=rows.labels == predictions, scores=scores)


def read_scores(rows: ScoredRows, plan: TaskPlan, predictions: NDArray[np.int32], kept: int) -> Scores | None:
    """`kept` is the class that the scores of a binary classifier are to speak for."""
    scale = plan.score_scale
    if scale is None:
        return None
    if "prediction_score" not in rows:
        return _binary_scores(rows.numbers("score"), plan, predictions, kept)
    # A three-class SVM may give a margin for each pair of classes, which is also three.
    if scale == "margin" and rows.numbers("ranks_first")[predictions != NO_ANSWER].mean() < _LEAST_AGREEMENT:
        return None
    only_rank = scale == "margin" or plan.doubts_scale
    return Scores(
        scale="margin" if only_rank else "probability",
        positive=rows.numbers("score") if "score" in rows else None,
        of_label=None if only_rank else rows.numbers("label_probability"),
        of_class=_class_reader(rows, len(plan.classes)) if "score 0" in rows else None,
        of_prediction=rows.numbers("prediction_score"),
    )


def _class_reader(rows: ScoredRows, classes: int) -> Callable[[int], NDArray[np.floating]]:
    def read(code: int) -> NDArray[np.floating]:
        return rows.numbers(f"score {code}")

    return cache(read) if rows.has_slices and len(rows) * classes <= _MOST_SCORES_KEPT else read


def scores_for(model: Classified, baseline: Classified, codes: list[int]) -> Scores | None:
    """The baseline's, whose classes have those `codes` in the model. None unless they have the same classes."""
    scores, count = baseline.scores, model.known or len(model.spellings)
    if scores is None or sorted(codes[: baseline.known or None]) != list(range(count)):
        return None
    if count == 2:
        return scores if codes[baseline.scored_class] == model.scored_class else _for_the_other_class(scores)
    of_class = scores.of_class
    return replace(scores, of_class=(lambda code: of_class(codes.index(code))) if of_class else None)


@np.errstate(over="ignore")
def score_changes(
    model: Classified, baseline: Classified, codes: list[int], scored: ScoredRows, others: ScoredRows | None
) -> NDArray[np.float32] | None:
    """None unless both give probabilities of the same classes. The baseline's have those `codes` in the model."""
    own, other = model.scores, scores_for(model, baseline, codes)
    if own is None or other is None or "margin" in (own.scale, other.scale):
        return None
    if own.of_prediction is None:
        ours, theirs = (probabilities(np.asarray(each.positive), each.scale) for each in (own, other))
        return np.asarray(np.fmin(np.abs(ours - theirs), 1), np.float32)
    if others is None or ("scores" not in scored and "score 0" not in scored):
        return None
    order = np.argsort(codes[: baseline.known])
    blocks = ([read_all_scores(rows, model.known, place) for rows in (scored, others)] for place in scored.places())
    return np.concatenate([probability_change(ours, theirs[:, order]) for ours, theirs in blocks])


def read_all_scores(rows: ScoredRows, classes: int, place: slice) -> NDArray[np.floating]:
    """Of three or more classes, as `[rows, classes]`. Logits have been through a softmax."""
    if "score 0" in rows:
        return np.column_stack([rows.block(f"score {code}", place) for code in range(classes)])
    return rows.block("scores", place)


def column_scores(values: NDArray[np.floating], predictions: NDArray[np.int32], model: Classified) -> Scores | None:
    """The scores in `baseline_score_column`. Read upside down, they would make any baseline easy to beat."""
    positive = model.positive
    if positive is None and (model.known or len(model.spellings)) != 2:
        return None
    scores = Scores("probability" if are_shares(values) else "margin", values)
    kept = model.scored_class
    shows_direction = 0 < np.count_nonzero(predictions == kept) < len(predictions)
    if positive is None and shows_direction:
        return _for_the_other_class(scores) if _point_away(scores, predictions, kept) else scores
    hint = f"Give the scores of the positive class, and name that class in {blamed('positive_class')}."
    if positive is None:
        raise GenscoreError("invalid_request", "It is not clear whose scores baseline_score_column holds.", hint)
    if shows_direction and _point_away(scores, predictions, kept):
        detail = "The scores in baseline_score_column are lower where baseline_column predicts the positive class."
        raise GenscoreError("invalid_request", detail, hint)
    return scores


def _for_the_other_class(scores: Scores) -> Scores:
    assert scores.positive is not None
    return replace(scores, positive=opposite(scores.scale, scores.positive))


def _binary_score(scale: ScoreScale, scores: NDArray[np.floating], kept: int | None) -> NDArray[np.floating]:
    """A logit stays one, since a sigmoid would round the most confident rows into ties."""
    kept = 1 if kept is None else kept
    if scores.shape[1] == 1:
        return scores[:, 0] if kept else opposite(scale, scores[:, 0])
    if scale == "probability":
        return np.ascontiguousarray(scores[:, kept])
    with np.errstate(invalid="ignore"):
        difference = scores[:, kept] - scores[:, 1 - kept]
    return difference / 2 if scale == "margin" else difference  # exporters write a margin m as the pair -m, m


def _binary_scores(values: NDArray[np.floating], plan: TaskPlan, predictions: NDArray[np.int32], kept: int) -> Scores:
    assert plan.score_scale
    scale = plan.score_scale if plan.score_scale != "probability" or are_shares(values) else "margin"
    scores = Scores("margin" if plan.doubts_scale else scale, values)
    must_check = plan.reads_label and (scale != "probability" or plan.own_classes is None)
    return _for_the_other_class(scores) if must_check and _point_away(scores, predictions, kept) else scores


def _point_away(scores: Scores, predictions: NDArray[np.int32], kept: int) -> bool:
    """Whether the scores are lower where the model itself predicts the class `kept`. The truth has no say in it."""
    values = scores.positive
    assert values is not None
    finite = np.isfinite(values)
    inside, outside = values[finite & (predictions == kept)], values[finite & (predictions != kept)]
    if len(inside) and len(outside):
        return bool(np.median(inside) < np.median(outside))
    if scores.scale == "logit" or not finite.any():  # a network may cut its logits anywhere
        return False
    boundary = 0.5 if scores.scale == "probability" else 0
    return bool(np.median(inside) < boundary if len(inside) else np.median(outside) > boundary)


def _floats(scores: NDArray[Any]) -> NDArray[np.floating]:
    return scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)


def _by_class(scale: ScoreScale, scores: NDArray[Any]) -> NDArray[np.floating]:
    """The scores of three or more classes. One class's logit says nothing without the others."""
    return _softmax(_floats(scores)) if scale == "logit" else _floats(scores)


def _softmax(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    """In double precision, or confident rows would be rounded into ties."""
    logits = np.minimum(logits, np.finfo(logits.dtype).max)  # infinity less itself would be NaN
    with np.errstate(invalid="ignore", over="ignore"):
        powers = np.exp(logits - logits.max(axis=1, keepdims=True), dtype=np.float64)
        return np.asarray(powers / powers.sum(axis=1, keepdims=True))
