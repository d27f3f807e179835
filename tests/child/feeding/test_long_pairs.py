"""Two long texts are cut apart from each other, and get the ids that the tokenizers library gives the pair."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer as Backend
from tokenizers import models, pre_tokenizers, processors

from genscore.child.feeding.tokenizer import Tokenizer
from genscore.child.graph.companions import Companions

WORDS = ["[CLS]", "[SEP]", "[UNK]", *(f"word{number}" for number in range(50))]
SPECIAL = [("[SEP]", 1), ("[CLS]", 0)]
PROCESSORS = {
    "none": None,
    "BERT": processors.BertProcessing(*SPECIAL),
    "RoBERTa": processors.RobertaProcessing(*SPECIAL),
    "XLNet": processors.TemplateProcessing("$A [SEP] [CLS]:2", "$A [SEP] $B:1 [SEP]:1 [CLS]:2", SPECIAL),
    "byte level": processors.ByteLevel(),
}
texts = st.integers(0, 50).flatmap(lambda count: st.lists(st.sampled_from(WORDS[3:]), min_size=count, max_size=count))


def both(processor, max_length, side="right"):
    backend = Backend(models.WordLevel({word: id_ for id_, word in enumerate(WORDS)}, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    if processor:
        backend.post_processor = processor
    files = {"tokenizer.json": backend.to_str(), "tokenizer_config.json": json.dumps({"truncation_side": side})}
    ours = Tokenizer(Companions(files), takes_words=False)
    ours.truncate_to(max_length)
    backend.enable_truncation(max_length, direction=side)
    return ours, backend


@pytest.mark.parametrize("name", PROCESSORS)
@settings(max_examples=100)
@given(
    st.lists(st.tuples(texts, texts), max_size=4),
    st.integers(6, 20),
    st.sampled_from(["left", "right"]),
    st.sampled_from([0, 100]),
)
@example([(WORDS[3:5], WORDS[5:7])], 20, "right", 100)
@example([(WORDS[3:8], WORDS[5:10])], 20, "left", 100)
def test_the_ids_and_types_are_the_librarys(name, words, max_length, side, width):
    ours, library = both(PROCESSORS[name], max_length, side)
    pairs = [(" ".join(first).ljust(width), " ".join(second).ljust(width)) for first, second in words]

    def seen(encodings):
        return [(each.ids, each.type_ids, bool(each.overflowing)) for each in encodings]

    assert seen(ours.encode(pairs)) == seen(library.encode_batch(pairs))


def test_what_is_cut_off_is_not_multiplied():
    ours, _ = both(PROCESSORS["BERT"], 16)
    (encoding,) = ours.encode([("word1 " * 1000, "word2 " * 1000)])
    assert 0 < len(encoding.overflowing) < 20
