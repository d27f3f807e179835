"""Decode a column of images or masks, with the same Pillow calls as torchvision and transformers make."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from genscore.child.datasets import NO_LABEL, Column, Converter, cells
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.images import DEEP_MODES, GREY_MODES, check_size
from genscore.contract.feeds import Pixels
from genscore.errors import blamed

_Decode = Callable[[DatasetFile, str, Image.Image, Pixels], NDArray[Any]]
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
LETTERBOX_GREY = 114


@dataclass(frozen=True)
class Placed:
    """A prepared picture, and where its file's pixels lie in it. Each pair is across, and then down."""

    values: NDArray[Any]
    """As `[height, width, channels]`."""
    offset: tuple[int, int]
    scale: tuple[float, float]
    """The file's pixels for each of these."""

    def in_the_file(self, corners: NDArray[np.float32]) -> NDArray[np.float32]:
        return np.asarray((corners - np.tile(self.offset, 2)) * np.tile(self.scale, 2), np.float32)


def placed_images(converter: Converter, column: Column, pixels: Pixels) -> NDArray[np.object_]:
    """A `Placed` for each row."""
    file, placed = converter.file, []
    for name, image in converter.pictures.of(converter.block, column, upright=True):
        with file.parsing(f"images at {name}"):
            values = _image(file, name, image, pixels)
        if _bits(image) != 8:
            raise file.refusal(f"holds {name}, whose pixels have 16 bits", "Save it with 8, as detectors take them.")
        if not pixels.may_differ and values.shape != pixels.shape(column.shape):
            raise file.refusal(
                f"holds {name}, which gives {_described(values.shape, 8)}, but the model takes only one size",
                f"Set {blamed('size')} to the model's height and width.",
                "input_mismatch",
            )
        height, width = pixels.resized(image.height, image.width)
        top, left = _margins(height, width, pixels)
        placed.append(Placed(values, (-left, -top), (image.width / width, image.height / height)))
    return cells.objects(placed)


def image_stack(converter: Converter, column: Column, pixels: Pixels) -> NDArray[Any]:
    """As `[rows, height, width, channels]`."""
    return _stack(converter, column, pixels, _image)


def mask_stack(converter: Converter, column: Column, pixels: Pixels) -> NDArray[np.int32]:
    """As `[rows, height, width]`."""
    return _stack(converter, column, pixels, _mask)


def _stack(converter: Converter, column: Column, pixels: Pixels, decode: _Decode) -> NDArray[Any]:
    """Each must match the column's first."""
    file, pictures = converter.file, converter.pictures
    first_name, first = pictures.first(column)
    size, first_bits = pixels.shape(column.shape)[:2], _bits(first)
    arrays = []
    for name, image in pictures.of(converter.block, column, pixels.upright):
        with file.parsing(f"images at {name}"):
            arrays.append(decode(file, name, image, pixels))
        same_bits = _bits(image) == first_bits or decode is _mask
        if arrays[-1].shape[:2] != size or not same_bits:
            raise file.refusal(
                f"has images that differ: {first_name} gives {_described(size, first_bits)} "
                f"but {name} gives {_described(arrays[-1].shape, _bits(image))}",
                f"Set {blamed('size')}, or {blamed('resize')} and {blamed('crop')}, as in training."
                if same_bits
                else "Save all at one bit depth.",
                "input_mismatch",
            )
    return np.stack(arrays)


def _described(size: Sequence[int], bits: int) -> str:
    return f"{size[1]} x {size[0]} pixels of {bits} bits"


def _bits(image: Image.Image) -> int:
    """Of each value that `_image` gives."""
    return 16 if image.mode in DEEP_MODES else 8


def _image(file: DatasetFile, name: str, image: Image.Image, pixels: Pixels) -> NDArray[Any]:
    """As `[height, width, channels]`."""
    if pixels.channels not in _MODES:
        predicate = f"holds images, but the model takes {pixels.channels} channels"
        raise file.refusal(predicate, "Send npz.", "input_mismatch")
    if image.mode in ("I", "F"):
        raise file.refusal(f"holds {name}, whose pixels are signed or have 32 bits", "Send such arrays as npz.")
    file.notes.update(_notes(image, pixels))
    if _bits(image) == 16:
        # Pillow would clip these at 255 if it converted them to a mode with channels.
        image = Image.fromarray(np.asarray(image, np.int32))
        grey = np.asarray(_fitted(file, name, image, pixels, pixels.interpolation))
        return np.atleast_3d(grey.clip(0, 2**16 - 1).astype(np.uint16)).repeat(pixels.channels, axis=2)
    image = _fitted(file, name, image.convert(_MODES[pixels.channels]), pixels, pixels.interpolation)
    values = np.atleast_3d(np.asarray(image))
    if pixels.bgr and pixels.channels >= 3:
        return values[..., [2, 1, 0, *range(3, pixels.channels)]]
    return values


def _mask(file: DatasetFile, name: str, image: Image.Image, pixels: Pixels) -> NDArray[np.int32]:
    """The class of each pixel, as `[height, width]`, resized and cropped as its image is.

    In a palette image the class is the index, not the colour. Where a crop reaches past the edge it is `NO_LABEL`.
    """
    values = np.atleast_3d(np.asarray(image))
    classes = values[..., 0].astype(np.int32)
    in_colour = values.shape[2] >= 3 and (values[..., 1:3] != values[..., :1]).any()
    if in_colour or image.mode == "F" or image.format == "JPEG" or classes.min() < 0:
        raise file.refusal(
            f"holds the mask {name}, whose pixels are not exact class numbers from 0",
            "Save each mask as a grey or palette PNG file in which a pixel's value is its class.",
            "input_mismatch",
        )
    # Pillow pads with 0, so that value stands for no label while it works.
    fitted = _fitted(file, name, Image.fromarray(classes - NO_LABEL), pixels, "nearest")
    return np.asarray(fitted, np.int32) + NO_LABEL


def _fitted(file: DatasetFile, name: str, image: Image.Image, pixels: Pixels, interpolation: str) -> Image.Image:
    """Resized, and then cropped or padded."""
    height, width = pixels.resized(image.height, image.width)
    check_size(file, name, height, width)
    image = image.resize((width, height), Image.Resampling[interpolation.upper()])
    top, left = _margins(height, width, pixels)
    if pixels.letterbox:
        canvas = Image.new(image.mode, pixels.letterbox[::-1], (LETTERBOX_GREY,) * len(image.getbands()))
        canvas.paste(image, (-left, -top))
        return canvas
    if pixels.crop is None:
        return image
    crop_height, crop_width = pixels.crop
    return image.crop((left, top, left + crop_width, top + crop_height))


def _margins(height: int, width: int, pixels: Pixels) -> tuple[int, int]:
    """Where the result's top and left lie in a resized image of this size."""
    result_height, result_width = pixels.letterbox or pixels.crop or (height, width)
    rounds_down = pixels.crop_rounds_down
    return _margin(height, result_height, rounds_down), _margin(width, result_width, rounds_down)


def _margin(length: int, side: int, rounds_down: bool) -> int:
    """Where the crop starts. It is negative for an image that is smaller than the crop, which pads it with black."""
    if rounds_down:
        return (length - side) // 2
    return round((length - side) / 2) if length >= side else -((side - length) // 2)


def _notes(image: Image.Image, pixels: Pixels) -> list[str]:
    is_grey, channels = image.mode in GREY_MODES, pixels.channels
    notes = {
        "The transparency of images was dropped.": image.has_transparency_data and channels in (1, 3),
        "Palette images were read by their colours.": image.mode == "P",
        "16-bit images keep their values, from 0 to 65535.": _bits(image) == 16,
        "Only the first frame of each image was read.": getattr(image, "is_animated", False),
        "Colour images were converted to grey.": not is_grey and channels < 3,
        "Grey images were repeated in each colour channel.": is_grey and channels >= 3,
    }
    return [note for note, applies in notes.items() if applies]
