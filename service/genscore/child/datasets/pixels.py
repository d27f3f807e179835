"""Decode one picture or mask, with the same Pillow calls as torchvision and transformers make."""

import io
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import (
    BmpImagePlugin,
    ExifTags,
    Image,
    ImageOps,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from genscore.child.datasets import limits
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import NO_LABEL
from genscore.contract.pixels import Pixels

SIGNATURE_BYTES = 12
_DECODERS: dict[bytes, Any] = {
    rb"\x89PNG": PngImagePlugin.PngImageFile,
    rb"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    rb"RIFF.{4}WEBP": WebPImagePlugin.WebPImageFile,
    rb"BM.{4}\x00{4}": BmpImagePlugin.BmpImageFile,
    rb"II[*+]\x00|MM\x00[*+]": TiffImagePlugin.TiffImageFile,
}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_DEEP_MODES = ("I;16", "I;16B", "I;16L")
_GREY_MODES = ("1", "L", "LA", "I", "F", *_DEEP_MODES)


def is_picture(data: bytes) -> bool:
    return _decoder(data) is not None


def _decoder(data: bytes) -> Any:
    return next((decoder for start, decoder in _DECODERS.items() if re.match(start, data, re.DOTALL)), None)


def opened(file: DatasetFile, name: str, data: bytes) -> Image.Image:
    """With only its header read. `name` is how messages speak of it."""
    decoder = _decoder(data)
    if decoder is None:
        raise file.refusal(f"holds {name}, which is not a PNG, JPEG, WebP, BMP or TIFF file", "Convert or remove it.")
    image: Image.Image = decoder(io.BytesIO(data))
    _check_size(file, name, *image.size)
    return image


def stored_shape(image: Image.Image) -> tuple[int, int, int]:
    """With one channel for a grey picture and three for any other."""
    return image.height, image.width, 1 if image.mode in _GREY_MODES else 3


def bits(image: Image.Image) -> int:
    """Of each value that `picture` gives."""
    return 16 if image.mode in _DEEP_MODES else 8


def picture(file: DatasetFile, name: str, image: Image.Image, pixels: Pixels) -> NDArray[Any]:
    """As `[height, width, channels]`."""
    if pixels.channels not in _MODES:
        predicate = f"holds images, but the model takes {pixels.channels} channels"
        raise file.refusal(predicate, "Send npz.", "input_mismatch")
    if image.mode in ("I", "F"):
        raise file.refusal(f"holds {name}, whose pixels are signed or have 32 bits", "Send such arrays as npz.")
    file.notes.update(_notes(image, pixels))
    if pixels.upright:
        ImageOps.exif_transpose(image, in_place=True)
    if bits(image) == 16:
        # Pillow would clip these at 255 if it converted them to a mode with channels.
        image = Image.fromarray(np.asarray(image, np.int32))
        grey = np.asarray(_fitted(file, name, image, pixels, pixels.interpolation))
        return np.atleast_3d(grey.clip(0, 2**16 - 1).astype(np.uint16)).repeat(pixels.channels, axis=2)
    image = _fitted(file, name, image.convert(_MODES[pixels.channels]), pixels, pixels.interpolation)
    values = np.atleast_3d(np.asarray(image))
    if pixels.bgr and pixels.channels >= 3:
        return values[..., [2, 1, 0, *range(3, pixels.channels)]]
    return values


def mask(file: DatasetFile, name: str, image: Image.Image, pixels: Pixels) -> NDArray[np.int32]:
    """The class of each pixel, as `[height, width]`, resized and cropped as its picture is.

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
    """Resized, and then cropped."""
    height, width = pixels.resized(image.height, image.width)
    _check_size(file, name, height, width)
    image = image.resize((width, height), Image.Resampling[interpolation.upper()])
    if pixels.crop is None:
        return image
    crop_height, crop_width = pixels.crop
    top = _margin(height, crop_height, pixels.crop_rounds_down)
    left = _margin(width, crop_width, pixels.crop_rounds_down)
    return image.crop((left, top, left + crop_width, top + crop_height))


def _margin(length: int, side: int, rounds_down: bool) -> int:
    """Where the crop starts. It is negative for an image that is smaller than the crop, which pads it with black."""
    if rounds_down:
        return (length - side) // 2
    return round((length - side) / 2) if length >= side else -((side - length) // 2)


def _check_size(file: DatasetFile, name: str, one_side: int, other_side: int) -> None:
    if one_side * other_side > limits.MAX_IMAGE_PIXELS:
        predicate = f"holds {name}, which has or would have more than {limits.MAX_IMAGE_PIXELS:,} pixels"
        raise file.refusal(predicate, "Scale the image down.", "limit_exceeded")


def _notes(image: Image.Image, pixels: Pixels) -> list[str]:
    is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    is_grey, channels = image.mode in _GREY_MODES, pixels.channels
    notes = {
        "EXIF orientation was not applied, as in torchvision.": is_turned and not pixels.upright,
        "EXIF orientation was applied, as in transformers.": is_turned and pixels.upright,
        "The transparency of images was dropped.": image.has_transparency_data and channels in (1, 3),
        "Palette images were read by their colours.": image.mode == "P",
        "16-bit images keep their values, from 0 to 65535.": bits(image) == 16,
        "Only the first frame of each image was read.": getattr(image, "is_animated", False),
        "Colour images were converted to grey.": not is_grey and channels < 3,
        "Grey images were repeated in each colour channel.": is_grey and channels >= 3,
    }
    return [note for note, applies in notes.items() if applies]
