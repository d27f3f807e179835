"""From a detector's outputs for one picture to its boxes."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx.parser
from numpy.typing import NDArray

from genscore.child.detection.layouts import undecoded
from genscore.child.runtime.session import Session
from genscore.contract.feeds import Head
from genscore.errors import GenscoreError, blamed
from genscore_schemas.options import Detector

NMS_IOU = 0.7
NMS_SCORE = 0.001
NMS_BOXES = 300
_SUPPRESSION = """
<ir_version: 9, opset_import: ["": 17]>
nms (float[1, A, 4] boxes, float[1, C, A] scores, int64[1] most, float[1] iou, float[1] score) => (int64[K, 3] kept) {
    kept = NonMaxSuppression <center_point_box = 1> (boxes, scores, most, iou, score)
}
"""
_MOST_CLASS_NUMBER = 2**31 - 1
_BEYOND_ANY_PROBABILITY = (-1, 2)
"""A quantised score may overshoot 0 and 1 by a step."""
_BEYOND_ANY_FRACTION = 2

Floats = NDArray[np.float32]


class Boxes(NamedTuple):
    corners: Floats
    """Left, top, right and bottom, in the pixels of the model's input."""
    scores: Floats
    classes: NDArray[Any]


class _Outputs(NamedTuple):
    values: Sequence[Floats]
    height: int
    width: int
    nms_iou: float


@np.errstate(all="ignore")  # a picture with NaN among its outputs counts as wrong
def decode(head: Head, outputs: Sequence[NDArray[Any]], size: Sequence[int], nms_iou: float | None) -> Boxes:
    """`size` is the input's height and width. A score of 0 or less marks a row that is only padding."""
    values = [np.asarray(each, np.float32) for each in outputs]
    boxes = _DECODERS[head.layout](_Outputs(values, size[0], size[1], NMS_IOU if nms_iou is None else nms_iou))
    is_box = boxes.scores > 0
    corners, scores, classes = (each[is_box] for each in boxes)
    if not ((classes == classes.round()) & (classes >= 0) & (classes < _MOST_CLASS_NUMBER)).all():
        raise _misread(head, "its classes are not whole numbers from 0")
    if len(scores) and scores.max() >= 0.5 and 0 < np.abs(corners).max() < _BEYOND_ANY_FRACTION < min(size):
        raise _misread(head, "its boxes run from 0 to 1, and not over the input's pixels")
    return Boxes(corners, scores, classes.astype(np.int32))


def _detr(outputs: _Outputs) -> Boxes:
    logits, boxes = outputs.values
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    scores = (powers / powers.sum(axis=1, keepdims=True))[:, :-1]
    return Boxes(_in_pixels(boxes, outputs), scores.max(axis=1), scores.argmax(axis=1))


def _rtdetr(outputs: _Outputs) -> Boxes:
    logits, boxes = outputs.values
    best = np.argsort(-logits, axis=None, kind="stable")[: len(logits)]
    queries, classes = np.divmod(best, logits.shape[1])
    return Boxes(_in_pixels(boxes[queries], outputs), 1 / (1 + np.exp(-logits[queries, classes])), classes)


def _yolov8(outputs: _Outputs) -> Boxes:
    (values,) = outputs.values
    return _suppressed(values[:4].T, _probabilities(values[4:]), outputs.nms_iou)


def _yolov5(outputs: _Outputs) -> Boxes:
    (values,) = outputs.values
    likely = values[_probabilities(values[:, 4]) > NMS_SCORE]  # no product is larger than its objectness
    return _suppressed(likely[:, :4], (_probabilities(likely[:, 5:]) * likely[:, 4:5]).T, outputs.nms_iou)


def _end_to_end(outputs: _Outputs) -> Boxes:
    (values,) = outputs.values
    return Boxes(values[:, :4], values[:, 4], values[:, 5])


def _three_outputs(outputs: _Outputs) -> Boxes:
    corners, classes, scores = outputs.values
    if not corners.size == 4 * classes.size == 4 * scores.size:
        detail = "The model's boxes, labels and scores do not give four corners, one class and one score for each box."
        raise GenscoreError("model_unsupported", detail, "Export it with NMS in the graph, as torchvision does.")
    return Boxes(corners.reshape(-1, 4), scores.ravel(), classes.ravel())


_DECODERS: dict[Detector, Callable[[_Outputs], Boxes]] = {
    "detr": _detr,
    "rtdetr": _rtdetr,
    "yolov8": _yolov8,
    "yolov5": _yolov5,
    "end_to_end": _end_to_end,
    "boxes": _three_outputs,
}


def _corners(centred: Floats) -> Floats:
    centres, halves = centred[:, :2], centred[:, 2:] / 2
    return np.concatenate([centres - halves, centres + halves], axis=1)


def _in_pixels(centred: Floats, outputs: _Outputs) -> Floats:
    return _corners(centred) * np.array([outputs.width, outputs.height] * 2, np.float32)


def _probabilities(scores: Floats) -> Floats:
    lowest, highest = _BEYOND_ANY_PROBABILITY
    if scores.size and (scores.min() < lowest or scores.max() > highest):
        raise undecoded("what should be its class scores do not lie between 0 and 1, like logits or keypoints")
    return scores


def _suppressed(centred: Floats, scores: Floats, iou: float) -> Boxes:
    """`scores` are `[classes, anchors]`."""
    inputs = {
        "boxes": np.ascontiguousarray(centred[None]),
        "scores": np.ascontiguousarray(scores[None]),
        "most": np.array([NMS_BOXES]),
        "iou": np.array([iou], np.float32),
        "score": np.array([NMS_SCORE], np.float32),
    }
    _, classes, anchors = _suppression().run(["kept"], inputs)[0].T
    best = np.argsort(-scores[classes, anchors], kind="stable")[:NMS_BOXES]
    classes, anchors = classes[best], anchors[best]
    return Boxes(_corners(centred[anchors]), scores[classes, anchors], classes)


@cache
def _suppression() -> Session:
    return Session(onnx.parser.parse_model(_SUPPRESSION), Path())


def _misread(head: Head, fault: str) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"The model's outputs cannot be decoded in the layout {head.layout}: {fault}.",
        f"Set {blamed('detector')} to its layout, or export it in one of them.",
    )
