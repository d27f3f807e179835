"""A refusal is data: it knows the fields at fault, and which of its words came from a dataset's rows."""

import ast
import pickle
from pathlib import Path

import numpy as np
import pytest

from genscore.errors import GenscoreError, NotFoundError, blamed, prefixed, private, quoted, without_cells
from genscore.files import ROLES
from genscore_schemas.options import OPTIONS
from genscore_schemas.policy import PolicySettings
from genscore_schemas.problem import Problem
from genscore_schemas.randomization import Randomization
from tests.support.formats import picture, zipped
from tests.support.scoring import csv, passing_on, score

ROOT = Path(__file__).resolve().parents[2]
MARKER = "7351"
PICTURE = picture(np.zeros((1, 2), np.uint8))
GOOD = csv(a=[1, 3], b=[2, 1], label=[0, 1])
PLANTED = {
    "text among numbers": (csv(a=[1, 2, "x7351"], b=[1, 2, 3], label=[0, 1, 0]), {}),
    "in the training set": (GOOD, {"train": csv(a=[1, 2, "x7351"], b=[1, 2, 3], label=[0, 1, 0])}),
    "too large a number": (csv(a=[1, "7.7351e300"], b=[1, 2], label=[0, 1]), {}),
    "a negative weight": (csv(a=[1, 2], b=[1, 2], w=[1, -7351], label=[0, 1]), {"weight": "w"}),
    "a row with more cells": (GOOD + b"7351,2,1,4,5\n" + b"1,2,0\n" * 5, {}),
    "labels that are no classes": (csv(a=[1, 2], b=[1, 2], label=["x7351", "y"]), {}),
    "a baseline's column of other classes": (csv(a=[1], b=[2], old=[7351], label=[1]), {"baseline_column": "old"}),
    "a tag that is neither 0 nor 1": (csv(a=[1], b=[2], u=[7351], v=[0]), {"labels": ["u", "v"]}),
    "broken JSON": (b'{"a": 1, "b": 2, "label": 0}\n{"a": 7351, "b": }\n', {}),
    "a record that is no object": (b'[{"a": 1, "b": 2, "label": 0}, 7351]', {}),
    "a picture outside the class folders": (zipped({"0/a.png": PICTURE, "1/b.png": PICTURE, "7351.png": PICTURE}), {}),
    "a damaged picture": (zipped({"0/a.png": PICTURE, "1/7351.png": PICTURE[:40]}), {"divide_by": 1}),
}


@pytest.mark.parametrize(("holdout", "options"), PLANTED.values(), ids=PLANTED)
def test_a_cell_that_a_refusal_repeats_can_be_withheld(holdout, options):
    with pytest.raises(GenscoreError) as raised:
        score(passing_on(2), holdout, **options)
    stored = Problem.model_validate_json(raised.value.problem.model_dump_json())
    assert MARKER in stored.detail
    assert MARKER not in without_cells(stored).model_dump_json()


def test_fields_and_cells_survive_a_prefix_and_another_process():
    with pytest.raises(GenscoreError) as raised, prefixed("In train: ", "train"):
        raise GenscoreError(
            "label_missing", f"It has {private('é')}{private(2)}.", f"Add {private(3)} to {blamed('classes')}."
        )
    problem = pickle.loads(pickle.dumps(raised.value)).problem
    assert (problem.detail, problem.hint, problem.fields) == ("In train: It has é2.", "Add 3 to classes.", ["classes"])
    withheld = without_cells(problem)
    assert (withheld.detail, withheld.hint) == ("In train: It has [withheld][withheld].", "Add [withheld] to classes.")


@pytest.mark.parametrize(
    ("code", "role", "fields"),
    [
        ("model_unreadable", "baseline", ["baseline"]),
        ("inference_failed", "train", ["model"]),
        ("label_missing", "train", ["train"]),
        ("label_missing", "baseline", ["holdout"]),
        ("limit_exceeded", "train", []),
    ],
)
def test_a_refusal_that_blames_no_option_blames_the_file_that_its_code_speaks_of(code, role, fields):
    with pytest.raises(GenscoreError) as raised, prefixed(f"In {role}: ", role):
        raise GenscoreError(code, "It is wrong.", "Mend it.")
    assert raised.value.problem.fields == fields


def test_a_users_text_cannot_pass_for_a_mark():
    text = quoted(blamed("label") + private("a"))
    problem = GenscoreError("invalid_request", text, "Mend it.").problem
    assert (problem.detail, problem.fields, problem.cells) == (text, [], [])


def test_a_problem_of_an_earlier_release_opens_and_is_withheld_whole():
    stored = Problem(title="Not Found", status=404, code="not_found", detail="It has 7351.", hint="Mend 7351.")
    error = GenscoreError.from_problem(stored, "Earlier: ")
    assert (type(error), str(error)) == (NotFoundError, "Earlier: It has 7351. Mend 7351.")
    assert MARKER not in without_cells(stored).model_dump_json() + without_cells(error.problem).model_dump_json()


def test_every_blamed_name_is_an_option_or_a_file():
    sources = (path.read_text(encoding="utf-8") for part in ("service", "api") for path in (ROOT / part).rglob("*.py"))
    nodes = (node for source in sources if "blamed(" in source for node in ast.walk(ast.parse(source)))
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "blamed")
    names = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    assert "label" in names
    assert names <= {*OPTIONS, *ROLES, *Randomization.model_fields, *PolicySettings.model_fields}
