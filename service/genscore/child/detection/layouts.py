"""Tell a detector's layout from its outputs' names and shapes and from its metadata. In doubt, ask."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from genscore.child.graph import metadata
from genscore.child.graph.companions import CONFIG
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Head
from genscore.errors import GenscoreError, blamed, listed, quoted, suggestion
from genscore_schemas.options import Detector, Options

Probe = Callable[[Sequence[str]], list[NDArray[Any]]]
"""Gives these outputs for a blank picture. The shapes that a graph declares are not to be trusted."""

_FAMILIES = {"detr": "detr", "rtdetr": "detr", "boxes": "boxes"}
_OF_MODEL_TYPE: dict[str, Detector] = {
    **dict.fromkeys(["detr", "yolos", "table-transformer"], "detr"),
    **dict.fromkeys(["rt_detr", "rt_detr_v2", "d_fine", "conditional_detr", "deformable_detr", "dab-detr"], "rtdetr"),
}
_OTHER_TASKS = {
    "segment": "masks",
    "pose": "poses",
    "obb": "rotated boxes",
    "classify": "a class for the whole picture",
}
_OTHER_OUTPUTS = {"mask|proto": "masks", "keypoint|kpt": "poses"}
_FURTHER_VALUES = {1: "rotated boxes", 32: "masks"}
"""By how many values each anchor has beyond its box and its classes. Any other number is that of keypoints."""
_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_ANCHORS_OF_YOLOV5 = 3
_END_TO_END_VALUES = 6
_LAYOUTS = (
    "The layouts are yolov8 [N,4+C,A], yolov5 [N,A,5+C], end_to_end [N,D,6], detr and rtdetr (logits and pred_boxes), "
    "and boxes (boxes, labels and scores)."
)


class Outputs(NamedTuple):
    """What the outputs' names tell, which decides how pictures are prepared."""

    family: Literal["yolo", "detr", "boxes"]
    names: list[str]
    """Those that a YOLO's one may be; or logits and boxes; or boxes, labels and scores."""


def find_outputs(model: Model, options: Options) -> Outputs:
    names = [each.name for each in model.outputs if model.session.output_types[each.name].startswith("tensor")]
    _refuse_other_heads(model, names)
    if not names:
        raise _unknown(listed([each.name for each in model.outputs]))
    found = _boxes_labels_and_scores(model, names) or _logits_and_boxes(names) or Outputs("yolo", names)
    if options.output and (found.family == "yolo" or options.output not in found.names):
        found = Outputs("yolo", [_named(options.output, names)])
    if options.detector and _FAMILIES.get(options.detector, "yolo") != found.family:
        detail = f"{blamed('detector')}={options.detector} does not fit the model's outputs, {listed(names)}."
        raise GenscoreError("invalid_request", detail, _LAYOUTS)
    return found


def looks_like_a_detector(model: Model) -> bool:
    names = [output.name for output in model.outputs]
    return metadata.task(model.proto) == "detect" or bool(_matching("box", names))


def read_head(model: Model, options: Options, outputs: Outputs, size: Sequence[int], probe: Probe) -> Head:
    """`size` is the height and width of the picture that `probe` feeds."""
    if outputs.family == "boxes":
        return Head(layout="boxes", outputs=outputs.names, class_count=None)
    results = dict(zip(outputs.names, probe(outputs.names), strict=True))
    if outputs.family == "yolo":
        name = _decoded_output(results)
        return _yolo_head(model, options, name, results[name], size)
    logits, boxes = results.values()
    if logits.ndim != 3 or boxes.shape != (*logits.shape[:2], 4):
        raise _unknown(_spelled(results))
    layout = options.detector or _detr_layout(model)
    return Head(layout=layout, outputs=outputs.names, class_count=logits.shape[2] - (layout == "detr"))


def _refuse_other_heads(model: Model, names: Sequence[str]) -> None:
    if (task := metadata.task(model.proto)) in _OTHER_TASKS:
        raise _other_head(_OTHER_TASKS[task], f"its metadata has the task {quoted(task)}")
    for pattern, what in _OTHER_OUTPUTS.items():
        for name in _matching(pattern, names):
            raise _other_head(what, f"it has the output {quoted(name)}")


def _named(name: str, names: list[str]) -> str:
    if name not in names:
        hint = f"{suggestion(name, names)}Set {blamed('output')} to one of {listed(names)}."
        raise GenscoreError("invalid_request", f"The model has no tensor output named {quoted(name)}.", hint)
    return name


def _boxes_labels_and_scores(model: Model, names: list[str]) -> Outputs | None:
    """By their names. torch numbers outputs that were given none, and then their types show torchvision's order."""
    others = [name for name in names if not re.search("num|count", name, re.IGNORECASE)]
    scores = _matching("score|conf", others)
    others = [name for name in others if name not in scores]
    found = [_matching("box", others), _matching("label|class", others), scores]
    if all(len(each) == 1 for each in found):
        return Outputs("boxes", [each[0] for each in found])
    are_integers = ["int" in model.session.output_types[name] for name in names]
    return Outputs("boxes", names) if are_integers == [False, True, False] else None


def _logits_and_boxes(names: list[str]) -> Outputs | None:
    """RF-DETR calls them labels and dets."""
    logits, boxes = _matching("logit|^labels$", names), _matching("box|^dets$", names)
    return Outputs("detr", [*logits, *boxes]) if len(logits) == len(boxes) == 1 else None


def _decoded_output(results: dict[str, NDArray[Any]]) -> str:
    """Early exports of YOLOv5 have their raw grids, of five axes, beside it."""
    decoded = [name for name, result in results.items() if result.ndim == 3]
    ranks = [result.ndim for name, result in results.items() if name not in decoded]
    if not decoded and min(ranks) >= 4:
        raise undecoded(f"its outputs are {_spelled(results)}")
    if len(decoded) == 1 and ranks == [4]:
        raise _other_head("masks", f"its outputs are {_spelled(results)}")
    if len(decoded) != 1:
        raise _unknown(_spelled(results))
    return decoded[0]


def _detr_layout(model: Model) -> Detector:
    model_type = model.companions.config.model_type
    if model_type not in _OF_MODEL_TYPE:
        known = f"The model_type {quoted(model_type)} does not tell" if model_type else f"No {CONFIG} tells"
        raise GenscoreError(
            "invalid_request",
            f"The model gives logits and boxes, which two layouts do. {known} which.",
            f"Set {blamed('detector')} to detr if it takes a softmax whose last class is no object, "
            "or to rtdetr if it takes a sigmoid.",
        )
    return _OF_MODEL_TYPE[model_type]


def _yolo_head(model: Model, options: Options, name: str, result: NDArray[Any], size: Sequence[int]) -> Head:
    _, rows, columns = result.shape
    output = f"its output {quoted(name)} has the shape {list(result.shape)}"
    cells = {sum(math.ceil(size[0] / each) * math.ceil(size[1] / each) for each in strides) for strides in _STRIDES}
    named = len(model.class_names or ())
    layout = options.detector or _yolo_layout(model, rows, columns, cells, output)
    # The centres of decoded boxes lie all over the picture, whatever it shows.
    if layout == "yolov5" and rows in cells and not result[..., 0].max() > size[1] / 2:
        raise undecoded(f"{output}, with one anchor a cell, as YOLOX has")
    if layout == "end_to_end":
        if columns != _END_TO_END_VALUES:
            raise _not_six_values(output, columns, options)
        return Head(layout=layout, outputs=[name], class_count=None)
    count = rows - 4 if layout == "yolov8" else columns - 5
    if count < 1 or (options.detector and (rows if layout == "yolov5" else columns) < 5 <= count):
        raise GenscoreError("invalid_request", f"{blamed('detector')}={layout} does not fit: {output}.", _LAYOUTS)
    if 0 < named < count and not options.detector:
        what = _FURTHER_VALUES.get(count - named, "poses")
        raise _other_head(what, f"{output}, with more values than its {named:,} classes need")
    return Head(layout=layout, outputs=[name], class_count=count)


def _yolo_layout(model: Model, rows: int, columns: int, cells: set[int], output: str) -> Detector:
    named = len(model.class_names or ())
    has_anchors_of_yolov5 = rows in {_ANCHORS_OF_YOLOV5 * each for each in cells}
    if metadata.is_end_to_end(model.proto):
        return "end_to_end"
    if columns == _END_TO_END_VALUES:
        if named > 1 or (named and not has_anchors_of_yolov5):
            return "end_to_end"
        if named:
            return "yolov5"
        raise GenscoreError(
            "invalid_request",
            f"The model's layout is ambiguous: {output}, which two layouts have.",
            f"Set {blamed('detector')} to end_to_end if the six values are corners, score and class, "
            "or to yolov5 if they are centre, size, objectness and the score of a single class.",
        )
    if named and rows == named + 4 and columns != named + 5:
        return "yolov8"
    if named and columns == named + 5 and rows != named + 4:
        return "yolov5"
    if columns in cells and rows > 4 and not has_anchors_of_yolov5:
        return "yolov8"
    if named and columns == named + 4:
        raise GenscoreError(
            "model_unsupported",
            f"The model's head cannot be decoded: {output}, a box and its class scores in each row, "
            "as RT-DETR has when Ultralytics exports it.",
            _LAYOUTS,
        )
    if (has_anchors_of_yolov5 or rows in cells) and columns > 5 and columns not in cells:
        return "yolov5"
    detail = f"The model's layout is not clear: {output}, which fits no usual grid of anchors."
    raise GenscoreError("invalid_request", detail, f"Set {blamed('detector')}. {_LAYOUTS}")


def _not_six_values(output: str, columns: int, options: Options) -> GenscoreError:
    if options.detector:
        return GenscoreError("invalid_request", f"{blamed('detector')}=end_to_end does not fit: {output}.", _LAYOUTS)
    return _other_head(_FURTHER_VALUES.get(columns - _END_TO_END_VALUES, "poses"), output)


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if re.search(pattern, name, re.IGNORECASE)]


def _spelled(results: dict[str, NDArray[Any]]) -> str:
    """The first few."""
    return ", ".join(f"{quoted(name)} {list(result.shape)}" for name, result in list(results.items())[:6])


def _other_head(what: str, evidence: str) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"The model gives {what}, which cannot be scored against boxes: {evidence}.",
        "Export a model that gives only upright boxes, with their classes and scores.",
    )


def undecoded(evidence: str) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"The model gives raw grids that are not decoded to boxes: {evidence}.",
        "Export it with the decoding in the graph: for YOLOX that is --decode_in_inference, and for YOLOv7 --grid.",
    )


def _unknown(outputs: str) -> GenscoreError:
    detail = f"The holdout has boxes, but the model's outputs are those of no known detector: {outputs}."
    return GenscoreError("model_unsupported", detail, _LAYOUTS)
