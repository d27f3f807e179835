"""Turn what a client typed into the recipe of a randomized copy."""

from collections.abc import Mapping

from pydantic import ValidationError

from genscore.contract.requests import Recipe
from genscore.errors import GenscoreError, blamed, invalid_value
from genscore.options import parse_options
from genscore_schemas.options import COPY_OPTIONS
from genscore_schemas.randomization import Randomization


def parse_recipe(values: Mapping[str, object]) -> Recipe:
    options = parse_options({name: value for name, value in values.items() if name in COPY_OPTIONS})
    try:
        randomization = Randomization.model_validate({n: v for n, v in values.items() if n not in COPY_OPTIONS})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        hint = f"Correct {name}. {Randomization.model_fields[name].description}"
        raise invalid_value(name, first, hint) from None
    if randomization.kind != "labels" and randomization.share != 1:
        raise GenscoreError(
            "invalid_request",
            f"share is {randomization.share:g}, but {randomization.kind} changes every row.",
            f"Leave {blamed('share')} out: it is for the kind labels.",
        )
    return Recipe(randomization=randomization, reading=options)
