"""Our inputs against transformers' own, for each of its tokenizer classes. It needs no download, and no torch.

Each label is what the model gives for transformers' inputs, so any other id, type or side of padding makes a row wrong.
The test holds for version 4 and for version 5, whichever is installed.
"""

import numpy as np
import pytest
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from tests.child.feeding.test_text import all_right, parquet, weighed

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TEXTS = ["a moving, clever story", "The plot goes nowhere.", "Zoë is superb", "it's 2½ hours long " * 30, "no"]
WORDS = [text.split() for text in TEXTS]
LENGTH = 48
TABLE = np.random.default_rng(0).integers(1, 100, (2000, 1)).astype("f4")
LEFT_OUT = {
    *("DPRReader", "LayoutLMv2", "LayoutLMv3", "LayoutXLM", "Luke", "MarkupLM", "MLuke", "Udop"),  # take more than text
    *("Cpm", "RoFormer"),  # split words with another package
    "SeamlessM4T",  # translates, and saves the special tokens of its target
}
LEFT_OUT_OF_VERSION_4 = {"CLIP", "Splinter"}  # need their published files
HAVE_NO_STEPS = ("TokenizersBackend", "Parakeet")
PIECES = [(piece, 0.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *sorted(set("".join(TEXTS))))]
CANNOT_BE_TRAINED = {"Esmc": {}, "Pegasus": {"vocab": PIECES}}
SPACE_WORDS = ("Bart", "Blenderbot", "Bloom", "CodeGen", "Cohere", "Deberta", "GPT2", "GPTNeoX", "LED", "Longformer")
SPACE_WORDS += ("Mvp", "Roberta", "Whisper")
"""Version 4 refuses them a list of words, unless they are loaded with add_prefix_space=True."""


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def short_name(cls):
    return cls.__name__.removesuffix("Fast").removesuffix("Tokenizer")


def classes_of(transformers):
    names = [name for name in dir(transformers) if name.endswith(("Tokenizer", "TokenizerFast"))]
    found = {getattr(transformers, name) for name in names}
    left_out = LEFT_OUT if transformers.__version__ >= "5" else LEFT_OUT | LEFT_OUT_OF_VERSION_4
    fast = [cls for cls in found if issubclass(cls, transformers.PreTrainedTokenizerFast)]
    return sorted((cls for cls in fast if short_name(cls) not in left_out), key=str)


def build(cls, transformers):
    """In version 5 most classes have steps of their own. In version 4 all take them from a file."""
    name = short_name(cls)
    if transformers.__version__ < "5" or name in HAVE_NO_STEPS:
        tokenizer = cls(tokenizer_object=backend(name))
    elif name in CANNOT_BE_TRAINED:
        tokenizer = cls(**CANNOT_BE_TRAINED[name])
    else:
        tokenizer = cls().train_new_from_iterator(TEXTS, 400)
    if tokenizer.pad_token is None:
        tokenizer.add_special_tokens({"pad_token": "<pad>"})
    return tokenizer


def backend(name):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
    against_the_default = name in ("DebertaV2", "FNet", "XLNet")
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=against_the_default)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if name in (*SPACE_WORDS, "TokenizersBackend", "PreTrained"):
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    if name in ("Bloom", "Cohere"):
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), tokenizer.pre_tokenizer])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    tokenizer.train_from_iterator(TEXTS, trainers.BpeTrainer(special_tokens=["<unk>", "<s>", "</s>"]))
    return tokenizer


def labels(inputs):
    ids, mask = np.array(inputs["input_ids"]), np.array(inputs["attention_mask"])
    values = TABLE[ids, 0] + 100 * np.array(inputs.get("token_type_ids", 0))
    return (values * mask * np.arange(1, LENGTH + 1)).sum(axis=1)


def test_each_class(transformers, subtests, tmp_path):
    classes = classes_of(transformers)
    assert len(classes) > 50
    padded = {"padding": "max_length", "truncation": True, "max_length": LENGTH, "return_attention_mask": True}
    for cls in classes:
        with subtests.test(cls.__name__):
            folder = tmp_path / cls.__name__
            build(cls, transformers).save_pretrained(folder, legacy_format=False)
            (folder / "model.onnx").write_bytes(weighed(length=LENGTH, table=TABLE))
            model = [folder / name for name in ("model.onnx", "tokenizer.json", "tokenizer_config.json")]
            tokenizer = cls.from_pretrained(folder)
            all_right(model, parquet(text=TEXTS, label=labels(tokenizer(TEXTS, **padded))))
            pairs = parquet(a=TEXTS, b=TEXTS[::-1], label=labels(tokenizer(TEXTS, TEXTS[::-1], **padded)))
            all_right(model, pairs, text=["a", "b"])
            if short_name(cls) in SPACE_WORDS:
                tokenizer = cls.from_pretrained(folder, add_prefix_space=True)
            all_right(model, parquet(words=WORDS, label=labels(tokenizer(WORDS, is_split_into_words=True, **padded))))
