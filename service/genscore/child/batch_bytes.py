"""A batch as bytes and back: an Arrow stream of one row, with a cell for each array, and the rest as JSON."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from genscore.child.datasets import Batch, Categories
from genscore.child.row_columns import to_numpy


def to_bytes(batch: Batch) -> bytes:
    """Without `locate`."""
    columns: list[pa.Array] = []

    def described(value: Any) -> Any:
        if isinstance(value, tuple):
            return {"each": list(map(described, value))}
        if isinstance(value, Categories):
            return {"codes": described(value.codes), "values": list(value.values)}
        if isinstance(value, np.ndarray):
            return described(pa.array(value.ravel())) | {"shape": value.shape}
        if isinstance(value, pa.Array):
            columns.append(pa.LargeListArray.from_arrays([0, len(value)], value))
            return {"column": len(columns) - 1}
        return value

    layout = {name: described(value) for name, value in vars(batch).items() if name != "locate"}
    table = pa.record_batch(columns, list(map(str, range(len(columns)))), metadata={"layout": json.dumps(layout)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write_batch(table)
    return bytes(sink.getvalue())


def fields_from(content: bytes) -> dict[str, Any]:
    """All of a `Batch` but `locate`."""
    table = pa.ipc.open_stream(content).read_next_batch()

    def restored(layout: Any) -> Any:
        match layout:
            case {"each": parts}:
                return tuple(map(restored, parts))
            case {"codes": codes, "values": values}:
                return Categories(restored(codes), values)
            case {"column": number, "shape": shape}:
                return np.require(to_numpy(table[number].flatten()).reshape(shape), requirements="W")
            case {"column": number}:
                return table[number].flatten()
        return layout

    return {name: restored(layout) for name, layout in json.loads(table.schema.metadata[b"layout"]).items()}
