"""Write models and data that live in memory to files, which is how the sandbox takes them."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from genscore.errors import GenscoreError, listed, quoted
from genscore_schemas.options import Options


@runtime_checkable
class ModelProto(Protocol):
    """An `onnx.ModelProto`."""

    def SerializeToString(self) -> bytes: ...  # noqa: N802


class Frame(Protocol):
    """A data frame of pandas, polars or pyarrow."""

    @property
    def columns(self) -> Any: ...


Model: TypeAlias = str | os.PathLike[str] | ModelProto | bytes
Data: TypeAlias = str | os.PathLike[str] | Frame | Mapping[str, Any] | tuple[Any, Any]


def model_path(model: Model, scratch: Path) -> Path:
    """The model's own path, or `scratch` once it is written there. The name of `scratch` is the model's role."""
    if isinstance(model, str | os.PathLike):
        return Path(model).expanduser()
    if not isinstance(model, bytes | ModelProto):
        raise GenscoreError(
            "model_unreadable",
            f"The {scratch.name} is a {type(model).__name__}, not an ONNX model.",
            "Export it to ONNX, and pass the file's path or the onnx.ModelProto.",
        )
    try:
        content = model if isinstance(model, bytes) else model.SerializeToString()
    except Exception as error:  # protobuf's builds raise different types for a message over 2 GB
        raise GenscoreError(
            "model_unreadable",
            f"The {scratch.name} cannot be serialized: {error}",
            "Save it with onnx.save(..., save_as_external_data=True), and pass the path.",
        ) from None
    scratch.write_bytes(content)
    return scratch


def data_path(data: Data, scratch: Path, options: Options) -> Path:
    """Like `model_path`. The `y` of an `(X, y)` pair is saved under the names that `label` or `labels` give."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser()
    if scratch.name == "images":
        detail = f"images is a {type(data).__name__}, not a path."
        raise GenscoreError("invalid_request", detail, "Pass the path of a zip or a folder of pictures.")
    try:
        if isinstance(data, tuple) and is_pair(data):
            _save_pair(data[0], _named_labels(data[1], options), scratch)
        elif isinstance(data, Mapping):
            _save_arrays(data, scratch)
        elif _is_frame(data):
            parquet.write_table(_table(data), scratch)
        else:
            raise TypeError(f"it is a {type(data).__name__}")
    except (TypeError, ValueError, OverflowError, RuntimeError) as error:  # Arrow's and torch's errors are among these
        raise GenscoreError(
            "dataset_unreadable",
            f"The {scratch.name} cannot be used: {'; '.join(map(str, error.args)).rstrip('.')}.",
            "Pass a path, a data frame, a dict of arrays or an (X, y) pair, with one type in each column.",
        ) from None
    return scratch


def is_pair(data: object) -> bool:
    return isinstance(data, tuple) and len(data) == 2


def column_names(values: Any) -> list[str]:
    """Those that a user gave to a data frame's columns. pandas and polars number the columns that have none."""
    if not _is_frame(values):
        return []
    names = list(map(str, values.column_names if isinstance(values, pa.Table | pa.RecordBatch) else values.columns))
    numbered = all(name in (str(position), f"column_{position}") for position, name in enumerate(names))
    return [] if numbered else names


def _named_labels(y: Any, options: Options) -> dict[str, Any]:
    """With `labels`, a column for each of them: a data frame's by their names, and an array's by position."""
    names = options.labels
    if not names:
        return {options.label or "label": y}
    array, own_names = _array(y, "y"), column_names(y)
    if own_names:
        if missing := [name for name in names if name not in own_names]:
            raise ValueError(f"y has no column {listed(missing)}, which labels names")
        return {name: array[:, own_names.index(name)] for name in names}
    if array.shape[1:] != (len(names),):
        raise ValueError(f"labels has {len(names)} names, so y needs as many columns, but its shape is {array.shape}")
    return dict(zip(names, array.T, strict=True))


def _save_pair(features: Any, labels: Mapping[str, Any], path: Path) -> None:
    if not _is_frame(features):
        arrays = features if isinstance(features, Mapping) else {"X": features}
        _refuse_labels_among(list(arrays), labels)
        _save_arrays({**arrays, **labels}, path)
        return
    table = _table(features)
    _refuse_labels_among(table.column_names, labels)
    for name, values in labels.items():
        column = _column(values, "y")
        if len(column) != table.num_rows:
            raise ValueError(f"X has {table.num_rows:,} rows, but y has {len(column):,}")
        table = table.append_column(name, column)
    parquet.write_table(table, path)


def _refuse_labels_among(names: Sequence[str], labels: Mapping[str, Any]) -> None:
    if both := [name for name in labels if name in names]:
        raise GenscoreError(
            "invalid_request",
            f"X holds {listed(both)}, which is what y would be called.",
            "Drop it from X if it is a label. If it is a feature, give y another name with the label option.",
        )


def _is_frame(value: object) -> bool:
    # Not `columns`: a pandas Series answers to any name in its index.
    return hasattr(type(value), "__arrow_c_stream__") and len(getattr(value, "shape", "..")) == 2


def _table(frame: Any) -> pa.Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return _pandas_table(frame.rename(columns=str))
    table = pa.table(frame)
    return table.cast(pa.schema(map(_storable, table.schema)))


def _pandas_table(frame: Any) -> pa.Table:
    """Arrow takes a cell that holds a list, but not one that holds a mask or a picture as an array."""
    deep = [name for name, cells in frame.items() if len(cells) and getattr(cells.iloc[0], "ndim", 0) > 1]
    table = pa.Table.from_pandas(frame.assign(**dict.fromkeys(deep, 0)), preserve_index=False)
    for name in deep:
        table = table.set_column(table.column_names.index(name), name, _column(frame[name], name))
    return table.replace_schema_metadata() if deep else table


def _storable(field: pa.Field) -> pa.Field:
    """Arrow cannot write polars's categories, a dictionary of string views, to Parquet."""
    if pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type):
        return field.with_type(pa.dictionary(field.type.index_type, pa.string()))
    return field


def _column(values: Any, name: str) -> pa.Array:
    """A table's column. A row with several values is a list."""
    if _is_ragged(values):
        return pa.array([row.tolist() if hasattr(row, "tolist") else row for row in _rows(values) or []])
    array = _array(values, name)
    column = pa.array(array.ravel())
    if array.shape[1:] != (1,):
        for size in reversed(array.shape[1:]):
            column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def _rows(values: Any) -> list[Any] | None:
    """The rows, if each is a sequence of its own, as in a list of lists or a column of arrays."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        values = values.to_numpy(zero_copy_only=False)
    elif len(getattr(values, "shape", ())) == 1:
        values = np.asarray(values)
    elif not isinstance(values, list | tuple):
        return None
    return list(values) if len(values) and isinstance(values[0], list | tuple | np.ndarray) else None


def _is_ragged(values: Any) -> bool:
    """Whether the rows differ in length, as lists of words or of their tags do."""
    return len({len(row) for row in _rows(values) or []}) > 1


def _save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    if any(map(_is_ragged, arrays.values())):  # which an npz file cannot hold
        parquet.write_table(pa.table({str(name): _column(values, name) for name, values in arrays.items()}), path)
        return
    # np.savez takes the names as keywords, and would mistake an array called "file" for its own argument.
    with ZipFile(path, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _array(values, name), allow_pickle=False)


def _array(values: Any, name: str) -> NDArray[Any]:
    """An array of numbers or of text. A missing value becomes NaN or "", which is an empty cell."""
    if np.ma.is_masked(values):
        values = values.tolist()
    if rows := _rows(values):
        values = rows
    array = np.asarray(values.toarray() if hasattr(values, "toarray") else values, order="C")
    if array.ndim == 0:
        raise TypeError(f"{quoted(name)} is a {type(values).__name__}, not an array")
    if array.dtype.kind not in "OT":
        return array
    cells = pa.array(array.ravel().tolist(), from_pandas=True)
    if pa.types.is_string(cells.type):
        return np.array(cells.fill_null("").to_pylist(), str).reshape(array.shape)
    typed: NDArray[Any] = cells.to_numpy(zero_copy_only=False)
    if typed.dtype.kind == "O":
        raise TypeError(f"{quoted(name)} is neither all numbers nor all text, in rows of one length")
    return typed.reshape(array.shape)
