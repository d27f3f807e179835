"""How each input of a model is fed from a dataset: which columns, in what shape, type and scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.datasets import Dataset, Tensor
from genscore.errors import GenscoreError
from genscore.graph.signature import Input
from genscore.inference.columns import Columns, assign_columns, mismatch, row_shape
from genscore.inference.images import fit_images
from genscore.inference.scaling import Scaling, choose_scaling
from genscore.inference.shapes import Fit, fit_input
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
    by_name = {column.name: column for column in dataset.features}
    follows_order = bool(order) and by_name.keys() >= set(order)
    features = tuple(by_name[name] for name in order) if follows_order else tuple(dataset.features)
    assigned = assign_columns(inputs, dataset, features, chosen=follows_order or options.features is not None)
    if len(inputs) > 1 and (options.divide_by or options.mean or options.std):
        raise GenscoreError(
            "invalid_request",
            f"divide_by, mean and std prepare a single input, but the model has {len(inputs)}.",
            "Leave them out, and send data that is already scaled.",
        )
    return [_feed(each, columns, dataset, options) for each, columns in zip(inputs, assigned, strict=True)]


def _feed(model_input: Input, columns: Columns, dataset: Dataset, options: Options) -> Feed:
    images = dataset.layout == "images"
    found = row_shape(columns)
    channels, fitted = fit_images(found, model_input, options) if images else (None, fit_input(found, model_input))
    if fitted is None:
        raise mismatch(model_input, columns, dataset)
    scaling = choose_scaling(options, model_input, fitted.shape, images)
    read_as = np.promote_types(model_input.dtype, np.float32) if scaling else model_input.dtype
    return Feed(model_input, Tensor(columns, read_as, channels), fitted, scaling)
