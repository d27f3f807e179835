"""A feeding option either acts, or is refused by name."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from genscore.errors import GenscoreError
from genscore_schemas.options import in_scope
from tests.child.feeding.test_text import export, parquet
from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

VALUES = {
    "text": ["a"],
    "max_length": 8,
    "divide_by": 255,
    "mean": [0.5],
    "std": [2],
    "resize": 2,
    "crop": 2,
    "size": [2, 2],
    "interpolation": "nearest",
    "channels": "bgr",
    "layout": "channels_last",
}
SCALING, GEOMETRY = {"divide_by", "mean", "std"}, {"resize", "crop", "size"}
TABLE = csv(a=[1, 0], b=[0, 1], label=[0, 1])
TEXTS = csv(a=["good", "bad"], label=[0, 1])


def summing(*shape):
    nodes = [node("Flatten", ["x"], ["flat"]), node("ReduceSum", ["flat", "one"], ["y"])]
    return graph(nodes, {"x": ("f4", ["N", *shape])}, {"y": ("f4", ["N", 1])}, {"one": [1]})


def looking_up():
    encoder = node("LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", keys_strings=["good"], values_floats=[1.0])
    return graph([encoder], {"x": ("O", ["N", 1])}, {"y": ("f4", ["N", 1])})


def arrays(*shape):
    return npz(a=np.ones((2, *shape), "f"), label=[0, 1])


def pictures():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for label in "01":
            Image.new("RGB", (2, 2), "red").save(picture := io.BytesIO(), "PNG")
            archive.writestr(f"{label}/a.png", picture.getvalue())
    return content.getvalue()


def test_every_feeding_option_is_tried():
    assert {*VALUES, "features"} == set(in_scope("feeding"))


@pytest.mark.parametrize(
    ("model", "holdout", "needed", "acting"),
    [
        (summing(2), TABLE, {}, SCALING),
        (looking_up(), TEXTS, {}, {"text"}),
        ("tokenizer", TEXTS, {}, {"text", "max_length"}),
        ("tokenizer", parquet(a=[[4, 5], [6]], label=[0, 1]), {}, {"max_length"}),
        (summing(3, 2, 2), arrays(12), {}, {*SCALING, "layout", "channels"}),
        (summing(12), arrays(2, 2, 3), {}, {*SCALING, "layout"}),
        (summing(3, 2, 2), arrays(2, 2, 3), {}, {*SCALING, "channels"}),
        (summing(1, 2, 2), arrays(4), {}, SCALING),
        (summing(3, 2, 2), pictures(), {"divide_by": 1}, {*SCALING, *GEOMETRY, "channels"}),
        (summing(1, 2, 2), pictures(), {"divide_by": 1, "crop": 2}, {*SCALING, *GEOMETRY}),
        (
            summing(12),
            pictures(),
            {"divide_by": 1, "layout": "channels_first"},
            {*SCALING, *GEOMETRY, "channels", "layout"},
        ),
    ],
    ids=[
        *("table", "strings", "sentences", "ids", "flat to colour", "colour to flat", "colour arrays", "grey arrays"),
        *("pictures", "grey pictures", "pictures to flat"),
    ],
)
def test_only_the_options_that_act_are_taken(tmp_path, model, holdout, needed, acting):
    model, taken = export(tmp_path) if model == "tokenizer" else model, set()
    for name, value in VALUES.items():
        try:
            score(model, holdout, tolerance=1, **needed | {name: value})
            taken.add(name)
        except GenscoreError as error:
            assert name in str(error)  # noqa: PT017
    assert taken == acting


def test_interpolation_acts_once_pictures_are_resized():
    score(summing(3, 2, 2), pictures(), tolerance=1, divide_by=1, resize=2, interpolation="nearest")


def test_an_option_may_be_for_the_training_set_alone():
    report = score(summing(3, 2, 2), arrays(3, 2, 2), train=arrays(12), tolerance=1, layout="channels_last")
    assert report.train.rows == 2


def test_a_baseline_may_inherit_an_option_that_it_has_no_use_for(tmp_path):
    report = score(export(tmp_path), TEXTS, baseline=looking_up(), tolerance=1, max_length=8)
    assert "baseline_shares_options" not in codes(report)


def test_a_baselines_own_option_must_act():
    words = refused("invalid_request", passing_on(2), TABLE, baseline=passing_on(2), baseline_options={"max_length": 8})
    assert "In baseline: max_length does not apply" in words
