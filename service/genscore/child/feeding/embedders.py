"""Decide whether a model is an embedder, and how its vectors for a text's tokens become one."""

import json

from pydantic import PositiveInt

from genscore.child.graph.companions import MODULES, SENTENCE_CONFIG, TOKENIZER, Settings
from genscore.child.runtime.model import Model
from genscore.contract.feeds import Embedding
from genscore.errors import GenscoreError, blamed, listed, quoted
from genscore.files import POOLING_CONFIG
from genscore_schemas.options import OPTIONS, Options, Pooling, asked_task

_OF_THE_TEXT = "sentence_embedding"
_OF_THE_TOKENS = ("last_hidden_state", "token_embeddings")
_POOLING_OF_MODE: dict[str, Pooling] = {
    **dict.fromkeys(["mean", "mean_tokens", "mean_sqrt_len_tokens"], "mean"),  # which point the same way
    **dict.fromkeys(["cls", "cls_token"], "cls"),
}
_KEEP_THE_DIRECTION = ("Transformer", "Pooling", "Normalize", "Dropout")
_EXPORT_IT_WHOLE = (
    "Export it with `optimum-cli export onnx --library sentence_transformers`, which gives a sentence_embedding."
)


class SentenceConfig(Settings):
    max_seq_length: PositiveInt | None = None
    do_lower_case: bool = False


class _PoolingConfig(Settings):
    pooling_mode: str | list[str] = []
    """Older files have a switch for each mode in its place, such as pooling_mode_mean_tokens."""


def find_embedding(model: Model, options: Options) -> Embedding | None:
    """None for any other model. Its pooling is never guessed, since the wrong one still gives plausible cosines."""
    if asked_task(vars(options)) not in (None, *OPTIONS["pooling"].tasks):
        return None
    output = _output_of_vectors(model, options)
    if output is None:
        return None
    if TOKENIZER not in model.companions:
        raise GenscoreError(
            "input_mismatch",
            f"The model's output {quoted(output)} is an embedder's, and {TOKENIZER} was not sent.",
            f"Send the export's {TOKENIZER} and its other JSON files as further model files.",
        )
    is_pooled = output == _OF_THE_TEXT or len(_declared_shape(model, output)) == 2
    return Embedding(
        output=output,
        pooling=None if is_pooled else _pooling(model, output, options),
        lowers_case=model.companions.read(SENTENCE_CONFIG, SentenceConfig).do_lower_case,
    )


def _output_of_vectors(model: Model, options: Options) -> str | None:
    """A classifier that was built on an embedder has that one's files too, and may put out its vectors as well."""
    outputs = [each for each in model.outputs if options.output in (None, each.name)]
    names = [each.name for each in outputs if not (each.is_label or each.is_probability or each.name == "logits")]
    usual = [name for name in (_OF_THE_TEXT, *_OF_THE_TOKENS) if name in names]
    of_tokens = [name for name in names if len(_declared_shape(model, name)) == 3]
    if options.pooling:
        if not usual and len(of_tokens or names) != 1:
            raise GenscoreError(
                "invalid_request",
                f"{blamed('pooling')} is for an embedder, and it is not clear which output holds vectors: "
                f"{listed([each.name for each in outputs])}.",
                f"Name it in {blamed('output')}. For a cross-encoder or a classifier, leave pooling out.",
            )
        return (usual or of_tokens or names)[0]
    if TOKENIZER not in model.companions or (len(names) < len(outputs) and _OF_THE_TEXT not in names):
        return None
    has_files = POOLING_CONFIG in model.companions or MODULES in model.companions
    width = model.companions.config.hidden_size
    as_wide = [name for name in of_tokens or names if has_files and _declared_shape(model, name)[-1:] == [width]]
    return next(iter(usual or as_wide), None)


def _declared_shape(model: Model, output: str) -> list[int]:
    """0 for an axis of any size."""
    value = next(each for each in model.proto.graph.output if each.name == output)
    return [axis.dim_value for axis in value.type.tensor_type.shape.dim]


def _pooling(model: Model, output: str, options: Options) -> Pooling:
    _refuse_further_layers(model, output)
    if options.pooling:
        return options.pooling
    if POOLING_CONFIG not in model.companions:
        raise GenscoreError(
            "invalid_request",
            f"The output {quoted(output)} has a vector for each token, and nothing says how they become one.",
            f"Set {blamed('pooling')} to mean or cls, as its card says. Or send its {POOLING_CONFIG} under that "
            f"whole name: curl -F 'model=@{POOLING_CONFIG};filename={POOLING_CONFIG}'.",
        )
    config = model.companions.read(POOLING_CONFIG, _PoolingConfig)
    switches = [key for key, is_on in (config.model_extra or {}).items() if is_on and key.startswith("pooling_mode_")]
    named = [config.pooling_mode] if isinstance(config.pooling_mode, str) else config.pooling_mode
    modes = named or [key.removeprefix("pooling_mode_") for key in switches]
    if len(modes) != 1 or modes[0] not in _POOLING_OF_MODE:
        detail = f"The model's {POOLING_CONFIG} asks for {listed(modes) or 'no'} pooling, not mean or cls."
        raise GenscoreError("model_unsupported", detail, _EXPORT_IT_WHOLE)
    return _POOLING_OF_MODE[modes[0]]


def _refuse_further_layers(model: Model, output: str) -> None:
    modules = json.loads(model.companions.texts.get(MODULES, "[]"))
    kinds = [str(each.get("type")).rpartition(".")[2] for each in modules if isinstance(each, dict)]
    if further := [kind for kind in kinds if kind not in _KEEP_THE_DIRECTION]:
        detail = f"The model's {MODULES} lists {listed(further)}, which the graph ends before, at {quoted(output)}."
        raise GenscoreError("model_unsupported", detail, _EXPORT_IT_WHOLE)
