"""Turn a block of raw cells into the batch that a selection asks for."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import cells, pictures
from genscore.child.datasets.blocks import Wanted
from genscore.child.datasets.cells import CellError, first
from genscore.child.datasets.converter import Converter
from genscore.child.datasets.interface import Batch, Column, Selection, Values
from genscore.child.datasets.labels import Labels
from genscore.child.datasets.roles import Roles
from genscore.errors import quoted

Read = TypeVar("Read")


def wanted(selection: Selection, roles: Roles) -> Wanted:
    """The columns that a reader must give for these batches."""
    numbers = list(filter(None, [roles.checked_weight, roles.baseline_score]))
    texts = [*selection.annotations, *filter(None, [roles.id, roles.image])]
    for tensor in selection.tensors:
        (texts if tensor.dtype.kind == "O" else numbers).extend(tensor.columns)
    (numbers if selection.numeric_label else texts).extend([*roles.labels, *filter(None, [roles.baseline])])
    return Wanted(
        label=roles.label.name,
        numbers=[column.name for column in numbers if not _is_packed(column)],
        texts=[column.name for column in (*texts, *filter(_is_packed, numbers))],
    )


def _is_packed(column: Column) -> bool:
    """Whether its cells are no numerals, though they give numbers."""
    return column.ragged or column.holds == "pictures"


def to_batch(converter: Converter, selection: Selection, roles: Roles) -> Batch:
    def optional(read: Callable[[Converter, Column], Read], column: Column | None) -> Read | None:
        return None if column is None else read(converter, column)

    block = converter.block
    class_names = roles.label.class_names if selection.named_labels else ()
    reader = Labels(converter, selection.numeric_label, class_names=class_names)
    # Labels come first: a row of units or totals is best explained by its missing label.
    if selection.several_labels:
        labels = reader.several(roles.labels, roles.label_shape(selection.pixels), selection.pixels)
    else:
        labels = reader.one(roles.label)
    return Batch(
        tensors=tuple(map(converter.tensor, selection.tensors)),
        labels=labels,
        annotations=tuple(map(converter.annotation, selection.annotations)),
        locate=block.locate,
        share=block.share,
        sources=pictures.paths(block, roles.image) if roles.image else block.places,
        ids=optional(_ids, roles.id),
        weights=optional(_weights, roles.checked_weight),
        baseline=_baseline(reader, selection, roles),
        baseline_scores=optional(_scores, roles.baseline_score),
    )


def _ids(converter: Converter, column: Column) -> pa.Array:
    with converter.flat_cells(column) as flat:
        ids = pc.utf8_trim_whitespace(cells.as_text(flat))
        if (row := first(cells.to_numpy(pc.binary_length(ids)) == 0)) is not None:
            raise CellError(row, "the id is empty", "Give each row its id, or leave the option id out.")
    # pandas writes whole numbers as 7.0 once their column has had a gap, and may do so in one file but not another.
    if pc.ends_with(ids, ".0").true_count:
        return pc.replace_substring_regex(ids, r"^(-?\d+)\.0$", r"\1")
    return ids


def _weights(converter: Converter, column: Column) -> NDArray[np.float64]:
    with converter.flat_cells(column) as flat:
        weights = converter.numbers(flat, column).astype(np.float64)
        if (row := first(~np.isfinite(weights) | (weights < 0))) is not None:
            found = "missing" if np.isnan(weights[row]) else f"{weights[row]:g}"
            raise CellError(row, f"the weight is {found}", "Give each row a finite weight that is not negative.")
    return weights


def _scores(converter: Converter, column: Column) -> NDArray[np.float64]:
    scores = Labels(converter, True, "baseline's score", "input_mismatch").one(column)
    assert isinstance(scores, np.ndarray)
    return scores


def _baseline(label_reader: Labels, selection: Selection, roles: Roles) -> Values | None:
    column = roles.baseline
    if column is None:
        return None
    reader = replace(label_reader, noun="baseline's prediction", code="input_mismatch")
    if not selection.several_labels:
        return reader.one(column)
    shape = roles.label_shape(selection.pixels)
    are_masks = column.holds == roles.label.holds == "pictures"
    if not are_masks and math.prod(column.shape) != math.prod(shape):
        raise reader.converter.file.refusal(
            f"has rows of shape {list(column.shape)} in {quoted(column.name)}, but labels of shape {list(shape)}",
            "Set baseline_column to a list or array column with a prediction for each label.",
            "input_mismatch",
        )
    return reader.several([column], shape, selection.pixels)
