"""Pass over a dataset with its cells as the file has them, for a copy that must not change them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import call
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Categories, Column, Converter, Dataset, Wanted, cells
from genscore.child.datasets.blocks import Block, Cells
from genscore.child.feeding.batches import Selection, batch_chunks, images_per_block
from genscore.child.feeding.casting import Tensor
from genscore.child.feeding.labels import Labels
from genscore.child.feeding.pixels import image_stack
from genscore.contract.feeds import Pixels
from genscore_schemas.evaluation import Progress


class Verbatim:
    """One or more consecutive rows. `mark` is their decimal mark, where the file settles it."""

    def __init__(self, converter: Converter, label: Column, pixels: Pixels | None) -> None:
        self._converter, self._label, self._pixels = converter, label, pixels
        self.rows, self.mark = len(converter.block), converter.block.mark

    def labels(self) -> Categories:
        labels = Labels(self._converter, numeric=False).one(self._label)
        assert isinstance(labels, Categories)
        return labels

    def text(self, column: Column) -> pa.Array:
        """A table's cells as strings that lose nothing: "" if it is empty, JSON for a list or a record."""
        with self._converter.flat_cells(Column(column.name)) as written:
            return _as_text(written)

    def values(self, column: Column) -> NDArray[Any]:
        """With an axis of rows, and in the type that these rows have."""
        if self._pixels and column.holds == "images":
            return image_stack(self._converter, column, self._pixels)
        with self._converter.flat_cells(column) as flat:
            return _as_array(flat, self._converter.block).reshape(self.rows, *column.shape)


@dataclass(frozen=True)
class Passes:
    """Reads a dataset as often as asked, and tells how far each pass has come."""

    dataset: Dataset
    pixels: Pixels | None
    """How its images are prepared, if it has any."""
    progress: Callable[[Progress], None]

    def shape(self, column: Column) -> tuple[int, ...]:
        """Of one row of the copy."""
        return self.pixels.shape(column.shape) if self.pixels and column.holds == "images" else column.shape

    def over(self, columns: Sequence[Column]) -> Iterator[Verbatim]:
        """The label comes with any columns."""
        dataset, rows = self.dataset, 0
        # As texts all stay unparsed. As numbers too, the features settle the decimal mark, as in an evaluation.
        names = dict.fromkeys(column.name for column in (*columns, dataset.label))
        features = [column.name for column in dataset.features if column.name in names]
        wanted = Wanted(dataset.label.name, features, list(names))
        for block in filter(None, map(call, dataset.blocks(wanted, images_per_block(dataset, self.pixels)))):
            yield Verbatim(Converter(dataset.file, block, dataset.pictures), dataset.label, self.pixels)
            rows += len(block)
            self.progress(Progress(stage="dataset", rows=rows, share=block.share))

    def numbers(self) -> Iterator[NDArray[np.float64]]:
        """All features side by side, as an evaluation would read them."""
        features = tuple(self.dataset.features)
        groups = [(column,) for column in features] if self.pixels else [features]  # images share no tensor
        tensors = tuple(Tensor(group, np.dtype(np.float64), self.pixels) for group in groups)
        rows = 0
        for chunk in batch_chunks(self.dataset, Selection(tensors, numeric_label=False)):
            if batch := chunk():
                values = np.hstack([tensor.reshape(len(tensor), -1) for tensor in batch.tensors])
                yield values
                rows += len(values)
                self.progress(Progress(stage="dataset", rows=rows, share=batch.share))


def _as_text(written: Cells) -> pa.Array:
    if isinstance(written, np.ndarray):
        return cells.arrow_text(map(_spelled, written))
    if pa.types.is_nested(getattr(written.type, "storage_type", written.type)):
        return cells.arrow_text(map(_spelled, written.to_pylist()))
    if pa.types.is_floating(written.type):
        # The short spelling of a float32 is another number as a float64.
        written = written.cast(pa.float64()).cast(pa.string())
    return cells.as_text(written)


def _spelled(cell: object) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def _as_array(flat: Cells, block: Block) -> NDArray[Any]:
    if isinstance(flat, np.ndarray) and not flat.dtype.hasobject:
        return flat
    if cells.written_text(flat):
        return np.array(_as_text(flat).to_pylist(), str)
    numbers = cells.numbers(flat, block.mark, block.points_may_group)
    if numbers.dtype.hasobject:
        numbers = np.array(numbers.tolist())  # integers, unless one is missing or has more than 64 bits
    return numbers.astype(np.float64) if numbers.dtype.hasobject else numbers
