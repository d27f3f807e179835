"""Holdouts with planted cells, each with a model that brings them out. A scenario is a policy's form and a gate's."""

import numpy as np

from tests.support.formats import picture, zipped
from tests.support.samples import logistic, sign_of, table
from tests.support.scoring import csv, graph, node

MARKER = "7351937"
_ROWS = range(200)
_TEXTS = [f"x{MARKER}-{row}" for row in _ROWS]
_CLASSES = [row % 2 for row in _ROWS]
_IN_TEXT = {"x": (str, ["N", 1])}


def _echo(dtype):
    return graph([node("Identity", ["x"], ["y"])], {"x": (dtype, ["N", 1])}, {"y": (dtype, ["N", 1])})


def _encoder(**settings):
    nodes = [node("OneHotEncoder", ["x"], ["y"], domain="ai.onnx.ml", cats_strings=["no", "yes"], **settings)]
    return graph(nodes, _IN_TEXT, {"y": ("f4", ["N", 1, 2])})


_LOOKUP = graph(
    [node("Gather", ["table", "x"], ["y"])],
    {"x": ("i8", ["N", 1])},
    {"y": ("f4", ["N", 1, 2])},
    {"table": np.eye(2, dtype="f4")},
)
_AS_SHAPE = graph(
    [
        node("ReduceMax", ["x"], ["cell"], axes=[0], keepdims=0),
        node("Concat", ["none", "cell"], ["shape"], axis=0),
        node("ConstantOfShape", ["shape"], ["y"]),
    ],
    {"x": ("i8", ["N", 1])},
    {"y": ("f4", ["N", "K"])},
    {"none": np.int64([0])},
)
_DARK, _LIGHT = (picture(np.full((1, 2), level, np.uint8)) for level in (0, 255))
_NUMBERS = [int(MARKER) if row == 77 else row for row in _ROWS]

SCENARIOS = {
    "ids of wrong rows": (
        {"holdout": table(200, range(9), customer=_TEXTS.__getitem__), "id": "customer"},
        {"model": sign_of(0)},
    ),
    "paths of wrong pictures": (
        {"holdout": zipped({f"{row % 2}/{_TEXTS[row]}.png": (_DARK, _LIGHT)[row % 3 % 2] for row in _ROWS})},
        {"model": sign_of(0), "divide_by": 255},
    ),
    "a label that is no class": (
        {"holdout": table(200) + f"1,2,{MARKER}\n".encode(), "min_recall": 0.5},
        {"model": logistic(0), "classes": ["0", "1"]},
    ),
    "a regressor that echoes": (
        {"holdout": csv(x=_NUMBERS, label=_ROWS), "require": "mae<=1"},
        {"model": _echo("f4")},
    ),
    "a score that echoes": (
        {"holdout": csv(x=[int(MARKER) * (row % 2) for row in _ROWS], label=_CLASSES)},
        {"model": _echo("f4"), "threshold": 0.5},
    ),
    "a class that echoes a number": ({"holdout": csv(x=_NUMBERS, label=_CLASSES)}, {"model": _echo("i8")}),
    "a class that echoes a text": (
        {"holdout": csv(x=["no", "yes", *_TEXTS[2:20]] * 10, label=["no", "yes"] * 100)},
        {"model": _echo(str)},
    ),
    "unknown categories": ({"holdout": csv(x=_TEXTS, label=_CLASSES)}, {"model": _encoder()}),
    "categories that are refused": ({"holdout": csv(x=_TEXTS, label=_CLASSES)}, {"model": _encoder(zeros=0)}),
    "text for a number": ({"holdout": csv(a=_ROWS, b=_TEXTS, label=_CLASSES)}, {"model": sign_of(0)}),
    "a shape that echoes": ({"holdout": csv(x=[int(MARKER)] * 200, label=_CLASSES)}, {"model": _AS_SHAPE}),
    "a weak slice of an ignored column": (
        {
            "holdout": table(2000, range(0, 2000, 5), who=lambda row: "abcd"[row % 5 - 1] if row % 5 else _TEXTS[0]),
            "ignore": "who",
            "find_slices": True,
        },
        {"model": sign_of(0)},
    ),
    "an index out of range": ({"holdout": csv(x=[int(MARKER)] * 200, label=_CLASSES)}, {"model": _LOOKUP}),
}
