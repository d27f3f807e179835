"""Where an output with scores for each token or pixel holds the classes."""

from operator import le, lt

import numpy as np

from genscore.child.datasets import Categories
from genscore.child.feeding.shapes import layout_of
from genscore.child.tasks.answers import label_shape
from genscore.child.tasks.classes import loose_key
from genscore.child.tasks.task import Sample, shapes_differ
from genscore.errors import GenscoreError, blamed, private, quoted
from genscore_schemas.options import Options


def find_class_axis(sample: Sample, options: Options) -> tuple[int | None, tuple[int, int] | None]:
    """The axis of the output, rows included, that holds the classes; None if it gives one value for each position.

    With it comes the masks' size, if the scores must be enlarged to that.
    """
    if sample.batch.labels is None and not sample.is_per_token:
        return _axis_without_labels(sample, options), None
    result, labels = sample.result, label_shape(sample)
    shape, name = result.shape[1:], sample.choice.output.name
    if sample.is_per_token and (len(labels) <= 1 or sample.batch.labels is None):
        return (2 if result.ndim == 3 else None), None
    if shape == labels:
        _refuse_one_hot(sample)
        return None, None
    sizes = {1: shape[1:], len(shape): shape[:-1]}
    axes = [axis for axis, rest in sizes.items() if rest == labels]
    enlarged_to = None
    if not axes and len(labels) == 2 and not sample.choice.is_label and not sample.is_per_token:
        enlarged_to = labels[0], labels[1]
        if len(shape) == 2 and all(map(lt, shape, labels)):
            return None, enlarged_to
        axes = _axes_of_smaller_scores(sample, sizes, options) if len(shape) == 3 else []
    if not axes or not labels or sample.choice.is_label:
        raise shapes_differ(name, result, labels)
    if len(axes) > 1:
        raise GenscoreError(
            "input_mismatch",
            f"For each row, the output {quoted(name)} has the shape {private(list(shape))} "
            f"and the labels {list(labels)}, "
            "so either its first axis or its last could hold the classes.",
            "Export the model with an ArgMax over its classes, or pad the rows to another length.",
        )
    return axes[0], enlarged_to


def _axis_without_labels(sample: Sample, options: Options) -> int | None:
    """The first axis of a row or the last: by the number of classes, or else by the shape of the input."""
    shape, fed = sample.result.shape[1:], tuple(size or 0 for size in sample.model.inputs[0].row_shape or ())
    layout = layout_of(tuple(size or 2**16 for size in fed))
    if sample.choice.is_label or len(shape) == 1 or (layout and len(shape) == 2):
        return None
    classes, axes = len(options.classes or sample.model.class_names or ()), [1, len(shape)]
    clues = (
        [axis for axis in axes if shape[axis - 1] == classes],
        [1] if layout == "channels_first" else [len(shape)] if layout else [],
        [axis for axis in axes if shape[axis - 1] not in (*fed, *sample.batch.tensors[0].shape[1:])],
    )
    for clue in clues:
        axes = [axis for axis in axes if axis in clue] or axes
    if len(axes) > 1:
        raise GenscoreError(
            "input_mismatch",
            f"For each row, the output {quoted(sample.choice.output.name)} has the shape {private(list(shape))}, "
            "and without labels either its first axis or its last could hold the classes.",
            f"List the classes in {blamed('classes')}, or export the model with an ArgMax over them.",
        )
    return axes[0]


def _axes_of_smaller_scores(sample: Sample, sizes: dict[int, tuple[int, ...]], options: Options) -> list[int]:
    """`sizes` has the height and width that each choice of the classes' axis would leave.

    SegFormer's [150, 128, 128] fits a mask of 512 by 512 either way, so each clue in turn narrows the choice.
    """
    mask, axes = label_shape(sample), list(sizes)
    classes = len(options.classes or sample.model.class_names or ())
    layout = layout_of(tuple(size or 2**16 for size in sample.model.inputs[0].row_shape or ()))
    clues = (
        [axis for axis in sizes if sample.result.shape[axis] == classes],
        [axis for axis, (height, width) in sizes.items() if abs(height * mask[1] - width * mask[0]) < max(mask)],
        [1] if layout == "channels_first" else [3] if layout else [],
    )
    for clue in clues:
        axes = [axis for axis in axes if axis in clue] or axes
    return [axis for axis in axes if all(map(le, sizes[axis], mask))]


def _refuse_one_hot(sample: Sample) -> None:
    """Read as a yes or no for each class at each position, they would make any model look nearly always right."""
    labels, shape = sample.batch.labels, label_shape(sample)
    assert isinstance(labels, Categories)
    is_one = np.array([loose_key(value) == 1 for value in labels.values])[labels.codes].reshape(-1, *shape)
    for axis in (-1, 1) if len(shape) > 1 else ():
        ones = is_one.sum(axis=axis)
        if ones.max() == 1 and (len(shape) > 2 or ones.mean() > 0.25):  # padding may be all zeros
            raise GenscoreError(
                "input_mismatch",
                f"The labels have the shape {list(shape)} of the model's scores, and are one-hot.",
                f"Give the class of each token or pixel, as labels.argmax(axis={axis}) does.",
            )
