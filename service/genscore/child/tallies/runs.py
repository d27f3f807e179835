"""Notice wrong rows that follow each other, as overlapping windows do. The intervals assume that they do not."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Batch
from genscore.child.outcomes import Outcomes
from genscore.child.tallies.counts import counts_by_code
from genscore.contract.measurement import Runs

_RISK = 1e-4
_LEAST_CORRELATION = 0.1
_NEGLIGIBLE = 1e-30


def find_runs(outcomes: Outcomes) -> Runs | None:
    """Count the pairs of wrong rows that are neighbours within their class, against all orders of each class's rows."""
    wrong, classes = ~outcomes.correct, _classes(outcomes)
    counts = counts_by_code(classes, int(classes.max()) + 1, outcomes.correct, None)
    rows, wrong_rows = np.array([(count.rows, count.rows - count.correct) for count in counts]).T
    in_classes = wrong[np.argsort(classes, kind="stable")] if len(rows) > 2 else _by_two_classes(wrong, classes)
    are_neighbours = in_classes[1:] & in_classes[:-1]
    ends = np.cumsum(rows)
    are_neighbours[ends[(ends > 0) & (ends < len(wrong))] - 1] = False
    neighbours = int(np.count_nonzero(are_neighbours))
    expected = float((wrong_rows * (wrong_rows - 1) / rows.clip(min=1)).sum())
    # On a large holdout even a dependence too slight to matter is significant.
    if neighbours - expected <= _LEAST_CORRELATION * (wrong_rows.sum() - expected):
        return None
    if _chance_of_at_least(neighbours, rows.tolist(), wrong_rows.tolist()) > _RISK:
        return None
    return Runs(neighbours=neighbours, expected=expected)


def is_sorted(outcomes: Outcomes, batches: Iterable[Batch]) -> bool:
    """Whether the rows of each class are in the order of a feature, a score or a target. That too makes runs."""
    classes = _classes(outcomes)
    own_columns = [outcomes.scores.positive] if outcomes.scores else []
    if outcomes.tolerance is not None:
        own_columns += [outcomes.labels, outcomes.predictions]
    for column in own_columns:
        if column is not None and _moves_one_way(*_moves(column.reshape(len(column), -1), classes)):
            return True
    start, moves = 0, []
    for batch in batches:
        rows = len(batch.tensors[0])
        tables = [tensor.reshape(rows, -1) for tensor in batch.tensors if _is_table(tensor)]
        if not tables:
            return False
        moves.append(np.hstack([_moves(table, classes[start : start + rows]) for table in tables]))
        start += rows
    return _moves_one_way(*np.any(moves, axis=0))


def _classes(outcomes: Outcomes) -> NDArray[np.integer]:
    """Each row's class, in the smallest type, which sorts fastest. Other tasks have all rows in one."""
    if outcomes.class_names is None or outcomes.answers:
        return np.zeros(len(outcomes.correct), np.uint8)
    return outcomes.labels.astype(np.min_scalar_type(len(outcomes.class_names)))


def _by_two_classes(wrong: NDArray[np.bool_], classes: NDArray[np.integer]) -> NDArray[np.bool_]:
    return np.concatenate([wrong[classes == 0], wrong[classes == 1]])


def _chance_of_at_least(neighbours: int, rows: list[int], wrong_rows: list[int]) -> float:
    """The exact permutation test. In a class of n rows, w of them wrong, the number of pairs is hypergeometric."""
    chances, fewest = np.ones(1), 0
    for n, w in zip(rows, wrong_rows, strict=True):
        if w > 1:
            first = max(0, 2 * w - 1 - n)
            pairs = np.arange(first, w - 1)
            steps = np.log((w - 1.0 - pairs) * (w - pairs) / ((pairs + 1.0) * (n - 2 * w + 2 + pairs)))
            logarithms = np.append(0, steps.cumsum())
            of_class = np.exp(logarithms - logarithms.max())
            likely = np.flatnonzero(of_class > _NEGLIGIBLE)
            chances = np.convolve(chances, of_class[likely] / of_class.sum())
            fewest += first + int(likely[0])
    return float(chances[max(0, neighbours - fewest) :].sum())


def _is_table(tensor: NDArray[np.generic]) -> bool:
    """Pictures and lists of tokens have no order."""
    return tensor.ndim <= 2 and not isinstance(tensor.flat[0], np.ndarray)


def _moves(table: NDArray[np.generic], classes: NDArray[np.integer]) -> NDArray[np.bool_]:
    """For each column, whether it ever rises from one row of a class to the next, and whether it ever falls."""
    order = np.argsort(classes, kind="stable")
    same_class = np.diff(classes[order]) == 0
    earlier, later = table[order[:-1][same_class]], table[order[1:][same_class]]
    return np.array([np.greater(later, earlier).any(axis=0), np.less(later, earlier).any(axis=0)])


def _moves_one_way(rises: NDArray[np.bool_], falls: NDArray[np.bool_]) -> bool:
    return bool((rises != falls).any())
