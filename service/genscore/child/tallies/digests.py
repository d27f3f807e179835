"""Digests that tell a service whether it has seen these rows, or this way of reading a model, before."""

import json
import zlib
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.feeding.fingerprints import Hashes, combined
from genscore.child.scored_rows import ScoredRows
from genscore.contract.plan import Plan
from genscore.files import LocalFile, json_digest
from genscore.metrics.rows import Rows
from genscore_schemas.options import BASELINE_OPTIONS, OPTIONS, Options, in_scope

_LENGTH_BITS = 32
_MOST_BITS_PER_ROW = 12
"""Past this, Occam's bound is above 99.97% even for a model without a training error."""


def point_hashes(rows: ScoredRows, outcomes: Rows) -> Hashes:
    """A hash of each row's (input, label) pair, which depends on neither the file's format nor the order of classes."""
    points = np.empty(len(rows), np.uint64)
    by_class = spelling_hashes(outcomes.spellings)
    for place, hashes in rows.blocks("input_hash"):
        points[place] = labelled(hashes, outcomes.labels[place], by_class)
    return points


def labelled(hashes: Hashes, labels: NDArray[Any], by_class: Hashes) -> Hashes:
    """The rows' hashes with their labels mixed in. `by_class` holds the hashes of the classes' spellings."""
    if labels.dtype.kind == "i":
        labels = by_class.take(labels)
    elif labels.dtype.kind == "f":
        with np.errstate(over="ignore"):  # one format keeps more digits than another; adding 0 turns -0 into 0
            labels = (labels.astype(np.float32) + 0).view(np.uint32)
    for column in labels.reshape(len(labels), -1).T:
        hashes = combined(hashes, column)
    return hashes


def rows_digest(points: Hashes) -> str:
    """From a sum, so that the order of the rows does not matter."""
    return json_digest(len(points), int(points.sum()))


def reading_digest(plan: Plan) -> str:
    preparation = plan.options.given(name for name in in_scope("feeding") if not OPTIONS[name].names_columns)
    return json_digest(plan.feeding.columns, preparation, _how_read(plan))


def trial_digest(plan: Plan, rows: str) -> str:
    """`rows` is the digest of the rows, which already holds all that feeding did to them."""
    return json_digest(rows, _how_read(plan))


def description_bits(files: Sequence[LocalFile], options: Options, train_rows: int) -> int | None:
    """The compressed length of a model and its options; None as soon as it is too long to bound anything."""
    compressor, bits = zlib.compressobj(9), _LENGTH_BITS
    for part in _description(files, options):
        bits += 8 * len(compressor.compress(part))
        if bits > _MOST_BITS_PER_ROW * train_rows:
            return None
    return bits + 8 * len(compressor.flush())


def spelling_hashes(spellings: Iterable[Hashable]) -> Hashes:
    texts = [repr(float(each)) if isinstance(each, Decimal) else str(each) for each in spellings]
    return text_hashes(pa.array(texts, pa.string()))


def text_hashes(texts: pa.Array) -> Hashes:
    """Each byte is hashed with its place in its text, and a text's hashes are summed."""
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    ends = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
    characters = np.frombuffer(data or b"", np.uint8)[ends[0] : ends[-1]]
    ends = ends - ends[0]
    places = np.arange(1, len(characters) + 1) - np.repeat(ends[:-1], np.diff(ends))
    sums = np.append(np.uint64(0), combined(places.view(np.uint64), characters).cumsum())
    return np.asarray(np.diff(sums[ends]))


def _how_read(plan: Plan) -> list[object]:
    """Stored digests hold three options as planning settled them. Any other adds to a digest only when it is set."""
    settled = {"output": plan.outputs[0], "threshold": plan.task.threshold, "classes": plan.options.classes}
    others = plan.options.given(name for name in in_scope("output") if name not in settled)
    return [*settled.values(), *sorted(others.items())]


def _description(files: Sequence[LocalFile], options: Options) -> Iterable[bytes]:
    for file in sorted(files, key=lambda file: file.digest):
        with file.path.open("rb") as content:
            while part := content.read(2**16):
                yield part
    if chosen := options.model_dump(include={*BASELINE_OPTIONS}, exclude_defaults=True):
        yield json.dumps(chosen, separators=(",", ":")).encode()
