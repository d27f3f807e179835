import json
from pathlib import Path

import pytest
from onnx import helper

from tests.support import samples


@pytest.fixture
def models(genscore):
    """The first two miss 20 rows of holdout.csv, and the smallest misses 300."""
    Path("holdout.csv").write_bytes(samples.table(1000, range(20), range(300)))
    contents = {"33.onnx": samples.padded_sign(0, 8), "9.onnx": samples.padded_sign(0, 2), "3.onnx": samples.sign_of(1)}
    for name, content in contents.items():
        Path(name).write_bytes(content)
    return list(contents)


def test_rank_gives_the_ranking_of_local_files(genscore, models):
    Path("train.csv").write_bytes(samples.table(100, range(1), range(40), start=5000))
    flags = ["--train", "train.csv", "--confidence", 0.9, "--json", "--html", "out/ranking.html"]
    ranking = json.loads(genscore("rank", "holdout.csv", *models, "./3.onnx", *flags).out)
    found = [(each["name"], each["error"], each["train_error"], each["pareto"]) for each in ranking["entries"]]
    assert found == [("3.onnx", 0.3, 0.4, True), ("9.onnx", 0.02, 0.01, True), ("33.onnx", 0.02, 0.01, False)]
    assert (ranking["recommended"], ranking["confidence"], ranking["rows"]) == ("9.onnx", 0.9, 1000)
    page = Path("out/ranking.html").read_text()
    assert "choice: 9.onnx</h1>" in page
    assert "<a " not in page


def test_rank_prints_a_table(genscore, models):
    run = genscore("rank", "holdout.csv", *models)
    assert (run.status, run.out.splitlines()[0]) == (0, "Occam's choice: 9.onnx")
    assert [line.split()[:3] for line in run.out.splitlines() if line.startswith("  3")] == [
        ["3.onnx", "3", "30%"],
        ["33.onnx", "33", "2%"],
    ]


def test_rank_by_a_metric(genscore, models):
    run = genscore("rank", "holdout.csv", *models, "--metric", "balanced_accuracy")
    assert (run.status, "Balanced accuracy" in run.out) == (0, True)
    assert next(line.split()[:3] for line in run.out.splitlines() if line.startswith("  3")) == ["3.onnx", "3", "70%"]
    assert "roc_auc" in genscore("rank", "holdout.csv", *models, "--metric", "roc_acu").err


def test_a_single_model_without_capacity_can_be_plotted(genscore):
    Path("plain.onnx").write_bytes(samples.model([helper.make_node("Neg", ["x"], ["y"])], 2, {}))
    assert genscore("rank", "holdout.csv", "plain.onnx", "--html", "page.html").status == 0
    assert "the only model" in Path("page.html").read_text()


def test_rank_names_the_model_that_does_not_fit(genscore):
    Path("wide.onnx").write_bytes(samples.mlp([5, 1]))
    run = genscore("rank", "holdout.csv", "model.onnx", "wide.onnx")
    assert (run.status, run.out) == (2, "")
    assert "With the model 'wide.onnx'" in run.err


@pytest.mark.parametrize("flags", [("--max-error", 0.1), ("--html", "model.onnx")])
def test_rank_takes_no_gate_and_overwrites_no_input(genscore, flags):
    assert genscore("rank", "holdout.csv", "model.onnx", *flags).status == 2
    assert Path("model.onnx").read_bytes() == samples.sign_of(0)


def test_randomize_writes_the_copy(genscore):
    Path("data.csv").write_text("id,a,b,answer\n1,2,3,yes\n4,5,6,no\n")
    flags = ["--kind", "shuffled_features", "--label", "answer", "--ignore", "id", "--seed", 4]
    run = genscore("randomize", "data.csv", "copy.csv", *flags)
    assert (run.status, run.err) == (0, "Wrote 2 rows to 'copy.csv' as csv.\n")
    assert Path("copy.csv").read_text() == "id,a,b,answer\n1,3,2,yes\n4,6,5,no\n"


def test_randomize_leaves_no_partial_copy_and_never_overwrites_the_original(genscore):
    original = samples.table(100) + b"1,2,\n"
    Path("data.csv").write_bytes(original)
    assert genscore("randomize", "data.csv", "copy.csv", "--kind", "shuffled_features").status == 2
    assert genscore("randomize", "data.csv", "./data.csv").status == 2
    assert (Path("copy.csv").read_bytes(), Path("data.csv").read_bytes()) == (b"", original)
