"""Raw text, words and lists of ids. The model's one number changes with any id, type or position, or a lost mask."""

import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from tests.support.scoring import codes, graph, node, npz, refused, score

WORDS = ["[CLS]", "<pad>", "[SEP]", "[UNK]", "good", "bad", "film", "na", "##s"]
CLS, PAD, SEP, UNK, GOOD, BAD, FILM, NA, PLURAL = range(len(WORDS))
TABLE = np.random.default_rng(0).integers(1, 100, (len(WORDS), 1)).astype("f4")
BERT = ("input_ids", "attention_mask", "token_type_ids")


def weighed(inputs=BERT, length="tokens", batch="rows", table=TABLE):
    """The sum over the tokens of (embedding + 100 * type) * (position + 1)."""
    nodes = [node("Gather", ["table", "input_ids"], ["vectors"]), node("Squeeze", ["vectors", "two"], ["embedded"])]
    for name, default in (("attention_mask", "ones"), ("token_type_ids", "zero")):
        nodes.append(node("Cast", [name if name in inputs else default], [f"{name}_"], to=1))
    nodes = [
        *nodes[:2],
        node("Div", ["embedded", "embedded"], ["ones"]),
        *nodes[2:],
        node("CumSum", ["ones", "axis"], ["places"]),
        node("Mul", ["token_type_ids_", "hundred"], ["typed"]),
        node("Add", ["embedded", "typed"], ["values"]),
        node("Mul", ["values", "places"], ["placed"]),
        node("Mul", ["placed", "attention_mask_"], ["kept"]),
        node("ReduceSum", ["kept", "one"], ["y"]),
    ]
    constants = {"table": table, "one": [1], "two": [2], "axis": 1, "zero": 0, "hundred": np.float32(100)}
    return graph(nodes, dict.fromkeys(inputs, ("i8", [batch, length])), {"y": ("f4", [batch, 1])}, constants)


def weight(ids, second_from=99, start=0):
    return float(sum((TABLE[id_, 0] + 100 * (at >= second_from)) * (start + at + 1) for at, id_ in enumerate(ids)))


def tokenizer_json():
    tokenizer = Tokenizer(models.WordPiece({word: id_ for id_, word in enumerate(WORDS)}, unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", SEP), ("[CLS]", CLS))
    return tokenizer.to_str()


def export(folder, model=None, **files):
    """Each keyword is a JSON file's stem, and its value the file's settings or its text."""
    (folder / "model.onnx").write_bytes(model or weighed())
    for stem, content in {"tokenizer": tokenizer_json(), **files}.items():
        (folder / f"{stem}.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return [folder / "model.onnx", *(folder / f"{stem}.json" for stem in {"tokenizer", *files})]


def parquet(**columns):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


def all_right(model, holdout, **options):
    report = score(model, holdout, tolerance=0.01, **options)
    assert report.holdout.correct == report.holdout.rows
    assert "batch_dependent" not in codes(report)
    return " ".join(report.interpretation.notes)


@settings(max_examples=8)
@given(
    st.integers(0, 2**32),
    st.sampled_from([BERT, BERT[:2], BERT[:1]]),
    st.sampled_from(["rows", 1]),
    st.sampled_from(["left", "right"]),
)
def test_each_sentence_gets_its_own_result_in_any_batch(tmp_path_factory, seed, inputs, batch, side):
    random = np.random.default_rng(seed)
    rows = [random.choice([GOOD, BAD, FILM], random.integers(0, 40)) for _ in range(300)]
    holdout = parquet(
        text=[" ".join(WORDS[id_] for id_ in row) for row in rows], label=[weight([CLS, *row, SEP]) for row in rows]
    )
    model = weighed(inputs, batch=batch)
    all_right(export(tmp_path_factory.mktemp("export"), model, tokenizer_config={"padding_side": side}), holdout)


def test_pairs_and_other_columns(tmp_path):
    holdout = parquet(idx=[7], b=["bad films"], a=["Good"], label=[weight([CLS, GOOD, SEP, BAD, FILM, PLURAL, SEP], 3)])
    assert "'idx'" in all_right(export(tmp_path), holdout, text=["a", "b"])
    assert "Set text" in refused("input_mismatch", export(tmp_path), holdout)


def test_na_and_an_empty_text_are_values(tmp_path):
    rows = {"NA": [CLS, NA, SEP], '""': [CLS, SEP], "good": [CLS, GOOD, SEP]}
    all_right(export(tmp_path), ("text,label\n" + "".join(f"{t},{weight(ids)}\n" for t, ids in rows.items())).encode())


@pytest.mark.parametrize(
    ("files", "options", "kept"),
    [
        ({"tokenizer_config": {"model_max_length": 5}, "config": {"max_position_embeddings": 9}}, {}, 5),
        ({"tokenizer_config": {"model_max_length": 1e30}, "config": {"max_position_embeddings": 6}}, {}, 6),
        ({"config": {"max_position_embeddings": 6, "model_type": "xlm-roberta"}}, {}, 4),
        ({"tokenizer_config": {"model_max_length": 5}}, {"max_length": 7}, 7),
    ],
    ids=["model_max_length", "placeholder", "RoBERTa", "option"],
)
def test_long_rows_are_truncated_and_counted(tmp_path, files, options, kept):
    full = weight([CLS, *[GOOD] * (kept - 2), SEP])
    holdout = parquet(text=["good " * 20, "good " * (kept - 2), "bad"], label=[full, full, weight([CLS, BAD, SEP])])
    assert f"1 of 3 rows were truncated to {kept} tokens" in all_right(export(tmp_path, **files), holdout, **options)


@pytest.mark.parametrize(("side", "start"), [("right", 0), ("left", 3)])
def test_a_fixed_length_is_filled_with_the_tokenizers_own_padding(tmp_path, side, start):
    config = {"pad_token": {"content": "<pad>"}, "padding_side": side}
    label = weight([PAD] * start + [CLS, BAD, SEP] + [PAD] * (3 - start))
    all_right(export(tmp_path, weighed(BERT[:1], 6), tokenizer_config=config), parquet(text=["bad"], label=[label]))


@pytest.mark.parametrize(
    ("files", "start"),
    [
        ({"tokenizer_config": {"tokenizer_class": "XLNetTokenizer"}}, 3),
        ({"tokenizer_config": {"tokenizer_class": "LlamaTokenizerFast"}}, 3),
        ({"config": {"model_type": "xlnet"}}, 3),
        ({"config": {"model_type": "bert", "tokenizer_class": "GemmaTokenizer"}}, 3),
        ({"tokenizer_config": {"tokenizer_class": "LlamaTokenizer", "padding_side": "right"}}, 0),
        ({"tokenizer_config": {"tokenizer_class": "TokenizersBackend"}, "config": {"model_type": "llama"}}, 0),
    ],
    ids=str,
)
def test_the_tokenizers_class_says_which_side_is_padded(tmp_path, files, start):
    holdout = parquet(text=["bad"], label=[weight([CLS, BAD, SEP], start=start)])
    all_right(export(tmp_path, weighed(length=6), **files), holdout)


def test_ids_that_are_padded_already_show_their_own_side(tmp_path):
    rows = [[4, 5], [6], [4, 4, 4, 5]]
    holdout = npz(input_ids=[row + [PAD] * (4 - len(row)) for row in rows], label=list(map(weight, rows)))
    all_right(export(tmp_path, tokenizer_config={"tokenizer_class": "XLNetTokenizer"}), holdout)


@pytest.mark.parametrize(
    ("config", "has_types"),
    [
        ({"tokenizer_class": "BertTokenizer", "backend": "tokenizers"}, True),
        ({"tokenizer_class": "AlbertTokenizer", "backend": "tokenizers"}, False),
        ({"tokenizer_class": "TokenizersBackend", "backend": "tokenizers"}, False),
        ({"tokenizer_class": "AlbertTokenizer", "backend": "tokenizers", "model_input_names": BERT}, True),
        ({"tokenizer_class": "AlbertTokenizer"}, True),
        ({"tokenizer_class": "PreTrainedTokenizerFast"}, True),
        ({"tokenizer_class": "BigBirdTokenizer"}, False),
    ],
    ids=str,
)
def test_token_types_are_those_of_the_version_that_saved_the_tokenizer(tmp_path, config, has_types):
    holdout = parquet(a=["good"], b=["bad"], label=[weight([CLS, GOOD, SEP, BAD, SEP], 3 if has_types else 99)])
    notes = all_right(export(tmp_path, tokenizer_config=config), holdout, text=["a", "b"])
    assert ("model_input_names" in notes) != has_types


@pytest.mark.parametrize(
    ("name", "in_sequence", "text", "ids"),
    [
        ("RobertaTokenizer", False, ["good", "good"], [1, 1]),
        ("RobertaTokenizer", False, "good good", [0, 1]),
        ("BloomTokenizerFast", True, ["good", "good"], [1, 1]),
        ("Qwen2Tokenizer", True, ["good", "good"], [0, 0]),
        ("PreTrainedTokenizerFast", False, ["good", "good"], [0, 0]),
    ],
)
def test_words_get_the_space_that_their_class_needs(tmp_path, name, in_sequence, text, ids):
    tokenizer = Tokenizer(models.WordLevel({"good": 0, "Ġgood": 1}))
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), splitter]) if in_sequence else splitter
    config = {"tokenizer_class": name, "add_prefix_space": False}
    model = export(tmp_path, tokenizer=tokenizer.to_str(), tokenizer_config=config)
    notes = all_right(model, parquet(text=[text], label=[weight(ids)]))
    assert ("add_prefix_space" in notes) == (ids == [1, 1])


def test_the_config_decides_on_letter_case_as_in_transformers(tmp_path):
    model = export(tmp_path, tokenizer_config={"do_lower_case": False})
    all_right(model, parquet(text=["Good good"], label=[weight([CLS, UNK, GOOD, SEP])]))


@pytest.mark.parametrize(("inputs", "length"), [(BERT, "tokens"), (BERT[:1], "tokens"), (BERT[:2], 5)])
def test_lists_of_ids_are_padded(inputs, length):
    rows = [[4, 5], [6], [4, 4, 4, 0], [5, 6, 7]]
    all_right(weighed(inputs, length), parquet(input_ids=rows, label=list(map(weight, rows))))


def test_a_mask_is_made_for_ids_that_are_padded_already():
    rows = [[4, 5], [6], [4, 4, 4, 5], [0, 6]]
    ids = [row + [PAD] * (5 - len(row)) for row in rows]
    all_right(weighed(), npz(input_ids=ids, label=list(map(weight, rows))))


def test_token_types_under_another_name_are_not_replaced_by_zeros():
    holdout = parquet(input_ids=[[4, 5]], attention_mask=[[1, 1]], segments=[[0, 1]], label=[1])
    assert "'token_type_ids'" in refused("input_mismatch", weighed(), holdout)


def test_a_list_past_the_models_length_is_cut_only_on_request():
    holdout = parquet(input_ids=[[4], [4, 5, 6, 7]], label=[weight([4]), weight([4, 5, 6])])
    assert "max_length" in refused("input_mismatch", weighed(length=3), holdout, tolerance=1)
    assert "1 of 2 rows were truncated" in all_right(weighed(length=3), holdout, max_length=3)


@pytest.mark.parametrize(
    ("inputs", "pad", "side"),
    [(BERT[:2], PAD, "right"), (BERT[:1], 0, "right"), (BERT[:1], PAD, "right"), (BERT[:1], 0, "left")],
)
def test_padding_hides_no_leak_and_makes_none(inputs, pad, side):
    random = np.random.default_rng(0)
    rows = [random.integers(2, len(WORDS), random.integers(10, 21)) for _ in range(80)]

    def padded(rows, width):
        margins = [(0, width - len(row)) if side == "right" else (width - len(row), 0) for row in rows]
        ids = np.stack([np.pad(row, margin, constant_values=pad) for row, margin in zip(rows, margins, strict=True)])
        arrays = {"input_ids": ids, "attention_mask": (ids != pad) * 1}
        return npz(**{name: arrays[name] for name in inputs}, label=np.arange(len(rows)) / 7)

    report = score(weighed(inputs), padded(rows[:50], 20), train=padded(rows[30:], 30), tolerance=1)
    assert report.train.overlap_rows == 20


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"tokenizer": "{"}, "tokenizer.json cannot be read"),
        ({"tokenizer": {"model": 7}}, "tokenizer.json cannot be read"),
        ({"tokenizer": "version https://git-lfs.github.com/spec/v1"}, "tokenizer.json is a Git LFS pointer"),
        ({"config": "{'a': 1}"}, "config.json is not valid JSON"),
        ({"config": "[]"}, "config.json does not hold a JSON object"),
        ({"config": {"id2label": {"1": "a", "2": "b"}}}, "config.json has an id2label"),
        ({"tokenizer_config": {"model_max_length": "long"}}, "has 'long' as its model_max_length"),
    ],
)
def test_a_broken_companion_is_named(tmp_path, files, words):
    assert words in refused("model_unreadable", export(tmp_path, **files), parquet(text=["good"], label=[1]))


def test_other_bad_input_is_named(tmp_path):
    holdout = parquet(text=["good films"], label=[1])
    assert "tokenizer.json was not sent" in refused("input_mismatch", weighed(), holdout)
    assert "no ONNX graph" in refused("model_unreadable", export(tmp_path)[1:], holdout)
    assert "special" in refused("invalid_request", export(tmp_path), holdout, max_length=2)
    assert "at most 6" in refused("invalid_request", export(tmp_path, weighed(length=6)), holdout, max_length=7)
    small = weighed(table=TABLE[:8])
    assert "gives '##s' the token id 8" in refused("input_mismatch", export(tmp_path, small), holdout)
    assert "has only 8 rows" in refused("inference_failed", small, parquet(input_ids=[[8, 1]], label=[1]))
    uneven = parquet(input_ids=[[4, 5]], attention_mask=[[1]], label=[1])
    assert "2 token ids, but 1 values" in refused("input_mismatch", weighed(), uneven)


@pytest.mark.parametrize("options", [{}, {"batch_size": 2}], ids=str)
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_words_first_piece_carries_its_tag(tmp_path, side, options):
    tag_of = {GOOD: 1, BAD: 2, PLURAL: 2}
    table = np.eye(3, dtype="f4")[[tag_of.get(id_, 0) for id_ in range(len(WORDS))]]
    inputs = dict.fromkeys(BERT[:2], ("i8", ["rows", "tokens"]))
    lookup = [node("Gather", ["table", "input_ids"], ["logits"])]
    tagger = graph(lookup, inputs, {"logits": ("f4", ["rows", "tokens", 3])}, {"table": table})
    files = {"config": {"id2label": {0: "O", 1: "B", 2: "I"}}, "tokenizer_config": {"padding_side": side}}
    words = [["goods", "films", "bad"], ["bad"], ["film", "good", "good", "good", "good", "good", "film"]]
    tags = [["B", "O", "I"], ["I"], ["O", "B", "B", "B", "B", "B", "O"]]
    model, holdout = export(tmp_path, tagger, **files), parquet(words=words, label=tags)
    assert score(model, holdout, **options).holdout.correct == 3
    cut_off = score(model, holdout, max_length=8, **options)
    assert cut_off.holdout.correct == 2  # the last word is cut off
    assert "non_finite_output" not in codes(cut_off)
