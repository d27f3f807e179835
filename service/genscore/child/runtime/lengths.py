"""Batches of token rows: each is padded to its own longest row, so rows of like length are best run together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.preparing import Prepared
from genscore.child.feeding.tokens import CUT_OFF, PAST_THE_END, TokenBlock
from genscore.contract.feeds import Feeding

RowIndex = slice | NDArray[np.intp]
"""Which rows of a block."""


def by_length(feeding: Feeding, block: TokenBlock, most_rows: int, most_tokens: int) -> Iterator[RowIndex]:
    """From the shortest rows to the longest."""
    order = block.lengths.argsort(kind="stable")
    lengths = block.lengths[order].tolist()
    may_pad = _padding_is_harmless(feeding)
    start = 0
    for row in range(1, len(order)):
        rows = row - start + 1
        if rows > most_rows or rows * lengths[row] > most_tokens or not (may_pad or lengths[row] == lengths[start]):
            yield order[start:row]
            start = row
    yield order[start:]


def width(feeding: Feeding, block: TokenBlock, rows: RowIndex) -> int:
    assert feeding.tokens
    return feeding.tokens.fixed_length or max(1, int(block.lengths[rows].max()))


def batch_of(feeding: Feeding, prepared: Prepared, rows: RowIndex) -> list[NDArray[Any]]:
    batch = [array[rows] for array in prepared.inputs]
    block = prepared.token_block
    if block is None:
        return batch
    length = width(feeding, block, rows)
    positions = (np.arange(length) - _left_padding(feeding, block, rows)) % length
    return [
        np.take_along_axis(array, positions, axis=1) if feeding.is_padded_here(feed) else array
        for feed, array in zip(feeding.feeds, batch, strict=True)
    ]


def is_per_token(result: NDArray[Any], tokens: int) -> bool:
    """Scores or labels. Floats in `[rows, tokens]` are more likely as many class scores, by chance."""
    return result.shape[1:2] == (tokens,) and (result.ndim == 3 or (result.ndim == 2 and result.dtype.kind in "iu"))


def answers(result: NDArray[Any], feeding: Feeding, block: TokenBlock, rows: RowIndex) -> NDArray[Any]:
    """From a result for each position of a batch to one for each word or token of its rows."""
    positions = block.answer_positions[rows]
    shifted = (positions + _left_padding(feeding, block, rows)).clip(0, result.shape[1] - 1)
    picked: NDArray[Any] = result[np.arange(len(result))[:, None], shifted]
    if picked.dtype.kind != "f":
        picked = picked.astype(np.int64)
    picked[positions == PAST_THE_END] = 0
    picked[positions == CUT_OFF] = -np.inf if picked.dtype.kind == "f" else -1
    return picked[:, :, 0] if picked.shape[2:] == (1,) else picked


def pooled(result: NDArray[Any], feeding: Feeding, block: TokenBlock, rows: RowIndex) -> NDArray[np.float32]:
    """From a vector for each position of a batch to one for each text, which points as the mean or the first does."""
    assert feeding.embedding
    positions = np.arange(result.shape[1]) - _left_padding(feeding, block, rows)
    last = block.lengths[rows, None] if feeding.embedding.pooling == "mean" else 1
    return np.asarray(result.sum(axis=1, dtype=np.float32, where=((positions >= 0) & (positions < last))[:, :, None]))


def _left_padding(feeding: Feeding, block: TokenBlock, rows: RowIndex) -> NDArray[np.intp]:
    """As `[rows, 1]`."""
    tokens = feeding.tokens
    assert tokens
    assert tokens.padding
    return (width(feeding, block, rows) - block.lengths[rows, None]) * tokens.padding.is_left


def _padding_is_harmless(feeding: Feeding) -> bool:
    """Without a mask the model reads padding as text, and padding on the left moves every token's position."""
    tokens = feeding.tokens
    has_mask = any(feed.token_role == "mask" for feed in feeding.feeds)
    return has_mask and not (tokens and tokens.padding and tokens.padding.is_left)
