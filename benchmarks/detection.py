"""Matching and summing for 5,000 pictures of 80 classes, beside pycocotools: `python -m benchmarks.detection`.

pycocotools is given only the work that both do: objects of any size, and 100 boxes. The memory is what numpy
allocates at the peak, beyond the boxes and the objects themselves.
"""

import os
import time
import tracemalloc

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np

from benchmarks.scenes import boxes_for, objects_in
from genscore.metrics.box_rows import Detected
from genscore.metrics.detection import OF_BOXES
from genscore.metrics.matching import as_objects
from genscore.metrics.sums import sum_part
from tests.support.detectors import aps_of, by_pycocotools, coco

CLASSES = [str(number) for number in range(80)]


def made(pictures, boxes_each):
    random = np.random.default_rng(0)
    objects = objects_in(pictures, len(CLASSES), random)
    return objects, boxes_for(objects, len(CLASSES), random.lognormal(0, 0.5, pictures), boxes_each - 6, random)


def ours(objects, boxes):
    return sum_part(OF_BOXES, Detected.of(objects, boxes, CLASSES)).metrics["map"].value


def for_pycocotools(objects, boxes):
    each = (objects[row : row + 1].records.tolist() for row in range(len(objects.per_row)))
    truth = [[(label, *bbox.tolist(), is_crowd) for label, is_crowd, bbox in own] for own in each]
    columns = boxes.rows(), boxes.records["class"], boxes.records["score"], as_objects(boxes).records["bbox"]
    records = zip(*(column.tolist() for column in columns), strict=True)
    keys = ("image_id", "category_id", "score", "bbox")
    return coco(truth, dict(enumerate(CLASSES))), [dict(zip(keys, record, strict=True)) for record in records]


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


if __name__ == "__main__":
    objects, boxes = made(5000, 100)
    value, seconds = timed(ours, objects, boxes)
    run, their_seconds = timed(by_pycocotools, *for_pycocotools(objects, boxes))
    np.testing.assert_allclose(value, np.nanmean(aps_of(run)), atol=1e-6)
    print(f"{len(boxes.records):,} boxes: {seconds:.2f} s of CPU, and {their_seconds:.1f} s in pycocotools")
    for pictures, boxes_each in ((5000, 100), (5000, 300), (15_000, 100)):
        objects, boxes = made(pictures, boxes_each)
        tracemalloc.start()
        ours(objects, boxes)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        count = len(boxes.records)
        print(
            f"{pictures:,} pictures, {count:,} boxes: {peak / 1e6:.0f} MB at the peak, {peak / count:.0f} bytes a box"
        )
