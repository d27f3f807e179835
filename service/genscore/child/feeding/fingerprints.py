"""A 64-bit hash for each row, to find repeated rows without keeping them.

Among 10 million distinct rows, the chance that any two share a hash is about 1 in 200,000.
"""

import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.tokens import before_padding
from genscore.contract.feeds import Feeding, Padding

Hashes = NDArray[np.uint64]

_WORDS_IN_CACHE = 2**15
_HALF = np.uint64(32)


def fingerprints(tensors: Sequence[NDArray[Any]]) -> Hashes:
    hashes = np.zeros(len(tensors[0]), np.uint64)
    for tensor in tensors:
        hashes = combined(hashes, _row_hashes(tensor.reshape(len(tensor), -1)))
    return hashes


def input_hashes(feeding: Feeding, inputs: Sequence[NDArray[Any]]) -> Hashes:
    """Padding is left out, so that a row of tokens is the same row at any width."""
    is_real = real_tokens(feeding, inputs)
    tensors = []
    for feed, rows in zip(feeding.feeds, inputs, strict=True):
        if feed.token_role is None:
            tensors.append(rows)
        elif feed.token_role not in ("mask", "positions"):
            tensors.append(_token_hashes(rows.reshape(len(rows), -1), is_real[feed.input]))
    return fingerprints(tensors)


def real_tokens(feeding: Feeding, inputs: Sequence[NDArray[Any]]) -> dict[str, NDArray[np.bool_]]:
    """For each list of values by token: which of them are no padding."""
    if feeding.tokens is None or feeding.tokens.padding is None:
        return {}
    lists = [(feed, values.reshape(len(values), -1)) for feed, values in zip(feeding.feeds, inputs, strict=True)]
    mask = next((rows for feed, rows in lists if feed.token_role == "mask"), None)
    # Tokens that were padded here are padded on the right until they are put into batches.
    is_left = feeding.tokens.padding.is_left and feeding.tokens.is_padded
    real = {}
    for feed, rows in lists:
        if feed.token_role in ("ids", "types") and mask is not None and mask.shape == rows.shape:
            is_usual_mask = (mask.max(axis=1) == 1)[:, None]
            real[feed.input] = (mask != 0) | ~is_usual_mask
        elif feed.token_role:
            pad_id = feeding.tokens.padding.id if feed.token_role in ("ids", "further ids") else 0
            real[feed.input] = before_padding(rows, Padding(id=pad_id, is_left=is_left))
    return real


def _token_hashes(rows: NDArray[Any], is_real: NDArray[np.bool_]) -> Hashes:
    places = is_real.cumsum(axis=1, dtype=np.uint64)
    values = (rows.astype(np.float64) + 0.0).view(np.uint64)
    return np.asarray(combined(combined(places, places), values).sum(axis=1, where=is_real))


def combined(hashes: Hashes, words: NDArray[np.integer]) -> Hashes:
    """Hashes of (row, word) pairs: SplitMix64's finalizer over their sum."""
    mixed: Hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + words.astype(np.uint64, copy=False)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def _row_hashes(rows: NDArray[Any]) -> Hashes:
    step = max(1, _WORDS_IN_CACHE * 8 // max(1, rows[0].nbytes))
    return np.concatenate([_summed(_words(rows[start : start + step])) for start in range(0, len(rows), step)])


def _summed(words: Hashes) -> Hashes:
    """Folding the high half down lets every bit reach the sum; a plain dot product loses pairs of sign bits."""
    first, second = _factors(words.shape[1])
    words ^= words >> _HALF
    words *= first
    words ^= words >> _HALF
    return np.asarray(np.einsum("ij,j->i", words, second))


def _words(rows: NDArray[Any]) -> Hashes:
    """A copy of the rows' bytes, padded to whole words."""
    if rows.dtype.kind == "O":
        rows = _text_hashes(rows)
    per_word = 8 // rows.itemsize
    if rows.shape[1] % per_word:
        rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % per_word)))
    copy: NDArray[Any] = np.add(rows, rows.dtype.type(0), order="C")  # adding 0 turns -0.0 into 0.0
    return copy.view(np.uint64)


def _text_hashes(cells: NDArray[Any]) -> Hashes:
    texts = cells.ravel().tolist()
    digests = {text: hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in set(texts)}
    return np.frombuffer(b"".join(map(digests.__getitem__, texts)), np.uint64).reshape(cells.shape)


@cache
def _factors(count: int) -> Hashes:
    positions = np.arange(1, 2 * count + 1, dtype=np.uint64)
    return (combined(positions, positions) | np.uint64(1)).reshape(2, count)
