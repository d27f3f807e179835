"""The stored predictions as a CSV or Parquet file for people to open. Both are made a batch at a time."""

import io
import json
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from genscore.contract.answer_columns import PREFIXES, TAGS, named_answers, unpacked_tags

_BATCH_ROWS = 65_536
_TAGGED_BATCH_ROWS = 8192
_BATCH_CELLS = 2**21
_BASIC_COLUMNS = ("label", "prediction", "correct", "answer_share")
_FULL_COLUMNS = (*_BASIC_COLUMNS, "source", "id", "score", "baseline_prediction")
_OF_CANDIDATES = ("query", "label", "score", "rank", "correct")
_OF_PICTURES = ("correct", "misses", "false_alarms")
_SLICE_PREFIX = "slice:"
_WEAK_PREFIX = "weak_slice:"

_FORMULA = r"^([\t\r\n]|\s*[-=+@\x{FF0D}\x{FF1D}\x{FF0B}\x{FF20}])"  # Excel also takes the full-width signs
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NO_HEADER = csv.WriteOptions(include_header=False)


def predictions_csv(
    path: Path, full: bool = False, correct: bool | None = None, weak_slice: int | None = None
) -> Iterator[bytes]:
    """`row,label,prediction,correct` in the holdout's order, with no text that a spreadsheet would run.

    `full` adds every other column that was stored. `correct` keeps only the right rows, or only the wrong ones, and
    `weak_slice` only those of the weak slice with that number, from 1.
    """
    for number, batch in enumerate(_batches(path, full, correct, weak_slice)):
        if number == 0:
            yield _header(batch.schema.names)
        lines = pa.BufferOutputStream()
        csv.write_csv(pa.record_batch(list(map(_defused, batch.columns)), batch.schema.names), lines, _NO_HEADER)
        yield lines.getvalue().to_pybytes()


def predictions_parquet(path: Path, correct: bool | None = None, weak_slice: int | None = None) -> Iterator[bytes]:
    """The columns of the full CSV, with every text as it was."""
    written = io.BytesIO()
    writer = None
    for batch in _batches(path, True, correct, weak_slice):
        batch = pa.record_batch(list(map(_decoded, batch.columns)), batch.schema.names)
        writer = writer or parquet.ParquetWriter(written, batch.schema)
        writer.write_batch(batch)
        yield _drained(written)
    assert writer, "a holdout has at least one row"
    writer.close()
    yield _drained(written)


def _batches(path: Path, full: bool, correct: bool | None, weak_slice: int | None) -> Iterator[pa.RecordBatch]:
    wanted = {"correct": correct, f"{_WEAK_PREFIX}{weak_slice}": True if weak_slice else None}
    filters = {name: value for name, value in wanted.items() if value is not None}
    with parquet.ParquetFile(path, pre_buffer=False) as file:
        headings = _headings(file.schema_arrow.names, full)
        tags = [name for name in file.schema_arrow.names if full and name.startswith(TAGS)]
        batch_rows = _TAGGED_BATCH_ROWS if tags else min(_BATCH_ROWS, _BATCH_CELLS // len(headings))
        first_row = 1
        for stored in file.iter_batches(batch_rows, columns=[*headings | filters, *tags]):
            columns = {"row": np.arange(first_row, first_row + len(stored))}
            first_row += len(stored)
            columns |= {heading: stored[name] for name, heading in headings.items()}
            for name in tags:
                columns |= _each_tag(json.loads(name.removeprefix(TAGS)), stored[name])
            batch, kept = pa.record_batch(columns), [pc.equal(stored[name], value) for name, value in filters.items()]
            yield batch.filter(reduce(pc.and_, kept)) if kept else batch


def _each_tag(names: list[str], packed: pa.Array) -> dict[str, pa.Array]:
    width = packed.type.byte_width
    bits = np.frombuffer(packed.buffers()[1], np.uint8, len(packed) * width, packed.offset * width)
    answers, unanswered = unpacked_tags(bits.reshape(-1, width), len(names))
    columns = [pa.array(values, mask=mask) for values, mask in zip(answers, unanswered, strict=True)]
    return named_answers(names, columns[: len(names)], columns[len(names) :])


def _headings(stored: list[str], full: bool) -> dict[str, str]:
    """The heading of each stored column that is wanted. A file that release 1.0.0 stored has only three columns."""
    of_its_task = next((each for each in (_OF_CANDIDATES, _OF_PICTURES) if set(each) <= set(stored)), ())
    wanted = [*of_its_task, *(_FULL_COLUMNS if full else _BASIC_COLUMNS)]
    headings = {name: name for name in wanted if name in stored}
    for name in stored:
        if full and name.startswith(_SLICE_PREFIX):
            column = name.removeprefix(_SLICE_PREFIX)
            is_taken = column in ("row", *_FULL_COLUMNS, *stored) or column.startswith(PREFIXES)
            headings[name] = name if is_taken else column
        elif full and name.startswith((_WEAK_PREFIX, *PREFIXES)):
            headings[name] = name
    return headings


def _header(names: list[str]) -> bytes:
    """Only the names that need quotes get them, so the four basic columns read as they always have."""
    cells = []
    for name in _defused(pa.array(names)).to_pylist():
        cells.append(name if name.isidentifier() else '"' + name.replace('"', '""') + '"')
    return f"{','.join(cells)}\n".encode()


def _defused(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_dictionary(column.type):
        return _defused(column.dictionary).take(column.indices)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    formula = pc.and_not(pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)


def _decoded(column: pa.Array) -> pa.Array:
    """As plain text, because pandas refuses to compare two categorical columns whose categories differ."""
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _drained(buffer: io.BytesIO) -> bytes:
    data = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return data
