"""Read a block's objects, in the pixels of their pictures."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import NO_LABEL, Column, Converter
from genscore.child.datasets.objects import OBJECT_VALUES, Objects
from genscore.metrics.boxes import OBJECT, ByPicture


def object_labels(converter: Converter, label: Column, image: Column) -> NDArray[np.float64]:
    """A row has its objects' values one after another, and is padded with `NO_LABEL` as a list of tags is."""
    annotated: list[Objects] = list(converter.block.cells[label.name])
    most = max(1, *(len(each.table) for each in annotated))
    labels = np.full((len(annotated), most, OBJECT_VALUES), NO_LABEL, np.float64)
    for row, (objects, size) in enumerate(
        zip(annotated, converter.pictures.sizes(converter.block, image), strict=True)
    ):
        labels[row, : len(objects.table)] = objects.table * ([1, *size, *size, 1] if objects.is_relative else 1)
    return labels.reshape(len(labels), -1)


def objects_of(labels: NDArray[np.float64]) -> ByPicture:
    table = labels.reshape(len(labels), -1, OBJECT_VALUES)
    is_object = table[..., 0] != NO_LABEL
    values = table[is_object]
    objects = np.empty(len(values), OBJECT)
    objects["class"], objects["bbox"], objects["is_crowd"] = values[:, 0], values[:, 1:5], values[:, 5]
    return ByPicture(is_object.sum(axis=1), objects)
