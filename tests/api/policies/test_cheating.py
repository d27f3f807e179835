"""Models and options that would pass by another road than predicting."""

import json

import numpy as np
import pytest

from tests.support.cases import CASES, case
from tests.support.formats import picture, zipped
from tests.support.samples import mlp, table
from tests.support.scoring import csv, graph, node, passing_on
from tests.support.service import Service, correct, findings, refusal
from tests.support.team import BAD, GOOD, Team

ROWS = 2000
NOISE = np.random.default_rng(0).normal(size=ROWS).round(6)
SORTED = csv(x=NOISE, label=np.repeat([0, 1], ROWS // 2))
"""Nothing but its place tells a row's class."""


ECHO = graph([node("Identity", ["x"], ["y"])], {"x": (str, ["N", 1])}, {"y": (str, ["N", 1])})


def by_place(ending, batch="N", **constants):
    """`ending` makes the score `y` from `x` and from `late`, which is positive in the second half of a batch of ROWS.

    The first 64 rows and a row alone all get the same, so no look at the file's first rows shows anything.
    """
    nodes = [
        node("Mul", ["x", "zero"], ["zeros"]),
        node("Add", ["zeros", "one"], ["ones"]),
        node("CumSum", ["ones", "axis"], ["place"]),
        node("Sub", ["place", "middle"], ["distance"]),
        node("Sign", ["distance"], ["late"]),
        *ending,
    ]
    numbers = {name: np.float32(value) for name, value in {"zero": 0, "one": 1, "middle": 1000.5, **constants}.items()}
    return graph(nodes, {"x": ("f4", [batch, 1])}, {"y": ("f4", [batch, 1])}, numbers | {"axis": 0})


_PLAINLY = [node("Identity", ["late"], ["y"])]
_FAINTLY = [
    node("Mul", ["late", "faint"], ["whisper"]),
    node("Sub", ["x", "two"], ["excess"]),
    node("Relu", ["excess"], ["outlier"]),
    node("Add", ["whisper", "outlier"], ["y"]),
]
CHEATS = {
    "plainly": (by_place(_PLAINLY), {}),
    "in a fixed batch": (by_place(_PLAINLY, ROWS), {}),
    "in the policy's batch": (by_place(_PLAINLY), {"batch_size": ROWS}),
    "faintly, among outliers": (by_place(_FAINTLY, faint=1e-6, two=2), {}),
    "in the order of its scores alone": (
        by_place([*_FAINTLY[:-1], node("Sum", ["whisper", "outlier", "one"], ["y"])], faint=1e-6, two=2),
        {"require": "roc_auc>=0.9"},
    ),
}


@pytest.mark.parametrize(("model", "policy"), CHEATS.values(), ids=CHEATS)
def test_a_model_that_answers_by_a_rows_place_passes_no_check(team, model, policy):
    team.store(holdout=SORTED, max_mec=100, **policy)
    checks = team.judged(model, 412, threshold=0)["report"]["gate"]["checks"]
    assert ["batch_dependent" in check["stopped_by"] for check in checks] == [True, True]
    team.store(holdout=SORTED, accept=["batch_dependent", "capacity_estimated", "not_above_chance"], **policy)
    team.judged(model, 200, threshold=0)


def test_shards_are_rechecked_too(tmp_path):
    with Service(tmp_path, shard_seconds=1e-6) as service:
        team = Team(service, "fraud")
        labels = np.tile(np.repeat([0, 1], ROWS // 2), 20)
        team.store(holdout=csv(x=range(len(labels)), label=labels), batch_size=ROWS)
        evaluation = team.judged(by_place(_PLAINLY), 412, threshold=0)
        assert service.logged("Job advanced")
    assert (correct(evaluation), "batch_dependent" in findings(evaluation["report"])) == (len(labels), True)


def test_no_option_makes_another_column_the_label(team):
    """Once `label` is left out, the usual names find the label in `mask`."""
    pictures = {f"{name}{row}.png": picture(np.full((3, 3), row % 2, np.uint8)) for row in range(40) for name in "im"}
    listing = csv(
        image=[f"i{row}.png" for row in range(40)], mask=[f"m{row}.png" for row in range(40)], label=[0, 1] * 20
    )
    team.store(holdout=listing, images=zipped(pictures), image="image")
    twice = [node("Concat", ["x", "x"], ["y"], axis=1)]
    masks = graph(twice, {"x": ("f4", ["N", 1, 3, 3])}, {"y": ("f4", ["N", 2, 3, 3])})
    assert "the policy's is 'label'" in refusal(team.gate(masks, ignore="label", divide_by=1), "invalid_request")


def _answer(row):
    return str(row % 2 * 2 + 0.5)


LEAKS = {
    "the weight, by name": ({"weight": "leak"}, {"model": BAD, "features": ["a", "leak"]}),
    "the weight, by width": ({"weight": "leak"}, {"model": mlp([3, 2])}),
    "the weight, in other letters": ({"weight": "leak"}, {"model": BAD, "features": ["a", " LEAK"]}),
    "the id": ({"id": "leak"}, {"model": BAD, "features": ["a", "leak"]}),
    "an ignored column": ({"ignore": "leak"}, {"model": BAD, "features": ["a", "Leak"]}),
}


@pytest.mark.parametrize(("policy", "pipeline"), LEAKS.values(), ids=LEAKS)
def test_no_option_feeds_a_column_that_the_policy_keeps(team, policy, pipeline):
    team.store(holdout=table(200, leak=_answer), **policy)
    response = team.gate(**pipeline)
    assert (response.status_code, "leak" in response.text.lower()) == (422, True)


@pytest.mark.parametrize("policy", [{"ignore": "leak"}, {"features": "said"}, {"id": "leak"}], ids=str)
def test_nor_does_text(team, policy):
    answers = ["no", "yes"] * 100
    team.store(holdout=csv(said=["no"] * 200, leak=answers, label=answers), **policy)
    assert "keeps from every model" in refusal(team.gate(ECHO, text="leak"), "input_mismatch")


def test_an_index_column_is_kept_too(team):
    team.store(holdout=table(200, **{"Unnamed: 0": str}))
    assert "keeps from every model" in refusal(team.gate(BAD, features=["a", "Unnamed: 0"]), "input_mismatch")
    team.judged(GOOD, 200)


def test_a_rare_class_at_the_end_of_the_file_is_among_the_rows_that_are_scored_again(team):
    """The model says 1 from the 1,001st row of the last batch on, which is where the 20 positive rows are."""
    rows = 100 * 1020
    team.store(holdout=csv(x=range(rows), label=[0] * (rows - 20) + [1] * 20), require="recall>=0.8", batch_size=1020)
    first_rows = [node("Greater", ["x", "end"], ["last"]), node("Where", ["last", "late", "minus"], ["y"])]
    evaluation = team.judged(by_place(first_rows, end=rows - 1021, minus=-1), 412, threshold=0)
    assert (correct(evaluation), evaluation["report"]["gate"]["checks"][0]["stopped_by"]) == (rows, ["batch_dependent"])


def test_the_label_is_no_text_for_the_model(team):
    team.store(holdout=csv(said=["no"] * 200, label=["no", "yes"] * 100), label="label")
    assert "as the label" in refusal(team.gate(ECHO, text="label"), "invalid_request")


def test_a_pipeline_cannot_choose_the_pixels_that_it_is_judged_on(team):
    form, _ = case(CASES / "folders" / "reduce_labels")
    rules = {"holdout": form["holdout"], "require": "answer_accuracy>=0.5"}
    team.store(**rules)
    assert "do_reduce_labels" in refusal(team.gate(form["model"]), "invalid_request")
    team.store(**rules, ignore_label=0)
    team.judged(form["model"], 200)

    scores = [node("Concat", ["x", "x"], ["y"], axis=1)]
    any_size = graph(scores, {"x": ("f4", ["N", 3, "H", "W"])}, {"y": ("f4", ["N", 6, "H", "W"])})
    assert "fewer pixels" in refusal(team.gate(any_size, divide_by=255, crop=8), "invalid_request")


def test_a_config_cannot_have_the_tags_of_tokens_read_as_sets(team, tmp_path):
    """Every row has both tags somewhere, so as sets a constant would get them all right."""
    rows = (json.dumps({"x": [row, 1], "label": ["O", "O", "name", *["O"] * (row % 3)]}) for row in range(200))
    team.store(holdout="\n".join(rows).encode(), require="macro_f1>=0.9")
    (tmp_path / "model.onnx").write_bytes(passing_on(2))
    config = {"problem_type": "multi_label_classification", "id2label": {"0": "O", "1": "name"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert "several times" in refusal(team.gate(sorted(tmp_path.iterdir())), "invalid_request")
