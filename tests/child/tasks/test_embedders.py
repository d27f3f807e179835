"""An embedder's files, its pooling and its texts. The cases hold the values to torch's own vectors."""

import json
import shutil

import numpy as np
import onnx
import pandas as pd
import pytest

import genscore
from genscore.errors import GenscoreError
from tests.support.cases import CASES, case
from tests.support.scoring import graph, node, refused, score

PAIRS, EXPECTED = case(CASES / "ranking" / "embedder_similarity")
TEXTS = {"text": PAIRS["text"]}
MODULES = [{"type": f"sentence_transformers.models.{each}"} for each in ("Transformer", "Pooling", "Normalize")]


@pytest.fixture
def folder(tmp_path):
    """As on the Hub: the graph in onnx/, and the other files above it."""
    shutil.copytree(PAIRS["holdout"].parent, tmp_path / "model")
    for name in ("onnx", "1_Pooling"):
        (tmp_path / "model" / name).mkdir()
    (tmp_path / "model" / "model.onnx").rename(tmp_path / "model" / "onnx" / "model.onnx")
    return tmp_path / "model"


def spearman(folder, files=None, **options):
    for name, content in (files or {}).items():
        (folder / name).write_text(json.dumps(content))
    return genscore.evaluate(folder, PAIRS["holdout"], **TEXTS | options).metrics["spearman"].value


@pytest.mark.parametrize(
    "config", [{"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, {"pooling_mode": "mean"}]
)
def test_the_pooling_file_says_how_and_the_option_wins(folder, config):
    files = {"1_Pooling/config.json": config, "modules.json": MODULES}
    assert spearman(folder, files) == pytest.approx(EXPECTED["metrics"]["spearman"], rel=1e-3)
    by_option = spearman(folder, pooling="cls")
    assert by_option == spearman(folder, {"1_Pooling/config.json": {"pooling_mode_cls_token": True}})
    assert by_option != pytest.approx(EXPECTED["metrics"]["spearman"], rel=1e-3)


@pytest.mark.parametrize(
    ("files", "options", "named"),
    [
        ({}, {}, "Set pooling to mean or cls"),
        ({"modules.json": MODULES}, {}, "Set pooling to mean or cls"),
        ({"1_Pooling/config.json": {"pooling_mode_lasttoken": True}}, {}, "asks for 'lasttoken' pooling"),
        ({"1_Pooling/config.json": {"pooling_mode": ["mean", "max"]}}, {}, "asks for 'mean', 'max' pooling"),
        ({"modules.json": [*MODULES, {"type": "sentence_transformers.models.Dense"}]}, {"pooling": "mean"}, "'Dense'"),
        ({"modules.json": {}}, {"pooling": "mean"}, "does not hold a JSON array"),
        ({}, {"pooling": "mean", "text": ["first"]}, "Set text to the two columns"),
    ],
)
def test_what_would_be_a_guess_is_refused(folder, files, options, named):
    with pytest.raises(GenscoreError, match=named):
        spearman(folder, files, **options)


def test_pooling_serves_an_output_of_any_name(folder):
    model = onnx.load(folder / "onnx" / "model.onnx")
    model.graph.node.append(onnx.helper.make_node("Identity", ["last_hidden_state"], ["output_0"]))
    model.graph.output[0].name = "output_0"
    onnx.save(model, folder / "onnx" / "model.onnx")
    assert spearman(folder, pooling="mean") == pytest.approx(EXPECTED["metrics"]["spearman"], rel=1e-3)


@pytest.mark.parametrize("batch_size", [1, 7])
def test_padding_on_the_left_or_in_any_batch_has_no_part_in_the_mean(folder, batch_size):
    assert spearman(folder, pooling="mean", batch_size=batch_size) == pytest.approx(
        spearman(folder, pooling="mean"), abs=1e-4
    )


def test_a_classifier_with_an_embedders_files_stays_a_classifier(tmp_path):
    fields, expected = case(CASES / "hub" / "bert_sentences")
    (tmp_path / "modules.json").write_text(json.dumps(MODULES))
    assert (
        score(**fields | {"model": [*fields["model"], tmp_path / "modules.json"]}).holdout.correct
        == expected["correct"]
    )
    assert "leave pooling out" in refused("invalid_request", **fields, pooling="mean")


def test_the_query_may_be_the_text_itself():
    fields, expected = case(CASES / "ranking" / "embedder_ranking")
    report = score(**fields | {"query": "question"})
    assert report.metrics["mrr"].value == pytest.approx(expected["metrics"]["mrr"])


def test_truncation_is_counted_in_rows():
    fields, _ = case(CASES / "ranking" / "sentence_embedding")
    holdout = pd.DataFrame(
        {"first": ["good " * 30] * 3 + ["good"], "second": ["bad " * 30, "bad"] * 2, "label": range(4)}
    )
    report = score(**fields | {"holdout": holdout.to_csv(index=False).encode()})
    assert "3 of 4 rows were truncated to 12 tokens." in report.interpretation.notes


def test_pairs_get_the_cosine_with_a_baseline_that_has_vectors_of_their_length():
    copy, _ = case(CASES / "fidelity" / "embedder")
    pairs = pd.read_csv(copy["holdout"]).assign(other=lambda table: table.text[::-1].to_numpy(), label=range(250))
    fields = copy | {"holdout": pairs.to_csv(index=False).encode(), "text": ["text", "other"]}
    expected = score(**copy).metrics["cosine"].value
    assert score(**fields).metrics["cosine"].value == pytest.approx(expected)
    del fields["labels_from"]
    assert score(**fields).metrics["cosine"].value == pytest.approx(expected)
    shorter = case(CASES / "ranking" / "sentence_embedding")[0]["model"]
    assert "cosine" not in score(**fields | {"baseline": shorter}).metrics
    assert "(16 numbers)" in refused("input_mismatch", **copy | {"baseline": shorter})


def test_a_baseline_keeps_the_pooling_of_its_own_file(folder):
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode": "cls"}')
    asked = {"baseline": folder, "labels_from": "baseline", "text": PAIRS["text"][0], "pooling": "mean"}
    assert genscore.evaluate(folder, PAIRS["holdout"], **asked).metrics["cosine"].value < 0.99


@pytest.mark.parametrize(("spread", "stopped_by"), [(0, ["not_above_chance"]), (0.09, [])])
def test_a_constant_vector_does_not_pass_for_an_embedder_whose_vectors_lie_close(folder, spread, stopped_by):
    offsets = np.random.default_rng(0).normal(size=(5000, 16))

    def embedder(name, spread):
        shapes = {"input_ids": ("i8", ["N", "T"])}, {"vectors": ("f4", ["N", "T", 16])}
        table = {"table": (1 + spread * offsets).astype("f4")}
        (folder / name).write_bytes(graph([node("Gather", ["table", "input_ids"], ["vectors"])], *shapes, table))
        return folder / name

    asked = {"labels_from": "baseline", "text": PAIRS["text"][0], "pooling": "mean", "require": "cosine>=0.8"}
    model, baseline = embedder("copy.onnx", spread), embedder("original.onnx", 0.1)
    (check,) = genscore.evaluate(model, PAIRS["holdout"], baseline=baseline, **asked).gate.checks
    assert (check.value > 0.99, check.stopped_by) == (True, stopped_by)
