"""Arrow files (Feather) and streams."""

import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial

import pyarrow as pa

from genscore.child.datasets import cells, limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, numbered, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column

FILE_SIGNATURE = b"ARROW1"
STREAM_SIGNATURE = b"\xff\xff\xff\xff"
_END_OF_STREAM = STREAM_SIGNATURE + bytes(4)


def read(file: DatasetFile) -> Contents:
    with file.parsing("Arrow"), closing(_record_batches(file)) as batches:
        for batch, _ in batches:
            columns = columns_of(batch.schema, batch)
            return Contents("arrow", columns, partial(_chunks, file), indexes=pandas_indexes(batch.schema))
    raise file.empty()


def columns_of(schema: pa.Schema, sample: pa.RecordBatch | None) -> list[Column]:
    """`sample` holds the first rows of at least the list columns."""
    shapes = {} if sample is None else dict(zip(sample.schema.names, map(cells.shape_of, sample.columns), strict=True))
    return [Column(name, shapes.get(name, ())) for name in schema.names]


def pandas_indexes(schema: pa.Schema) -> list[str]:
    described = json.loads((schema.metadata or {}).get(b"pandas", "{}"))
    return [name for name in described.get("index_columns", []) if isinstance(name, str)]


def _record_batches(file: DatasetFile) -> Generator[tuple[pa.RecordBatch, float], None, None]:
    """Those that have rows, each with the share of the file up to its end.

    The file is mapped, because a whole table is often a single record batch.
    """
    with _within_memory(file), pa.memory_map(str(file.path)) as mapped:
        if mapped.read_at(len(FILE_SIGNATURE), 0) == FILE_SIGNATURE:
            reader = pa.ipc.open_file(mapped)
            count = reader.num_record_batches
            batches = ((reader.get_batch(index), (index + 1) / count) for index in range(count))
        elif mapped.read_at(len(_END_OF_STREAM), max(mapped.size() - len(_END_OF_STREAM), 0)) == _END_OF_STREAM:
            mapped.seek(0)
            batches = ((batch, mapped.tell() / mapped.size()) for batch in pa.ipc.open_stream(mapped))
        else:
            raise ValueError("the mark that ends a stream is missing")
        for batch, share in batches:
            # Arrow trusts the offsets in a file until it is asked to check them.
            batch.validate(full=True)
            if batch.num_rows:
                yield batch, share


@contextmanager
def _within_memory(file: DatasetFile) -> Iterator[None]:
    """Arrow allocates whatever size a compressed record batch declares."""
    try:
        yield
    except pa.ArrowMemoryError:
        raise file.refusal(
            "is damaged, or has a record batch that does not fit in memory",
            "Write it again, in smaller batches or as Parquet.",
            "limit_exceeded",
        ) from None


def _chunks(file: DatasetFile, wanted: Wanted) -> Iterator[Chunk]:
    with file.parsing("Arrow"):
        done, share_done = 0, 0.0
        for batch, share in _joined(file, wanted.names):
            step = limits.block_rows(batch.nbytes // batch.num_rows, batch.num_columns)
            for start in range(0, batch.num_rows, step):
                rows = range(done + 1, done + 1 + batch.num_rows)[start : start + step]
                reached = share_done + (share - share_done) * (start + len(rows)) / batch.num_rows
                yield ready(Block(batch.slice(start, step), numbered("row", rows), min(reached, 1)))
            done, share_done = done + batch.num_rows, share


def _joined(file: DatasetFile, names: list[str]) -> Iterator[tuple[pa.RecordBatch, float]]:
    """A stream may have been written a row at a time."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch, share in _record_batches(file):
        waiting.append(batch.select(names))
        size += waiting[-1].nbytes
        if size >= limits.BLOCK_BYTES:
            yield (waiting[0] if len(waiting) == 1 else pa.concat_batches(waiting)), share
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting), 1.0
