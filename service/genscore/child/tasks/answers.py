"""What the tasks with several answers for each row share."""

import math

from genscore.child.datasets import Batch, Categories, Dataset
from genscore.child.tasks.task import Sample


def has_label_array(dataset: Dataset) -> bool:
    return len(dataset.labels) > 1 or math.prod(dataset.label.shape) > 1


def label_shape(batch: Batch) -> tuple[int, ...]:
    """Of one row. Axes of size 1 are dropped, as they are from the model's outputs."""
    labels = batch.labels.codes if isinstance(batch.labels, Categories) else batch.labels
    return tuple(size for size in labels.shape[1:] if size != 1)


def answer_names(sample: Sample, count: int) -> list[str]:
    """A name for each tag or target: its column's, or else the model's own, or else its position."""
    if len(sample.dataset.labels) == count:
        return [column.name for column in sample.dataset.labels]
    if len(sample.model.class_names or ()) == count:
        return list(sample.model.class_names or ())
    return [str(position) for position in range(count)]
