"""Read a dataset as batches: a model's inputs, the labels, and the columns that go with them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from genscore.child.datasets import Batch, Categories, Column, Converter, Dataset, Values, Wanted, cells, limits, media
from genscore.child.datasets.cells import CellError, first
from genscore.child.datasets.numerals import MISSING
from genscore.child.detection.labels import object_labels
from genscore.child.feeding.casting import Tensor, to_array
from genscore.child.feeding.labels import Labels
from genscore.contract.feeds import Pixels
from genscore.errors import GenscoreError, blamed, quoted

Read = TypeVar("Read")
_MOST_IMAGES_PER_BLOCK = 256


@dataclass(frozen=True)
class Selection:
    """What to read from a dataset."""

    tensors: tuple[Tensor, ...]
    numeric_label: bool
    """Whether labels are numbers rather than classes."""
    several_labels: bool = False
    """Whether each row has an array of labels, rather than one."""
    named_labels: bool = False
    """Whether labels and a baseline's predictions come as the label's `class_names`, rather than as positions."""

    @property
    def pixels(self) -> Pixels | None:
        return next((tensor.pixels for tensor in self.tensors if tensor.pixels), None)


def batch_chunks(
    dataset: Dataset, selection: Selection, start: int = 0, stop: int | None = None
) -> Iterator[Callable[[], Batch | None]]:
    """The `Dataset.chunks` of the rows from `start` up to `stop`."""
    wanted = replace(_wanted(selection, dataset), start=start, stop=stop)
    convert = partial(_batch, selection=selection, dataset=dataset)
    return dataset.chunks(wanted, convert, images_per_block(dataset, selection.pixels))


def images_per_block(dataset: Dataset, pixels: Pixels | None) -> int | None:
    """A block of paths is small until its images are decoded, so it is cut up by their size."""
    if dataset.image is None:
        return None
    shape = pixels.shape(dataset.image.shape) if pixels else dataset.image.shape
    # Twice the usual: pixels take one byte each, and image models run best on a few dozen at once.
    return min(2 * limits.block_rows(math.prod(shape)), _MOST_IMAGES_PER_BLOCK)


def _wanted(selection: Selection, dataset: Dataset) -> Wanted:
    numbers = list(filter(None, [dataset.checked_weight, dataset.baseline_score]))
    texts = [*dataset.annotations, *filter(None, [dataset.id, dataset.query, dataset.image])]
    for tensor in selection.tensors:
        (texts if tensor.dtype.kind == "O" else numbers).extend(tensor.columns)
    (numbers if selection.numeric_label else texts).extend([*dataset.labels, *filter(None, [dataset.baseline])])
    if not dataset.labels and not selection.tensors:
        texts.append(dataset.anchor)
    return Wanted(
        label=(dataset.label if dataset.labels else [*numbers, *texts][-1]).name,
        numbers=[column.name for column in numbers if not _is_packed(column)],
        texts=[column.name for column in (*texts, *filter(_is_packed, numbers))],
    )


def _is_packed(column: Column) -> bool:
    """Whether its cells are no numerals, though they give numbers."""
    return column.ragged or column.is_media


def no_rows() -> GenscoreError:
    return GenscoreError("dataset_empty", "The data has no rows.", "Send a file with at least one labelled row.")


def _batch(converter: Converter, selection: Selection, dataset: Dataset) -> Batch:
    def optional(read: Callable[[Converter, Column], Read], column: Column | None) -> Read | None:
        return None if column is None else read(converter, column)

    block = converter.block
    class_names = dataset.label.class_names if selection.named_labels else ()
    reader = Labels(converter, selection.numeric_label, class_names=class_names)
    # Labels come first: a row of units or totals is best explained by its missing label.
    labels: Values | None
    if not dataset.labels:
        labels = None
    elif dataset.label.holds == "objects" and dataset.image:
        labels = object_labels(converter, dataset.label, dataset.image)
    elif selection.several_labels:
        labels = reader.several(dataset.labels, _label_shape(dataset, selection.pixels), selection.pixels)
    elif len(dataset.labels) > 1:
        labels = reader.marked_column(dataset.labels)
    else:
        labels = reader.one(dataset.label)
    return Batch(
        tensors=tuple(to_array(converter, tensor) for tensor in selection.tensors),
        labels=labels,
        annotations=tuple(_annotation(converter, column) for column in dataset.annotations),
        locate=block.locate,
        share=block.share,
        sources=media.paths(block, dataset.image) if dataset.image else block.places,
        ids=optional(partial(_ids, option="id"), dataset.id),
        queries=optional(partial(_queries, is_fed=dataset.query in dataset.texts), dataset.query),
        weights=optional(_weights, dataset.checked_weight),
        baseline=_baseline(reader, selection, dataset),
        baseline_scores=optional(_scores, dataset.baseline_score),
    )


def _label_shape(dataset: Dataset, pixels: Pixels | None) -> tuple[int, ...]:
    """Masks are resized and cropped as the `pixels` of their images are."""
    shape = dataset.label_shape
    if dataset.label.holds != "images":
        return shape
    return (pixels.shape(shape) if pixels else shape)[:2]


def _annotation(converter: Converter, column: Column) -> Categories:
    with converter.flat_cells(column) as flat:
        return converter.categories(flat)


def _ids(converter: Converter, column: Column, option: str) -> pa.Array:
    with converter.flat_cells(column) as flat:
        ids = pc.utf8_trim_whitespace(cells.as_text(flat))
        if (row := first(cells.to_numpy(pc.binary_length(ids)) == 0)) is not None:
            raise CellError(
                row, f"the {option} is empty", f"Give each row its {option}, or leave the option {option} out."
            )
    # pandas writes whole numbers as 7.0 once their column has had a gap, and may do so in one file but not another.
    if pc.ends_with(ids, ".0").true_count:
        return pc.replace_substring_regex(ids, r"^(-?\d+)\.0$", r"\1")
    return ids


def _queries(converter: Converter, column: Column, is_fed: bool) -> pa.Array:
    """Rows whose query is NA would count as one query's candidates. But people do search for "null"."""
    queries = _ids(converter, column, "query")
    with converter.flat_cells(column) as flat:
        if not is_fed and cells.written_text(flat) is not None:
            is_missing = cells.to_numpy(pc.is_in(queries, cells.arrow_text(MISSING)))
            if (row := first(is_missing)) is not None:
                hint = "Give each row its query. If that is its name, rename it."
                raise CellError(row, "the query is marked as missing", hint)
    return queries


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


def _baseline(label_reader: Labels, selection: Selection, dataset: Dataset) -> Values | None:
    column = dataset.baseline
    if column is None:
        return None
    reader = replace(label_reader, noun="baseline's prediction", code="input_mismatch")
    if not selection.several_labels:
        return reader.one(column)
    shape = _label_shape(dataset, selection.pixels)
    are_masks = column.holds == dataset.label.holds == "images"
    if not are_masks and math.prod(column.shape) != math.prod(shape):
        raise reader.converter.file.refusal(
            f"has rows of shape {list(column.shape)} in {quoted(column.name)}, but labels of shape {list(shape)}",
            f"Set {blamed('baseline_column')} to a list or array column with a prediction for each label.",
            "input_mismatch",
        )
    return reader.several([column], shape, selection.pixels)
