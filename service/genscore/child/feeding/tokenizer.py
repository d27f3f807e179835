"""Turn text into ids as transformers would, with the tokenizers library alone."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal

import tokenizers
from pydantic import PositiveFloat

from genscore.child.graph.companions import TOKENIZER, TOKENIZER_CONFIG, Companions, Settings, broken
from genscore.errors import private, quoted

# Blocks of rows are already tokenized side by side.
os.environ["TOKENIZERS_PARALLELISM"] = "false"

_NO_REAL_LIMIT = 10**6
"""transformers writes 1e30 as the length of a tokenizer that has none."""
_TAKE_THE_FILE_AS_IT_IS = {"PreTrainedTokenizerFast", "TokenizersBackend"}
_USUAL_PAD_TOKENS = ("[PAD]", "<pad>")


class TokenizerConfig(Settings):
    tokenizer_class: str = ""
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
    """One model's tokenizer. Any thread may call `encode`."""

    def __init__(self, companions: Companions) -> None:
        self._config = companions.read(TOKENIZER_CONFIG, TokenizerConfig)
        with _blamed_on_the_file("cannot be read"):
            self._backend = tokenizers.Tokenizer.from_str(companions.texts[TOKENIZER])
        self._saved_truncation = self._backend.truncation or {}
        self._saved_padding = self._backend.padding or {}
        self.saved_max_length: int | None = self._saved_truncation.get("max_length")
        """What the last call before saving asked for. transformers does not go by it."""
        self.pads_left = (self._config.padding_side or self._saved_padding.get("direction")) == "left"
        self._backend.no_padding()
        self._backend.no_truncation()
        self._backend.encode_special_tokens = self._config.split_special_tokens
        if self._config.tokenizer_class not in _TAKE_THE_FILE_AS_IT_IS:
            self._apply_config()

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
    def gives_token_types(self) -> bool:
        names = self._config.model_input_names
        return names is None or "token_type_ids" in names

    def special_tokens(self, texts: int) -> int:
        return int(self._backend.num_special_tokens_to_add(is_pair=texts == 2))

    def token(self, token_id: int) -> str:
        return str(self._backend.id_to_token(token_id))

    def truncate_to(self, max_length: int) -> None:
        side = self._config.truncation_side or self._saved_truncation.get("direction", "right")
        self._backend.enable_truncation(max_length, direction=side)

    def encode(self, rows: Sequence[Any], are_words: bool) -> list[tokenizers.Encoding]:
        """Each row is a text, a pair of texts, or a list of words."""
        with _blamed_on_the_file("fails on this text"):
            return list(self._backend.encode_batch(rows, is_pretokenized=are_words))

    def _apply_config(self) -> None:
        """Where the two files differ, transformers goes by tokenizer_config.json."""
        config, normalizer, splitter = self._config, self._backend.normalizer, self._backend.pre_tokenizer
        if isinstance(normalizer, tokenizers.normalizers.BertNormalizer):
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


@cache
def open_tokenizer(companions: Companions) -> Tokenizer:
    """A large vocabulary takes a second to load, so all of a model's datasets share one."""
    return Tokenizer(companions)


@contextmanager
def _blamed_on_the_file(fault: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # the library raises plain Exceptions, and panics that are not even that
        raise broken(TOKENIZER, f"{fault} ({private(quoted(error))})") from None
