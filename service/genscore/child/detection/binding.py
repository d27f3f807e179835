"""Decide how a detector is fed, and find its layout."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Column, Dataset, objects
from genscore.child.detection.layouts import find_outputs, looks_like_a_detector, read_head
from genscore.child.detection.running import SIDE_INPUTS, call
from genscore.child.feeding.images import ImageFit, declared_sides, fit_images
from genscore.child.feeding.pixels import LETTERBOX_GREY
from genscore.child.feeding.scaling import choose_scaling
from genscore.child.graph.signature import Input
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Feed, Feeding, Fit
from genscore.errors import GenscoreError, blamed, listed
from genscore_schemas.options import Options


def is_detection(model: Model, dataset: Dataset, options: Options) -> bool:
    if options.task == "detection" or objects.are_among(dataset.columns):
        return True
    if options.labels_from and dataset.image and not options.task and looks_like_a_detector(model):
        detail = "The model looks like a detector, and pictures without labels do not say that it is one."
        raise GenscoreError("invalid_request", detail, f"Set {blamed('task')} to detection.")
    return False


def bind_detector(model: Model, dataset: Dataset, options: Options) -> Feeding:
    """The first feed is the picture's."""
    column = _pictures(dataset, options)
    outputs = find_outputs(model, options)
    picture_input, *side_inputs = _inputs(model)
    images = fit_images(column, picture_input, model, options, is_yolo=outputs.family == "yolo")
    feeds = [_picture_feed(picture_input, column, images), *map(_side_feed, side_inputs)]
    shape = images.pixels.shape(column.shape)

    def probe(names: Sequence[str]) -> list[NDArray[Any]]:
        return call(model.session, feeds, names, [np.full(shape, LETTERBOX_GREY, np.uint8)])

    head = read_head(model, options, outputs, shape[:2], probe)
    return Feeding(options=options, feeds=feeds, head=head, may_hide_nan=False, notes=images.notes)


def _pictures(dataset: Dataset, options: Options) -> Column:
    if options.task not in (None, "detection"):
        hint = f"Leave {blamed('task')} out, with any option or condition that asks for one."
        raise dataset.file.refusal(f"has boxes as its labels, but the task is {options.task}", hint, "invalid_request")
    if dataset.image is None or not (options.labels_from or objects.are_among(dataset.columns)):
        raise dataset.file.refusal(
            f"has no pictures with boxes, which {blamed('task')}=detection needs",
            "Send COCO JSON with its pictures, or a YOLO folder with images/ and labels/. "
            f"With {blamed('labels_from')}, pictures are enough.",
            "input_mismatch",
        )
    return dataset.image


def _inputs(model: Model) -> list[Input]:
    inputs = sorted(model.inputs, key=lambda each: each.name in SIDE_INPUTS)
    takers = [each for each in inputs if each.name not in SIDE_INPUTS]
    if len(takers) != 1 or takers[0].dtype.kind == "O" or len(takers[0].shape or range(4)) not in (3, 4):
        names = listed([each.name for each in inputs])
        raise GenscoreError(
            "model_unsupported",
            f"The holdout has boxes, but the model does not take just a picture: it takes {names}.",
            f"Export a detector with one input of pixels. Beside it, {listed(list(SIDE_INPUTS))} can be fed.",
        )
    return inputs


def _picture_feed(model_input: Input, column: Column, images: ImageFit) -> Feed:
    declared = model_input.shape
    has_batch_axis = declared is None or len(declared) == 4
    return Feed(
        input=model_input.name,
        dtype=model_input.dtype.name,
        batch_axis=0 if has_batch_axis else None,
        fixed_rows=(declared[0] if declared else None) if has_batch_axis else 1,
        columns=[column.name],
        fit=images.fit,
        pixels=replace(images.pixels, is_for_boxes=True, may_differ=not all(declared_sides(model_input))),
        scaling=choose_scaling(images.options, model_input, images.fit.shape, image_files=True),
    )


def _side_feed(model_input: Input) -> Feed:
    """Its shape is empty where the graph leaves it to the picture."""
    declared = model_input.row_shape or ()
    fit = Fit(tuple(filter(None, declared)) if all(declared) else (), step=SIDE_INPUTS[model_input.name])
    return Feed(
        input=model_input.name, dtype=model_input.dtype.name, batch_axis=0, fixed_rows=None, columns=[], fit=fit
    )
