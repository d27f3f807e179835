"""Read the right answers, or another model's predictions, which have the same forms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import NO_LABEL, Categories, Column, Converter, Values, cells
from genscore.child.datasets.blocks import Cells
from genscore.child.datasets.cells import CellError, first
from genscore.child.feeding.pixels import mask_stack
from genscore.contract.feeds import Pixels
from genscore.errors import blamed, quoted
from genscore_schemas.problem import Code

_UNLABELLED = -1
_SEVERAL = (
    f"For several labels or targets per row, set {blamed('task')}=multilabel, task=regression or task=per_position."
)


@dataclass(frozen=True)
class Labels:
    converter: Converter
    numeric: bool
    noun: str = "label"
    """What messages call a value."""
    code: Code = "label_missing"
    """Of the refusal for a missing value."""
    class_names: Sequence[str] = ()
    """They replace the classes 0, 1, 2 and so on. Any other, such as -100, stays as it is."""

    def one(self, column: Column) -> Values:
        """One for each row."""
        if column.holds == "images":
            predicate = f"has pictures in {quoted(column.name)}, where one {self.noun} for each row belongs"
            file = self.converter.file
            hint = (
                "Masks cannot be randomized."
                if file.role == "dataset"
                else f"For masks, set {blamed('task')}=per_position."
            )
            raise file.refusal(predicate, hint)
        width = math.prod(column.shape)
        with self.converter.flat_cells(column) as flat:
            if width == 1:
                if column.class_names:
                    self._refuse_unlabelled(flat, column)
                return self._checked(flat, column)
            self.converter.file.notes.add(f"The one-hot labels in {quoted(column.name)} were read as class indices.")
            return self._from_one_hot(self.converter.numbers(flat, column), width)

    def marked_column(self, columns: Sequence[Column]) -> Categories:
        """For one class that is stored as a column of 0 and 1 for each: the name of the column with the row's 1."""
        numbers = replace(self, numeric=True).several(columns, (), None)
        assert isinstance(numbers, np.ndarray)
        with self.converter.located(columns[0], lambda index: index // len(columns)):
            marked = self._from_one_hot(numbers, len(columns))
        return Categories(marked.codes, [columns[int(position)].name for position in marked.values])

    def several(self, columns: Sequence[Column], shape: tuple[int, ...], pixels: Pixels | None) -> Values:
        """As `[rows, *shape]`; but lists of classes are as long as the longest of these rows."""
        if len(columns) > 1:
            return _side_by_side([self.one(column) for column in columns])
        (column,) = columns
        if column.holds == "images":
            return self._masks(column, pixels)
        if column.ragged and len(column.shape) == 1 and not self.numeric:
            with self.converter.ragged_cells(column) as (flat, lengths):
                return _padded(self._classes(flat), lengths)
        with self.converter.flat_cells(column) as flat:
            values = self._checked(flat, column)
        shape = (len(self.converter.block), *shape)
        if isinstance(values, Categories):
            return Categories(values.codes.reshape(shape), values.values)
        return values.reshape(shape)

    def _refuse_unlabelled(self, flat: Cells, column: Column) -> None:
        if (row := first(self.converter.numbers(flat, column) == _UNLABELLED)) is not None:
            raise CellError(
                row,
                f"the row is unlabelled, which datasets marks with {_UNLABELLED}",
                "Filter out the rows without a label. If no row of this split has one, score another split.",
                self.code,
            )

    def _checked(self, flat: Cells, column: Column) -> Values:
        if not self.numeric:
            return self._classes(flat)
        numbers = self.converter.numbers(flat, column).astype(np.float64)
        if (index := first(~np.isfinite(numbers))) is not None:
            raise self._missing(index, "missing" if np.isnan(numbers[index]) else "infinite")
        return numbers

    def _classes(self, flat: Cells) -> Categories:
        """A mark such as NA passes, since it may be the name of a class."""
        classes = self.converter.categories(flat)
        if blank := [code for code, value in enumerate(classes.values) if not value.strip()]:
            raise self._missing(int(np.isin(classes.codes, blank).argmax()), "empty")
        if not self.class_names:
            return classes
        names = {str(position): name for position, name in enumerate(self.class_names)}
        return cells.merged(classes.codes, [names.get(value, value) for value in classes.values])

    def _from_one_hot(self, values: NDArray[Any], width: int) -> Categories:
        if self.numeric or not width:
            raise CellError(0, f"it holds {width} targets per row", _SEVERAL, "dataset_unreadable")
        rows = values.astype(np.float64).reshape(-1, width)
        marked = np.count_nonzero(rows, axis=1)
        if (row := first((marked > 1) | ((marked == 1) & (rows.max(axis=1) != 1)))) is not None:
            reason = f"its {width} values are not a one-hot {self.noun}"
            raise CellError(row * width, reason, _SEVERAL, "dataset_unreadable")
        if (row := first(marked == 0)) is not None:
            raise CellError(row * width, f"the {self.noun} is all zeros", f"{self._hint} {_SEVERAL}", self.code)
        return cells.categories(rows.argmax(axis=1))

    def _masks(self, column: Column, pixels: Pixels | None) -> Categories:
        converter = self.converter
        if self.numeric:
            predicate = f"has masks in {quoted(column.name)}, which are classes and not numbers"
            raise converter.file.refusal(predicate, f"Set {blamed('task')}=per_position.", "invalid_request")
        masks = mask_stack(converter, column, pixels or Pixels(channels=1))
        has_label = masks != NO_LABEL
        classes = cells.categories(masks[has_label])
        masks[has_label] = classes.codes
        return Categories(masks, classes.values)

    @property
    def _hint(self) -> str:
        return f"Give the row its {self.noun}, or remove the row."

    def _missing(self, index: int, state: str) -> CellError:
        return CellError(index, f"the {self.noun} is {state}", self._hint, self.code)


def _padded(classes: Categories, lengths: NDArray[np.int64]) -> Categories:
    codes = np.full((len(lengths), lengths.max()), NO_LABEL, np.int32)
    codes[np.arange(codes.shape[1]) < lengths[:, None]] = classes.codes
    return Categories(codes, classes.values)


def _side_by_side(columns: Sequence[Any]) -> Values:
    if not isinstance(columns[0], Categories):
        return np.stack(columns, axis=1)
    codes: list[NDArray[np.integer]] = []
    values: list[str] = []
    for column in columns:
        codes.append(column.codes + len(values))
        values += column.values
    return cells.merged(np.stack(codes, axis=1), values)
