"""Tell a detector's layout from its outputs' names and shapes and from its metadata. In doubt, ask."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from genscore.child.graph import metadata
from genscore.child.graph.companions import CONFIG
from genscore.child.graph.signature import Shape, declared_shape
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Head
from genscore.errors import GenscoreError, blamed, listed, quoted, suggestion
from genscore_schemas.options import Detector, Options

Probe = Callable[[Sequence[str]], list[NDArray[Any]]]
"""Gives these outputs for a blank picture. Many exports declare too little of their shapes."""

_OUTPUTS_OF: dict[Detector, int] = {"yolov8": 1, "yolov5": 1, "end_to_end": 1, "detr": 2, "rtdetr": 2, "boxes": 3}
_OF_MODEL_TYPE: dict[str, Detector] = {
    **dict.fromkeys(["detr", "yolos", "table-transformer"], "detr"),
    **dict.fromkeys(["rt_detr", "rt_detr_v2", "d_fine", "conditional_detr", "deformable_detr", "dab-detr"], "rtdetr"),
}
_OTHER_TASKS = {"segment": "masks", "pose": "poses", "obb": "rotated boxes", "classify": "a class for the whole picture"}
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


def find_outputs(model: Model, options: Options) -> list[str]:
    """The one output of a YOLO; or logits and boxes; or boxes, labels and scores."""
    names = {output.name for output in model.outputs}
    shapes = {each.name: declared_shape(each) for each in model.proto.graph.output if each.name in names}
    _refuse_other_heads(model, list(shapes))
    found = _named(options.output, shapes) if options.output else _three(model, shapes) or _two(shapes) or _one(shapes)
    if options.detector and _OUTPUTS_OF[options.detector] != len(found):
        detail = f"{blamed('detector')}={options.detector} does not fit the model's outputs, {_spelled(shapes)}."
        raise GenscoreError("invalid_request", detail, _LAYOUTS)
    return found


def read_head(model: Model, options: Options, outputs: list[str], size: Sequence[int], probe: Probe) -> Head:
    """`size` is the height and width of the picture that `probe` feeds."""
    if len(outputs) == _OUTPUTS_OF["boxes"]:
        return Head(layout="boxes", outputs=outputs, class_count=None)
    results = probe(outputs)
    if any(result.ndim != 3 for result in results):
        raise _unknown({name: result.shape for name, result in zip(outputs, results, strict=True)})
    if len(outputs) == _OUTPUTS_OF["detr"]:
        layout = options.detector or _detr_layout(model)
        if results[1].shape != (*results[0].shape[:2], 4):
            raise _unknown({name: result.shape for name, result in zip(outputs, results, strict=True)})
        return Head(layout=layout, outputs=outputs, class_count=results[0].shape[2] - (layout == "detr"))
    return _yolo_head(model, options, outputs[0], results[0], size)


def _refuse_other_heads(model: Model, names: Sequence[str]) -> None:
    if (task := metadata.task(model.proto)) in _OTHER_TASKS:
        raise _other_head(_OTHER_TASKS[task], f"its metadata has the task {quoted(task)}")
    for pattern, what in _OTHER_OUTPUTS.items():
        for name in _matching(pattern, names):
            raise _other_head(what, f"it has the output {quoted(name)}")


def _named(name: str, shapes: dict[str, Shape | None]) -> list[str]:
    if name not in shapes:
        hint = f"{suggestion(name, shapes)}Set {blamed('output')} to one of {listed(list(shapes))}."
        raise GenscoreError("invalid_request", f"The model has no output named {quoted(name)}.", hint)
    return [name]


def _three(model: Model, shapes: dict[str, Shape | None]) -> list[str] | None:
    """By their names. torch numbers outputs that were given none, and then their types and shapes tell."""
    names = [name for name in shapes if not re.search("num|count", name, re.IGNORECASE)]
    scores = _matching("score|conf", names)
    others = [name for name in names if name not in scores]
    found = [_matching("box", others), _matching("label|class", others), scores]
    if len(shapes) == len(found) and not all(found):
        integers = [name for name in shapes if "int" in model.session.output_types[name]]
        boxes = [name for name, shape in shapes.items() if shape and len(shape) == 2 and shape[1] == 4]
        found = [boxes, integers, [name for name in shapes if name not in (*boxes, *integers)]]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else None


def _two(shapes: dict[str, Shape | None]) -> list[str] | None:
    boxes = _matching("box|^dets$", list(shapes))
    logits = _matching("logit|^labels$", list(shapes))
    return [*logits, *boxes] if len(logits) == len(boxes) == 1 else None


def _one(shapes: dict[str, Shape | None]) -> list[str]:
    """Early exports of YOLOv5 have their raw grids, of five axes, beside the decoded output."""
    decoded = [name for name, shape in shapes.items() if shape is None or len(shape) == 3]
    ranks = [len(shape or ()) for name, shape in shapes.items() if name not in decoded]
    if not decoded and min(ranks) >= 4:
        raise undecoded(f"its outputs are {_spelled(shapes)}")
    if len(decoded) == 1 and ranks == [4]:
        raise _other_head("masks", f"its outputs are {_spelled(shapes)}")
    if len(decoded) != 1:
        raise _unknown(shapes)
    return decoded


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


def _spelled(shapes: dict[str, Any]) -> str:
    """The first few."""
    sizes = {name: ",".join(str(size or "?") for size in shape or ()) for name, shape in list(shapes.items())[:6]}
    return ", ".join(f"{quoted(name)} [{each}]" for name, each in sizes.items())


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


def _unknown(shapes: dict[str, Any]) -> GenscoreError:
    detail = f"The holdout has boxes, but the model's outputs are those of no known detector: {_spelled(shapes)}."
    return GenscoreError("model_unsupported", detail, _LAYOUTS)
