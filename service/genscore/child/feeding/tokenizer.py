"""Turn text into ids as transformers would, with the tokenizers library alone."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import tokenizers
from pydantic import PositiveFloat

from genscore.child.feeding import tokenizer_classes
from genscore.child.graph.companions import TOKENIZER, TOKENIZER_CONFIG, Companions, Settings, broken
from genscore.errors import private, quoted

# Blocks of rows are already tokenized side by side.
os.environ["TOKENIZERS_PARALLELISM"] = "false"

_NO_REAL_LIMIT = 10**6
"""transformers writes 1e30 as the length of a tokenizer that has none."""
_CHARACTERS_PER_TOKEN = 4
"""About, in English. It only chooses between two ways to the same ids."""
_USUAL_PAD_TOKENS = ("[PAD]", "<pad>")


class TokenizerConfig(Settings):
    tokenizer_class: str = ""
    backend: str | None = None
    """transformers writes it from version 5 on."""
    model_max_length: PositiveFloat = _NO_REAL_LIMIT
    model_input_names: list[str] | None = None
    pad_token: str | dict[str, Any] | None = None
    padding_side: Literal["left", "right"] | None = None
    truncation_side: Literal["left", "right"] | None = None
    split_special_tokens: bool = False
    do_lower_case: bool | None = None
    strip_accents: bool | None = None
    tokenize_chinese_chars: bool | None = None
    add_prefix_space: bool | None = None


class Tokenizer:
    """One model's tokenizer, for sentences or for lists of words. Any thread may call `encode`."""

    def __init__(self, companions: Companions, takes_words: bool) -> None:
        self._config, model = companions.read(TOKENIZER_CONFIG, TokenizerConfig), companions.config
        self._kind = tokenizer_classes.kind(self._config.tokenizer_class or model.tokenizer_class or model.model_type)
        self._takes_words = takes_words
        with _blamed_on_the_file("cannot be read"):
            self._backend = tokenizers.Tokenizer.from_str(companions.texts[TOKENIZER])
        self._saved_truncation = self._backend.truncation or {}
        self._saved_padding = self._backend.padding or {}
        self.saved_max_length: int | None = self._saved_truncation.get("max_length")
        """What the last call before saving asked for. transformers does not go by it."""
        self._truncation_side = self._config.truncation_side or self._saved_truncation.get("direction", "right")
        self._max_length = math.inf
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = self._config.split_special_tokens
        self.spaces_words = False
        """Whether each word of a list gets a space before it, which the files do not ask for."""
        if self._kind not in tokenizer_classes.GENERIC:
            self._apply_config()
            if takes_words:
                self._space_words()

    @property
    def model_max_length(self) -> int | None:
        length = self._config.model_max_length
        return int(length) if length < _NO_REAL_LIMIT else None

    @property
    def pad_id(self) -> int | None:
        named = self._config.pad_token
        named = named.get("content") if isinstance(named, dict) else named
        tokens = filter(None, [named, self._saved_padding.get("pad_token"), *_USUAL_PAD_TOKENS])
        ids = (self._backend.token_to_id(str(token)) for token in tokens)
        return next((found for found in ids if found is not None), None)

    @property
    def pads_left(self) -> bool:
        side = self._config.padding_side or self._saved_padding.get("direction")
        return side == "left" if side else self._kind in tokenizer_classes.PAD_LEFT

    @property
    def gives_token_types(self) -> bool:
        names = self._config.model_input_names
        if names is None:
            return tokenizer_classes.gives_token_types(self._kind, is_version_5=self._config.backend is not None)
        return "token_type_ids" in names

    def special_tokens(self, texts: int) -> int:
        return int(self._backend.num_special_tokens_to_add(is_pair=texts == 2))

    def token(self, token_id: int) -> str:
        return str(self._backend.id_to_token(token_id))

    def truncate_to(self, max_length: int) -> None:
        self._max_length = max_length
        self._backend.enable_truncation(max_length, direction=self._truncation_side)

    def encode(self, rows: Sequence[Any]) -> list[tokenizers.Encoding]:
        """Each row is a text, a pair of texts, or a list of words."""
        long_pairs = {at: row for at, row in enumerate(rows) if self._is_a_long_pair(row)}
        others = [row for at, row in enumerate(rows) if at not in long_pairs]
        with _blamed_on_the_file("fails on this text"):
            encodings = list(self._backend.encode_batch(others, is_pretokenized=self._takes_words))
            for at, pair in long_pairs.items():
                encodings.insert(at, self._encode_long_pair(*pair))
        return encodings

    def _is_a_long_pair(self, row: Any) -> bool:
        return isinstance(row, tuple) and min(map(len, row)) > _CHARACTERS_PER_TOKEN * self._max_length

    def _encode_long_pair(self, first: str, second: str) -> tokenizers.Encoding:
        """The library would pair each piece that it cuts off one text with each piece of the other, and keep them all.

        So each text is cut alone first. The longer must stay so, since it gets the odd token.
        """
        # Beside an empty text, each has the token type of its place.
        texts = self._backend.encode_batch([(first, ""), ("", second)], add_special_tokens=False)
        shorter = min(texts, key=lambda text: len(text) + sum(map(len, text.overflowing)))
        if len(shorter) == self._max_length > 2:
            shorter.truncate(len(shorter) - 1, direction=self._truncation_side)
        return self._backend.post_process(texts[0], texts[1])

    def _apply_config(self) -> None:
        """Where the two files differ, transformers goes by tokenizer_config.json."""
        config, normalizer, splitter = self._config, self._backend.normalizer, self._backend.pre_tokenizer
        is_berts = isinstance(normalizer, tokenizers.normalizers.BertNormalizer)
        if is_berts and self._kind not in tokenizer_classes.KEEP_THE_NORMALIZER:
            settings = {
                "lowercase": config.do_lower_case,
                "strip_accents": config.strip_accents,
                "handle_chinese_chars": config.tokenize_chinese_chars,
            }
            for name, value in settings.items():
                if value is not None:
                    setattr(normalizer, name, value)
        if isinstance(splitter, tokenizers.pre_tokenizers.ByteLevel) and config.add_prefix_space is not None:
            splitter.add_prefix_space = config.add_prefix_space

    def _space_words(self) -> None:
        """A byte-level vocabulary spells a word with the space before it, so taggers are trained with that added."""
        splitter = self._backend.pre_tokenizer
        is_sequence = isinstance(splitter, tokenizers.pre_tokenizers.Sequence)
        steps = splitter if is_sequence and self._kind in tokenizer_classes.SPACE_WORDS_IN_A_SEQUENCE else [splitter]
        for step in steps:
            if isinstance(step, tokenizers.pre_tokenizers.ByteLevel) and not step.add_prefix_space:
                step.add_prefix_space = self.spaces_words = True


@cache
def open_tokenizer(companions: Companions, takes_words: bool) -> Tokenizer:
    """A large vocabulary takes a second to load, so all of a model's datasets share one."""
    return Tokenizer(companions, takes_words)


@contextmanager
def _blamed_on_the_file(fault: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the library raises plain Exceptions, and panics that are not even that
        raise broken(TOKENIZER, f"{fault} ({private(quoted(error))})") from None
