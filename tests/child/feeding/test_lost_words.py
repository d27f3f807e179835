"""Vocabulary that a graph's own tokenizer can never produce. The graphs have the steps that skl2onnx writes."""

import onnx
import pytest
from onnx import helper

from tests.support.corpus import case
from tests.support.scoring import codes, csv, graph, node, score

DEFAULT = {"tokenexp": "[a-zA-Z0-9_]+"}
LOWER = {"case_change_action": "LOWER"}


def counting(words, tokenizer, before=None, after=None):
    """It gives the number of a text's tokens that are among `words`."""

    def normalizing(settings, source, result):
        return node("StringNormalizer" if settings else "Identity", [source], [result], **settings or {})

    grams = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "mode": "TF", "ngram_counts": [0]}
    splitting = {"domain": "com.microsoft", "mark": 0, "mincharnum": 1, "pad_value": "#"} | tokenizer
    nodes = [
        node("Reshape", ["x", "flat"], ["texts"]),
        normalizing(before, "texts", "normalized"),
        node("Tokenizer", ["normalized"], ["tokens"], **splitting),
        normalizing(after, "tokens", "kept"),
        node("TfIdfVectorizer", ["kept"], ["counts"], pool_strings=words, ngram_indexes=range(len(words)), **grams),
        node("ReduceSum", ["counts", "one"], ["y"]),
    ]
    ends = {"x": ("O", [1, 1])}, {"y": ("f4", [1, 1])}
    model = onnx.load_from_string(graph(nodes, *ends, {"flat": [-1], "one": [1]}))
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model.SerializeToString()


def outcome(model, text):
    """Whether the graph found both of the text's words, and the warning."""
    report = score(model, csv(text=[text], label=[2]), tolerance=0.1)
    return report.holdout.correct == 1, "".join(
        each.message for each in report.findings if each.code == "export_differs"
    )


@pytest.mark.parametrize(
    ("word", "steps", "cause"),
    [
        ("crédito", (DEFAULT, LOWER), "beyond ASCII"),
        ("кредит", ({"tokenexp": r"\b\w\w+\b"},), "beyond ASCII"),
        ("e-mail", (DEFAULT,), "does not match"),
        ("new york", (DEFAULT,), "does not match"),
        ("don't", ({"separators": [" ", "'"]},), "separators"),
        ("x", ({"separators": [" "], "mincharnum": 2},), "too short"),
        ("Paris", (DEFAULT, LOWER), "lower case"),
        ("not", (DEFAULT, None, {"stopwords": ["not"]}), "stop words"),
    ],
)
def test_a_lost_word_is_named_with_its_cause(word, steps, cause):
    found_both, warning = outcome(counting(["good", word], *steps), f"good {word}")
    assert not found_both
    assert all(part in warning for part in ("1 of the 2 words", repr(word), cause))


@pytest.mark.parametrize(
    ("words", "steps"),
    [
        (["crédito", "кредит"], ({"tokenexp": r"[\pL\pN_]{2,}"}, LOWER)),
        (["crédito", "e-mail"], ({"separators": [" "], "mark": 1},)),
        (["Paris", "good"], (DEFAULT,)),
        (["not", "good"], (DEFAULT, LOWER | {"stopwords": ["not"]})),
        (["é", "a"], ({"tokenexp": "."},)),
        (["good", "bad", "café"], (DEFAULT,)),
    ],
    ids=["any script", "separators", "letter case kept", "stop words of whole texts", "letters", "not in the rows"],
)
def test_an_export_that_finds_the_words_gets_no_warning(words, steps):
    assert outcome(counting(words, *steps), " ".join(words[:2])) == (True, "")


def test_a_word_that_few_rows_hold_gets_only_a_note():
    report = score(
        counting(["good", "café"], DEFAULT), csv(text=["Café", *["good"] * 24], label=range(25)), tolerance=1
    )
    assert "export_differs" not in codes(report)
    assert "'café'. 4% of the first rows" in " ".join(report.interpretation.notes)


def test_english_text_with_a_few_accented_names_gets_no_warning():
    assert "export_differs" not in codes(score(**case("sk_tfidf_text").fields))
