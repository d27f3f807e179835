"""Counts by class, and which classes were taken for which."""

from dataclasses import replace

import numpy as np

from genscore.contract.measurement import ClassCount, ClassCounts
from genscore.metrics.class_rows import Classified
from genscore_schemas.report import Mistake

_MOST_CLASSES_IN_A_MATRIX = 50
_MOST_CONFUSED = 20


def class_counts(rows: Classified, unknown: list[str]) -> ClassCounts:
    rows, names = replace(rows, weights=None), rows.classes
    classes = [
        ClassCount(
            label=name,
            rows=labelled,
            correct=hits,
            predicted=predicted,
            effective_rows=None if rows.groups is None else units or None,
        )
        for name, units, hits, labelled, predicted in zip(names, rows.class_sizes.units, *rows.totals, strict=True)
    ]
    # Only the pairs that occur are counted: a full matrix would take gigabytes for 20,000 classes.
    mistaken = ~rows.correct & rows.answered
    pairs, counts = np.unique(
        rows.labels[mistaken].astype(np.int64) << 32 | rows.predictions[mistaken], return_counts=True
    )
    labels, predictions = np.divmod(pairs, 2**32)
    confusion = None
    if len(names) <= _MOST_CLASSES_IN_A_MATRIX:
        matrix = np.diag([each.correct for each in classes])
        matrix[labels, predictions] = counts
        confusion = matrix.tolist()
    return ClassCounts(
        classes=classes,
        confusion=confusion,
        most_confused=[
            Mistake(label=names[labels[pair]], prediction=names[predictions[pair]], rows=counts[pair])
            for pair in np.argsort(-counts, kind="stable")[:_MOST_CONFUSED]
        ],
        top_k_correct=None if rows.in_top_k is None else np.count_nonzero(rows.in_top_k),
        # A baseline's column may predict a label that the model lacks, or a class that is no label.
        unknown_labels=[each.label for each in classes if each.label in unknown and each.rows and not each.predicted],
    )
