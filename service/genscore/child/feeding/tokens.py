"""Turn one block of text or ids into the model's inputs, padded on the right to the block's longest row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.tokenizer import Tokenizer
from genscore.child.graph.companions import TOKENIZER
from genscore.contract.feeds import Padding, TokenRole, Tokens
from genscore.errors import GenscoreError, blamed, private, quoted

Lengths = NDArray[np.intp]
CUT_OFF = -1
"""In the place of a position: the word or id has no token, so the model gives it no answer."""
PAST_THE_END = -2


@dataclass(frozen=True)
class TokenBlock:
    arrays: dict[TokenRole, NDArray[Any]]
    lengths: Lengths
    answer_positions: NDArray[np.intp]
    """For each row's words, or else its tokens: the position whose output is their answer."""
    is_truncated: NDArray[np.bool_]


def from_text(cells: NDArray[Any], tokens: Tokens, tokenizer: Tokenizer, answers_words: bool) -> TokenBlock:
    """`answers_words` gives a sentence one answer for each word that the tokenizer finds, as a list of words has."""
    are_words = tokens.form == "words"
    rows = [row.tolist() for row in cells] if are_words else cells.reshape(len(cells), -1).tolist()
    texts = rows if are_words else [row[0] if len(row) == 1 else tuple(row) for row in rows]
    encodings = tokenizer.encode(texts)
    lists: dict[TokenRole, Sequence[Any]] = {"ids": [encoding.ids for encoding in encodings]}
    if tokenizer.gives_token_types:
        lists["types"] = [encoding.type_ids for encoding in encodings]
    block = _padded_block(lists, tokens)
    refuse_ids_past_the_table(block.arrays["ids"], tokens, tokenizer)
    is_truncated = [len(encoding) == tokens.max_length and bool(encoding.overflowing) for encoding in encodings]
    block = replace(block, is_truncated=np.array(is_truncated))
    if are_words:
        pieces = [_first_pieces(each.word_ids, len(words)) for each, words in zip(encodings, rows, strict=True)]
    elif answers_words:
        pieces = [_starts_of_words(each.word_ids) for each in encodings]
    else:
        return block
    return replace(block, answer_positions=_padded(pieces, PAST_THE_END, np.intp))


def from_ids(given: Mapping[TokenRole, NDArray[Any]], tokens: Tokens) -> TokenBlock:
    """`given` has the ids, and whichever of the inputs beside them the dataset holds."""
    block = _padded_block(given, tokens)
    refuse_ids_past_the_table(block.arrays["ids"], tokens)
    if "mask" not in given and tokens.is_padded:
        block.arrays["mask"] = before_padding(block.arrays["ids"], _padding(tokens)) & block.arrays["mask"]
    return block


def before_padding(ids: NDArray[Any], padding: Padding) -> NDArray[np.bool_]:
    """Which ids are not among the padding at one end of their row."""
    inwards = slice(None, None, 1 if padding.is_left else -1)
    return np.logical_or.accumulate(ids[:, inwards] != padding.id, axis=1)[:, inwards]


def _padded_block(lists: Mapping[TokenRole, Any], tokens: Tokens) -> TokenBlock:
    lengths = _lengths(lists)
    longest = max(1, int(lengths.max()))
    if tokens.max_length and longest > tokens.max_length and not tokens.truncates:
        raise GenscoreError(
            "input_mismatch",
            f"A row has {longest:,} token ids, but {tokens.max_length_source} takes at most {tokens.max_length:,}.",
            "Truncate the rows as in training, "
            f"or set {blamed('max_length')} to {tokens.max_length} to cut off their ends.",
        )
    kept = lengths.clip(max=tokens.max_length or longest)
    width = tokens.fixed_length or max(1, int(kept.max()))
    positions = np.arange(width)
    mask = positions < kept[:, None]
    arrays: dict[TokenRole, NDArray[Any]] = {"mask": mask, "types": np.zeros_like(mask), "positions": mask * positions}
    for role, rows in lists.items():
        fill, dtype = (_padding(tokens).id, np.int64) if role == "ids" else (0, np.float64)
        arrays[role] = np.where(mask, _padded(rows, fill, dtype, width)[:, :width], fill)
    answers = np.arange(longest)
    missing = np.where(answers < lengths[:, None], CUT_OFF, PAST_THE_END)
    answer_positions = np.where(answers < kept[:, None], answers, missing)
    return TokenBlock(arrays, kept, answer_positions, is_truncated=kept < lengths)


def _lengths(lists: Mapping[TokenRole, Any]) -> Lengths:
    lengths = {role: np.fromiter(map(len, rows), np.intp) for role, rows in lists.items()}
    for role, own in lengths.items():
        for row in np.flatnonzero(own != lengths["ids"])[:1]:
            raise GenscoreError(
                "input_mismatch",
                f"A row has {lengths['ids'][row]:,} token ids, but {own[row]:,} values for their {role}.",
                "Save each row's lists as the tokenizer made them, with one value for each token.",
            )
    return lengths["ids"]


def _padded(rows: Sequence[Any], fill: int, dtype: type, least_width: int = 1) -> NDArray[Any]:
    padded: NDArray[Any] = np.full((len(rows), max(least_width, *map(len, rows))), fill, dtype)
    for target, row in zip(padded, rows, strict=True):
        target[: len(row)] = row
    return padded


def _padding(tokens: Tokens) -> Padding:
    assert tokens.padding  # settled on the first rows, where no file declares it
    return tokens.padding


def _first_pieces(word_of_each_token: Sequence[int | None], words: int) -> list[int]:
    positions = [CUT_OFF] * words
    for position, word in reversed(list(enumerate(word_of_each_token))):
        if word is not None:
            positions[word] = position
    return positions


def _starts_of_words(word_of_each_token: Sequence[int | None]) -> list[int]:
    pairs = enumerate(pairwise([None, *word_of_each_token]))
    return [position for position, (before, word) in pairs if word not in (None, before)]


def refuse_ids_past_the_table(ids: NDArray[Any], tokens: Tokens, tokenizer: Tokenizer | None = None) -> None:
    if tokens.embedding_rows is None or not ids.max() >= tokens.embedding_rows:
        return
    largest = int(ids.max())
    fault = f"the token id {private(largest)}, but the model's embedding table has only {tokens.embedding_rows:,} rows."
    if tokenizer is None:
        raise GenscoreError("inference_failed", f"The data has {fault}", "Tokenize it with the model's own tokenizer.")
    raise GenscoreError(
        "input_mismatch",
        f"{TOKENIZER} gives {private(quoted(tokenizer.token(largest)))} {fault}",
        f"Send the {TOKENIZER} that was exported with this graph.",
    )
