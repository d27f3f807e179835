"""Which classes were taken for which, and whether that shows that the classes stand for other labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from genscore.child.row_columns import recoded
from genscore.child.tasks.classes import loose_key
from genscore.contract.measurement import ClassCount, ClassCounts, Relabelling
from genscore.metrics.class_rows import Classified
from genscore_schemas.report import Mistake

_MOST_CLASSES_IN_A_MATRIX = 50
_MOST_CONFUSED = 20
_MOST_ROWS = 50_000
_STANDARD_ERRORS = 3.5
_LEAST_GAIN = 0.05
_LEAST_RECALL_GAIN = 0.02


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


def better_classes(rows: Classified, renamable: Sequence[int]) -> Relabelling | None:
    """A label for each of the `renamable` classes that would get far more rows right, if there is one.

    Among many classes some relabelling always fits better, so it is found on half of the rows and judged on the rest.
    """
    if len(renamable) < 2:
        return None
    total = len(rows.labels)
    drawn = np.random.default_rng(0).choice(total, min(total, _MOST_ROWS), replace=False)
    labels, predictions = rows.labels[drawn], rows.predictions[drawn]
    half = len(drawn) // 2
    tried = best_labels(labels[:half], predictions[:half], renamable, len(rows.classes))
    # With a row or two of each class, one half says little of the other. A background class needs no search.
    shifts = [np.roll(np.arange(len(renamable)), by) for by in (1, -1)] if len(renamable) == len(rows.classes) else []
    shifts = [shift for shift in shifts if np.mean(recoded(predictions, shift) == labels) > 0.5]
    if _is_far_better(labels[half:], predictions[half:], recoded(predictions[half:], tried)):
        best = best_labels(labels, predictions, renamable, len(rows.classes))
    elif shifts and _is_far_better(labels, predictions, recoded(predictions, shifts[0])):
        best = shifts[0]
    else:
        return None
    correct = np.count_nonzero(recoded(rows.predictions, best) == rows.labels)
    return Relabelling(classes=[_as_label(rows, code) for code in best[renamable]], correct=correct)


def best_labels(
    labels: NDArray[np.int32], predictions: NDArray[np.int32], renamable: Sequence[int], classes: int
) -> NDArray[np.intp]:
    """For each predicted class its label, the commonest pairs first. The others share out the labels left over."""
    answered = predictions >= 0
    pairs, rows = np.unique(predictions[answered].astype(np.int64) * classes + labels[answered], return_counts=True)
    chosen: dict[int, int] = {}
    taken: set[int] = set()
    commonest_first = [divmod(pair, classes) for pair in pairs[np.argsort(-rows, kind="stable")].tolist()]
    for predicted, label in [*commonest_first, *((code, code) for code in renamable)]:
        if predicted not in chosen and label not in taken:
            chosen[predicted] = label
            taken.add(label)
    left_over = (code for code in count() if code not in taken)
    return np.array([chosen[code] if code in chosen else next(left_over) for code in range(classes)])


def gains_beyond_chance(gained: np.integer, lost: np.integer, standard_errors: float) -> bool:
    """McNemar's test in its normal form, for two readings of the same rows."""
    return bool(gained - lost > standard_errors * np.sqrt(gained + lost))


def _is_far_better(labels: NDArray[np.int32], before: NDArray[np.int32], after: NDArray[np.int32]) -> bool:
    gained, lost = (after == labels) & (before != labels), (before == labels) & (after != labels)
    gains, losses = np.count_nonzero(gained), np.count_nonzero(lost)
    is_sure = gains_beyond_chance(gains, losses, _STANDARD_ERRORS)
    # Two swapped classes of a hundred gain few rows, but most of the wrong ones.
    is_large = gains >= 2 * losses and gains - losses >= min(_LEAST_GAIN * len(labels), np.sum(before != labels) / 2)
    # A threshold set to catch a rare class also gets many rows wrong, but swapping its classes lowers their recalls.
    class_rows = np.bincount(labels)[labels]
    recall_gain = (gained / class_rows).sum() - (lost / class_rows).sum()
    return bool(is_sure and is_large and recall_gain > _LEAST_RECALL_GAIN)


def _as_label(rows: Classified, code: int) -> str:
    """A class as the dataset spells it: by its name, unless the labels are positions."""
    name, spelling = rows.classes[code], rows.spellings[code]
    return name if spelling in (name, loose_key(name)) else str(spelling)
