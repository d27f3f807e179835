"""Enlarge a segmenter's scores to its mask, as torch's `interpolate(mode="bilinear", align_corners=False)` does."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

_STRIP_VALUES = 2**18
"""Enlarged at once, the scores of 150 classes would take 157 MB for one mask of 512 by 512."""


def enlarged_strips(scores: NDArray[Any], height: int, width: int) -> Iterator[NDArray[np.floating]]:
    """One picture's scores, given and yielded as `[height, width, classes]`, a few lines at a time from the top."""
    scores = np.ascontiguousarray(scores, np.promote_types(scores.dtype, np.float32))
    above, below, down = _neighbours(scores.shape[0], height)
    left, right, across = _neighbours(scores.shape[1], width)
    step = max(1, _STRIP_VALUES // (width * scores.shape[2]))
    for start in range(0, height, step):
        strip = slice(start, start + step)
        first, last = above[strip][0], below[strip][-1]
        lines = scores[first : last + 1]
        wide = _blend(lines[:, left], lines[:, right], across[:, None])
        yield _blend(wide[above[strip] - first], wide[below[strip] - first], down[strip, None, None])


def _neighbours(size: int, new_size: int) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """For each new pixel: the old ones on either side of its centre, and the weight of the second."""
    centres = (np.float32(size / new_size) * (np.arange(new_size, dtype=np.float32) + 0.5) - 0.5).clip(min=0)
    before = centres.astype(np.intp)
    return before, np.minimum(before + 1, size - 1), centres - np.floor(centres)


@np.errstate(invalid="ignore")
def _blend(one: NDArray[np.floating], other: NDArray[np.floating], weight: NDArray[np.float32]) -> NDArray[np.floating]:
    return one * (1 - weight) + other * weight
