"""A detector's classes meet the holdout's by name or by number, and never wrongly in silence."""

import pytest

from tests.support.detectors import (
    coco,
    coco_zip,
    end_to_end_output,
    exactly,
    looking_up,
    picture,
    yolo,
    yolov8_output,
    zipped,
)
from tests.support.scoring import codes, refused, score

BOX = (4, 4, 20, 20)
COCO_IDS = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def showing(*labels):
    return [[(label, *BOX)] for label in labels]


def holdout(labels, categories):
    named = categories if isinstance(categories, dict) else {number: f"thing {number}" for number in categories}
    return coco_zip(coco(showing(*labels), named))


def nameless(labels, count=None):
    boxes = exactly(showing(*labels))
    return looking_up({"y": yolov8_output(boxes, count) if count else end_to_end_output(boxes)}, end2end=not count)


def test_names_match_in_any_order_and_spelling():
    model = yolo(exactly(showing(0, 1, 2)), ["Traffic_Light", "motorbike", "diningtable"])
    report = score(model, holdout([9, 4, 1], {1: "dining table", 4: "motorcycle", 9: "traffic light"}))
    assert report.holdout.correct == 3


def test_boxes_of_a_class_that_the_holdout_does_not_list_are_told_and_not_scored():
    model = yolo([[(0, 0.9, *BOX), (1, 0.9, 30, 30, 9, 9), (2, 0.9, 40, 9, 9, 9)]], ["cat", "dog", "N/A"])
    report = score(model, holdout([5], {5: "cat", 6: "dog"}))
    assert (report.metrics["map"].value, report.metrics["precision"].value) == (pytest.approx(1), 0.5)
    assert any("'N/A'" in note for note in report.interpretation.notes)


def test_objects_of_a_class_that_the_model_lacks_are_missed():
    report = score(yolo(exactly(showing(0, 1))), holdout([1, 2], {1: "cat", 2: "puppy"}))
    assert (report.metrics["map"].value, "unknown_labels" in codes(report)) == (pytest.approx(0.5), True)


def test_a_single_class_needs_no_name():
    assert score(nameless([0], count=1), holdout([1], [1])).holdout.correct == 1


@pytest.mark.parametrize(
    ("model", "labels", "categories", "words"),
    [
        (yolo(exactly(showing(0))), [1], {1: "car", 2: "bus"}, "None of the model's classes"),
        (nameless([0], count=2), [1], [1, 2], "classes=[1,2]"),
        (nameless([15], count=80), [17], COCO_IDS, "COCO's 91"),
        (nameless([0], count=80), [1], [1, 3], "COCO's 91"),
        (nameless([0, 15]), [1, 17], COCO_IDS, "COCO's 91"),
        (nameless([17], count=91), [15], range(80), "COCO's 91"),
        (nameless([84]), [73], range(80), "COCO's 91"),
    ],
    ids=["names", "from 1", "80 of 91", "80 of a few", "80 in six values", "91 of 80", "91 in six values"],
)
def test_classes_that_cannot_be_matched_are_refused(model, labels, categories, words):
    assert words in refused("class_mismatch", model, holdout(labels, categories))


@pytest.mark.parametrize("classes", [COCO_IDS, [f"thing {number}" for number in COCO_IDS]], ids=["ids", "names"])
def test_the_option_classes_mends_that(classes):
    assert score(nameless([15], count=80), holdout([17], COCO_IDS), classes=classes).holdout.correct == 1


def test_a_numbering_that_only_the_boxes_show_to_be_wrong_gets_a_warning():
    labels = [2, 3, 4] * 4
    report = score(nameless([label - 1 for label in labels]), holdout(labels, [1, 2, 3, 4]))
    assert "classes_look_permuted" in codes(report)


def test_a_holdout_without_names_borrows_the_models_and_counts_every_box():
    files = {"images/0.png": picture(0), "labels/0.txt": "0 0.25 0.25 0.25 0.25"}
    report = score(yolo([[(0, 0.9, 8, 8, 16, 16), (1, 0.9, *BOX)]]), zipped(files), require="ap[cat]>=0.5")
    assert (report.metrics["ap[cat]"].value, report.metrics["precision"].value) == (pytest.approx(1), 0.5)
