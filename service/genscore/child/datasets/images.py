"""Tell an image file by its first bytes, and read its header."""

import io
import re
from typing import Any

from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin, WebPImagePlugin

from genscore.child.datasets import limits
from genscore.child.datasets.file import DatasetFile

# An image in a format that is not read must be refused: skipping it would drop a row.
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".avif", ".bmp", ".dcm", ".gif", ".heic"),
    *(".pgm", ".ppm", ".tif", ".tiff", ".webp"),
)
DEEP_MODES = ("I;16", "I;16B", "I;16L")
GREY_MODES = ("1", "L", "LA", "I", "F", *DEEP_MODES)
_DECODERS: dict[bytes, Any] = {
    rb"\x89PNG": PngImagePlugin.PngImageFile,
    rb"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    rb"RIFF.{4}WEBP": WebPImagePlugin.WebPImageFile,
    rb"BM.{4}\x00{4}": BmpImagePlugin.BmpImageFile,
    rb"II[*+]\x00|MM\x00[*+]": TiffImagePlugin.TiffImageFile,
}


def decoder_for(data: bytes) -> Any:
    return next((decoder for start, decoder in _DECODERS.items() if re.match(start, data, re.DOTALL)), None)


def opened(file: DatasetFile, name: str, data: bytes) -> Image.Image:
    """With only its header read. `name` is how messages speak of it."""
    decoder = decoder_for(data)
    if decoder is None:
        raise file.refusal(f"holds {name}, which is not a PNG, JPEG, WebP, BMP or TIFF file", "Convert or remove it.")
    image: Image.Image = decoder(io.BytesIO(data))
    check_size(file, name, *image.size)
    return image


def stored_shape(file: DatasetFile, name: str, data: bytes) -> tuple[int, int, int]:
    """With one channel for a grey image and three for any other."""
    image = opened(file, name, data)
    return image.height, image.width, 1 if image.mode in GREY_MODES else 3


def check_size(file: DatasetFile, name: str, one_side: int, other_side: int) -> None:
    if one_side * other_side > limits.MAX_IMAGE_PIXELS:
        predicate = f"holds {name}, which has or would have more than {limits.MAX_IMAGE_PIXELS:,} pixels"
        raise file.refusal(predicate, "Scale the image down.", "limit_exceeded")
