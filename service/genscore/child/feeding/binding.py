"""How each input of a model is fed from a dataset: which columns, in what shape, type and scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Column, Dataset, Tensor, loose
from genscore.child.feeding.columns import Columns, assign_columns, mismatch, row_shape
from genscore.child.feeding.images import fit_images
from genscore.child.feeding.scaling import Scaling, choose_scaling
from genscore.child.feeding.shapes import Fit, fit_input
from genscore.child.graph.signature import Input
from genscore.errors import GenscoreError, listed
from genscore_schemas.interpretation import InputBinding
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Feed:
    input: Input
    tensor: Tensor
    fit: Fit
    scaling: Scaling | None

    @property
    def has_batch_axis(self) -> bool:
        return self.input.shape is None or len(self.input.shape) > len(self.fit.shape)

    @property
    def width(self) -> int:
        return math.prod(self.fit.shape)

    @property
    def fixed_rows(self) -> int | None:
        """The only number of rows that the input takes in one call, if there is one."""
        if not self.has_batch_axis:
            return 1
        return self.input.shape[self.input.batch_axis] if self.input.shape else None

    def prepare(self, rows: NDArray[Any]) -> NDArray[Any]:
        """`[rows, ...]` as it was read, to `[rows, ...]` as the model takes it."""
        if self.fit.axes:
            rows = rows.transpose(0, *(axis + 1 for axis in self.fit.axes))
        rows = np.ascontiguousarray(rows).reshape(len(rows), *self.fit.shape)
        return self.scaling.apply(rows).astype(self.input.dtype, copy=False) if self.scaling else rows

    def described(self) -> InputBinding:
        steps = [self.fit.step, self.scaling and self.scaling.step]
        return InputBinding(
            name=self.input.name,
            columns=[column.name for column in self.tensor.columns],
            type="string" if self.input.dtype.kind == "O" else self.input.dtype.name,
            shape=list(self.fit.shape),
            steps=[step for step in steps if step],
        )


def bind(inputs: Sequence[Input], dataset: Dataset, options: Options, order: Sequence[str] = ()) -> list[Feed]:
    """A feed for each input. A dataset that has all the columns in `order`, the holdout's, is read in that order."""
    ordered = _in_order(dataset.features, order)
    chosen = bool(ordered) or options.features is not None
    assigned = assign_columns(inputs, dataset, ordered or tuple(dataset.features), chosen)
    if len(inputs) == 1:
        _refuse_moved_columns(assigned[0], order)
    if len(inputs) > 1 and (options.divide_by or options.mean or options.std):
        raise GenscoreError(
            "invalid_request",
            f"divide_by, mean and std prepare a single input, but the model has {len(inputs)}.",
            "Leave them out, and send data that is already scaled.",
        )
    return [_feed(each, columns, dataset, options) for each, columns in zip(inputs, assigned, strict=True)]


def _in_order(features: Sequence[Column], order: Sequence[str]) -> Columns:
    """Empty unless all are there."""
    for spell in (str, loose):
        by_name = {spell(column.name): column for column in features}
        if len(by_name) == len(features) and all(spell(name) in by_name for name in order):
            return tuple(by_name[spell(name)] for name in order)
    return ()


def _refuse_moved_columns(columns: Columns, order: Sequence[str]) -> None:
    names = set(order)
    if moved := [c.name for c, name in zip(columns, order, strict=False) if c.name != name and c.name in names]:
        raise GenscoreError(
            "input_mismatch",
            f"Only some columns are named like the holdout's, and these are in other places: {listed(moved)}.",
            "Give the columns the names that they have in the holdout.",
        )


def _feed(model_input: Input, columns: Columns, dataset: Dataset, options: Options) -> Feed:
    images = dataset.layout == "images"
    found = row_shape(columns)
    channels, fitted = fit_images(found, model_input, options) if images else (None, fit_input(found, model_input))
    if fitted is None:
        raise mismatch(model_input, columns, dataset)
    scaling = choose_scaling(options, model_input, fitted.shape, images)
    read_as = np.promote_types(model_input.dtype, np.float32) if scaling else model_input.dtype
    return Feed(model_input, Tensor(columns, read_as, channels), fitted, scaling)
