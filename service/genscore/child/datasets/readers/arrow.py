"""Arrow files (Feather) and streams."""

import json
import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial

import pyarrow as pa

from genscore.child.datasets import archives, cells, limits, lists
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, counted, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column

FILE_SIGNATURE = b"ARROW1"
STREAM_SIGNATURE = b"\xff\xff\xff\xff"
_END_OF_STREAM = STREAM_SIGNATURE + bytes(4)
_BINARY_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


def read(file: DatasetFile) -> Contents:
    with file.parsing("Arrow"), closing(_record_batches(file)) as batches:
        for batch, _ in batches:
            return contents_of("arrow", batch.schema, batch[: limits.SAMPLE_ROWS], partial(_chunks, file))
    raise file.empty()


def contents_of(
    format_name: str,
    schema: pa.Schema,
    sample: pa.RecordBatch | None,
    chunks: Callable[[Sequence[Column], Wanted], Iterator[Chunk]],
) -> Contents:
    """`sample` holds the first rows of at least the columns for which `needs_a_sample` is true."""
    pandas = json.loads((schema.metadata or {}).get(b"pandas", "{}"))
    indexes = [name for name in pandas.get("index_columns", []) if isinstance(name, str)]
    # Parquet gives back a category of numbers as plain numbers, so only pandas' own description tells.
    categorical = {
        each.get("field_name") for each in pandas.get("columns", []) if each.get("pandas_type") == "categorical"
    }
    firsts = {} if sample is None else dict(zip(sample.schema.names, sample.columns, strict=True))
    features = _hugging_face_features(schema)
    columns = [
        _column(field, firsts.get(field.name), field.name in categorical, class_names(features.get(field.name)))
        for field in schema
    ]
    samples = {name: array.to_pylist() for name, array in firsts.items() if _may_be_packed(array.type)}
    types = {field.name: kind for field in schema if (kind := _in_words(field.type))}
    return Contents(format_name, columns, partial(chunks, columns), samples=samples, indexes=indexes, types=types)


def _in_words(kind: pa.DataType) -> str:
    """Empty for the type of a column that has only nulls, which fits any other."""
    if isinstance(kind, lists.LIST_TYPES):
        return (inner := _in_words(kind.value_type)) and f"lists of {inner}"
    if pa.types.is_dictionary(kind):
        return _in_words(kind.value_type)
    words = {
        "": pa.types.is_null(kind),
        "text": kind in cells.TEXT_TYPES,
        "bytes": kind in _BINARY_TYPES,
        "numbers": pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind),
        "times": pa.types.is_temporal(kind),
        "records": pa.types.is_struct(kind),
    }
    return next((word for word, applies in words.items() if applies), str(kind))


def needs_a_sample(kind: pa.DataType) -> bool:
    return bool(kind.num_fields) or isinstance(kind, pa.BaseExtensionType) or _may_be_packed(kind)


def _may_be_packed(kind: pa.DataType) -> bool:
    """Whether cells of this type can be images, their paths, or lists that are written as text."""
    if isinstance(kind, pa.StructType):
        return sorted(kind.names) in (["bytes"], ["bytes", "path"])
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (*cells.TEXT_TYPES, *_BINARY_TYPES)


def _column(field: pa.Field, sample: pa.Array | None, categorical: bool, names: tuple[str, ...]) -> Column:
    kind = field.type
    while isinstance(kind, (*lists.LIST_TYPES, pa.DictionaryType)):
        kind = kind.value_type
    shape = () if sample is None else lists.shape_of(sample)
    return Column(
        name=field.name,
        shape=shape,
        holds="text" if kind in cells.TEXT_TYPES else "numbers",
        ragged=bool(shape) and isinstance(field.type, lists.LIST_TYPES),
        categorical=categorical or pa.types.is_dictionary(field.type),
        class_names=names if pa.types.is_integer(kind) else (),
    )


def _hugging_face_features(schema: pa.Schema) -> dict[str, object]:
    """How the `datasets` library describes each column. The data can be read without it, whatever its state."""
    with suppress(ValueError, LookupError, TypeError):
        return dict(json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"])
    return {}


def class_names(feature: object) -> tuple[str, ...]:
    """Of a `ClassLabel`, or of a list of them."""
    match feature:
        case {"_type": "ClassLabel", "names": list(names)}:
            return tuple(map(str, names))
        case {"feature": inner} | [inner]:
            return class_names(inner)
    return ()


def block_rows(stored_row_bytes: int, columns: Sequence[Column], wanted: Wanted) -> int:
    """How many rows make a block. A sparse vector takes far more room once it is read than in the file."""
    names = set(wanted.names)
    values = sum(math.prod(column.shape) for column in columns if column.name in names)
    return limits.block_rows(max(stored_row_bytes, values), len(columns))


def _record_batches(file: DatasetFile) -> Generator[tuple[pa.RecordBatch, float], None, None]:
    """Those that have rows, each with the share of the file up to its end.

    The file is mapped, because a whole table is often a single record batch.
    """
    with _within_memory(file), archives.mapped(file) as mapped:
        if mapped.read_at(len(FILE_SIGNATURE), 0) == FILE_SIGNATURE:
            reader = pa.ipc.open_file(mapped)
            count = reader.num_record_batches
            batches = ((reader.get_batch(index), (index + 1) / count) for index in range(count))
        elif mapped.read_at(len(_END_OF_STREAM), max(mapped.size() - len(_END_OF_STREAM), 0)) == _END_OF_STREAM:
            mapped.seek(0)
            end = mapped.size() - len(_END_OF_STREAM)
            batches = ((batch, mapped.tell() / end) for batch in pa.ipc.open_stream(mapped))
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


def _chunks(file: DatasetFile, columns: Sequence[Column], wanted: Wanted) -> Iterator[Chunk]:
    with file.parsing("Arrow"):
        done, share_done = 0, 0.0
        for batch, share in _joined(file, wanted.names):
            step = block_rows(batch.get_total_buffer_size() // batch.num_rows, columns, wanted)
            for start in range(0, batch.num_rows, step):
                rows = batch.slice(start, step)
                reached = share_done + (share - share_done) * (start + len(rows)) / batch.num_rows
                yield ready(Block(rows, "row", counted(done + start + 1, len(rows)), min(reached, 1)))
            done, share_done = done + batch.num_rows, share


def _joined(file: DatasetFile, names: list[str]) -> Iterator[tuple[pa.RecordBatch, float]]:
    """A stream may have been written a row at a time."""
    waiting: list[pa.RecordBatch] = []
    size = 0
    for batch, share in _record_batches(file):
        waiting.append(batch.select(names))
        size += waiting[-1].get_total_buffer_size()
        if size >= limits.BLOCK_BYTES:
            yield (waiting[0] if len(waiting) == 1 else pa.concat_batches(waiting)), share
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting), 1.0
