"""A detector's metrics are pycocotools', and their bound is that of the reference."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from genscore.metrics import matching
from genscore.metrics.classes import PRECISION, RECALL
from genscore.metrics.detection import AP, MAP, MAP50, MAP75
from genscore.metrics.estimating import estimate
from genscore.metrics.sums import sum_part
from genscore.statistics.estimates import HIGH, LOW
from tests.support.detectors import aps_of, by_pycocotools, coco, coco_results, detected

CLASSES = 3
NAMES = {number: str(number) for number in range(CLASSES)}
HERE, ELSEWHERE = (0, 0, 10, 10), (30, 30, 10, 10)

# On so coarse a grid, IoUs often tie, and often equal a threshold. So do scores.
labels, bboxes = st.integers(0, CLASSES - 1), [st.integers(0, 2)] * 2 + [st.sampled_from([0, 3, 4, 4, 5, 5, 6])] * 2
an_object = st.tuples(labels, *bboxes, st.sampled_from([0, 0, 0, 1]))
a_box = st.tuples(labels, st.sampled_from([0.125, 0.25, 0.5, 0.75, 1]), *bboxes)
pictures = st.lists(st.tuples(st.lists(an_object, max_size=6), st.lists(a_box, max_size=10)), min_size=1, max_size=5)


def scenes(count, seed, objects_each=3, copies=2):
    random, objects, boxes = np.random.default_rng(seed), [], []
    for _ in range(count):
        places = [
            (*random.integers(0, 60, 2), *random.integers(12, 30, 2)) for _ in range(random.poisson(objects_each))
        ]
        objects.append(
            [(int(random.integers(CLASSES)), *map(int, place), int(random.random() < 0.1)) for place in places]
        )
        near = [(label, *(np.array(box[:4]) + random.integers(-3, 4, 4))) for label, *box in objects[-1] * copies]
        boxes.append([(label, np.float32(random.random()), *box) for label, *box in near])
    return objects, boxes


def check_against_pycocotools(objects, boxes):
    rows, run = detected(objects, boxes, CLASSES), by_pycocotools(coco(objects, NAMES), coco_results(boxes))
    aps = aps_of(run)
    found = [metric.compute(rows).value for metric in (MAP, MAP50, MAP75)]
    assert found == pytest.approx([np.nanmean(each) for each in (aps, aps[0], aps[5])], abs=1e-9)
    of_classes = [AP.compute(replace(rows, positive=number)) for number in range(CLASSES)]
    assert [each.value if each else math.nan for each in of_classes] == pytest.approx(aps.mean(axis=0), nan_ok=True)
    return rows, run


@settings(max_examples=150, derandomize=True, deadline=None)
@given(pictures)
def test_the_values_are_pycocotools_with_crowds_ties_and_empty_pictures(pictures):
    objects, boxes = zip(*pictures, strict=True)
    assume(any(boxes) and any(not each[-1] for own in objects for each in own))
    rows, run = check_against_pycocotools(objects, boxes)
    counts = np.zeros((len(pictures), 3))
    for pair in filter(None, run.evalImgs):
        counted = (np.array(pair["dtScores"]) >= 0.5) & ~pair["dtIgnore"][0].astype(bool)
        counts[pair["image_id"]] += (pair["dtMatches"][0, counted] > 0).sum(), counted.sum(), sum(pair["gtIgnore"] == 0)
    hits, found, labelled = counts.sum(axis=0)
    assert rows.correct.tolist() == (np.ptp(counts, axis=1) == 0).tolist()
    assert RECALL.compute(rows).value == pytest.approx(hits / labelled)
    assert (PRECISION.compute(rows).value == pytest.approx(hits / found)) if found else PRECISION.compute(rows) is None


def test_crowded_pictures_count_100_boxes_of_a_class_however_the_work_is_cut(monkeypatch):
    monkeypatch.setattr(matching, "_RECORDS_AT_ONCE", 600)
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 500)
    rows, _ = check_against_pycocotools(*scenes(4, seed=0, objects_each=60, copies=7))
    assert rows.matches.per_row.max() == 100 * CLASSES


def test_precision_and_recall_count_more_than_100_boxes():
    objects = [[(0, 10 * place, 0, 8, 8) for place in range(150)]]
    rows = detected(objects, [[(0, 0.9, *box) for _, *box in objects[0]]], 1)
    assert (RECALL.compute(rows).value, MAP.compute(rows).value) == (1, pytest.approx(67 / 101))


def test_a_slice_is_a_holdout_of_its_own():
    objects, boxes = scenes(30, seed=1)
    members = np.arange(1, 30, 3)
    alone = detected([objects[row] for row in members], [boxes[row] for row in members], CLASSES)
    assert sum_part([MAP, RECALL], detected(objects, boxes, CLASSES).take(members)) == sum_part([MAP, RECALL], alone)


def test_a_weight_counts_as_copies_of_a_picture():
    objects, boxes = scenes(20, seed=2)
    weights = np.arange(20) % 3 + 1
    copies = np.arange(20).repeat(weights)
    run = by_pycocotools(coco([objects[row] for row in copies], NAMES), coco_results([boxes[row] for row in copies]))
    weighted = replace(detected(objects, boxes, CLASSES), weights=weights.astype(float))
    assert MAP.compute(weighted).value == pytest.approx(np.nanmean(aps_of(run)))


def test_copies_in_one_group_have_the_fair_value_and_the_spread_of_the_pictures():
    objects, boxes = scenes(120, seed=3)
    rows = detected(objects, boxes, CLASSES)
    doubled = replace(rows, weights=np.full(120, 2.0), groups=np.arange(120, dtype=np.int32))
    plain, grouped = (sum_part([MAP], each).metrics["map"] for each in (rows, doubled))
    assert (grouped.ap.fair, *grouped.influences.squares) == pytest.approx((plain.ap.fair, *plain.influences.squares))


def test_the_fair_value_and_the_influences_of_a_small_example():
    objects = [[(0, *HERE)], [(0, *HERE)], [(0, *HERE), (0, *ELSEWHERE)]]
    boxes = [[(0, 0.9, *HERE)], [(0, 0.8, *ELSEWHERE), (0, 0.7, *HERE)], [(0, 0.6, *HERE)]]
    found = MAP50.compute(detected(objects, boxes, 1))
    assert (found.value, found.ap.fair) == pytest.approx(((26 + 50 * 3 / 4) / 101, (51 + 25 * 2 / 3) / 101))
    assert np.concatenate(list(found.influences())) == pytest.approx(np.array([82, -25, -57]) / 576)


def missing_every(nth, count=200, classes=2):
    """Each picture has one object and one false alarm."""
    objects = [[(row % classes, *HERE)] for row in range(count)]
    hits = [[(row % classes, 0.3 + row * 37 % 200 / 300, *HERE)] * (row % nth != 0) for row in range(count)]
    boxes = [[*own, (row % classes, row * 61 % 200 / 401, *ELSEWHERE)] for row, own in enumerate(hits)]
    return detected(objects, boxes, classes)


def bounds(rows, baseline=None):
    part = sum_part([MAP50], rows, baseline)
    found = estimate(MAP50, part.metrics["map50"], part, factor=0 if baseline is None else 1)
    return [found.bound(side, 0.05, "exact") for side in (LOW, HIGH)]


def test_the_bounds_are_the_references():
    model = missing_every(10)
    assert bounds(model) == pytest.approx([0.781403, 0.913892], abs=1e-6)
    assert bounds(model, missing_every(20)) == pytest.approx([-0.112672, -0.002844], abs=1e-6)
    assert bounds(model, model)[1] == pytest.approx(math.log(20) / 200 + 0.01 / math.sqrt(2))


@pytest.mark.parametrize(("count", "classes", "has_a_bound"), [(99, 2, False), (100, 20, True), (100, 21, False)])
def test_a_bound_needs_100_pictures_and_5_of_each_class(count, classes, has_a_bound):
    assert (bounds(missing_every(7, count, classes)) != [0, 1]) == has_a_bound
