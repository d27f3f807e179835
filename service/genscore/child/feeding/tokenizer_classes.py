"""What each of transformers' tokenizer classes does where its saved files are silent.

A class is known by its `kind`. `tests/child/feeding/test_tokenizer_classes.py` holds these lists to transformers.
"""

import re

GENERIC = {"pretrained", "tokenizersbackend"}
"""They take tokenizer.json as it is."""
KEEP_THE_NORMALIZER = {"albert", "debertav2", "fnet", "rembert", "xlnet"}
"""They save do_lower_case, but unlike BERT's they do not change tokenizer.json by it."""
PAD_LEFT = {
    *("codellama", "cohere", "ergo", "gemma", "llama", "siglip2", "xlnet"),
    *("cohere2", "gemma2", "gemma3", "gemma3text", "mistral", "mixtral", "phi3"),  # models that use one of those
}
SPACE_WORDS_IN_A_SEQUENCE = {"bloom", "cohere"}
"""They need a space before each word of a list, as RoBERTa's does, but their ByteLevel is one step of several."""
_TYPES_IN_VERSION_5 = {
    *("bert", "convbert", "deberta", "debertav2", "dprcontextencoder", "dprquestionencoder", "electra", "fnet"),
    *("layoutlm", "layoutlmv2", "lxmert", "markuplm", "mobilebert", "squeezebert"),
}
_NO_TYPES_IN_VERSION_4 = {
    *("bart", "barthez", "bigbird", "blenderbot", "bloom", "camembert", "clip", "codegen", "codellama", "cohere"),
    *("distilbert", "dprreader", "gemma", "gpt2", "gptneox", "layoutlmv3", "layoutxlm", "led", "llama", "longformer"),
    *("mbart", "mbart50", "mpnet", "mt5", "mvp", "nllb", "nougat", "openaigpt", "pegasus", "qwen2", "reformer"),
    *("retribert", "roberta", "seamlessm4t", "t5", "udop", "whisper", "xglm", "xlmroberta"),
}


def kind(name: str) -> str:
    """The same for a class and for the type of its model, such as XLMRobertaTokenizerFast and xlm-roberta."""
    return re.sub("[-_]|Tokenizer(Fast)?$", "", name).lower()


def gives_token_types(kind: str, is_version_5: bool) -> bool:
    """Version 4 gives them unless a class says otherwise, and version 5 only if it says so."""
    return kind in _TYPES_IN_VERSION_5 if is_version_5 else kind not in _NO_TYPES_IN_VERSION_4
