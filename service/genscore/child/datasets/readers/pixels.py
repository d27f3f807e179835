"""Decode one image as torchvision's ImageFolder, Resize and CenterCrop do."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, JpegImagePlugin, PngImagePlugin

from genscore.child.datasets import limits
from genscore.child.datasets.file import DatasetFile
from genscore.errors import quoted

_DECODERS = {b"\x89PNG": PngImagePlugin.PngImageFile, b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile}
SIGNATURES = tuple(_DECODERS)
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_GREY_MODES = ("1", "L", "LA", "I;16")


def decode(file: DatasetFile, name: str, data: bytes, channels: int | None) -> NDArray[Any]:
    """As `[height, width, channels]`; by default with one channel for a grey image and three for any other."""
    decoder = next((decoder for start, decoder in _DECODERS.items() if data.startswith(start)), None)
    if decoder is None:
        raise file.refusal(f"holds {quoted(name)}, which is neither PNG nor JPEG", "Convert or remove it.")
    image: Image.Image = decoder(io.BytesIO(data))
    size = _resized(image.size, file.options.resize)
    if max(image.width * image.height, size[0] * size[1]) > limits.MAX_IMAGE_PIXELS:
        raise file.refusal(
            f"holds {quoted(name)}, which has or would have more than {limits.MAX_IMAGE_PIXELS:,} pixels",
            "Scale the image down.",
            "limit_exceeded",
        )
    channels = channels or (1 if image.mode in _GREY_MODES else 3)
    if channels not in _MODES:
        raise file.refusal(f"holds images, but the model takes {channels} channels", "Send npz.", "input_mismatch")
    file.notes.update(_notes(image, channels))
    # Pillow would clip 16-bit pixels at 255 if it converted them.
    is_deep = image.mode == "I;16"
    image = image.convert("I" if is_deep else _MODES[channels]).resize(size, Image.Resampling.BILINEAR)
    if side := file.options.crop:
        left, top = (_margin(length, side) for length in image.size)
        image = image.crop((left, top, left + side, top + side))
    pixels = np.atleast_3d(np.asarray(image))
    return pixels.astype(np.uint16).repeat(channels, axis=2) if is_deep else pixels


def _resized(size: tuple[int, int], shorter: int | None) -> tuple[int, int]:
    if shorter is None:
        return size
    longer = int(shorter * max(size) / min(size))
    return (shorter, longer) if size[0] <= size[1] else (longer, shorter)


def _margin(length: int, side: int) -> int:
    """Negative for an image that is smaller than the crop, which pads it with black."""
    return round((length - side) / 2) if length >= side else -((side - length) // 2)


def _notes(image: Image.Image, channels: int) -> list[str]:
    is_turned = "exif" in image.info and image.getexif().get(ExifTags.Base.Orientation, 1) != 1
    is_grey = image.mode in _GREY_MODES
    notes = {
        "EXIF orientation was not applied, as in torchvision.": is_turned,
        "The transparency of images was dropped.": image.has_transparency_data and channels in (1, 3),
        "Palette images were read by their colours.": image.mode == "P",
        "16-bit images keep their values, from 0 to 65535.": image.mode == "I;16",
        "Colour images were converted to grey.": not is_grey and channels < 3,
        "Grey images were repeated in each colour channel.": is_grey and channels >= 3,
    }
    return [note for note, applies in notes.items() if applies]
