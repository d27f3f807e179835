"""Detectors that put out whatever a test wants for each picture, and holdouts for them."""

import contextlib
import io
import json
import zipfile

import numpy as np
import onnx
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from genscore.metrics.box_rows import Detected
from genscore.metrics.boxes import BOX, OBJECT, ByPicture
from tests.support.scoring import graph, node

SIDE = 64
ANCHORS = 84
"""Of YOLOv8 on a picture of that side."""


def picture(number, size=(SIDE, SIDE), format="PNG", **saving):
    """Its red and green spell its number."""
    Image.new("RGB", size, (number % 256, number // 256, 0)).save(content := io.BytesIO(), format, **saving)
    return content.getvalue()


def looking_up(outputs, shape=("N", 3, SIDE, SIDE), dtype="f4", more_inputs=None, **metadata):
    """A model that reads a picture's number at its centre. `outputs` has an array `[pictures, ...]` for each name."""
    nodes = [
        node("Cast", ["images"], ["floats"], to=onnx.TensorProto.FLOAT),
        node("Unsqueeze", ["floats", "rows"], ["planes"])
        if len(shape) == 3
        else node("Identity", ["floats"], ["planes"]),
        node("Shape", ["planes"], ["sides"], start=2),
        node("Div", ["sides", "two"], ["centre"]),
        node("Add", ["centre", "one"], ["beyond"]),
        node("Slice", ["planes", "centre", "beyond", "axes"], ["pixel"]),
        node("Flatten", ["pixel"], ["colour"]),
        node("MatMul", ["colour", "digits"], ["spelled"]),
        node("Round", ["spelled"], ["whole"]),
        node("Cast", ["whole"], ["number"], to=onnx.TensorProto.INT64),
        node("Mod", ["number", "count"], ["row"]),
        *(node("Gather", [f"all_{name}", "row"], [name]) for name in outputs),
    ]
    scale = 1 if dtype == "u1" else 255
    constants = {"one": 1, "two": 2, "axes": [2, 3], "rows": [0], "digits": np.float32([scale, 256 * scale, 0])}
    constants |= {"count": len(next(iter(outputs.values()))), **{f"all_{name}": each for name, each in outputs.items()}}
    described = {name: (each.dtype, [None] * each.ndim) for name, each in outputs.items()}
    inputs = {"images": (dtype, list(shape)), **(more_inputs or {})}
    model = onnx.load_from_string(graph(nodes, inputs, described, constants))
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    return model.SerializeToString()


def yolov8_output(boxes, classes):
    """`boxes` has a list of (class, score, left, top, width, height) for each picture."""
    output = np.zeros((len(boxes), 4 + classes, ANCHORS), "f4")
    for row, own in enumerate(boxes):
        for anchor, (label, score, left, top, width, height) in enumerate(own):
            output[row, :4, anchor] = left + width / 2, top + height / 2, width, height
            output[row, 4 + label, anchor] = score
    return output


def end_to_end_output(boxes):
    output = np.zeros((len(boxes), max(10, *map(len, boxes)), 6), "f4")
    for row, own in enumerate(boxes):
        for place, (label, score, left, top, width, height) in enumerate(own):
            output[row, place] = left, top, left + width, top + height, score, label
    return output


def yolo(boxes, names=("cat", "dog")):
    return looking_up({"output0": yolov8_output(boxes, len(names))}, names=dict(enumerate(names)))


def coco(objects, categories=None, size=(SIDE, SIDE)):
    """`objects` lists (category id, left, top, width, height) for each picture, with a further 1 for a crowd."""
    listed = [(image, *each) for image, own in enumerate(objects) for each in own]
    images = [{"id": at, "file_name": f"{at}.png", "width": size[0], "height": size[1]} for at in range(len(objects))]
    annotations = [
        {"id": number, "image_id": image, "category_id": label, "bbox": box[:4], "area": 1, "iscrowd": sum(box[4:])}
        for number, (image, label, *box) in enumerate(listed, 1)
    ]
    named = [{"id": number, "name": name} for number, name in (categories or {0: "cat", 1: "dog"}).items()]
    return {"images": images, "annotations": annotations, "categories": named}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, json.dumps(data) if isinstance(data, dict) else data)
    return content.getvalue()


def coco_zip(document):
    pictures = {each["file_name"]: picture(each["id"], (each["width"], each["height"])) for each in document["images"]}
    return zipped({"annotations.json": document, **pictures})


def exactly(objects, score=0.9):
    """The boxes of a perfect model."""
    return [[(label, score, *box[:4]) for label, *box in own] for own in objects]


def detected(objects, boxes, classes, threshold=0.5):
    """The rows that the metrics take, from lists as `coco` and `yolo` take them. Ties go to the earlier picture."""
    truth = [[(label, any(box[4:]), box[:4]) for label, *box in own] for own in objects]
    found = [[(label, score, (x, y, x + w, y + h)) for label, score, x, y, w, h in own] for own in boxes]
    names = [str(number) for number in range(classes)]
    return Detected.of(ByPicture.of(truth, OBJECT), ByPicture.of(found, BOX), names, threshold)


def by_pycocotools(document, results):
    """Its evaluation, run to the end. `results` are its own records of boxes."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = document
        truth.createIndex()
        run = COCOeval(truth, truth.loadRes(results), "bbox")
        run.params.areaRng, run.params.areaRngLbl, run.params.maxDets = run.params.areaRng[:1], ["all"], [100]
        run.evaluate()
        run.accumulate()
    return run


def coco_results(boxes):
    return [
        {"image_id": image, "category_id": label, "score": float(score), "bbox": [*map(float, bbox)]}
        for image, own in enumerate(boxes)
        for label, score, *bbox in own
    ]


def aps_of(run):
    """As `[IoUs, classes]`, with NaN for a class without objects."""
    aps = run.eval["precision"][:, :, :, 0, 0].mean(axis=1)
    return np.where(aps < 0, np.nan, aps)
