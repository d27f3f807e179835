"""Ask for a randomized copy of a dataset. The copy is made by `genscore.randomization`, in a sandboxed child."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from genscore import sandbox
from genscore.errors import GenscoreError, quoted
from genscore.files import LocalFile
from genscore.options import parse_options
from genscore_schemas.base import Schema
from genscore_schemas.options import Options
from genscore_schemas.randomization import Randomization

READING_OPTIONS = ("label", "features", "ignore", "resize", "crop")
"""The options of an evaluation that say how to read a dataset."""


class Recipe(Schema):
    randomization: Randomization
    reading: Options


class RandomizeRequest(Schema):
    dataset: LocalFile
    recipe: Recipe
    output: Path


class Copy(Schema):
    format: Literal["csv", "npz"]
    rows: int


def parse_recipe(values: Mapping[str, object]) -> Recipe:
    reading = parse_options({name: value for name, value in values.items() if name in READING_OPTIONS})
    try:
        randomization = Randomization.model_validate({n: v for n, v in values.items() if n not in READING_OPTIONS})
    except ValidationError as error:
        first = error.errors()[0]
        name, reason = str(first["loc"][0]), first["msg"].replace("Input", "it", 1)
        hint = f"Correct {name}. {Randomization.model_fields[name].description}"
        raise GenscoreError("invalid_request", f"{name} is {quoted(first['input'])}: {reason}.", hint) from None
    if randomization.kind != "labels" and randomization.share != 1:
        raise GenscoreError(
            "invalid_request",
            f"share is {randomization.share:g}, but {randomization.kind} changes every row.",
            "Leave share out: it is for the kind labels.",
        )
    return Recipe(randomization=randomization, reading=reading)


def randomize(dataset: LocalFile, recipe: Recipe, output: Path, control: sandbox.Control) -> Copy:
    """Write the copy to a new file at `output`."""
    request = RandomizeRequest(dataset=dataset, recipe=recipe, output=output)
    return sandbox.run(
        "genscore.pipeline:randomize", request, Copy, readable=[dataset.path], writable=[output], control=control
    )
