"""Notice labels that number the tags, tokens' or pixels' classes in another order than the model does."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.row_columns import to_numpy
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.confusion import best_labels, gains_beyond_chance
from genscore.errors import GenscoreError, blamed, listed, private

MOST_PAIRS_IN_A_ROW = 256
_MOST_ROWS = 4000
_STANDARD_ERRORS = 3.5
_LEAST_RECALL_GAIN = 0.75
"""Summed over the classes. A model that mostly gives one answer gains rows under another label, but no recall."""


class _Pairs(NamedTuple):
    """A label and a prediction that met in a row."""

    rows: NDArray[np.intp]
    labels: NDArray[np.int32]
    predictions: NDArray[np.int32]


def pair_column(
    rows: int, row_of: NDArray[np.integer], labels: NDArray[np.integer], predictions: NDArray[np.integer]
) -> pa.Array:
    """For each of so many rows, its labels and predictions in turn. `row_of` is sorted."""
    ends = 2 * np.searchsorted(row_of, np.arange(rows + 1))
    pairs = np.column_stack([labels, predictions]).astype(np.int32)
    return pa.ListArray.from_arrays(ends.astype(np.int32), pairs.ravel())


def refuse_another_numbering(scored: ScoredRows, names: Sequence[str], numbers: Sequence[str]) -> None:
    """`numbers` has the label that each class was taken to stand for.

    Among many classes some numbering always fits better, so each half of the rows is judged by the other half's.
    """
    pairs, count = _read_pairs(scored), len(names)
    renumbered = np.empty_like(pairs.predictions)
    for half in (pairs.rows % 2 == 0, pairs.rows % 2 == 1):
        tried = best_labels(pairs.labels[~half], pairs.predictions[~half], range(count), count)
        renumbered[half] = tried[pairs.predictions[half]]
    if not _is_far_better(pairs, renumbered):
        return
    best = best_labels(pairs.labels, pairs.predictions, range(count), count)
    moved = [names[code] for code in range(count) if best[code] != code]
    raise GenscoreError(
        "class_mismatch",
        "The labels seem to number the classes in another order than the model: far more answers would be right if "
        f"its classes {listed(moved)} stood for other numbers.",
        f"Check the order in the dataset, and if it agrees, set {blamed('classes')}="
        f"{private(_as_option([numbers[code] for code in best]))}. "
        f"If the model is at fault, classes={_as_option(numbers)} scores it as it stands.",
    )


def _as_option(classes: Sequence[str]) -> str:
    return json.dumps(classes, separators=(",", ":"))


def _read_pairs(scored: ScoredRows) -> _Pairs:
    """Those of every so many rows of a long holdout."""
    step = 1 + len(scored) // _MOST_ROWS
    blocks = [
        column.take(np.arange(-place.start % step, len(column), step)) for place, column in scored.arrays("pairs")
    ]
    drawn = pa.concat_arrays(blocks)
    labels, predictions = to_numpy(drawn.flatten()).reshape(-1, 2).T
    return _Pairs(to_numpy(drawn.value_parent_indices())[::2], labels, predictions)


def _is_far_better(pairs: _Pairs, renumbered: NDArray[np.int32]) -> bool:
    gain = (renumbered == pairs.labels).astype(int) - (pairs.predictions == pairs.labels)
    by_row = np.bincount(pairs.rows, gain)  # the answers of one row are not independent
    better, worse = np.count_nonzero(by_row > 0), np.count_nonzero(by_row < 0)
    is_sure = gains_beyond_chance(better, worse, _STANDARD_ERRORS)
    is_large = np.count_nonzero(gain > 0) >= 2 * np.count_nonzero(gain < 0)
    recall_gain = (gain / np.bincount(pairs.labels)[pairs.labels]).sum()
    return bool(is_sure and is_large and recall_gain > _LEAST_RECALL_GAIN)
