"""The recipe by which a picture's file becomes an array of pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Interpolation = Literal["nearest", "bilinear", "bicubic", "lanczos"]


@dataclass(frozen=True)
class Pixels:
    """How to prepare a picture. The steps are taken in the order of: upright, channels, resizing, crop, bgr."""

    channels: int
    bgr: bool = False
    size: tuple[int, int] | None = None
    """Stretch it to this height and width."""
    shortest_edge: int | None = None
    """Or else scale it so that its shorter side has this length."""
    interpolation: Interpolation = "bilinear"
    crop: tuple[int, int] | None = None
    """Cut this height and width from its centre."""
    crop_rounds_down: bool = False
    """For a margin of half a pixel, transformers rounds down and torchvision to even."""
    upright: bool = False
    """Turn it as its EXIF orientation says."""

    def resized(self, height: int, width: int) -> tuple[int, int]:
        """The height and width of such a picture before it is cropped."""
        if self.size or not self.shortest_edge:
            return self.size or (height, width)
        longer = int(self.shortest_edge * max(height, width) / min(height, width))
        return (self.shortest_edge, longer) if height <= width else (longer, self.shortest_edge)

    def shape(self, stored: Sequence[int]) -> tuple[int, int, int]:
        """The height, width and channels that a picture of the `stored` height and width has once it is prepared."""
        return (*(self.crop or self.resized(*stored[:2])), self.channels)
