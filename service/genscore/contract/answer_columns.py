"""How the predictions file holds each target's and each tag's label and prediction. It is part of the storage format.

A target has its two columns. The tags share one, in which each has four bits: Parquet takes as long to write a
column of bits as one of bytes. Its name is `TAGS`, and then their names as a JSON array.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

TAGS = "tags:"
PREFIXES = ("label:", "prediction:")


def named_answers(names: Sequence[str], labels: Iterable[Any], predictions: Iterable[Any]) -> dict[str, Any]:
    """From a column for each name. Namesakes are told apart by their places."""
    if len(set(names)) < len(names):
        names = [f"{name} ({place})" for place, name in enumerate(names, 1)]
    return {
        prefix + name: column
        for name, *pair in zip(names, labels, predictions, strict=True)
        for prefix, column in zip(PREFIXES, pair, strict=True)
    }


def packed_tags(labels: NDArray[np.integer], predictions: NDArray[np.integer]) -> NDArray[np.uint8]:
    """Both are `[rows, tags]` of 0 and 1, and negative where there is no answer."""
    padding = np.zeros((len(labels), 4 * (labels.shape[1] % 2)), bool)
    bits = np.concatenate([labels > 0, predictions > 0, labels < 0, predictions < 0, padding], axis=1)
    return np.packbits(bits).reshape(len(labels), -1)  # along a short axis it would take several times as long


def unpacked_tags(packed: NDArray[np.uint8], tags: int) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """The labels and then the predictions as `[2 * tags, rows]`, and where they have no answer."""
    bits = np.ascontiguousarray(np.unpackbits(packed, axis=1, count=4 * tags).T)
    return bits[: 2 * tags].view(np.int8), bits[2 * tags :].view(bool)
