"""Rows, their sums and their checks, made from plain arrays."""

from dataclasses import replace

import numpy as np

from genscore.child.counting import sum_metrics
from genscore.child.datasets import Categories
from genscore.child.tasks import open_task
from genscore.contract.measurement import SliceCount
from genscore.contract.plan import TaskPlan
from genscore.metrics.class_rows import Answered, Cells, Classified, ClassTotals, Scores
from genscore.metrics.entities import count_entities, types_of
from genscore.metrics.ranking import Ranked
from genscore.metrics.regression import Regressed
from genscore.metrics.similarity import Similar
from genscore.report.metric_values import metrics_of
from genscore_schemas.options import Options
from tests.support.measurements import decide, measured, scored


def binary(labels, scores, scale="probability", positive=1):
    """`scores` are those of class 1, which is predicted above the middle of their scale."""
    labels, scores = np.asarray(labels, np.int32), np.asarray(scores, float)
    predictions = np.where(np.isnan(scores), -1, scores > (0.5 if scale == "probability" else 0)).astype(np.int32)
    return Classified.of(labels, predictions, scores, scale, positive=positive)


def multiclass(labels, probabilities):
    labels, classes = np.asarray(labels, np.int32), list(map(str, range(probabilities.shape[1])))
    of_label = probabilities[np.arange(len(labels)), labels]
    scores = Scores("probability", None, of_label, lambda number: probabilities[:, number])
    return replace(Classified.of(labels, probabilities.argmax(axis=1), classes=classes, positive=None), scores=scores)


def regressor(labels, predictions, tolerance=1.0):
    labels, predictions = (np.asarray(each, float).reshape(len(labels), -1) for each in (labels, predictions))
    correct = (abs(labels - predictions) <= tolerance).all(axis=1)
    return Regressed(labels=labels, predictions=predictions, correct=correct, tolerance=tolerance)


def tagger(labels, predictions):
    """Both are `[rows, tags]` of 0 and 1."""
    scored = np.full(len(labels), labels.shape[1])
    return _answered(labels, predictions, scored, [labels & predictions, labels, predictions], are_tags=True)


def segmenter(labels, predictions, classes):
    """Both are `[rows, positions]` of classes. A negative label is not scored."""
    is_label, is_predicted = ((each[..., None] == np.arange(classes)) for each in (labels, predictions))
    is_predicted &= labels[..., None] >= 0
    counts = [each.sum(axis=1) for each in (is_label & is_predicted, is_label, is_predicted)]
    return _answered(labels, predictions, (labels >= 0).sum(axis=1), counts, are_tags=False)


def _answered(labels, predictions, scored, counts, are_tags):
    rows, classes = np.nonzero(counts[1] + counts[2])
    right = (labels == predictions).sum(axis=1)
    hashes = [np.array([hash(row.tobytes()) for row in each]) for each in (labels, predictions)]
    return Answered(
        labels=hashes[0],
        predictions=hashes[1],
        correct=right == scored,
        classes=list(map(str, range(counts[0].shape[1]))),
        known=counts[0].shape[1],
        scored=scored,
        right=right,
        has_nan=scored < 0,
        differing=scored - right,
        cells=Cells(
            np.bincount(rows, minlength=len(labels)), classes, ClassTotals(*(n[rows, classes] for n in counts))
        ),
        are_tags=are_tags,
    )


def entity_tagger(labels, predictions, tags):
    """Both are `[rows, words]` of places in `tags`."""
    counts = count_entities(tags, labels, predictions)
    rows, types = np.nonzero(counts.labelled + counts.predicted)
    cells = Cells(np.bincount(rows, minlength=len(labels)), types, ClassTotals(*(n[rows, types] for n in counts)))
    return replace(segmenter(labels, predictions, len(tags)), entities=cells, entity_types=types_of(tags))


def task_of(rows):
    if isinstance(rows, Ranked | Similar):
        return "ranking" if isinstance(rows, Ranked) else "similarity"
    if isinstance(rows, Answered):
        return "multilabel" if rows.are_tags else "per_position"
    return "regression" if isinstance(rows, Regressed) else "classification"


def summed(model, baseline=None, weights=None, groups=None, sites=None, **options):
    has_targets = model.labels.ndim == 2 and model.labels.shape[1] > 1
    targets = list(map(str, range(model.labels.shape[1]))) if has_targets else None
    task = open_task(TaskPlan(name=task_of(model), prediction="", output="y", targets=targets), Options(**options))
    changed = None if baseline is None else task.changed(baseline, model)
    model = replace(model, weights=weights, groups=groups, changed=changed)
    baseline = None if baseline is None else replace(baseline, weights=weights, groups=groups)
    slices = [] if sites is None else [Categories(sites, [f"site {code}" for code in range(sites.max() + 1)])]
    return sum_metrics(task, model, baseline, slices)


def metrics(model, baseline=None, weights=None, groups=None, **options):
    return metrics_of(summed(model, baseline, weights, groups, **options).holdout, Options(**options))


def measurement_of(model, baseline=None, weights=None, groups=None, sites=None, **options):
    sums = summed(model, baseline, weights, groups, sites, **options)
    slices = [
        SliceCount(column="site", value=f"site {code}", rows=part.rows, correct=0)
        for code, part in enumerate(sums.slices)
    ]
    size = None if groups is None else len(groups) / len(np.unique(groups))
    return measured(scored(len(model), int((~model.correct).sum()), group_size=size), sums=sums, slices=slices)


def check_of(condition, model, baseline=None, weights=None, groups=None, sites=None, **options):
    measurement = measurement_of(model, baseline, weights, groups, sites, require=[condition], **options)
    (check,) = decide(measurement, Options(require=[condition], **options)).checks
    return check
