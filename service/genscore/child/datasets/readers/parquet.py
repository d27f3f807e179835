"""Parquet, a few pages at a time, so that even one huge row group takes little memory."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from genscore.child.datasets import limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, numbered, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.readers.arrow import columns_of, pandas_indexes

_SHAPE_SAMPLE_ROWS = 16
_READ_BUFFER_BYTES = 2**16


def read(file: DatasetFile) -> Contents:
    with file.parsing("Parquet"), _open(file) as parquet:
        if not parquet.metadata.num_rows:
            raise file.empty()
        schema = parquet.schema_arrow
        nested = [each.name for each in schema if each.type.num_fields or isinstance(each.type, pa.BaseExtensionType)]
        sample = next(parquet.iter_batches(_SHAPE_SAMPLE_ROWS, columns=nested, use_threads=False)) if nested else None
        chunks = partial(_chunks, file, parquet.metadata)
        return Contents("parquet", columns_of(schema, sample), chunks, indexes=pandas_indexes(schema))


def _open(file: DatasetFile, metadata: pq.FileMetaData | None = None) -> pq.ParquetFile:
    return pq.ParquetFile(
        file.resources.enter_context(pa.OSFile(str(file.path))),
        metadata=metadata,
        buffer_size=_READ_BUFFER_BYTES,
        pre_buffer=False,
        page_checksum_verification=True,
    )


def _chunks(file: DatasetFile, metadata: pq.FileMetaData, wanted: Wanted) -> Iterator[Chunk]:
    """Pages can only be decoded in order, but Arrow decodes the columns side by side."""
    with file.parsing("Parquet"):
        done = 0
        rows = limits.block_rows(_row_bytes(metadata), metadata.num_columns)
        for batch in _open(file, metadata).iter_batches(rows, columns=wanted.names):
            batch.validate(full=True)
            start, done = done, done + batch.num_rows
            yield ready(Block(batch, numbered("row", range(start + 1, done + 1)), min(done / metadata.num_rows, 1)))
        if done != metadata.num_rows:
            raise ValueError(f"{done} of its {metadata.num_rows} rows are there")


def _row_bytes(metadata: pq.FileMetaData) -> int:
    """Once decoded. A value takes about four bytes however well it was packed."""
    group = next(group for group in map(metadata.row_group, range(metadata.num_row_groups)) if group.num_rows)
    columns = map(group.column, range(group.num_columns))
    return int(sum(max(column.total_uncompressed_size, 4 * column.num_values) for column in columns) // group.num_rows)
