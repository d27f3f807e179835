"""numpy's npz files, and the conventions by which people name the arrays in them."""

import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from genscore.child.datasets import limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, counted, passed_over, ready
from genscore.child.datasets.file import DataOptions, DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.names import DEFAULT_LABELS, loose, of_own_split, split_name
from genscore.child.datasets.readers.npy import StoredArray
from genscore.errors import blamed, listed, quoted

Arrays = Mapping[str, StoredArray]


def is_array(member_name: str) -> bool:
    return member_name.endswith(".npy") and "/" not in member_name


def read(file: DatasetFile, archive: zipfile.ZipFile) -> Contents:
    with file.parsing("npz"):
        members = [member for member in archive.infolist() if is_array(member.filename)]
        arrays = {member.filename.removesuffix(".npy"): StoredArray.describe(archive, member) for member in members}
    columns = [
        Column(name, array.shape[1:], "text" if array.dtype.kind in "US" else "numbers")
        for name, array in arrays.items()
    ]
    contents = Contents("npz", columns, partial(_chunks, file, archive, arrays))
    label = _label(file, arrays)
    if label is None:
        return _without_labels(file, contents, arrays) if file.options.labels_from else contents
    options = _completed_options(file, arrays, label)
    return replace(contents, options=options, rows=arrays[label].rows, found_under=[label])


def _without_labels(file: DatasetFile, contents: Contents, arrays: Arrays) -> Contents:
    """Where arrays are named for splits, only those of the file's own are features."""
    own = of_own_split(file, arrays)
    if not own or file.options.features:
        return contents
    ignore = [*file.options.ignore, *(name for name in arrays if name not in own and split_name(name)[1])]
    return replace(contents, options=file.options.replaced(ignore=ignore), found_under=own)


def _completed_options(file: DatasetFile, arrays: Arrays, label: str) -> DataOptions:
    """With the names of this split's arrays, and with those of other splits and of other lengths added to `ignore`."""
    options = file.options
    split = split_name(label)[1]
    if split:
        file.notes.add(f"The arrays that go with {quoted(label)} were read.")

    def own(name: str) -> str:
        return _counterpart(name, split, arrays) if file.accompanies_a_holdout else name

    changes: dict[str, Any] = {"labels": list(map(own, options.labels))} if options.labels else {"label": label}
    for option in ("id", "query", "weight", "baseline_column", "baseline_score_column"):
        if name := getattr(options, option):
            changes[option] = own(name)
    if options.features:
        features = list(map(own, options.features))
        _check(file, arrays, label, [name for name in features if name in arrays])
        return options.replaced(features=features, **changes)
    ignored = set(map(loose, options.ignore))
    others = [name for name in arrays if name != label and loose(name) not in ignored]
    related = [name for name in others if split_name(name)[1] == split] or others
    features = [name for name in related if arrays[name].rows == arrays[label].rows or split_name(name)[0] == "x"]
    _check(file, arrays, label, features or related)
    fed = set(features)
    ignore = [*options.ignore, *(name for name in others if name not in fed)]
    return options.replaced(ignore=ignore, **changes)


def _label(file: DatasetFile, arrays: Arrays) -> str | None:
    """None leaves it to the search that all formats share, which explains what is wrong."""
    options = file.options
    name = options.labels[0] if options.labels else options.label
    if name is not None:
        name = _counterpart(name, file.role, arrays) if file.accompanies_a_holdout else name
        named = [name] if name in arrays else [other for other in arrays if loose(other) == loose(name)]
        return named[0] if len(named) == 1 else None
    taken = set(map(loose, [*options.ignore, *(options.features or []), options.baseline_column or ""]))
    candidates = [name for name in arrays if split_name(name)[0] in DEFAULT_LABELS and loose(name) not in taken]
    own = of_own_split(file, candidates)
    fitting = [name for name in candidates if name in own or not split_name(name)[1]]
    # If x_test has no labels, the training arrays must not stand in for it.
    if not fitting and not file.split and not of_own_split(file, arrays):
        fitting = candidates
    # Beside y, an array called labels usually lists the names of the classes.
    lengths = {array.rows for name, array in arrays.items() if name not in candidates}
    fitting = [name for name in fitting if arrays[name].rows in lengths] or fitting
    if len(fitting) > 1:
        raise file.refusal(
            f"has more than one array that could be the label: {listed(fitting)}",
            f"Set {blamed('label')} to the array that holds the right answers.",
            "label_not_found",
        )
    return next(iter(fitting), None)


def _counterpart(name: str, split: str | None, arrays: Arrays) -> str:
    """Options name the holdout's arrays, so for the training file y_test means y_train."""
    return next((other for other in arrays if split and split_name(other) == (split_name(name)[0], split)), name)


def _check(file: DatasetFile, arrays: Arrays, label: str, others: list[str]) -> None:
    rows = arrays[label].rows
    for name in (label, *others):
        array = arrays[name]
        if array.dtype.hasobject:
            raise file.refusal(
                f"holds {quoted(name)} as a pickle of Python objects, which could run code and is never loaded",
                "Convert the array with astype(float) or astype(str) before saving it, "
                f"or leave it out with {blamed('ignore')}.",
            )
        if array.dtype.kind not in "biufUS" or not array.shape or not array.row_bytes:
            raise file.refusal(
                f"holds {quoted(name)} with type {quoted(array.dtype)} and shape {list(array.shape)}",
                "Save it as a plain array of numbers or text, with one row for each example.",
            )
        if array.rows != rows:
            raise file.refusal(
                f"has {array.rows} rows in {quoted(name)} but {rows} in {quoted(label)}",
                "Give each array one row for each example, along its first axis.",
            )
        if array.row_bytes > limits.MAX_ROW_BYTES:
            raise file.too_large(f"has rows in {quoted(name)} that take", limits.MAX_ROW_BYTES, "Check its shape.")
    if not rows:
        raise file.empty()


def _chunks(file: DatasetFile, archive: zipfile.ZipFile, arrays: Arrays, wanted: Wanted) -> Iterator[Chunk]:
    names = wanted.names
    _check(file, arrays, wanted.label, names)
    total = arrays[wanted.label].shape[0]
    step = limits.block_rows(sum(arrays[name].row_bytes for name in names))
    # Whoever reads to the end reads from the start, since only that checks an array's checksum.
    can_seek = wanted.stop is not None and all(arrays[name].can_seek for name in names)
    first_row = min(wanted.start, total) // step * step if can_seek else 0
    yield passed_over(first_row)
    with file.parsing("npz"), file.path.open("rb") as stream:
        parts = zip(*(arrays[name].blocks(archive, stream, step, first_row) for name in names), strict=True)
        for start, part in zip(range(first_row, total, step), parts, strict=True):
            rows = len(part[0])
            block = Block(dict(zip(names, part, strict=True)), "index", counted(start, rows), (start + rows) / total)
            yield ready(block)
