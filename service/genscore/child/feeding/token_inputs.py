"""Decide how a model that takes token ids is fed: from raw text, lists of words, or ids of any length."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from genscore.child.datasets import Column, Dataset
from genscore.child.feeding.embedders import SentenceConfig, find_embedding
from genscore.child.feeding.tokenizer import Tokenizer, open_tokenizer
from genscore.child.graph import lineage
from genscore.child.graph.companions import CONFIG, SENTENCE_CONFIG, TOKENIZER, TOKENIZER_CONFIG
from genscore.child.graph.signature import Input
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Feeding, Padding, TokenForm, TokenRole, Tokens
from genscore.errors import GenscoreError, blamed, listed
from genscore_schemas.options import Options

_IDS = re.compile(r"input_(word_)?ids(:0)?")
_BESIDE_IDS: dict[TokenRole, re.Pattern[str]] = {
    "mask": re.compile(r"(attention|input)_mask(:0)?"),
    "types": re.compile(r"(token_type|input_type|segment)_ids(:0)?"),
    "positions": re.compile(r"position_ids(:0)?"),
}
# These number their positions from 2, after the padding id.
_LIKE_ROBERTA = re.compile("roberta|camembert|mpnet|longformer|data2vec.text|ibert|luke|xmod|esm|markuplm")
_USUAL_PADDING = Padding(id=0, is_left=False)
_PADDED_SHARE = 0.25


def token_roles(model: Model) -> dict[str, TokenRole]:
    """The role of each input that has a value for every token. Empty if the model takes no ids."""
    lists = [each for each in model.inputs if _takes_a_list(each)]
    embedded = lineage.embedding_rows(model.proto.graph) if lists else {}
    roles: dict[str, TokenRole] = {}
    for each in lists:
        role = next((role for role, name in _BESIDE_IDS.items() if name.fullmatch(each.name.lower())), None)
        if role or each.name in embedded or _IDS.fullmatch(each.name.lower()):
            roles[each.name] = role or "further ids"
    ids = [name for name, role in roles.items() if role == "further ids"]
    if not ids and has_tokenizer(model):
        ids = [each.name for each in lists if each.name not in roles and each.dtype.kind == "i"]
    if not ids:
        return {}
    others: dict[str, TokenRole] = {each.name: "other" for each in lists if each.row_shape == (None,)}
    return others | roles | {max(ids, key=lambda name: bool(_IDS.fullmatch(name.lower()))): "ids"}


def has_tokenizer(model: Model) -> bool:
    return TOKENIZER in model.companions


def ids_input(model: Model, roles: Mapping[str, TokenRole]) -> Input | None:
    return next((each for each in model.inputs if roles.get(each.name) == "ids"), None)


def text_to_tokenize(
    model: Model, ids: Input, namesake: Column | None, unclaimed: Sequence[Column], dataset: Dataset, options: Options
) -> tuple[Column, ...]:
    """The columns of raw text to feed `ids` from; none if the dataset has the ids. `unclaimed` fit no input's name."""
    candidates = [namesake] if namesake else unclaimed
    texts = [column.name for column in candidates if column.holds == "text"]
    has_a_list = any(column.shape and column.holds == "numbers" for column in candidates)
    may_hold_ids = has_a_list or ids.row_shape == (len(candidates),)
    if not options.text and (not texts or (may_hold_ids and not has_tokenizer(model))):
        return ()
    if not has_tokenizer(model):
        raise GenscoreError(
            "input_mismatch",
            f"The model takes token ids, but {listed(options.text or texts)} holds text, and {TOKENIZER} was not sent.",
            f"Send the export's {TOKENIZER}, {TOKENIZER_CONFIG} and {CONFIG} as further model files. "
            "On the command line and in Python, keep them beside the graph.",
        )
    if options.text:
        return tuple(dataset.texts)
    if len(texts) == 1:
        return tuple(column for column in candidates if column.name in texts)
    raise GenscoreError(
        "input_mismatch",
        f"The data has several columns of text: {listed(texts)}.",
        f"Set {blamed('text')} to the column that the model reads, or to two columns for pairs of sentences.",
    )


def plan_tokens(
    model: Model, ids: Input, form: TokenForm, columns: Collection[Column], options: Options
) -> tuple[Tokens, list[str]]:
    """With the notes that say what came from where."""
    tokenizer = open_tokenizer(model.companions, takes_words=form == "words") if has_tokenizer(model) else None
    text = columns if form in ("text", "words") else ()
    is_embedder = find_embedding(model, options) is not None
    (fixed_length,) = ids.row_shape or (None,)
    limits = {"the graph's input": fixed_length, "the model's table of positions": _positions(model)}
    if options.max_length:
        _check_max_length(options.max_length, limits)
        limits = {"max_length": options.max_length}
    elif text and tokenizer:
        stated = {f"model_max_length in {TOKENIZER_CONFIG}": tokenizer.model_max_length}
        if is_embedder and (own := model.companions.read(SENTENCE_CONFIG, SentenceConfig).max_seq_length):
            stated = {f"max_seq_length in {SENTENCE_CONFIG}": own}
        limits = stated | limits
        if not any(limits.values()):
            limits = {TOKENIZER: tokenizer.saved_max_length}
    known = {source: limit for source, limit in limits.items() if limit}
    source = min(known, key=known.__getitem__, default="")
    tokens = Tokens(
        form=form,
        padding=_declared_padding(model, tokenizer),
        fixed_length=fixed_length,
        max_length=known.get(source),
        max_length_source=source,
        truncates=bool(text or options.max_length),
        embedding_rows=lineage.embedding_rows(model.proto.graph).get(ids.name),
    )
    if not text or not tokenizer:
        return tokens, []
    together = list(text)[:1] if is_embedder else text
    _check_text(together, tokens, tokenizer)
    limit = f", to at most {tokens.max_length:,} tokens, as {source} says" if source else ""
    notes = [f"{listed([column.name for column in text])} was tokenized with {TOKENIZER}{limit}."]
    if tokenizer.spaces_words:
        notes.append("Each word got a space before it, as with add_prefix_space=True, which lists of words need.")
    if len(together) == 2 and not tokenizer.gives_token_types and "types" in token_roles(model).values():
        notes.append(
            "Both texts got the token type 0, since transformers gives no types for this tokenizer. If the model "
            f"was trained with them, list token_type_ids under model_input_names in {TOKENIZER_CONFIG}."
        )
    return tokens, notes


def with_padding_settled(feeding: Feeding, tensors: Sequence[NDArray[Any]]) -> Feeding:
    """Learn from the first rows whether a dataset's ids are padded, on which side, and with what if no file says so."""
    tokens = feeding.tokens
    if tokens is None:
        return feeding
    changes: dict[str, Any] = {"padding": tokens.padding or _USUAL_PADDING}
    if tokens.form in ("lists", "array"):
        roles = [feed.token_role for feed in feeding.feeds if feed.columns]
        rows = [row.ravel() for row in tensors[roles.index("ids")]]
        changes["is_padded"] = len(set(map(len, rows))) == 1
        if changes["is_padded"]:
            changes["padding"] = _padding_of(rows, tokens.padding)
    return feeding.model_copy(update={"tokens": tokens.model_copy(update=changes)})


def _padding_of(rows: Sequence[NDArray[Any]], declared: Padding | None) -> Padding:
    """The id that rows repeat at one end: the declared one, or else one that many of them repeat."""
    repeats: Counter[tuple[int, bool]] = Counter()
    for row in rows:
        for ends, is_left in ((row[-2:], False), (row[:2], True)):
            if len(ends) == 2 and ends[0] == ends[1] and math.isfinite(ends[0]):
                repeats[int(ends[0]), is_left] += 1
    for (pad_id, is_left), count in repeats.most_common():
        is_padding = (pad_id == declared.id) if declared else (count >= _PADDED_SHARE * len(rows))
        if is_padding:
            return Padding(id=pad_id, is_left=is_left)
    return declared or _USUAL_PADDING


def _takes_a_list(model_input: Input) -> bool:
    row = model_input.row_shape
    return model_input.dtype.kind != "O" and row is not None and len(row) == 1 and row != (1,)


def _declared_padding(model: Model, tokenizer: Tokenizer | None) -> Padding | None:
    pad_id = tokenizer.pad_id if tokenizer else None
    if pad_id is None:
        pad_id = model.companions.config.pad_token_id
    if pad_id is None or pad_id < 0:
        return None
    return Padding(id=pad_id, is_left=bool(tokenizer and tokenizer.pads_left))


def _positions(model: Model) -> int | None:
    """How many tokens the model has a position for."""
    config, table = model.companions.config, lineage.position_table(model.proto.graph)
    rows = table.dims[0] if table else config.max_position_embeddings or config.n_positions
    if rows is None or rows <= 2 or (not table and (config.model_extra or {}).get("relative_attention")):
        return None
    return rows - 2 if _LIKE_ROBERTA.search(config.model_type or (str(table.name) if table else "")) else rows


def _check_max_length(max_length: int, limits: Mapping[str, int | None]) -> None:
    for source, limit in limits.items():
        if limit and max_length > limit:
            raise GenscoreError(
                "invalid_request",
                f"max_length is {max_length:,}, but {source} takes at most {limit:,} tokens.",
                f"Lower {blamed('max_length')}, or leave it out.",
            )


def _check_text(text: Collection[Column], tokens: Tokens, tokenizer: Tokenizer) -> None:
    if tokens.form == "words" and len(text) > 1:
        names = listed([column.name for column in text])
        raise GenscoreError("invalid_request", f"text pairs {names}, but lists of words cannot be paired.", "Name one.")
    special = tokenizer.special_tokens(len(text))
    if tokens.max_length and tokens.max_length <= special:
        raise GenscoreError(
            "invalid_request",
            f"{tokens.max_length_source} allows {tokens.max_length} token(s), which leaves no room for text beside "
            f"the tokenizer's {special} special ones.",
            f"Set a larger {blamed('max_length')}.",
        )
