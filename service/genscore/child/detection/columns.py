"""Boxes and objects as columns of the scored rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from genscore.child.feeding.fingerprints import Hashes, combined, fingerprints
from genscore.child.runtime.runner import Results
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import spelling_hashes
from genscore.metrics.boxes import BOX, ByPicture


def boxes_of(results: Results) -> ByPicture:
    is_box = results["scores"] > 0
    boxes = np.empty(np.count_nonzero(is_box), BOX)
    for field, name in (("class", "classes"), ("score", "scores"), ("corners", "corners")):
        boxes[field] = results[name][is_box]
    return ByPicture(is_box.sum(axis=1), boxes)


def packed(values: ByPicture) -> pa.Array:
    """Each picture's records as bytes."""
    ends = np.append(0, values.per_row.cumsum()) * values.records.itemsize
    buffers = [None, pa.py_buffer(ends.astype(np.int64)), pa.py_buffer(values.records.tobytes())]
    return pa.Array.from_buffers(pa.large_binary(), len(values.per_row), buffers)


def unpacked(scored: ScoredRows, name: str, record: np.dtype[Any]) -> ByPicture:
    counts, content = [], bytearray()
    for _, column in scored.arrays(name):
        for cell in column.to_pylist():
            counts.append(len(cell) // record.itemsize)
            content += cell
    return ByPicture(np.array(counts), np.frombuffer(content, record))


def object_hashes(objects: ByPicture, names: Sequence[str]) -> Hashes:
    """Of each picture's objects to the nearest pixel, whatever their order and the file's format."""
    hashes, records = np.zeros(len(objects.per_row), np.uint64), objects.records
    if len(records):
        places = fingerprints([records["bbox"].round(), records["is_crowd"]])
        np.add.at(hashes, objects.rows(), combined(places, spelling_hashes(names)[records["class"]]))
    return hashes
