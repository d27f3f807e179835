"""The labels of a detector's holdout, whatever its format: the objects in each picture."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import cells
from genscore.child.datasets.archives import Folder
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column, Holds
from genscore.child.datasets.names import SPLIT_WORDS, loose, own_split
from genscore.errors import GenscoreError, blamed, listed, private

IMAGE, LABEL = "file_name", "annotations"
OBJECT_VALUES = 6
"""The class's position, then left, top, width and height, and 1 for a crowd."""


@dataclass(frozen=True)
class Objects:
    """One picture's."""

    table: NDArray[np.float64]
    """As `[objects, OBJECT_VALUES]`."""
    is_relative: bool = False
    """Whether lengths are shares of the picture's, and not pixels."""
    drawn_on: tuple[int, int] | None = None
    """The width and height that the annotations give the picture."""


def are_among(columns: Iterable[Column]) -> bool:
    return any(column.holds == "objects" for column in columns)


def contents(
    file: DatasetFile,
    format: str,
    columns: Mapping[str, Sequence[Any]],
    classes: Mapping[int, str],
    folder: Folder | None = None,
) -> Contents:
    """`columns` hold at least `IMAGE` and `LABEL`. `classes` has each one's name by its id, or only empty names."""
    if file.role == "dataset":
        raise file.refusal("has boxes as its labels, which cannot be randomized", "Send a table or class folders.")
    if file.options.labels or loose(file.options.label or LABEL) != LABEL:
        hint = f"Leave {blamed('labels' if file.options.labels else 'label')} out."
        raise file.refusal("has boxes as its labels, so no column can be", hint, "invalid_request")
    names = tuple(classes.values()) if any(classes.values()) else ()
    label = Column(LABEL, (OBJECT_VALUES,), "objects", class_names=names, class_ids=tuple(classes))
    others = [Column(name, holds=_holds(values)) for name, values in columns.items() if name not in (IMAGE, LABEL)]
    paths = cells.objects([getattr(cell, "name", cell) for cell in columns[IMAGE]])
    block = Block({name: cells.objects(values) for name, values in columns.items()}, "image", paths, share=1.0)

    def chunks(wanted: Wanted) -> Iterator[Chunk]:
        yield ready(block)

    return Contents(
        format=format,
        columns=[Column(IMAGE), label, *others],
        chunks=chunks,
        rows=len(block),
        samples={IMAGE: columns[IMAGE][:1]},
        folder=folder,
        options=file.options.replaced(label=LABEL, image=file.options.image or IMAGE),
        found_under=list(filter(None, [file.split])),
    )


def _holds(values: Sequence[Any]) -> Holds:
    return "text" if any(isinstance(value, str) for value in values) else "numbers"


def split_of(path: str) -> str | None:
    """The last split that a path names, as `instances_val2017.json` and `valid/images` do."""
    words = re.findall("[a-z]+", path.lower())
    return next((SPLIT_WORDS[word] for word in reversed(words) if word in SPLIT_WORDS), None)


def of_the_split(file: DatasetFile, paths: Iterable[str]) -> list[str]:
    """Those in the split that the request names, or else in that of the file's role; or else the only one."""
    paths = list(paths)
    wrapper = posixpath.commonpath(paths) if len(paths) > 1 else ""
    splits = {path: split_of(path.removeprefix(wrapper)) for path in paths}
    if file.split:
        wanted = SPLIT_WORDS.get(loose(file.split))
        is_named = re.compile(rf"(?<![a-z0-9]){re.escape(loose(file.split))}(?![a-z0-9])").search
        own = [path for path in paths if (splits[path] == wanted if wanted else is_named(loose(path)))]
        if not own:
            raise file.without_the_split()
        return own
    for split in [own_split(file.role), *(["validation"] if file.role == "holdout" else [])]:
        if own := [path for path in paths if splits[path] == split]:
            return own
    if len(set(splits.values())) > 1:
        raise several_sets(file, paths)
    return paths


def several_sets(file: DatasetFile, paths: Sequence[str]) -> GenscoreError:
    return file.refusal(f"has several sets of annotations: {private(listed(paths, 6))}", file.how_to_choose_a_split)
