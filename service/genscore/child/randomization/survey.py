"""What must be known of the whole dataset before the first row of its copy can be written."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Column, Converter, Dataset, Wanted
from genscore.child.feeding.batches import Selection, batch_chunks, images_per_block
from genscore.child.feeding.casting import Tensor
from genscore.child.randomization.verbatim import Verbatim
from genscore.child.tasks.classes import loose_key
from genscore.contract.feeds import Pixels
from genscore.errors import GenscoreError, quoted
from genscore_schemas.evaluation import Progress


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
            yield Verbatim(Converter(dataset.file, block, dataset.media), dataset.label, self.pixels)
            rows += len(block)
            self.progress(Progress(stage="dataset", rows=rows, share=block.share))

    def numbers(self) -> Iterator[NDArray[np.float64]]:
        """All features side by side, as an evaluation would read them."""
        features = Tensor(tuple(self.dataset.features), np.dtype(np.float64), self.pixels)
        rows = 0
        for chunk in batch_chunks(self.dataset, Selection((features,), numeric_label=False)):
            if batch := chunk():
                (values,) = batch.tensors
                yield values.reshape(len(values), -1)
                rows += len(values)
                self.progress(Progress(stage="dataset", rows=rows, share=batch.share))


@dataclass(frozen=True)
class Moments:
    """For each value in a row of one column. They are NaN where the column has no finite number."""

    mean: NDArray[np.float64]
    deviation: NDArray[np.float64]
    start: int
    """How many feature values come before this column's."""


def classes(passes: Passes, cells_of: Callable[[Verbatim], NDArray[Any]]) -> NDArray[Any]:
    """Each class's first cell, in the order of appearance. A one-hot label's cell is its whole row."""
    seen: set[str | Decimal] = set()
    found = []
    for block in passes.over([]):
        labels, new_rows = block.labels(), []
        for row in np.sort(np.unique(labels.codes, return_index=True)[1]):
            if (key := _class_of(labels.values[labels.codes[row]])) not in seen:
                seen.add(key)
                new_rows.append(row)
        if new_rows:
            found.append(cells_of(block)[new_rows])
    if len(seen) < 2:
        raise GenscoreError(
            "invalid_request",
            f"Every row has the same value in {quoted(passes.dataset.label.name)}, so there is no other class to draw.",
            "If that is not the label, set label.",
        )
    return np.concatenate(found)


def _class_of(label: str) -> str | Decimal:
    """`1` and `1.0` are one class. With no model to ask, `a` and `A` must stay two."""
    key = loose_key(label)
    return key if isinstance(key, Decimal) else label.strip()


def moments(passes: Passes) -> dict[Column, Moments]:
    widths = {column: math.prod(passes.shape(column)) for column in passes.dataset.features}
    mean, deviation = _mean_and_deviation(passes.numbers(), sum(widths.values()))
    found, start = {}, 0
    for column, width in widths.items():
        found[column] = Moments(mean[start : start + width], deviation[start : start + width], start)
        start += width
        if (~np.isnan(found[column].mean) & ~np.isfinite(found[column].deviation)).any():
            detail = f"The numbers in {quoted(column.name)} are too large to have a variance."
            raise GenscoreError("input_mismatch", detail, "Scale the column, or leave it out with ignore.")
    return found


def _mean_and_deviation(
    blocks: Iterable[NDArray[np.float64]], width: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Sums are taken from each column's first number, so that a large mean does not swallow a small variance."""
    origin = np.full(width, np.nan)
    count, total, squares = np.zeros((3, width))
    with np.errstate(all="ignore"):
        for values in blocks:
            finite = np.isfinite(values)
            unset = np.flatnonzero(np.isnan(origin) & finite.any(axis=0))
            origin[unset] = values[finite[:, unset].argmax(axis=0), unset]
            offsets = np.where(finite, values - origin, 0)
            count += finite.sum(axis=0)
            total, squares = _added(total, offsets), _added(squares, offsets**2)
        return origin + total / count, np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))


def _added(total: NDArray[np.float64], rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Strictly row by row: `sum` may add in pairs, whose rounding would depend on where the blocks are cut."""
    added: NDArray[np.float64] = np.add.accumulate(np.vstack([total, rows]))[-1]
    return added
