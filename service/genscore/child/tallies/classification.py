"""Counts by class, and which classes were taken for which."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.outcomes import Outcomes
from genscore.child.row_columns import NO_ANSWER
from genscore.child.tallies.counts import counts_by_code
from genscore.contract.measurement import ClassCount, ClassCounts
from genscore_schemas.report import Mistake

_MOST_CLASSES_IN_A_MATRIX = 50
_MOST_CONFUSED = 20


def class_counts(outcomes: Outcomes, groups: NDArray[np.int32] | None, unknown: list[str]) -> ClassCounts:
    names = outcomes.class_names or ()
    counts = counts_by_code(outcomes.labels, len(names), outcomes.correct, groups)
    # Only the pairs that occur are counted: a full matrix would take gigabytes for 20,000 classes.
    mistaken = ~outcomes.correct & (outcomes.predictions != NO_ANSWER)
    pairs = outcomes.labels[mistaken].astype(np.int64) << 32 | outcomes.predictions[mistaken]
    pairs, rows = np.unique(pairs, return_counts=True)
    labels, predictions = np.divmod(pairs, 2**32)
    wrongly_predicted = np.bincount(predictions, rows, len(names)).astype(int).tolist()
    confusion = None
    if len(names) <= _MOST_CLASSES_IN_A_MATRIX:
        matrix = np.diag([count.correct for count in counts])
        matrix[labels, predictions] = rows
        confusion = matrix.tolist()
    classes = [
        ClassCount(label=name, predicted=count.correct + wrongly, **dict(count))
        for name, wrongly, count in zip(names, wrongly_predicted, counts, strict=True)
    ]
    return ClassCounts(
        classes=classes,
        confusion=confusion,
        most_confused=[
            Mistake(label=names[labels[pair]], prediction=names[predictions[pair]], rows=rows[pair])
            for pair in np.argsort(-rows, kind="stable")[:_MOST_CONFUSED]
        ],
        top_k_correct=None if outcomes.in_top_k is None else np.count_nonzero(outcomes.in_top_k),
        # A baseline's column may predict a label that the model lacks, or a class that is no label.
        unknown_labels=[each.label for each in classes if each.label in unknown and each.rows and not each.predicted],
    )
