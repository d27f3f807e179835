"""Cells that hold several values: lists, tensors, Spark's vectors, and lists that were written as text."""

import ast
import json
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import limits, numerals
from genscore.child.datasets.blocks import Cells
from genscore.child.datasets.cells import TEXT_TYPES, CellError, first, objects, to_numpy
from genscore.child.datasets.interface import Column

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_SPARK_VECTOR = pa.struct(
    {"type": pa.int64(), "size": pa.int64(), "indices": pa.list_(pa.int64()), "values": pa.list_(pa.float64())}
)
_SPARSE = 0
_SPARSE_AS_TEXT = re.compile(r"\s*\((\d{1,7}), ?\[([\d, ]*)\], ?\[([^\[\]]*)\]\)\s*")
_TOKEN = re.compile(r"""[\[\]]|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,\[\]]+""")
_NUMPY_SCALAR = r"np\.(?:float|u?int)\d+\(([^()]*)\)"
_FLAT_LIST = r"""^\s*\[\s*[^\s\[\]'"][^\[\]'"]*\]\s*$|^[-+.\d][-+.,\d eE]*$"""
_CALL = re.compile(r"(?s)\s*(?:array|tensor|DenseVector)\((\[.*\])[^\[\]]*\)\s*")
_UNBRACKETED = re.compile(r"\s*+[({]?[-+.\d][-+.,\s\deE]*+[)}]?\s*")
"""A tuple, an array of PostgreSQL, or bare numbers."""
_FEWEST_UNBRACKETED = 4
_FEWEST_BARE_INTEGERS = 64
"""A picture has as many pixels, while a text model may take a shorter run of codes as words."""
_MOST_AXES = 8


def shape_of(cells: Cells) -> tuple[int, ...]:
    """The shape of the first cell that holds a list; () if none does."""
    if isinstance(cells, np.ndarray):
        if vector := next(filter(_is_spark_record, cells), None):
            size = vector.get("size") if vector["type"] == _SPARSE else len(vector["values"])
            return (size,) if isinstance(size, int) else ()
        inner = next((cell for cell in cells if isinstance(cell, list)), None)
        return () if inner is None else (len(inner), *shape_of(objects(inner)))
    if isinstance(cells.type, pa.FixedShapeTensorType) and not _is_permuted(cells.type):
        return tuple(cells.type.shape)
    if cells.null_count == len(cells):
        return ()
    if _is_spark_vector(cells.type):
        return (int(_vector_sizes(_as_vectors(cells.drop_null()))[0]),)
    if not isinstance(cells.type, LIST_TYPES):
        return ()
    values = cells.drop_null()[0].values
    return (len(values), *shape_of(values))


def _is_permuted(tensor: pa.FixedShapeTensorType) -> bool:
    return bool(tensor.permutation) and tensor.permutation != sorted(tensor.permutation)


def innermost(cell: object) -> list[Any]:
    """The values in a cell, however deeply they are nested."""
    return [value for part in cell for value in innermost(part)] if isinstance(cell, list) else [cell]


def unpacked(cells: Cells, column: Column) -> Cells:
    """The cells of a column with a shape as real lists or arrays. The index of a `CellError` is the row."""
    if not column.shape:
        return cells
    if isinstance(cells, np.ndarray):
        is_mixed = cells.dtype.kind == "O"
        if is_mixed and any(map(_is_spark_record, cells)):
            return _dense(_from_records(cells), column.shape[0])
        return objects([parse(cell) if isinstance(cell, str) else cell for cell in cells]) if is_mixed else cells
    if _is_spark_vector(cells.type):
        return _dense(_as_vectors(cells), column.shape[0])
    return _parsed(cells.cast(pa.string())) if cells.type in TEXT_TYPES else cells


def flattened(cells: Cells, shape: tuple[int, ...]) -> Cells:
    """All values of all rows in one dimension. The index of a `CellError` is that of the row's first value."""
    if isinstance(cells, np.ndarray) and cells.ndim > 1:
        return cells.reshape(-1)
    if not isinstance(cells, np.ndarray) and isinstance(cells.type, pa.FixedShapeTensorType) and shape:
        return flattened(cells.storage, (math.prod(shape),))
    for depth, length in enumerate(shape):
        found = lengths(cells)
        if (index := first(found != length)) is not None:
            raise CellError(
                index * math.prod(shape[depth:]),
                f"it holds {_a_list(found[index])} where the first row has a list of {length}",
                "Pad the lists to one length, as in training.",
            )
        cells = joined(cells)
    return cells


def joined(cells: Cells) -> Cells:
    """The values of all the lists, one after the other."""
    if not isinstance(cells, np.ndarray):
        return pc.list_flatten(cells)
    return cells.reshape(-1) if cells.ndim > 1 else objects([value for cell in cells for value in cell])


def lengths(cells: Cells) -> NDArray[np.int64]:
    """Of each cell's list; -1 where there is none."""
    if isinstance(cells, np.ndarray):
        return np.array([len(cell) if isinstance(cell, list | np.ndarray) else -1 for cell in cells])
    if not isinstance(cells.type, LIST_TYPES):
        return np.full(len(cells), -1)
    return np.asarray(np.nan_to_num(to_numpy(pc.list_value_length(cells)), nan=-1), np.int64)


def _a_list(length: int) -> str:
    return f"a list of {length}" if length >= 0 else "no list"


def written_column(name: str, sample: Sequence[object]) -> Column | None:
    """The column as one of lists, if these first cells are lists that were written as text."""
    filled = [str(cell).strip() for cell in sample if cell is not None and str(cell).strip()]
    if not _are_unbracketed_lists(filled) and not (filled and all(map(_is_bracketed, filled))):
        return None
    longest, earliest = parse(max(filled, key=len)), parse(filled[0])
    if not longest or earliest is None:
        return None
    # numpy leaves out the middle of a long array. That is refused later, by its line.
    values = [value for value in innermost(longest) if value != "..."]
    are_numbers = numerals.all_numbers(values) and not re.search("['\"]", "".join(filled))
    return Column(name, shape_of(objects([earliest])), "numbers" if are_numbers else "text", ragged=True)


def _is_bracketed(text: str) -> bool:
    return (text[0], text[-1]) == ("[", "]") or bool(_SPARSE_AS_TEXT.fullmatch(text) or _CALL.fullmatch(text))


def _are_unbracketed_lists(texts: Sequence[str]) -> bool:
    """Without square brackets, a few numbers may as well be a code, a place or a sentence."""
    if not texts or not all(_UNBRACKETED.fullmatch(text) and not numerals.is_numeral(text) for text in texts):
        return False
    found = [parse(text) or [] for text in texts]
    are_tokens = bool(re.fullmatch(r"[\d\s,]+", "".join(texts)))
    fewest = _FEWEST_BARE_INTEGERS if are_tokens else _FEWEST_UNBRACKETED
    is_even = len(set(map(len, found))) == 1 and len(found[0]) >= fewest
    return is_even and numerals.all_numbers(found[0])


def parse(text: str) -> list[Any] | None:
    """A list as Python, JSON, numpy or Spark prints it, with its values as text. None if it is no such list."""
    if sparse := _SPARSE_AS_TEXT.fullmatch(text):
        return _filled_in(int(sparse[1]), re.findall(r"\d{1,8}", sparse[2]), sparse[3].replace(",", " ").split())
    if call := _CALL.fullmatch(text):
        text = call[1]
    elif _UNBRACKETED.fullmatch(text):
        text = f"[{text.strip().strip('(){}')}]"
    open_lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(re.sub(_NUMPY_SCALAR, r"\1", text)):
        if token == "[":
            open_lists[-1].append([])
            open_lists.append(open_lists[-1][-1])
        elif token == "]":
            open_lists.pop()
        else:
            open_lists[-1].append(_unquoted(token))
        if not 0 < len(open_lists) <= _MOST_AXES:
            return None
    found = open_lists[0]
    return found[0] if len(open_lists) == len(found) == 1 and isinstance(found[0], list) else None


def _filled_in(size: int, indices: Sequence[str], values: Sequence[str]) -> list[str] | None:
    if len(indices) != len(values) or any(int(index) >= size for index in indices):
        return None
    dense = ["0"] * size
    for index, value in zip(indices, values, strict=True):
        dense[int(index)] = value
    return dense


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[0] != token[-1]:
        return token
    if "\\" in token:
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError):
                return str(read(token))
    return token[1:-1]


def _parsed(text: pa.Array) -> Cells:
    """Arrow splits flat lists of bare values, such as embeddings, far faster than `parse`."""
    if pc.match_substring_regex(text, _FLAT_LIST).true_count < len(text):
        return objects([parse(cell or "") for cell in text.to_pylist()])
    if pc.match_substring(text, "np.").true_count:
        text = pc.replace_substring_regex(text, _NUMPY_SCALAR, r"\1")
    return pc.ascii_split_whitespace(pc.ascii_trim(pc.replace_substring(text, ",", " "), "[] \t\r\n"))


def _is_spark_vector(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.StructType) and _are_a_vectors_fields(kind.names)


def _is_spark_record(cell: object) -> bool:
    return isinstance(cell, dict) and _are_a_vectors_fields(cell) and isinstance(cell["values"], list)


def _are_a_vectors_fields(names: Iterable[str]) -> bool:
    """In JSON a dense vector has no size and no indices."""
    return {"type", "values"} <= set(names) <= set(_SPARK_VECTOR.names)


def _as_vectors(records: pa.StructArray) -> pa.StructArray:
    """With all four fields, in Spark's order."""
    found = dict(zip(records.type.names, records.flatten(), strict=True))
    fields = [found.get(field.name, pa.nulls(len(records))).cast(field.type) for field in _SPARK_VECTOR]
    return pa.StructArray.from_arrays(fields, _SPARK_VECTOR.names)


def _from_records(records: NDArray[np.object_]) -> pa.StructArray:
    """Spark writes NaN and the infinities as text."""
    vectors = []
    for row, record in enumerate(records):
        try:
            vector = record | {"values": list(map(float, record["values"]))} if _is_spark_record(record) else None
            vectors.append(pa.scalar(vector, _SPARK_VECTOR))
        except (TypeError, ValueError, OverflowError):
            raise CellError(row, "its vector holds something else than numbers", "Write the file again.") from None
    return pa.array(vectors, _SPARK_VECTOR)


def _vector_sizes(vectors: pa.StructArray) -> NDArray[np.int64]:
    """A sparse vector states its size, and a dense one lists every value. It is -1 where there is no vector."""
    kinds, sizes, _, values = vectors.flatten()
    stated = np.nan_to_num(to_numpy(sizes), nan=-1)
    return np.where(to_numpy(kinds) == _SPARSE, stated, lengths(values)).astype(np.int64)


def _dense(vectors: pa.StructArray, size: int) -> NDArray[np.float64]:
    """As `[rows, size]`, with 0 for what a sparse vector leaves out."""
    sizes = _vector_sizes(vectors)
    if (row := first(sizes != size)) is not None:
        reason = f"it holds {_a_list(sizes[row])} where the first row has a list of {size}"
        raise CellError(row, reason, "Give all vectors one size.")
    if not 0 <= 8 * size <= limits.MAX_ROW_BYTES:
        raise CellError(0, f"its vector has the size {size:,}", "Use fewer features.", "limit_exceeded")
    kinds, _, indices, values = vectors.flatten()
    counts, is_sparse = lengths(values), to_numpy(kinds) == _SPARSE
    damaged = "its sparse vector has indices that do not fit its values or its size"
    if (row := first((counts < 0) | (np.maximum(lengths(indices), 0) != counts * is_sparse))) is not None:
        raise CellError(row, damaged, "Write the file again.", "dataset_unreadable")
    rows = np.repeat(np.arange(len(vectors)), counts)
    positions = (np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]).astype(np.float64)
    positions[is_sparse[rows]] = to_numpy(joined(indices))
    if (index := first(~((positions >= 0) & (positions < size)))) is not None:
        raise CellError(int(rows[index]), damaged, "Write the file again.", "dataset_unreadable")
    dense = np.zeros((len(vectors), size))
    dense[rows, positions.astype(np.intp)] = to_numpy(joined(values))
    return dense
