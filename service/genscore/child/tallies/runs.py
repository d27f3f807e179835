"""Notice errors that follow each other, as those of overlapping windows do. The intervals assume that they do not."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.tallies.sorting import sorted_stretches
from genscore.contract.measurement import Runs

_RISK = 1e-4
_LEAST_CORRELATION = 0.1
_NEGLIGIBLE = 1e-30
_NORMAL_FROM_VARIANCE = 1000


def find_runs(
    errors: Sequence[NDArray[np.bool_]],
    classes: NDArray[np.integer],
    own_columns: Sequence[NDArray[Any]],
    read_features: Callable[[], Iterable[Sequence[NDArray[Any]]]],
) -> Runs | None:
    """Runs of any of these kinds of error, among rows of one class, that the order of the file does not explain.

    A file that is sorted by a feature, or by one of `own_columns`, has runs although its rows are independent.
    Runs are rare, so only then are the features read again.
    """
    order = np.argsort(classes, kind="stable")
    in_order = classes[order]
    starts = np.append(True, in_order[1:] != in_order[:-1])
    suspects = [wrong for wrong in (each[order] for each in errors) if runs_within(starts, wrong)]
    if not suspects:
        return None
    starts = sorted_stretches(classes, order, starts, own_columns, read_features())
    return next(filter(None, (runs_within(starts, wrong) for wrong in suspects)), None)


def runs_within(starts: NDArray[np.bool_], wrong: NDArray[np.bool_]) -> Runs | None:
    """Count the pairs of wrong rows that are neighbours in a stretch, against all orders of each stretch's rows."""
    firsts = np.flatnonzero(starts)
    rows = np.diff(firsts, append=len(wrong)).astype(float)
    wrong_rows = np.diff(np.flatnonzero(wrong).searchsorted(np.append(firsts, len(wrong)))).astype(float)
    neighbours = int(np.count_nonzero(wrong[1:] & wrong[:-1] & ~starts[1:]))
    expected = float((wrong_rows * (wrong_rows - 1) / rows).sum())
    # On a large holdout even a dependence too slight to matter is significant.
    if neighbours - expected <= _LEAST_CORRELATION * (wrong_rows.sum() - expected):
        return None
    if _chance_of_at_least(neighbours, expected, rows, wrong_rows) > _RISK:
        return None
    return Runs(neighbours=neighbours, expected=expected)


def _chance_of_at_least(
    neighbours: int, expected: float, rows: NDArray[np.float64], wrong_rows: NDArray[np.float64]
) -> float:
    """The permutation test. In a stretch of n rows, w of them wrong, the number of pairs is hypergeometric."""
    varies = (wrong_rows > 1) & (wrong_rows < rows)
    fewest = int((wrong_rows[~varies] - 1).clip(min=0).sum())
    n, w = rows[varies], wrong_rows[varies]
    variance = float((w * (w - 1) * (n - w) * (n - w + 1) / (n * n * (n - 1))).sum())
    if variance > _NORMAL_FROM_VARIANCE:
        return math.erfc((neighbours - expected) / math.sqrt(2 * variance)) / 2
    chances = np.ones(1)
    for size, wrong in zip(n.tolist(), w.tolist(), strict=True):
        first = max(0, 2 * wrong - 1 - size)
        pairs = np.arange(first, wrong - 1)
        steps = np.log((wrong - 1 - pairs) * (wrong - pairs) / ((pairs + 1) * (size - 2 * wrong + 2 + pairs)))
        logarithms = np.append(0, steps.cumsum())
        of_stretch = np.exp(logarithms - logarithms.max())
        chances = np.convolve(chances, of_stretch / of_stretch.sum())
        likely = np.flatnonzero(chances > _NEGLIGIBLE)
        chances = chances[likely[0] : likely[-1] + 1]
        fewest += int(first + likely[0])
    return float(chances[max(0, neighbours - fewest) :].sum())
