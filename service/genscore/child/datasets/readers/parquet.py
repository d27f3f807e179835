"""Parquet, a few pages at a time, so that even one huge row group takes little memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from genscore.child.datasets import archives, limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, counted, passed_over, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.readers import arrow

_READ_BUFFER_BYTES = 2**16


def read(file: DatasetFile) -> Contents:
    with file.parsing("Parquet"), _open(file) as parquet:
        if not parquet.metadata.num_rows:
            raise file.empty()
        schema = parquet.schema_arrow
        names = [field.name for field in schema if arrow.needs_a_sample(field.type)]
        sample = next(parquet.iter_batches(limits.SAMPLE_ROWS, columns=names, use_threads=False)) if names else None
        if sample is not None:
            sample.validate(full=True)
        contents = arrow.contents_of("parquet", schema, sample, partial(_chunks, file))
        return replace(contents, rows=parquet.metadata.num_rows)


@contextmanager
def _open(file: DatasetFile) -> Iterator[pq.ParquetFile]:
    with archives.mapped(file) if file.part else pa.OSFile(str(file.path)) as source:
        yield pq.ParquetFile(source, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True)


def _chunks(file: DatasetFile, columns: Sequence[Column], wanted: Wanted) -> Iterator[Chunk]:
    """Pages can only be decoded in order, but Arrow decodes the columns side by side."""
    with file.parsing("Parquet"), _open(file) as parquet:
        metadata = parquet.metadata
        done, groups = 0, list(range(metadata.num_row_groups))
        while len(groups) > 1 and done + metadata.row_group(groups[0]).num_rows <= wanted.start:
            done += metadata.row_group(groups.pop(0)).num_rows
        yield passed_over(done)
        rows = arrow.block_rows(_row_bytes(metadata), columns, wanted)
        for batch in parquet.iter_batches(rows, row_groups=groups, columns=wanted.names):
            batch.validate(full=True)
            places = counted(done + 1, batch.num_rows)
            done += batch.num_rows
            yield ready(Block(batch, "row", places, min(done / metadata.num_rows, 1)))
        if done != metadata.num_rows:
            raise ValueError(f"{done} of its {metadata.num_rows} rows are there")


def _row_bytes(metadata: pq.FileMetaData) -> int:
    """Once decoded. A value takes about four bytes however well it was packed."""
    group = next(group for group in map(metadata.row_group, range(metadata.num_row_groups)) if group.num_rows)
    columns = map(group.column, range(group.num_columns))
    return int(sum(max(column.total_uncompressed_size, 4 * column.num_values) for column in columns) // group.num_rows)
