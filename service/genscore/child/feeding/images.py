"""Fit images to a model's input. Unlike an array, an image can be read at any size and with any channels."""

from dataclasses import dataclass, replace

from genscore.child.datasets import Column, Dataset
from genscore.child.feeding.processor import Processor, read_processor
from genscore.child.feeding.shapes import CHANNELS_FIRST, fit, flattened_image, spelled
from genscore.child.graph import metadata
from genscore.child.graph.companions import PREPROCESSOR_CONFIG
from genscore.child.graph.signature import Input, Shape
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Fit, Pixels, Sizes
from genscore.errors import GenscoreError, blamed, quoted
from genscore_schemas.options import OPTIONS, Options

_CHANNEL_COUNTS = (1, 3, 4)
_IMAGE_FILE_OPTIONS = [name for name, option in OPTIONS.items() if option.image_files_only]
_PROCESSOR_OPTIONS = [name for name in (*_IMAGE_FILE_OPTIONS, *OPTIONS) if OPTIONS[name].overrules_processor]
"""Those of geometry come first, as they apply."""


@dataclass(frozen=True)
class ImageFit:
    pixels: Pixels
    fit: Fit
    options: Options
    """With the processor's `divide_by`, `mean` and `std`, where the request has none."""
    notes: list[str]


def fit_images(column: Column, model_input: Input, model: Model, options: Options, is_yolo: bool = False) -> ImageFit:
    """An option wins over preprocessor_config.json and over the model's metadata."""
    processor = None if is_yolo else read_processor(model.companions)
    wanted = _image_shape(model_input)
    in_colour = bool(processor) or is_yolo or column.shape[2] >= 3 or len(options.mean or options.std or ()) == 3
    channels = _channels(wanted, in_colour, options)
    bgr = channels >= 3 and (options.channels == "bgr" if options.channels else model.takes_bgr)
    pixels = replace(_geometry(processor, channels, options), bgr=bgr)
    if is_yolo and not (options.resize or options.crop):
        pixels = replace(pixels, size=None, letterbox=_letterbox(model_input, model, options))
    found = pixels.shape(column.shape)
    fitted = _fit(found, wanted, options)
    if fitted is None:
        raise GenscoreError(
            "input_mismatch",
            f"The model's input {quoted(model_input.name)} takes rows of shape {spelled(wanted)}, "
            f"but the images are {found[0]} pixels high and {found[1]} wide.",
            f"Prepare them as in training: set {blamed('size')} to stretch them, "
            f"or {blamed('resize')} and {blamed('crop')}. "
            f"For colour pictures and a flat input, also set {blamed('layout')}.",
        )
    notes = []
    if bgr and not options.channels:
        notes.append("Colours were fed as blue, green, red, because the model's metadata says BGR.")
    if processor:
        overruled = ", ".join(options.given(_PROCESSOR_OPTIONS))
        exception = f", except where the request sets {overruled}" if overruled else ""
        notes.append(f"Pictures were prepared as {PREPROCESSOR_CONFIG} says{exception}.")
        options = _with_scaling_of(processor, bgr, options)
    if is_yolo and model_input.dtype.kind == "f":
        options = options.model_copy(update={"divide_by": options.divide_by or 255})
    if is_yolo and PREPROCESSOR_CONFIG in model.companions:
        notes.append(f"Pictures were prepared as for any YOLO model, and {PREPROCESSOR_CONFIG} was not applied.")
    return ImageFit(pixels, fitted, options, notes)


def declared_sides(model_input: Input) -> Shape:
    """The height and the width of an input of three axes a row."""
    wanted = _image_shape(model_input)
    return wanted[:2] if _is_channels_last(wanted) else wanted[1:]


def _letterbox(model_input: Input, model: Model, options: Options) -> tuple[int, int]:
    for sides in (options.size, declared_sides(model_input), metadata.image_size(model.proto)):
        if sides and sides[0] and sides[1]:
            return sides[0], sides[1]
    raise GenscoreError(
        "invalid_request",
        f"The model's input {quoted(model_input.name)} takes pictures of any size, and its metadata has no imgsz.",
        f"Set {blamed('size')} to the height and width that it was trained on, such as 640,640.",
    )


def pixels_without_a_model(column: Column, options: Options) -> Pixels:
    """In the channels that the images have, and scaled and cut only as `resize` and `crop` say."""
    crop = (options.crop, options.crop) if options.crop else None
    return Pixels(column.shape[2], shortest_edge=options.resize, crop=crop)


def refuse_idle_image_options(dataset: Dataset, options: Options) -> None:
    if dataset.file.accompanies_a_holdout or any(column.holds == "images" for column in dataset.columns):
        return
    if names := " and ".join(map(blamed, options.given(_IMAGE_FILE_OPTIONS))):
        predicate = f"holds no image files, to which {names} could apply"
        raise dataset.file.refusal(predicate, f"Leave {names} out.", "invalid_request")


def pixel_steps(pixels: Pixels) -> list[str]:
    steps = []
    if pixels.size:
        steps.append(f"stretched to {spelled(pixels.size)} ({pixels.interpolation})")
    if pixels.letterbox:
        steps.append(f"letterboxed to {spelled(pixels.letterbox)} ({pixels.interpolation})")
    if pixels.shortest_edge:
        longer = f" and a longer one of at most {pixels.longest_edge}" if pixels.longest_edge else ""
        steps.append(f"resized to a shorter side of {pixels.shortest_edge}{longer} ({pixels.interpolation})")
    if pixels.crop:
        steps.append(f"cropped to {spelled(pixels.crop)} at the centre")
    if pixels.bgr:
        steps.append("colours reordered to BGR")
    return steps


def _geometry(processor: Processor | None, channels: int, options: Options) -> Pixels:
    pixels = processor.pixels(channels) if processor else Pixels(channels)
    if options.size:
        height, width = options.size
        pixels = replace(pixels, size=(height, width), shortest_edge=None, crop=None)
    if options.resize:
        pixels = replace(pixels, size=None, shortest_edge=options.resize)
    if options.crop:
        pixels = replace(pixels, crop=(options.crop, options.crop), crop_rounds_down=False)
    return replace(pixels, interpolation=options.interpolation or pixels.interpolation)


def _with_scaling_of(processor: Processor, bgr: bool, options: Options) -> Options:
    order = -1 if bgr else 1
    scaling = {
        "divide_by": options.divide_by or processor.divide_by,
        "mean": options.mean or (processor.mean and processor.mean[::order]),
        "std": options.std or (processor.std and processor.std[::order]),
    }
    return options.model_copy(update=scaling)


def _image_shape(model_input: Input) -> Shape:
    declared = model_input.shape
    if declared is None:
        return (None, None, None)
    lacks_a_batch_axis = len(declared) == 3 and 3 in (declared[0], declared[-1])
    return declared if lacks_a_batch_axis else model_input.row_shape or ()


def _is_channels_last(wanted: Shape) -> bool:
    return wanted[-1] in _CHANNEL_COUNTS and wanted[0] not in (1, 3)


def _channels(wanted: Shape, in_colour: bool, options: Options) -> int:
    if len(wanted) != 3:
        # Such an input does not tell in what order it would take colours, so without `layout` it can only take grey.
        return 3 if len(wanted) == 1 and options.layout and in_colour else 1
    declared = wanted[-1] if _is_channels_last(wanted) else wanted[0]
    return declared if declared and declared in _CHANNEL_COUNTS else (3 if in_colour else 1)


def _fit(found: Sizes, wanted: Shape, options: Options) -> Fit | None:
    height, width, channels = found
    if len(wanted) != 3 and channels > 1:
        return flattened_image(found, wanted, options.layout)
    if len(wanted) != 3:
        fitted = fit((height, width), wanted)
        return None if fitted and fitted.axes else fitted
    if _is_channels_last(wanted):
        fitted = Fit(found)
    else:
        fitted = Fit((channels, height, width), CHANNELS_FIRST, "transposed to channels-first")
    return fitted if all(size in (own, None) for own, size in zip(fitted.shape, wanted, strict=True)) else None
