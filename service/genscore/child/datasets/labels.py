"""Check that each row has exactly one label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets.cells import CellError, categories, first
from genscore.child.datasets.interface import Categories

_ONE_ONLY = "Several targets or several labels per row are not supported: evaluate one at a time."


def classes(labels: Categories) -> Categories:
    """A mark such as NA passes, since it may be the name of a class."""
    blank = [code for code, value in enumerate(labels.values) if not value.strip()]
    if blank:
        raise _missing(int(np.isin(labels.codes, blank).argmax()))
    return labels


def targets(values: NDArray[Any]) -> NDArray[np.float64]:
    numbers = values.astype(np.float64)
    if (index := first(~np.isfinite(numbers))) is not None:
        raise _missing(index, "missing" if np.isnan(numbers[index]) else "infinite")
    return numbers


def from_one_hot(values: NDArray[Any], width: int, numeric: bool) -> Categories:
    if numeric or not width:
        raise CellError(0, f"it holds {width} targets per row", _ONE_ONLY, "dataset_unreadable")
    rows = values.astype(np.float64).reshape(-1, width)
    marked = np.count_nonzero(rows, axis=1)
    if (row := first((marked > 1) | ((marked == 1) & (rows.max(axis=1) != 1)))) is not None:
        raise CellError(row * width, f"its {width} values are not a one-hot label", _ONE_ONLY, "dataset_unreadable")
    if (row := first(marked == 0)) is not None:
        raise _missing(row * width, "all zeros")
    return categories(rows.argmax(axis=1))


def _missing(index: int, state: str = "empty") -> CellError:
    return CellError(index, f"the label is {state}", "Give the row its label, or remove the row.", "label_missing")
