"""Carry out a `Feeding`: say what to read, and turn each block that was read into the model's inputs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.feeding import observations
from genscore.child.feeding.casting import Tensor
from genscore.child.feeding.categories import Vocabulary
from genscore.child.feeding.images import pixel_steps
from genscore.child.feeding.scaling import scaled
from genscore.child.feeding.shapes import layout_of
from genscore.child.feeding.tokenizer import open_tokenizer
from genscore.child.feeding.tokens import TokenBlock, from_ids, from_text, refuse_ids_past_the_table
from genscore.child.graph.companions import Companions
from genscore.contract.feeds import Feed, Feeding, Tokens
from genscore_schemas.interpretation import InputBinding

Arrays = Sequence[NDArray[Any]]


@dataclass(frozen=True)
class Prepared:
    inputs: list[NDArray[Any]]
    """`[rows, ...]` for each feed."""
    token_block: TokenBlock | None
    observed: Counter[str]


def tensors_for(feeding: Feeding, dataset: Dataset) -> tuple[Tensor, ...]:
    """What to read from the dataset: a tensor for each feed that has columns."""
    by_name = {column.name: column for column in dataset.columns}
    tensors = []
    for feed in filter(lambda feed: feed.columns, feeding.feeds):
        columns = tuple(by_name[name] for name in feed.columns)
        read_as = np.dtype(feed.dtype)
        if feed.token_role == "ids" and feeding.tokens and feeding.tokens.are_made_here:
            read_as = np.dtype(object)
        elif feed.scaling:
            read_as = np.promote_types(read_as, np.float32)
        ragged = feeding.is_padded_here(feed) and len(columns) == 1 and columns[0].ragged
        tensors.append(Tensor(columns, read_as, feed.pixels, ragged, feed.missing_as))
    return tuple(tensors)


class Preparer:
    """Keeps no state between blocks, so any thread may call it."""

    def __init__(self, feeding: Feeding, companions: Companions) -> None:
        self._feeding = feeding
        self._vocabularies = {
            feed.input: {position: Vocabulary(categories) for position, categories in feed.categories.items()}
            for feed in feeding.feeds
        }
        self._tokenizer = None
        if feeding.tokens and feeding.tokens.are_made_here:
            self._tokenizer = open_tokenizer(companions, takes_words=feeding.tokens.form == "words")
            if feeding.tokens.max_length:
                self._tokenizer.truncate_to(feeding.tokens.max_length)

    def __call__(self, tensors: Arrays) -> Prepared:
        feeding, observed = self._feeding, Counter[str]()
        read = dict(zip((feed.input for feed in feeding.feeds if feed.columns), tensors, strict=True))
        block = self._token_block(read)
        inputs = []
        for feed in feeding.feeds:
            if block and feed.token_role and feeding.is_padded_here(feed):
                inputs.append(block.arrays[feed.token_role].astype(feed.dtype, copy=False))
            elif feed.is_absent:
                inputs.append(np.full((len(tensors[0]), 1), "" if feed.dtype == "object" else 0, feed.dtype))
            else:
                inputs.append(_fitted(self._respelled(feed, read[feed.input], observed), feed))
        if block:
            observed[observations.TRUNCATED] = int(block.is_truncated.sum())
        return Prepared(inputs, block, observed)

    def _token_block(self, read: dict[str, NDArray[Any]]) -> TokenBlock | None:
        feeding = self._feeding
        if feeding.tokens is None:
            return None
        ids = next(read[feed.input] for feed in feeding.feeds if feed.token_role == "ids")
        if self._tokenizer:
            return from_text(ids, feeding.tokens, self._tokenizer, answers_words=bool(feeding.options.labels_from))
        if feeding.tokens.form == "array":
            refuse_ids_past_the_table(ids, feeding.tokens)
            return None
        feeds = [feed for feed in feeding.feeds if feed.columns and feeding.is_padded_here(feed)]
        return from_ids({feed.token_role: read[feed.input] for feed in feeds if feed.token_role}, feeding.tokens)

    def _respelled(self, feed: Feed, rows: NDArray[Any], observed: Counter[str]) -> NDArray[Any]:
        """Text as the graph's encoders spell it."""
        if not feed.categories or rows.dtype.kind != "O":
            return rows
        cells = rows.reshape(len(rows), -1).copy()
        for position, vocabulary in self._vocabularies[feed.input].items():
            matched = vocabulary.match(cells[:, position])
            cells[:, position] = matched.cells
            observations.count_categories(feed.column_at(position), matched, observed)
        return cells.reshape(rows.shape)


def described(feeding: Feeding) -> list[InputBinding]:
    return [_described(feed, feeding) for feed in feeding.feeds]


def _described(feed: Feed, feeding: Feeding) -> InputBinding:
    steps = pixel_steps(feed.pixels) if feed.pixels else []
    shape: list[int | None] = list(feed.fit.shape)
    if feeding.tokens and feeding.is_padded_here(feed):
        shape = [feeding.tokens.fixed_length]
        steps += _token_steps(feed, feeding.tokens)
    if feed.fit.step:
        steps.append(feed.fit.step)
    if feed.is_absent:
        steps.append("absent from the data, so 0")
    if feed.to_bgr:
        steps.append("colours reordered to BGR")
    if scaling := feed.scaling:
        steps.append(f"scaled as (x / {scaling.divide_by:g} - {scaling.mean}) / {scaling.std}")
    element_type = "string" if feed.dtype == "object" else feed.dtype
    return InputBinding(name=feed.input, columns=feed.columns, type=element_type, shape=shape, steps=steps)


def _token_steps(feed: Feed, tokens: Tokens) -> list[str]:
    padding = tokens.padding
    if feed.token_role == "mask" and not feed.columns and padding and tokens.is_padded:
        return [f"made from the token ids, with the id {padding.id} taken for padding"]
    if not feed.columns:
        return ["made from the token ids"]
    if feed.token_role != "ids" or padding is None:
        return []
    padded = f"padded on the {'left' if padding.is_left else 'right'} with the id {padding.id}, where needed"
    return ["tokenized", padded] if tokens.are_made_here else [padded]


def _fitted(rows: NDArray[Any], feed: Feed) -> NDArray[Any]:
    if feed.fit.unflattened:
        rows = rows.reshape(len(rows), *feed.fit.unflattened)
    if feed.fit.axes:
        rows = rows.transpose(0, *(axis + 1 for axis in feed.fit.axes))
    rows = np.ascontiguousarray(rows).reshape(len(rows), *feed.fit.shape)
    if feed.to_bgr:
        axis = 1 if layout_of(feed.fit.shape) == "channels_first" else 3
        rows = rows.take([2, 1, 0, *range(3, rows.shape[axis])], axis)
    return scaled(rows, feed.scaling).astype(feed.dtype, copy=False) if feed.scaling else rows
