"""The metrics of a detector, which equal those of pycocotools' `COCOeval` for boxes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from genscore.contract.measurement import ApSums
from genscore.metrics.box_rows import EVERY_CLASS, Detected
from genscore.metrics.boxes import IOUS
from genscore.metrics.classes import ACCURACY, PRECISION, RECALL
from genscore.metrics.metric import ZERO_TO_ONE, Metric, Need, Statistic, changed
from genscore.metrics.rows import places
from genscore.statistics.average_precision import Precisions, recall_step

_SCORED_BOXES = Need("a score for each box", lambda rows: True, is_of_scores=True)
_ONE_CLASS = Need("a class", lambda rows: rows.positive not in (None, EVERY_CLASS))


def mean_average_precision(rows: Detected, iou: float | None = None) -> Statistic | None:
    """The mean, over the classes that have objects and over the IoUs from 0.5 to 0.95, of the average precision.

    That is the mean, over the recalls 0, 0.01 ... 1, of the best precision at that recall or a higher one.

    >>> from genscore.metrics.boxes import BOX, OBJECT, ByPicture
    >>> cat, box = ByPicture.of([[(0, False, (0, 0, 9, 100))]], OBJECT), ByPicture.of([[(0, 1, (0, 0, 9, 62))]], BOX)
    >>> round(mean_average_precision(Detected.of(cat, box, ["cat"])).value, 9)
    0.3
    """
    at_ious = [each for each, own in zip(rows.averaged_precisions, IOUS, strict=True) if iou in (None, own)]
    without_objects = [rows.classes[number] for number in rows.averaged or () if not rows.totals.labelled[number]]
    return changed(_mean(rows, at_ious, rows.is_in_the_mean), empty_classes=without_objects)


def map50(rows: Detected) -> Statistic | None:
    """At the IoU 0.5 alone. Here the second of two boxes is the hit.

    >>> from genscore.metrics.boxes import BOX, OBJECT, ByPicture
    >>> cat = ByPicture.of([[(0, False, (0, 0, 9, 9))], []], OBJECT)
    >>> boxes = ByPicture.of([[(0, 0.6, (0, 0, 9, 6))], [(0, 0.8, (0, 0, 9, 9))]], BOX)
    >>> map50(Detected.of(cat, boxes, ["cat"])).value
    0.5
    """
    return mean_average_precision(rows, 0.5)


def map75(rows: Detected) -> Statistic | None:
    """At the IoU 0.75 alone.

    >>> from genscore.metrics.boxes import BOX, OBJECT, ByPicture
    >>> cat, box = ByPicture.of([[(0, False, (0, 0, 9, 9))]], OBJECT), ByPicture.of([[(0, 1, (0, 0, 9, 6))]], BOX)
    >>> map75(Detected.of(cat, box, ["cat"])).value
    0.0
    """
    return mean_average_precision(rows, 0.75)


def class_average_precision(rows: Detected) -> Statistic | None:
    """`map` of the positive class alone.

    >>> from genscore.metrics.boxes import BOX, OBJECT, ByPicture
    >>> pets = ByPicture.of([[(0, False, (0, 0, 9, 9)), (1, False, (0, 0, 9, 9))]], OBJECT)
    >>> rows = Detected.of(pets, ByPicture.of([[(1, 1, (0, 0, 9, 9))]], BOX), ["cat", "dog"])
    >>> class_average_precision(replace(rows, positive=1)).value
    1.0
    """
    is_named = (np.arange(len(rows.classes)) == rows.positive) & (rows.totals.labelled > 0)
    return _mean(rows, rows.precisions(is_named), is_named)


def _mean(rows: Detected, at_ious: Sequence[Precisions], is_averaged: NDArray[np.bool_]) -> Statistic | None:
    count = int(is_averaged.sum())
    if count == 0:
        return None
    coco, fair, influences = (np.mean(each, axis=0) / count for each in zip(*at_ious, strict=True))
    if not np.isfinite(influences).all():  # weights that lie many orders of magnitude apart
        return None
    sizes = rows.sizes_of(is_averaged)
    return Statistic(
        value=min(1.0, float(coco.sum())),
        influences=lambda: (influences[place] for place in places(len(rows))),
        rests_on=lambda: sizes,
        mean_of=count,
        ap=ApSums(
            fair=fair.sum(), step=recall_step(count, len(at_ious)), images_per_class=1 / np.mean(1 / sizes.units)
        ),
    )


MAP = Metric(
    "map",
    "mAP",
    ZERO_TO_ONE,
    higher_is_better=True,
    needs=(_SCORED_BOXES,),
    compute=mean_average_precision,
    undefined="there are no objects",
    heavy_tailed=True,
    is_mean_over_classes=True,
)
MAP50 = replace(MAP, name="map50", title="mAP50", compute=map50)
MAP75 = replace(MAP, name="map75", title="mAP75", compute=map75)
AP = replace(
    MAP,
    name="ap",
    title="AP",
    needs=(_SCORED_BOXES, _ONE_CLASS),
    compute=class_average_precision,
    undefined="there are no objects of that class",
    by_class=True,
    is_mean_over_classes=False,
)

OF_BOXES = (MAP, MAP50, MAP75, AP, PRECISION, RECALL, ACCURACY)
