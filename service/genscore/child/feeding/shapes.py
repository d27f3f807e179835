"""Fit the shape of a row to the shape that a model's input declares."""

import math

from genscore.child.graph.signature import Input, Shape
from genscore.contract.feeds import Fit, Sizes
from genscore_schemas.options import Layout

CHANNELS_FIRST = (2, 0, 1)
_CHANNELS_LAST = (1, 2, 0)
_COLOUR_CHANNELS = (3, 4)


def fit_input(found: Sizes, model_input: Input) -> Fit | None:
    """A graph exported from a single example may have no batch axis: its whole shape is then one row's."""
    declared = model_input.shape
    if declared is None:
        return Fit(found or (1,))
    fitted = fit(found, model_input.row_shape or ())
    return fit(found, declared) if fitted is None and None not in declared else fitted


def fit(found: Sizes, wanted: Shape) -> Fit | None:
    """The safe way from one to the other. Two arrays of several axes are never reshaped because their sizes match."""
    if _matches(found, wanted):
        return Fit(found)
    if shape := _with_other_axes_of_one(found, wanted):
        return Fit(shape, step=f"added or dropped axes of size 1: {spelled(found)} to {spelled(shape)}")
    if math.prod(found) == 1 and all(size in (1, None) for size in wanted):
        return Fit((1,) * len(wanted))
    return _transposed(found, wanted) or _flattened_or_unflattened(found, wanted)


def layout_of(shape: Sizes) -> Layout | None:
    """Where the shape of a colour image has its channels; None for any other shape."""
    if len(shape) != 3 or min(shape) < 2:
        return None
    for channels in _COLOUR_CHANNELS:
        if channels in (shape[0], shape[-1]):
            return "channels_first" if shape[0] == channels else "channels_last"
    return None


def has_two_layouts(found: Sizes, wanted: Sizes) -> bool:
    """Whether one side is a flat row and the other a colour image, so that `layout` chooses how they fit."""
    return bool((layout_of(found) and len(wanted) == 1) or (_is_flat(found) and layout_of(wanted)))


def with_layout(found: Sizes, fitted: Fit, layout: Layout | None) -> tuple[Fit, Fit | None]:
    """Apply `layout` where one side is a flat row and the other a colour image. Also gives the fit not taken."""
    if layout and layout_of(found) and len(fitted.shape) == 1:
        return flattened_image(found, fitted.shape, layout) or fitted, None
    own = layout_of(fitted.shape)
    if not _is_flat(found) or own is None:
        return fitted, None
    to_model, to_file = (
        (CHANNELS_FIRST, _CHANNELS_LAST) if own == "channels_first" else (_CHANNELS_LAST, CHANNELS_FIRST)
    )
    saved = tuple(fitted.shape[axis] for axis in to_file)
    step = f"unflattened {spelled(found)} to {spelled(saved)}, and transposed to {spelled(fitted.shape)}"
    other = Fit(fitted.shape, to_model, step, unflattened=saved)
    if layout is None:
        return fitted, other
    return fitted if layout == own else other, None


def flattened_image(found: Sizes, wanted: Shape, layout: Layout | None) -> Fit | None:
    flat = (math.prod(found),)
    if not _matches(flat, wanted):
        return None
    moved = CHANNELS_FIRST if layout == "channels_first" else _CHANNELS_LAST
    axes = None if layout == layout_of(found) else moved
    return Fit(flat, axes, f"flattened {spelled(found)} to {spelled(flat)}, as {layout}")


def spelled(shape: Shape) -> str:
    return f"[{', '.join('any' if size is None else str(size) for size in shape)}]"


def _is_flat(shape: Sizes) -> bool:
    return sum(size != 1 for size in shape) == 1


def _matches(found: Sizes, wanted: Shape) -> bool:
    return len(found) == len(wanted) and all(want in (size, None) for size, want in zip(found, wanted, strict=True))


def _with_other_axes_of_one(found: Sizes, wanted: Shape) -> Sizes | None:
    sizes = tuple(size for size in found if size != 1)
    if not sizes or not _matches(sizes, tuple(size for size in wanted if size != 1)):
        return None
    remaining = iter(sizes)
    return tuple(1 if size == 1 else next(remaining) for size in wanted)


def _transposed(found: Sizes, wanted: Shape) -> Fit | None:
    axes = tuple(range(len(found)))
    moves = {
        "channels-last to channels-first": axes[-1:] + axes[:-1],
        "channels-first to channels-last": axes[1:] + axes[:1],
    }
    for step, order in moves.items():
        shape = tuple(found[axis] for axis in order)
        if _matches(shape, wanted):
            return Fit(shape, order, f"transposed from {step}: {spelled(found)} to {spelled(shape)}")
    return None


def _flattened_or_unflattened(found: Sizes, wanted: Shape) -> Fit | None:
    found_is_flat = sum(size != 1 for size in found) <= 1
    wanted_is_flat = sum(size != 1 for size in wanted) <= 1
    if not (found_is_flat or wanted_is_flat) or wanted.count(None) > 1:
        return None
    values, known = math.prod(found), math.prod(size for size in wanted if size)
    shape = tuple(size or values // known for size in wanted)
    if math.prod(shape) != values:
        return None
    return Fit(shape, step=f"{'unflattened' if found_is_flat else 'flattened'} {spelled(found)} to {spelled(shape)}")
