"""Fit image files to a model's input. Unlike an array, an image file can be read with any number of channels."""

from genscore.child.feeding.shapes import fit, spelled
from genscore.child.graph.signature import Input, Shape
from genscore.contract.feeds import Fit, Sizes
from genscore.errors import GenscoreError, quoted
from genscore_schemas.options import Options

_CHANNEL_COUNTS = (1, 3, 4)


def fit_images(found: Sizes, model_input: Input, options: Options) -> tuple[int, Fit]:
    """How many channels to read from images of the shape (height, width, channels), and how they then fit."""
    height, width, found_channels = found
    wanted = _image_shape(model_input)
    if len(wanted) != 3:
        # Such an input does not tell in what order it would take colours, so it can only take grey.
        channels, fitted = 1, fit((height, width), wanted)
        fitted = None if fitted and fitted.axes else fitted
    elif wanted[-1] in _CHANNEL_COUNTS and wanted[0] not in (1, 3):
        channels = wanted[-1] or 1
        fitted = Fit((height, width, channels)) if _has_size(wanted[:2], found) else None
    else:
        in_colour = found_channels >= 3 or len(options.mean or options.std or ()) == 3
        channels = wanted[0] or (3 if in_colour else 1)
        fits = channels in _CHANNEL_COUNTS and _has_size(wanted[1:], found)
        fitted = Fit((channels, height, width), (2, 0, 1), "transposed to channels-first") if fits else None
    if fitted is None:
        raise GenscoreError(
            "input_mismatch",
            f"The model's input {quoted(model_input.name)} takes rows of shape {spelled(wanted)}, "
            f"but the images are {height} pixels high and {width} wide.",
            "Set resize and crop as in training, or send the prepared arrays as npz.",
        )
    return channels, fitted


def _image_shape(model_input: Input) -> Shape:
    declared = model_input.shape
    if declared is None:
        return (None, None, None)
    lacks_a_batch_axis = len(declared) == 3 and 3 in (declared[0], declared[-1])
    return declared if lacks_a_batch_axis else model_input.row_shape or ()


def _has_size(wanted: Shape, found: Sizes) -> bool:
    return wanted[0] in (found[0], None) and wanted[1] in (found[1], None)
