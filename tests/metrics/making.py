"""Rows, their sums and their checks, made from plain arrays."""

import numpy as np

from genscore.child.datasets import Categories
from genscore.child.outcomes import AnswerCells, Answers, Outcomes, Scores
from genscore.child.tallies.sums import sum_metrics
from genscore.contract.measurement import SliceCount
from genscore.metrics.sections import metrics_of
from genscore_schemas.options import Options
from tests.support.measurements import decide, measured, scored


def binary(labels, scores, scale="probability", positive=1):
    """`scores` are those of class 1, which is predicted above the middle of their scale."""
    labels, scores = np.asarray(labels, np.int32), np.asarray(scores, float)
    predictions = np.where(np.isnan(scores), -1, scores > (0.5 if scale == "probability" else 0)).astype(np.int32)
    return _classified(labels, predictions, 2, Scores(scale, scores), positive)


def multiclass(labels, probabilities):
    labels, count = np.asarray(labels, np.int32), probabilities.shape[1]
    predictions = probabilities.argmax(axis=1).astype(np.int32)
    of_label = probabilities[np.arange(len(labels)), labels]
    scores = Scores("probability", None, of_label, lambda number: probabilities[:, number])
    return _classified(labels, predictions, count, scores)


def _classified(labels, predictions, count, scores, positive=None):
    return Outcomes(
        labels=labels,
        predictions=predictions,
        correct=labels == predictions,
        answered=predictions >= 0,
        class_names=list(map(str, range(count))),
        own_classes=count,
        positive_class=positive,
        scores=scores,
    )


def regressor(labels, predictions, tolerance=1.0):
    labels, predictions = np.asarray(labels, float), np.asarray(predictions, float)
    correct = (abs(labels - predictions) <= tolerance).reshape(len(labels), -1).all(axis=1)
    return Outcomes(labels, predictions, correct, np.ones(len(labels), bool), tolerance=tolerance)


def tagger(labels, predictions):
    """Both are `[rows, tags]` of 0 and 1."""
    scored = np.full(len(labels), labels.shape[1])
    return _answered(labels, predictions, scored, labels & predictions, labels, predictions)


def segmenter(labels, predictions, classes):
    """Both are `[rows, positions]` of classes. A negative label is not scored."""
    is_label, is_predicted = ((each[..., None] == np.arange(classes)) for each in (labels, predictions))
    is_predicted &= labels[..., None] >= 0
    counts = (each.sum(axis=1) for each in (is_label & is_predicted, is_label, is_predicted))
    return _answered(labels, predictions, (labels >= 0).sum(axis=1), *counts)


def _answered(labels, predictions, scored, hits, labelled, predicted):
    rows, classes = np.nonzero(labelled + predicted)
    cells = AnswerCells(rows, classes, *(each[rows, classes] for each in (hits, labelled, predicted)))
    right = (labels == predictions).sum(axis=1)
    hashes = [np.array([hash(row.tobytes()) for row in each]) for each in (labels, predictions)]
    names = list(map(str, range(hits.shape[1])))
    answers = Answers(scored, right, lambda: iter([cells]))
    return Outcomes(*hashes, right == scored, scored >= 0, class_names=names, own_classes=len(names), answers=answers)


def summed(model, baseline=None, weights=None, groups=None, sites=None, task="classification", **options):
    slices = [] if sites is None else [Categories(sites, [f"site {code}" for code in range(sites.max() + 1)])]
    return sum_metrics(model, baseline, weights, groups, slices, Options(**options), task)


def metrics(model, baseline=None, weights=None, groups=None, task="classification", **options):
    return metrics_of(summed(model, baseline, weights, groups, task=task, **options).holdout, Options(**options))


def measurement_of(model, baseline=None, weights=None, groups=None, sites=None, task="classification", **options):
    sums = summed(model, baseline, weights, groups, sites, task, **options)
    slices = [
        SliceCount(column="site", value=f"site {code}", rows=part.rows, correct=0)
        for code, part in enumerate(sums.slices)
    ]
    return measured(scored(len(model.correct), int((~model.correct).sum())), sums=sums, slices=slices)


def check_of(condition, model, baseline=None, weights=None, groups=None, sites=None, task="classification", **options):
    measurement = measurement_of(model, baseline, weights, groups, sites, task, require=[condition], **options)
    (check,) = decide(measurement, Options(require=[condition], **options)).checks
    return check
