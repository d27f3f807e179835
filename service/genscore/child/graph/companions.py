"""The JSON files that a Hugging Face export keeps beside its graph."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, PositiveInt, StrictBool, StrictFloat, StrictInt, ValidationError

from genscore.child.graph import formats
from genscore.errors import GenscoreError, quoted
from genscore.files import POOLING_CONFIG, LocalFile, companion_name

CONFIG = "config.json"
TOKENIZER = "tokenizer.json"
TOKENIZER_CONFIG = "tokenizer_config.json"
PREPROCESSOR_CONFIG = "preprocessor_config.json"
MODULES = "modules.json"
SENTENCE_CONFIG = "sentence_bert_config.json"


class Settings(BaseModel):
    """The settings of one file that matter here. The others are kept in `model_extra`."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False, protected_namespaces=())


class Config(Settings):
    model_type: str = ""
    tokenizer_class: str = ""
    id2label: dict[int, str | StrictInt | StrictBool | StrictFloat] | None = None
    problem_type: str | None = None
    hidden_size: object = None
    pad_token_id: int | None = None
    max_position_embeddings: int | None = None
    n_positions: PositiveInt | None = None


AnySettings = TypeVar("AnySettings", bound=Settings)


@dataclass(frozen=True, eq=False)
class Companions:
    texts: Mapping[str, str]
    """By the file's name."""

    def __contains__(self, name: str) -> bool:
        return name in self.texts

    @property
    def config(self) -> Config:
        return self.read(CONFIG, Config)

    def read(self, name: str, settings: type[AnySettings], defaults: Mapping[str, Any] = {}) -> AnySettings:
        """A file's settings. One that is null, or a file that was not sent, leaves the defaults."""
        given = {key: value for key, value in json.loads(self.texts.get(name, "{}")).items() if value is not None}
        try:
            return settings.model_validate({**defaults, **given})
        except ValidationError as error:
            key = str(error.errors()[0]["loc"][0])
            raise broken(name, f"has {quoted(given[key])} as its {key}, which is not valid") from None


def split_off(files: Sequence[LocalFile]) -> tuple[Companions, list[LocalFile]]:
    """The companions among a model's files, and the other files."""
    texts, others = {}, []
    for file in files:
        name = companion_name(file.name)
        if name in texts:
            hint = f"Send only the one that belongs to this graph, and the pooling file as {POOLING_CONFIG}."
            raise GenscoreError("invalid_request", f"The model's files hold {name} twice.", hint)
        if name:
            texts[name] = _json_text(name, file)
        else:
            others.append(file)
    if not others:
        detail = f"The model's files hold no ONNX graph, only {', '.join(texts)}."
        raise GenscoreError(
            "model_unreadable", detail, "Export it with `optimum-cli export onnx`, and send model.onnx."
        )
    return Companions(texts), others


def broken(name: str, fault: str, hint: str = "Send the file as the export wrote it.") -> GenscoreError:
    return GenscoreError("model_unreadable", f"The model's {name} {fault}.", hint)


def _json_text(name: str, file: LocalFile) -> str:
    if formats.head(file).startswith(formats.LFS_POINTER):
        raise broken(name, "is a Git LFS pointer", formats.LFS_FIX)
    try:
        text = file.path.read_text(encoding="utf-8-sig")
        # A tokenizer can take megabytes, and its own library parses it.
        kind = list if name == MODULES else dict
        is_right = text.lstrip().startswith("{") if name == TOKENIZER else isinstance(json.loads(text), kind)
    except (ValueError, RecursionError) as error:
        raise broken(name, f"is not valid JSON ({error})") from None
    if not is_right:
        raise broken(name, f"does not hold a JSON {'object' if kind is dict else 'array'}")
    return text
