"""Write models and data that live in memory to files, which is how the sandbox takes them."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from genscore.errors import GenscoreError, quoted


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


def data_path(data: Data, scratch: Path, label: str) -> Path:
    """Like `model_path`. The `y` of an `(X, y)` pair is saved under the name `label`."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser()
    try:
        if isinstance(data, tuple) and len(data) == 2:
            _save_pair(data[0], data[1], scratch, label)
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


def _save_pair(features: Any, labels: Any, path: Path, label: str) -> None:
    if _is_frame(features):
        table = _table(features)
        _refuse_label_among(table.column_names, label)
        parquet.write_table(table.append_column(label, _label_column(labels, table.num_rows)), path)
    else:
        arrays = features if isinstance(features, Mapping) else {"X": features}
        _refuse_label_among(list(arrays), label)
        _save_arrays({**arrays, label: labels}, path)


def _refuse_label_among(names: list[str], label: str) -> None:
    if label in names:
        raise GenscoreError(
            "invalid_request",
            f"X holds {quoted(label)}, which is the name that y would get.",
            "Drop it from X if it is the label. If it is a feature, give y another name with the label option.",
        )


def _is_frame(value: object) -> bool:
    # Not `columns`: a pandas Series answers to any name in its index.
    return hasattr(type(value), "__arrow_c_stream__") and len(getattr(value, "shape", "..")) == 2


def _table(frame: Any) -> pa.Table:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(frame, pandas.DataFrame):
        return pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
    table = pa.table(frame)
    return table.cast(pa.schema(map(_storable, table.schema)))


def _storable(field: pa.Field) -> pa.Field:
    """Arrow cannot write polars's categories, a dictionary of string views, to Parquet."""
    if pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type):
        return field.with_type(pa.dictionary(field.type.index_type, pa.string()))
    return field


def _label_column(labels: Any, rows: int) -> pa.Array:
    array = _array(labels, "y")
    if array.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"X has {rows:,} rows, so y should have the shape ({rows},), not {array.shape}")
    return pa.array(array.reshape(rows))


def _save_arrays(arrays: Mapping[str, Any], path: Path) -> None:
    # np.savez takes the names as keywords, and would mistake an array called "file" for its own argument.
    with ZipFile(path, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, _array(values, name), allow_pickle=False)


def _array(values: Any, name: str) -> NDArray[Any]:
    """An array of numbers or of text. A missing value becomes NaN or "", which is an empty cell."""
    if np.ma.is_masked(values):
        values = values.tolist()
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
