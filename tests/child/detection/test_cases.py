"""From the files to the report, the page and the predictions."""

import csv
import io
import zipfile

import numpy as np
import pytest

import genscore
from genscore import evaluation, render, sandbox
from genscore.policies.withholding import without_rows
from tests.child.test_shards import in_shards
from tests.support.cases import CASES, case, folders_of
from tests.support.detectors import coco, coco_zip, exactly, yolo
from tests.support.scoring import codes, refused, request_of, score

CAT, DOG = (0, 4, 4, 20, 20), (1, 34, 30, 20, 24)
PETS = [[CAT], [CAT, DOG], [], [DOG]] * 30


def with_sites(objects):
    document = coco(objects)
    for image in document["images"]:
        image["attributes"] = {"site": "north" if image["id"] < len(objects) / 2 else "south"}
    return coco_zip(document)


@pytest.mark.parametrize("folder", folders_of("detection"), ids=lambda folder: folder.name)
def test_each_layout_has_pycocotools_values_also_under_a_policy(folder):
    fields, expected = case(folder)
    with request_of(**fields) as (files, options, predictions):
        survey = evaluation.survey(files.holdout, files.images, options, sandbox.Control())
        measured = evaluation.start(files, options, predictions, sandbox.Control(), None, policy=options).outcome
    report = evaluation.report(measured, options, None)
    assert (report.task, report.holdout.rows, survey.rows) == ("detection", expected["rows"], expected["rows"])
    assert report.holdout.correct == expected.get("correct", report.holdout.correct)
    assert {name: report.metrics[name].value for name in expected["metrics"]} == pytest.approx(expected["metrics"])
    assert {each.label: each.ap for each in report.answers} == pytest.approx(expected["ap"])
    assert [each.code for each in report.findings if each.severity == "warning"] == []


def test_the_predictions_and_the_page_show_what_went_wrong(tmp_path):
    boxes = [[(0, 0.9, *CAT[1:])], [(0, 0.9, *CAT[1:]), (0, 0.8, *DOG[1:])], [(1, 0.4, *DOG[1:])], []]
    report = score(yolo(boxes), coco_zip(coco(PETS[:4])), tmp_path / "predictions")
    lines = csv.DictReader(io.StringIO(b"".join(render.predictions_csv(tmp_path / "predictions")).decode()))
    assert [(line["label"], line["prediction"], line["misses"], line["false_alarms"]) for line in lines] == [
        ("1 cat", "found 1 cat", "0", "0"),
        ("1 cat, 1 dog", "found 1 cat; missed 1 dog; falsely found 1 cat", "1", "1"),
        ("nothing", "nothing", "0", "0"),
        ("1 dog", "missed 1 dog", "1", "0"),
    ]
    assert [each.source for each in report.mistakes] == ["1.png", "3.png"]
    classes = render.markdown(report).partition("weakest first")[2]
    assert classes.index("| dog") < classes.index("| cat")
    assert "1.png" not in without_rows(report).model_dump_json()


def test_slices_a_baseline_and_shards(tmp_path):
    boxes = [own if row < 60 else own[:1] for row, own in enumerate(exactly(PETS))]
    conditions = ["map>=0.3 in each slice", "ap[cat]>=baseline-0.2", "map>=baseline-0.01", "disagreement<=0.3"]
    fields = {"baseline": yolo(exactly(PETS)), "slice_by": "attributes.site", "require": conditions}
    with request_of(yolo(boxes), with_sites(PETS), **fields) as (files, options, predictions):
        whole = evaluation.evaluate(files, options, predictions, sandbox.Control())
        cut = in_shards(files, options, [3], tmp_path)
    assert [check.verdict for check in whole.gate.checks] == ["inconclusive", "pass", "fail", "pass"]
    assert "needs 100 pictures, and has 60" in whole.gate.checks[0].reason
    assert [each.metrics["map"].value for each in whole.slices] == pytest.approx([1, (1 + 51 / 101) / 2])
    assert whole.metrics["disagreement"].value == 15 / 120
    assert (cut.metrics, cut.slices, cut.gate) == (whole.metrics, whole.slices, whole.gate)


def test_tied_scores_give_one_value_in_any_order_of_the_file():
    model, document = yolo(exactly([[CAT]] * 40)), coco([[CAT]] * 20 + [[]] * 20)
    backwards = document | {"images": document["images"][::-1]}
    first, second = (score(model, coco_zip(each)).metrics["map"].value for each in (document, backwards))
    assert 0.5 < first == second < 0.9


def test_too_few_pictures_of_the_classes_are_named():
    objects = [[CAT]] * 118 + [[DOG]] * 2
    (check,) = score(yolo(exactly(objects)), coco_zip(coco(objects)), require="map>=0.5").gate.checks
    assert check.verdict == "inconclusive"
    assert "5 pictures with objects of each class, in the harmonic mean over them, and 'dog' has 2" in check.reason


def test_a_baseline_without_boxes_is_not_beaten():
    fields = {"baseline": yolo([[]]), "require": "map>=baseline"}
    (check,) = score(yolo(exactly(PETS)), coco_zip(coco(PETS)), **fields).gate.checks
    assert (check.verdict, check.stopped_by) == ("inconclusive", ["no_boxes"])


def test_a_picture_with_nan_is_wrong():
    report = score(yolo([[(0, np.nan, *CAT[1:])], exactly([[CAT]])[0]]), coco_zip(coco([[], [CAT]])))
    assert (report.holdout.correct, "non_finite_output" in codes(report)) == (1, True)


def test_a_training_set_shows_the_overlap():
    report = score(yolo(exactly(PETS)), coco_zip(coco(PETS[:8])), train=coco_zip(coco(PETS[:2])))
    assert (report.train.overlap_rows, "train_overlap" in codes(report)) == (2, True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"task": "classification"}, "has boxes as its labels"),
        ({"threshold": 50}, "between 0 and 1"),
        ({"require": "ap>=0.5"}, "name the class"),
        ({"require": "ap[bird]>=0.5"}, "is no class"),
        ({"label": "id"}, "Leave label out"),
    ],
)
def test_what_does_not_fit_boxes_is_refused(options, words):
    assert words in refused("invalid_request", yolo(exactly(PETS)), coco_zip(coco(PETS[:2])), **options)


@pytest.mark.parametrize("name", ["detr_coco_zip", "yolov5_folder"])
def test_a_folder_on_this_machine(name, tmp_path):
    fields, expected = case(CASES / "detection" / name)
    zipfile.ZipFile(fields["holdout"]).extractall(tmp_path / "val")
    report = genscore.evaluate(CASES / "detection" / name / "model.onnx", tmp_path / "val")
    assert report.metrics["map"].value == pytest.approx(expected["metrics"]["map"])


def test_mean_over_takes_the_named_classes_and_the_table_keeps_all():
    model = yolo([[each for each in own if each[0] == 0] for own in exactly(PETS)])
    report = score(model, coco_zip(coco(PETS)), mean_over=["Cat"], require="map>=0.9")
    assert (report.metrics["map"].value, report.gate.verdict) == (pytest.approx(1), "pass")
    assert [each.ap for each in report.answers] == pytest.approx([1, 0])
