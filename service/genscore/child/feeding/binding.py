"""How each input of a model is fed from a dataset: which columns, in what shape, type and scale."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Column, Dataset, Tensor, loose
from genscore.child.feeding.columns import Columns, assign_columns, mismatch, row_shape
from genscore.child.feeding.images import fit_images
from genscore.child.feeding.scaling import choose_scaling, scaled
from genscore.child.feeding.shapes import fit_input
from genscore.child.graph import hazards
from genscore.child.graph.signature import Input
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Feed, Feeding
from genscore.errors import GenscoreError, listed
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import InputBinding
from genscore_schemas.options import Options


def tensors_for(feeding: Feeding, dataset: Dataset) -> tuple[Tensor, ...]:
    """What to read from the dataset. Values that will be scaled need at least float32's precision."""
    by_name = {column.name: column for column in dataset.columns}
    tensors = []
    for feed in feeding.feeds:
        read_as = np.promote_types(feed.dtype, np.float32) if feed.scaling else np.dtype(feed.dtype)
        tensors.append(Tensor(tuple(by_name[name] for name in feed.columns), read_as, feed.channels))
    return tuple(tensors)


def prepare(feeds: Sequence[Feed], tensors: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Turn each tensor from `[rows, ...]` as it was read to `[rows, ...]` as the model takes it."""
    inputs = []
    for feed, rows in zip(feeds, tensors, strict=True):
        if feed.fit.axes:
            rows = rows.transpose(0, *(axis + 1 for axis in feed.fit.axes))
        rows = np.ascontiguousarray(rows).reshape(len(rows), *feed.fit.shape)
        if feed.scaling:
            rows = scaled(rows, feed.scaling).astype(feed.dtype, copy=False)
        inputs.append(rows)
    return inputs


def described(feeding: Feeding) -> list[InputBinding]:
    return list(map(_described, feeding.feeds))


def _described(feed: Feed) -> InputBinding:
    steps = [feed.fit.step] if feed.fit.step else []
    if scaling := feed.scaling:
        steps.append(f"scaled as (x / {scaling.divide_by:g} - {scaling.mean}) / {scaling.std}")
    element_type = "string" if feed.dtype == "object" else feed.dtype
    return InputBinding(
        name=feed.input, columns=feed.columns, type=element_type, shape=list(feed.fit.shape), steps=steps
    )


def bind(model: Model, dataset: Dataset, options: Options, like: Feeding | None = None) -> Feeding:
    """A feed for each input. A dataset that has all the columns of `like`, the holdout's, is read in that order."""
    inputs, order = model.inputs, like.columns if like else []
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
    feeds = [_feed(each, columns, dataset, options) for each, columns in zip(inputs, assigned, strict=True)]
    findings = _column_order_findings(dataset, feeds) if like else []
    return Feeding(feeds=feeds, may_hide_nan=hazards.may_hide_nan(model.proto.graph), findings=findings)


def _column_order_findings(dataset: Dataset, feeds: Sequence[Feed]) -> list[Finding]:
    """For a file read in the holdout's order: a single input cannot tell which of the two orders it was trained on."""
    used = set(feeds[0].columns)
    own_order = [column.name for column in dataset.features if column.name in used]
    if len(feeds) > 1 or own_order == feeds[0].columns:
        return []
    message = (
        "The columns are in another order than the holdout's, and both files were read in the holdout's. "
        "List them in features, in the order that the model was trained on."
    )
    return [Finding(code="column_order_differs", severity="warning", message=message)]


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
    declared = model_input.shape
    has_batch_axis = declared is None or len(declared) > len(fitted.shape)
    declared_rows = declared[model_input.batch_axis] if declared else None
    return Feed(
        input=model_input.name,
        dtype=model_input.dtype.name,
        batch_axis=model_input.batch_axis if has_batch_axis else None,
        fixed_rows=declared_rows if has_batch_axis else 1,
        columns=[column.name for column in columns],
        channels=channels,
        fit=fitted,
        scaling=choose_scaling(options, model_input, fitted.shape, images),
    )
