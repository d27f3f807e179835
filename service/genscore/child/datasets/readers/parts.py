"""Several files with one schema as one table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from genscore.child.datasets import cells, limits, numerals
from genscore.child.datasets.archives import Entry
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, counted, passed_over
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.readers import arrow, layout
from genscore.errors import GenscoreError, listed, private, quoted

_FEWEST_FIRST_ROWS = 1024
_ONE_SCHEMA = "Keep only the parts of one table, and write them all with the same columns and types."


@dataclass(frozen=True)
class _Part:
    entry: Entry
    contents: Contents
    partition: Mapping[str, str]
    """The columns that only its folders' names hold, each with its one value."""

    @property
    def name(self) -> str:
        """In full, since the start of a long path is the same for all parts."""
        return private(repr(self.entry.name))


def read(file: DatasetFile, files: Sequence[Entry], read_table: Callable[[DatasetFile], Contents]) -> Contents:
    """`files` are all that the zip holds."""
    split = layout.chosen_split(file, files)
    parts = []
    samples: dict[str, Sequence[object]] = {}
    for entry in split.parts:
        if contents := _unless_empty(read_table, file.at(entry)):
            samples |= {name: sample for name, sample in contents.samples.items() if not any(samples.get(name, ()))}
            own = {column.name for column in contents.columns}
            partition = {name: value for name, value in layout.partition(entry).items() if name not in own}
            parts.append(_Part(entry, replace(contents, samples={}), partition))
    if not parts:
        raise file.empty()
    if len(split.parts) > 1:
        file.notes.add(f"The rows are those of {len(split.parts):,} parts, in the order of their names.")
    elif len(files) > 1:
        file.notes.add(f"The table {quoted(parts[0].entry.name)} was read.")
    fullest = max(parts, key=lambda part: len(part.contents.columns))
    _refuse_other_schemas(file, fullest, parts)
    columns = _with_class_names(file, _columns(fullest, parts), files, fullest.entry)
    rows = [part.contents.rows for part in parts]
    is_plain = len(parts) == 1 and not fullest.partition
    return replace(
        fullest.contents,
        format=fullest.contents.format.removesuffix(".gz") + ".zip",
        columns=columns,
        chunks=fullest.contents.chunks if is_plain else partial(_chunks, file, parts, columns),
        rows=None if None in rows else sum(filter(None, rows)),
        samples=samples,
        found_under=("/".join(split.name), *split.name),
    )


def _unless_empty(read_table: Callable[[DatasetFile], Contents], part: DatasetFile) -> Contents | None:
    """Spark writes a part even for a task without rows."""
    try:
        return read_table(part)
    except GenscoreError as error:
        if error.problem.code != "dataset_empty":
            raise
    return None


def _refuse_other_schemas(file: DatasetFile, fullest: _Part, parts: Sequence[_Part]) -> None:
    # Spark leaves the key of a null out of a JSON record, and so out of a part that has only nulls there.
    may_lack = {name for part in parts for name in part.contents.omitted_keys}
    first_typed: dict[str, _Part] = {}
    for part in parts:
        if difference := _difference(fullest, part, may_lack):
            raise _differing(file, fullest, part, difference)
        for name, kind in part.contents.types.items():
            first = first_typed.setdefault(name, part)
            if kind != first.contents.types[name]:
                difference = f"{quoted(name)} holds {first.contents.types[name]} in one and {kind} in the other"
                raise _differing(file, first, part, difference)


def _difference(one: _Part, other: _Part, may_lack: set[str]) -> str | None:
    formats = [part.contents.format.removesuffix(".gz") for part in (one, other)]
    if formats[0] != formats[1]:
        return f"one is {formats[0]} and the other {formats[1]}"
    own, others = ({column.name: column for column in part.contents.columns} for part in (one, other))
    unshared = (own.keys() - others.keys() - may_lack) | (others.keys() - own.keys())
    if unshared := unshared or one.partition.keys() ^ other.partition.keys():
        return f"only one has the column {listed(sorted(unshared))}"
    if renamed := [name for name, column in others.items() if column.class_names != own[name].class_names]:
        return f"the classes of {listed(renamed)} have other names, or another order"
    return None


def _differing(file: DatasetFile, one: _Part, other: _Part, difference: str) -> GenscoreError:
    return file.refusal(f"has the parts {one.name} and {other.name}, whose schemas differ: {difference}", _ONE_SCHEMA)


def _columns(fullest: _Part, parts: Sequence[_Part]) -> list[Column]:
    """A part whose first cells are empty does not show that a column holds lists or text."""
    found = {column.name: column for column in fullest.contents.columns}
    for column in chain.from_iterable(part.contents.columns for part in parts):
        known = found[column.name]
        if (bool(column.shape), column.holds == "text") > (bool(known.shape), known.holds == "text"):
            found[column.name] = column
    for name in fullest.partition:
        are_numbers = numerals.all_numbers(part.partition[name] for part in parts)
        found[name] = Column(name, holds="numbers" if are_numbers else "text", is_partition=True)
    return list(found.values())


def _with_class_names(file: DatasetFile, columns: list[Column], files: Sequence[Entry], part: Entry) -> list[Column]:
    """As in `load_from_disk`, those in the description beside the parts win over any in the parts themselves."""
    info = next((entry for entry in files if entry.parts == (*part.parts[:-1], "dataset_info.json")), None)
    match info and layout.description(file, info):
        case {"features": dict(features)}:
            return [
                replace(column, class_names=arrow.class_names(features[column.name]))
                if column.holds == "numbers" and column.name in features
                else column
                for column in columns
            ]
    return columns


def _chunks(file: DatasetFile, parts: Sequence[_Part], columns: Sequence[Column], wanted: Wanted) -> Iterator[Chunk]:
    """A model is planned on the first block, so that is not left at the few rows that the first part may have."""
    size = sum(part.entry.member.file_size for part in parts)
    chunks = _in_sequence(parts, size, wanted)
    if not wanted.start:
        enough = min(_FEWEST_FIRST_ROWS, arrow.block_rows(0, columns, wanted))
        first, rows = [], 0
        for chunk in chunks:
            first.append(chunk)
            rows += chunk.count()
            if rows >= enough or (rows and chunk.share * size >= limits.BLOCK_BYTES):
                break
        yield Chunk(partial(_joined, file, first), lambda: rows, first[-1].share)
    yield from chunks


def _in_sequence(parts: Sequence[_Part], size: int, wanted: Wanted) -> Iterator[Chunk]:
    rows_before = bytes_before = 0
    for part in parts:
        rows, part_bytes = part.contents.rows, part.entry.member.file_size
        start = max(wanted.start - rows_before, 0)
        is_before = rows is not None and rows <= start
        for chunk in [passed_over(rows or 0)] if is_before else part.contents.chunks(_of_part(wanted, part, start)):
            count, share = chunk.count(), (bytes_before + chunk.share * part_bytes) / size
            yield Chunk(partial(_block, part, chunk, wanted, rows_before, share), partial(int, count), share)
            rows_before += count
        bytes_before += part_bytes


def _of_part(wanted: Wanted, part: _Part, start: int) -> Wanted:
    """Where the label is not in the part, its first column stands in, by which a reader counts rows."""
    own = [column.name for column in part.contents.columns]
    numbers, texts = (
        [name for name in names if name not in part.partition] for names in (wanted.numbers, wanted.texts)
    )
    if wanted.label in part.partition:
        return replace(wanted, label=own[0], numbers=numbers, texts=[*texts, own[0]], start=start)
    return replace(wanted, numbers=numbers, texts=texts, start=start)


def _block(part: _Part, chunk: Chunk, wanted: Wanted, rows_before: int, share: float) -> Block | None:
    """Its places count through all parts, and refusals name the part and the place in it."""
    block = chunk.decode()
    if block is None:
        return None
    values = {name: value for name, value in part.partition.items() if name in wanted.names}
    written = block.as_written
    if isinstance(block.cells, dict):
        table = block.cells | {name: np.full(len(block), value, object) for name, value in values.items()}
    else:
        table = _with_constants(block.cells, values)
    noun, places = block.noun, block.places
    return replace(
        block,
        cells=table,
        places=counted(rows_before + 1, len(block)),
        share=share,
        as_written=written and (lambda: _with_constants(written(), values)),
        described=lambda place: f"{noun} {places[place - rows_before - 1]} of the part {part.name}",
    )


def _with_constants(table: pa.RecordBatch, values: Mapping[str, str]) -> pa.RecordBatch:
    for name, value in values.items():
        table = table.append_column(name, pa.repeat(value, table.num_rows))
    return table


def _joined(file: DatasetFile, chunks: Sequence[Chunk]) -> Block | None:
    blocks = list(filter(None, (chunk.decode() for chunk in chunks)))
    if len(blocks) < 2:
        return next(iter(blocks), None)
    marks = {block.mark for block in blocks if block.mark}
    if len(marks) > 1:
        raise file.refusal("has parts with a decimal point and parts with a decimal comma", _ONE_SCHEMA)

    def described(place: int) -> str:
        block = next(block for block in blocks if place <= block.places[-1])
        return block.locate(place - block.places[0])

    def as_written() -> pa.RecordBatch:
        return pa.concat_batches([block.as_written() for block in blocks if block.as_written])

    tables = [block.cells for block in blocks]
    schemas = [None if isinstance(table, dict) else table.schema for table in tables]
    if schemas[0] is not None and all(schema == schemas[0] for schema in schemas):
        table = pa.concat_batches(tables)
    elif blocks[0].as_written:
        table = as_written()
    else:
        columns = [table if isinstance(table, dict) else table.to_pydict() for table in tables]
        table = {name: cells.objects([cell for each in columns for cell in each[name]]) for name in columns[0]}
    return replace(
        blocks[-1],
        cells=table,
        places=np.concatenate([block.places for block in blocks]),
        mark=next(iter(marks), None),
        points_may_group=any(block.points_may_group for block in blocks),
        as_written=as_written if blocks[0].as_written else None,
        described=described,
    )
