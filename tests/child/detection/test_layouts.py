"""Exports as they come: each is decoded, or refused with its cause."""

import json

import numpy as np
import pytest

from genscore.child.detection.decoding import decode
from genscore.contract.feeds import Head, Pixels
from tests.support.detectors import ANCHORS, coco, coco_zip, end_to_end_output, exactly, looking_up, yolov8_output
from tests.support.scoring import refused, score

OBJECTS = [[(0, 4, 4, 20, 20)], [(1, 30, 8, 20, 16), (0, 2, 40, 10, 12)], []]
HOLDOUT, NAMES = coco_zip(coco(OBJECTS)), {0: "cat", 1: "dog"}
YOLOV8, END_TO_END = yolov8_output(exactly(OBJECTS), 2), end_to_end_output(exactly(OBJECTS))
YOLOV5 = np.insert(np.pad(YOLOV8, [(0, 0), (0, 0), (0, 2 * ANCHORS)]), 4, 1, axis=1).transpose(0, 2, 1)
THREE = {"boxes": END_TO_END[..., :4], "labels": END_TO_END[..., 5].astype(int), "scores": END_TO_END[..., 4]}
QUERIES = {"logits": np.where(YOLOV8[:, 4:] > 0, 9, -9).astype("f4"), "pred_boxes": YOLOV8[:, :4] / 64}
QUERIES = {name: values.transpose(0, 2, 1) for name, values in QUERIES.items()}
FREE = ("N", 3, "H", "W")


def zeros(*shape):
    return np.zeros((1, *shape), "f4")


DECODED = {
    "a fixed batch of two": (looking_up({"y": YOLOV8}, (2, 3, 64, 64), names=NAMES), {}),
    "a batch that is asked for": (looking_up({"y": YOLOV8}, names=NAMES), {"batch_size": 2}),
    "half precision": (looking_up({"y": YOLOV8.astype("f2")}, dtype="f2", names=NAMES), {}),
    "bytes": (looking_up({"y": YOLOV8}, dtype="u1"), {}),
    "any size, with imgsz": (looking_up({"y": YOLOV8}, FREE, imgsz=[64, 64]), {}),
    "any size, with size": (looking_up({"y": YOLOV8}, FREE), {"size": [64, 64]}),
    "yolov5 beside its raw grids": (looking_up({"y": YOLOV5, "grid": np.zeros((3, 3, 8, 8, 7), "f4")}), {}),
    "six values and two names": (looking_up({"y": END_TO_END}, names=NAMES), {}),
    "six values after NMS": (looking_up({"y": END_TO_END}, args={"nms": True}), {}),
    "torchvision's bare picture": (looking_up(THREE, (3, "H", "W")), {"divide_by": 255}),
    "three numbered outputs": (looking_up(dict(zip(["7", "8", "9"], THREE.values(), strict=True))), {"divide_by": 255}),
    "a size beside the picture": (
        looking_up(THREE, more_inputs={"orig_target_sizes": ("i8", ["N", 2])}),
        {"divide_by": 255},
    ),
    "a mask beside the picture": (
        looking_up(QUERIES, FREE, more_inputs={"pixel_mask": ("i8", ["N", "H", "W"])}),
        {"divide_by": 255, "detector": "rtdetr"},
    ),
}
REFUSED = {
    "six values": (looking_up({"y": END_TO_END}), {}, "invalid_request", "ambiguous"),
    "logits without a type": (looking_up(QUERIES), {"divide_by": 255}, "invalid_request", "No config.json tells"),
    "no size": (looking_up({"y": YOLOV8}, FREE), {}, "invalid_request", "no imgsz"),
    "no usual grid": (looking_up({"y": zeros(50, 70)}), {}, "invalid_request", "Set detector"),
    "another layout's name": (looking_up({"y": YOLOV8}), {"detector": "detr"}, "invalid_request", "does not fit"),
    "the other YOLO's name": (looking_up({"y": YOLOV8}, names=NAMES), {"detector": "yolov5"}, "class_mismatch", "79"),
    "NMS that is not run": (looking_up({"y": END_TO_END}, names=NAMES), {"nms_iou": 0.5}, "invalid_request", "no NMS"),
    "YOLOX": (looking_up({"y": zeros(ANCHORS, 7)}), {}, "model_unsupported", "YOLOX"),
    "YOLOX of one class": (looking_up({"y": zeros(ANCHORS, 6)}), {"detector": "yolov5"}, "model_unsupported", "YOLOX"),
    "raw grids": (looking_up({"a": zeros(3, 8, 8, 7), "b": zeros(3, 4, 4, 7)}), {}, "model_unsupported", "raw grids"),
    "logits": (looking_up({"y": YOLOV8 - 8}), {}, "model_unsupported", "not decoded"),
    "prototypes": (looking_up({"a": zeros(38, ANCHORS), "b": zeros(32, 16, 16)}), {}, "model_unsupported", "masks"),
    "Mask R-CNN": (looking_up(THREE | {"masks": END_TO_END}), {}, "model_unsupported", "masks"),
    "an angle": (looking_up({"y": zeros(7, ANCHORS)}, names=NAMES), {}, "model_unsupported", "rotated"),
    "keypoints": (looking_up({"y": zeros(57, ANCHORS)}, names=NAMES), {}, "model_unsupported", "poses"),
    "a stated task": (looking_up({"y": YOLOV8}, task="obb"), {}, "model_unsupported", "rotated"),
    "rows of four and two": (looking_up({"y": zeros(300, 7)}, names=[*"abc"]), {}, "model_unsupported", "RT-DETR"),
    "rows of four and two classes": (
        looking_up({"y": YOLOV8.transpose(0, 2, 1)[:, :9] / np.float32([64] * 4 + [1, 1])}, names=NAMES),
        {},
        "model_unsupported",
        "cannot be decoded",
    ),
    "shares": (looking_up({"y": YOLOV8 / np.float32([[64]] * 4 + [[1]] * 2)}), {}, "model_unsupported", "0 to 1"),
    "a classifier": (looking_up({"y": zeros(2)}), {}, "model_unsupported", "no known detector"),
    "a further input": (looking_up(THREE, more_inputs={"k": ("f4", [1])}), {}, "model_unsupported", "just a picture"),
}


@pytest.mark.parametrize("name", DECODED)
def test_an_export_is_decoded(name):
    model, options = DECODED[name]
    report = score(model, HOLDOUT, **options)
    assert (report.metrics["map"].value, report.holdout.correct) == (pytest.approx(1), 3)


@pytest.mark.parametrize("name", REFUSED)
def test_an_export_is_refused_with_its_cause(name):
    model, options, code, words = REFUSED[name]
    assert words in refused(code, model, HOLDOUT, **options)


def test_boxes_are_mapped_back_from_a_letterbox_that_is_not_square():
    """A picture of 100 by 210 becomes 15 by 32, with 24 pixels to its left and 25 to its right."""
    model = looking_up({"y": end_to_end_output([[(0, 0.9, 24, 8, 6, 16)]])}, ("N", 3, 32, 64), names=NAMES)
    report = score(model, coco_zip(coco([[(0, 0, 52.5, 40, 105)]], size=(100, 210))))
    assert report.metrics["map"].value == pytest.approx(1)


def test_a_fixed_size_is_not_guessed_for_pictures_that_differ():
    document = coco(OBJECTS)
    document["images"][1]["width"] = 80
    assert "Set size" in refused("input_mismatch", looking_up(THREE), coco_zip(document), divide_by=255)


def test_an_old_processor_of_detr_is_read(tmp_path):
    processor = {"feature_extractor_type": "DetrFeatureExtractor", "size": 32, "max_size": 48, "do_normalize": False}
    files = {"preprocessor_config.json": json.dumps(processor), "config.json": json.dumps({"model_type": "rt_detr"})}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "model.onnx").write_bytes(looking_up(QUERIES, FREE))
    report = score(list(tmp_path.iterdir()), HOLDOUT)
    assert (report.metrics["map"].value, report.interpretation.inputs[0].shape) == (pytest.approx(1), [3, 32, 32])


@pytest.mark.parametrize(
    ("stored", "multiple", "resized"),
    [
        ((480, 640), 1, (800, 1066)),
        ((640, 213), 1, (1333, 444)),
        ((800, 900), 1, (800, 900)),
        ((427, 640), 16, (800, 1184)),
    ],
)
def test_sizes_are_those_that_transformers_gives(stored, multiple, resized):
    assert Pixels(3, shortest_edge=800, longest_edge=1333, side_multiple=multiple).resized(*stored) == resized


def suppressed(boxes, iou=None):
    output = np.zeros((6, len(boxes)), "f4")
    for anchor, (left, scores) in enumerate(boxes):
        output[:, anchor] = left + 50, 50, 100, 100, *scores
    found = decode(Head(layout="yolov8", outputs=["y"], class_count=2), [output], (64, 64), iou)
    return [(corners[0], label) for corners, label in zip(found.corners.tolist(), found.classes.tolist(), strict=True)]


def test_nms_is_within_a_class_and_keeps_every_class_of_a_box():
    """Boxes that lie 10 and 20 apart have the IoUs 0.82 and 0.67."""
    boxes = [(0, [0.9, 0]), (10, [0.8, 0.5]), (20, [0.7, 0.001]), (500, [0.002, 0.6])]
    assert suppressed(boxes) == [(0, 0), (20, 0), (500, 1), (10, 1), (500, 0)]
    assert suppressed(boxes, iou=0.5) == [(0, 0), (500, 1), (10, 1), (500, 0)]


def test_nms_keeps_the_best_300():
    kept = suppressed([(200 * place, [0.5 + place / 1000, 0.1]) for place in range(400)])
    assert kept == [(200 * place, 0) for place in range(399, 99, -1)]
