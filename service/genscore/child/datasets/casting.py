"""Cast numbers to a model's type, refusing any change beyond the rounding of decimals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets.cells import CellError, first

_EXACT_IN_FLOAT64 = 2**53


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
