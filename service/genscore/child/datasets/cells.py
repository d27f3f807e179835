"""Read a column's flat cells as numbers or as text."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import numerals
from genscore.child.datasets.blocks import Cells
from genscore.child.datasets.interface import Categories
from genscore.child.datasets.numerals import Mark
from genscore.errors import blamed, quoted
from genscore_schemas.problem import Code

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
MATRIX_TYPES = frozenset(
    {pa.float32(), pa.float64(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32()}
)
"""Arrow joins these into one matrix without loss, as long as the values are below 2**53."""
_NUMBER_HINT = (
    f"Correct the cell, or leave the column out with {blamed('ignore')}. Plain numbers such as 1234.5 always work. "
    "If the model learned a category by its codes, as LightGBM does, save those codes (`.cat.codes` in pandas)."
)


class CellError(Exception):
    """A cell that cannot be used. `index` counts within the array that the raising function was given."""

    def __init__(self, index: int, reason: str, hint: str, code: Code = "input_mismatch") -> None:
        super().__init__(reason)
        self.index, self.reason, self.hint, self.code = index, reason, hint, code


def first(mask: NDArray[np.bool_]) -> int | None:
    return int(mask.argmax()) if mask.any() else None


def objects(values: Sequence[object]) -> NDArray[np.object_]:
    """One element for each value, even if the values are lists."""
    return np.fromiter(values, object, len(values))


def arrow_text(values: Iterable[str]) -> pa.Array:
    """JSON can spell half a character, which Arrow would not take."""
    return pa.array([value.encode(errors="replace") for value in values], pa.string())


def to_numpy(array: pa.Array) -> NDArray[Any]:
    """Of numbers or truth values; nulls become NaN."""
    if pa.types.is_boolean(array.type):
        array = array.cast(pa.uint8())
    if array.null_count:
        array = array.cast(pa.float64(), safe=False)
    return np.asarray(array)


def written_text(cells: Cells) -> pa.Array | None:
    """The cells that hold text, or None if the column's type rules that out."""
    if isinstance(cells, np.ndarray):
        return arrow_text(cell for cell in cells.flat if isinstance(cell, str)) if cells.dtype.kind in "OU" else None
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    return _plain(cells).cast(pa.string()) if kind in TEXT_TYPES else None


def numbers(cells: Cells, mark: Mark | None, points_may_group: bool, notation: str = "") -> NDArray[Any]:
    """Flat cells as numbers. Integers stay exact: as Python objects, if NaN stands among them."""
    parse = partial(numerals.parse, mark=mark, points_may_group=points_may_group, notation=notation)
    if isinstance(cells, np.ndarray):
        return cells if cells.dtype.kind in "biuf" else _parsed(cells.tolist(), parse)
    cells = _plain(cells)
    if pa.types.is_decimal(cells.type):
        return to_numpy(cells.cast(pa.string()).cast(pa.float64() if cells.type.scale else pa.int64()))
    if pa.types.is_integer(cells.type) and cells.null_count:
        return _parsed(cells.to_pylist(), parse)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
        return to_numpy(cells)
    points_are_decimal = mark == "." or (mark is None and not points_may_group)
    if cells.type in TEXT_TYPES and points_are_decimal and (decimals := _plain_decimals(cells)) is not None:
        return decimals
    distinct = categories(cells)
    try:
        return np.take(_parsed(distinct.values, parse), distinct.codes)
    except CellError as error:
        error.index = int(np.argmax(distinct.codes == error.index))
        raise


def _plain_decimals(text: pa.Array) -> NDArray[np.float64] | None:
    """The fast way for text that Arrow can read. Whole numbers are left to `_parsed`, which keeps them exact."""
    with suppress(pa.ArrowInvalid):
        values = to_numpy(text.cast(pa.float64()))
        if np.isfinite(values).all() and (values != np.trunc(values)).any():
            return values
    return None


def _parsed(cells: Sequence[object], parse: Callable[[str], float]) -> NDArray[Any]:
    values = [cell if type(cell) is float else _number(index, cell, parse) for index, cell in enumerate(cells)]
    if any(isinstance(value, float) and value == value for value in values):
        return np.array(values, np.float64)
    return objects(values)


def _number(index: int, cell: object, parse: Callable[[str], float]) -> float:
    if isinstance(cell, int) and cell.bit_length() <= 64:
        return int(cell)
    text = _spelled(index, cell)
    try:
        return parse(text)
    except ValueError as reason:
        raise CellError(index, f"{quoted(text)} {reason}", _NUMBER_HINT) from None


def categories(cells: Cells) -> Categories:
    """Flat cells as text, numbered in the order of their first appearance."""
    cells = _integers_in_arrow(cells)
    if isinstance(cells, np.ndarray) and cells.dtype.kind != "O":
        distinct, codes = np.unique(cells, return_inverse=True)
        return merged(codes, [_spelled(0, value) for value in distinct])
    if isinstance(cells, np.ndarray):
        return categories(arrow_text(_spelled(index, cell) for index, cell in enumerate(cells)))
    cells = _plain(cells)
    if pa.types.is_floating(cells.type):
        return categories(to_numpy(cells))
    encoded = cells.dictionary_encode(null_encoding="encode")
    return merged(to_numpy(encoded.indices), [_spelled(0, value) for value in encoded.dictionary.to_pylist()])


def as_text(cells: Cells) -> pa.Array:
    """Flat cells as Arrow strings, spelled as in `categories`. It is the faster where few of them repeat."""
    cells = _integers_in_arrow(cells)
    if not isinstance(cells, np.ndarray) and (pa.types.is_integer(cells.type) or cells.type in TEXT_TYPES):
        return cells.cast(pa.string()).fill_null("")
    text = categories(cells)
    return arrow_text(text.values).take(text.codes)


def _integers_in_arrow(cells: Cells) -> Cells:
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "iu":
        return pa.array(cells.astype(cells.dtype.newbyteorder("="), copy=False))
    return cells


def merged(codes: NDArray[np.integer], values: Sequence[str]) -> Categories:
    """Give values that are spelled alike one code."""
    distinct = {value: code for code, value in enumerate(dict.fromkeys(values))}
    if len(distinct) < len(values):
        codes = np.array([distinct[value] for value in values])[codes]
    return Categories(codes, list(distinct))


def _plain(cells: pa.Array) -> pa.Array:
    """Without its encoding, and with dates and times as text."""
    if isinstance(cells.type, pa.BaseExtensionType):
        return _plain(cells.storage)
    if pa.types.is_dictionary(cells.type):
        return _plain(_plain(cells.dictionary).take(cells.indices))
    if pa.types.is_nested(cells.type):
        raise _nested(0)
    if pa.types.is_timestamp(cells.type):
        # Naming a time zone needs a database that not every machine has.
        cells = cells.cast(pa.timestamp(cells.type.unit))
    if pa.types.is_duration(cells.type):
        # A bare count would pass for a number, in a unit that the writer chose.
        return pc.replace_substring_regex(cells.cast(pa.string()), "(.+)", rf"\1 {cells.type.unit}")
    if pa.types.is_temporal(cells.type) or pa.types.is_null(cells.type) or cells.type == pa.string_view():
        return cells.cast(pa.string())
    return cells


def _spelled(index: int, cell: object) -> str:
    """One spelling for 1 and 1.0, because a format may give either for the same cell."""
    if type(cell) is str:
        return cell
    if isinstance(cell, float | np.floating):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, list | dict | tuple):
        raise _nested(index)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    return "" if cell is None else str(cell)


def _nested(index: int) -> CellError:
    return CellError(
        index,
        "it holds a list or a record where one value is expected",
        f"Give each value a column of its own, or leave the column out with {blamed('ignore')}.",
    )
