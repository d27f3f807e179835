"""A baseline's boxes as the objects."""

import numpy as np
import pytest

from genscore import evaluation, sandbox
from genscore.contract.caches import CacheFolders, plan_key, rows_name
from genscore.contract.plan import Shard
from tests.child.test_shards import in_shards
from tests.support.detectors import coco, coco_zip, end_to_end_output, looking_up, picture, yolo, zipped
from tests.support.scoring import refused, request_of, score

CAT, DOG = (0, 0.9, 4, 4, 20, 20), (1, 0.8, 34, 30, 20, 24)
BOXES = [[CAT], [CAT, DOG], [(1, 0.3, *DOG[2:])], [DOG]]
PICTURES = zipped({f"{number}.png": picture(number) for number in range(120)})
ASKED = {"labels_from": "baseline", "task": "detection"}


def swapped(boxes):
    return [[(1 - label, *box) for label, *box in own] for own in boxes]


@pytest.mark.parametrize(
    "model",
    [yolo(swapped(BOXES), ["dog", "cat"]), looking_up({"y": end_to_end_output(BOXES)}, end2end=True)],
    ids=["names in another order", "another layout without names"],
)
def test_a_faithful_copy_passes(model):
    report = score(model, PICTURES, baseline=yolo(BOXES), require=["map>=0.9", "disagreement<=0.05"], **ASKED)
    assert (report.holdout.correct, report.gate.verdict) == (120, "pass")
    assert [(each.label, each.labelled) for each in report.answers] == [("cat", 60), ("dog", 60)]


def test_lost_boxes_and_boxes_of_a_further_class_disagree_also_in_shards_and_under_a_policy(tmp_path):
    model = yolo([[CAT], [CAT], [(2, *DOG[1:])], [DOG]], ["cat", "dog", "bird"])
    with request_of(model, PICTURES, baseline=yolo(BOXES), **ASKED) as (files, options, predictions):
        measured = evaluation.start(files, options, predictions, sandbox.Control(), None, policy=options).outcome
        cut = in_shards(files, options, [2], tmp_path)
    values = {name: cut.metrics[name].value for name in ("map", "precision", "recall", "disagreement")}
    assert values == pytest.approx({"map": (1 + 51 / 101) / 2, "precision": 0.75, "recall": 0.75, "disagreement": 0.5})
    assert evaluation.report(measured, options, None).metrics == cut.metrics


def test_a_single_class_is_no_single_answer():
    model, baseline = (yolo([[(0, score, *CAT[2:])], []], ["cat"]) for score in (0.8, 0.9))
    assert score(model, PICTURES, baseline=baseline, require="disagreement<=0.05", **ASKED).gate.verdict == "pass"


@pytest.mark.parametrize("check", [{"require": "disagreement<=0.05"}, {"min_accuracy": 0.9}])
def test_a_baseline_that_finds_nothing_lets_no_copy_pass(check):
    model, baseline = (yolo([[(0, score, *CAT[2:])]]) for score in (0.1, 0.2))
    (found,) = score(model, PICTURES, baseline=baseline, **check, **ASKED).gate.checks
    assert (found.verdict, found.stopped_by) == ("inconclusive", ["single_class"])


def test_annotations_are_passed_over_but_tell_the_task():
    holdout = coco_zip(coco([[(1, 9, 9, 9, 9)]] * 4))
    assert score(yolo(BOXES), holdout, baseline=yolo(BOXES), labels_from="baseline").holdout.correct == 4


@pytest.mark.parametrize(
    ("model", "baseline", "asked", "code", "words"),
    [
        (yolo(BOXES), yolo([[(0, np.nan, *CAT[2:])]]), ASKED, "label_missing", "NaN"),
        (yolo(BOXES, ["bus", "car"]), yolo(BOXES), ASKED, "class_mismatch", "among the baseline's"),
        (looking_up({"y": end_to_end_output(BOXES)}, task="detect"), yolo(BOXES), {}, "invalid_request", "detection"),
        (yolo(BOXES), yolo(BOXES), {"divide_by": 255}, "invalid_request", "detection"),
    ],
    ids=["NaN", "other classes", "no task", "no task, and no sign of it"],
)
def test_what_cannot_be_compared_is_refused(model, baseline, asked, code, words):
    assert words in refused(code, model, PICTURES, baseline=baseline, **asked | {"labels_from": "baseline"})


def test_a_baselines_kept_boxes_serve_another_model(tmp_path):
    """The cache is given other boxes than the baseline's, so that their use shows."""
    control, whole = sandbox.Control(), Shard(stage="baseline", start=0, stop=None, rows=120)
    with request_of(yolo(BOXES), PICTURES, baseline=yolo([[CAT]]), **ASKED) as (files, options, predictions):
        plan = evaluation.start(files, options, predictions, control, 1e-9).outcome.plans.stages["baseline"]
        evaluation.score_shard(files, options, plan, whole, tmp_path / "rows", control)
    (tmp_path / "rows").rename(tmp_path / rows_name(plan_key(tmp_path, plan), 0, None, tmp_path / "rows"))
    with request_of(yolo([[CAT]]), PICTURES, baseline=yolo([[DOG]]), **ASKED) as (files, options, predictions):
        started = evaluation.start(files, options, predictions, control, None, caches=CacheFolders(baseline=tmp_path))
    assert started.outcome.holdout.correct == 120


@pytest.mark.parametrize(
    ("boxes", "unseen"),
    [
        ([[(label, score / 2, *box) for label, score, *box in own] for own in BOXES], "recall"),
        ([[*own, (2, 0.99, 40, 4, 9, 9)] for own in BOXES], "precision"),
    ],
    ids=["halved scores", "a class that the baseline never finds"],
)
def test_a_perfect_map_does_not_pass_a_copy_that_differs_at_the_threshold(boxes, unseen):
    model, baseline = (yolo(each, ["cat", "dog", "bird"]) for each in (boxes, BOXES))
    (check,) = score(model, PICTURES, baseline=baseline, require="map>=0.9", **ASKED).gate.checks
    assert (check.value, check.stopped_by) == (1, ["scores_differ"])
    assert f"the {unseen} against" in check.message


def test_a_box_without_an_area_is_a_false_alarm_where_the_baseline_has_none():
    flat = [[*own, (0, 0.99, 30, 30, -9, -9)] for own in BOXES]
    model, baseline = (looking_up({"y": end_to_end_output(each)}, end2end=True) for each in (flat, BOXES))
    found = score(model, PICTURES, baseline=baseline, **ASKED).metrics
    assert (found["precision"].value, found["disagreement"].value) == (0.5, 1)


def test_the_pooled_recall_rests_on_every_picture_with_an_object_whichever_class_is_last():
    model, baseline = (yolo(each, ["cat", "dog", "bird"]) for each in ([[CAT], [CAT], [], [DOG]], BOXES))
    (check,) = score(model, PICTURES, baseline=baseline, require="recall>=0.6", **ASKED).gate.checks
    assert (check.verdict, check.value) == ("pass", 0.75)
