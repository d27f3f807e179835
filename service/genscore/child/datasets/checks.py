"""Check values on their way into a batch: a cast may only round decimals, and each row must have one label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets.cells import CellError, categories, first
from genscore.child.datasets.interface import Categories

_EXACT_IN_FLOAT64 = 2**53
_ONE_ONLY = "Several targets or several labels per row are not supported: evaluate one at a time."


def safe_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Every integer in this range survives both float64 and `dtype`."""
    if dtype.kind == "f":
        bound = min(2 ** (np.finfo(dtype).nmant + 1), _EXACT_IN_FLOAT64 - 1)
        return -bound, bound
    low, high = _integer_range(dtype)
    return max(low, 1 - _EXACT_IN_FLOAT64), min(high, _EXACT_IN_FLOAT64 - 1)


def _integer_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """`values` is flat; if it holds objects, they are integers and NaN."""
    widens = values.itemsize < dtype.itemsize and np.can_cast(values.dtype, dtype)
    if values.dtype == dtype or values.dtype.kind == "b" or widens:
        return values.astype(dtype, copy=False)
    with np.errstate(all="ignore"):
        return _to_float(values, dtype) if dtype.kind == "f" else _to_integer(values, dtype)


def _to_float(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    result = values.astype(dtype)
    large = np.flatnonzero(np.abs(result) >= safe_range(dtype)[1])
    if (index := first(np.isinf(result[large]) & (np.abs(values[large]) != np.inf))) is not None:
        raise CellError(
            int(large[index]),
            f"{values[large[index]]} is too large for the model's {dtype} input",
            "Correct the cell, or scale the column as in training.",
        )
    # Python compares an integer with a float exactly; numpy would round the integer first.
    if values.dtype.kind != "f" and (index := first(result[large].astype(object) != values[large])) is not None:
        at = int(large[index])
        raise CellError(
            at,
            f"the integer {values[at]} would become {int(result[at])} in the model's {dtype} input",
            f"If it is an identifier, leave it out with ignore. If rounding is fine, save the column as {dtype}.",
        )
    return result


def _to_integer(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    hint = "Correct the cell, or prepare the column as in training."
    if values.dtype.kind in "fO":
        if (index := first(values != values)) is not None:
            raise CellError(index, f"the value is missing, which the model's {dtype} input cannot express", hint)
        if values.dtype.kind == "f":
            values = values.astype(np.float64, copy=False)
            if (index := first(values != np.trunc(values))) is not None:
                raise CellError(index, f"{values[index]} is not a whole number, but the model takes {dtype}", hint)
    low, high = _integer_range(dtype)
    if (index := first((values < low) | (values >= high + 1))) is not None:
        raise CellError(index, f"{str(values[index]).removesuffix('.0')} does not fit the model's {dtype} input", hint)
    return values.astype(dtype)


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
