"""Turn what a client typed into `Options`, refusing every mistake that could turn into a pass."""

import json
from collections import Counter
from collections.abc import Collection, Mapping
from typing import get_args, get_origin

from pydantic import ValidationError

from genscore.errors import GenscoreError, invalid_value, quoted, reason_of, suggestion
from genscore_schemas.options import GATE_OPTIONS, Options

LIST_OPTIONS = frozenset(
    name
    for name, field in Options.model_fields.items()
    if list in map(get_origin, (field.annotation, *get_args(field.annotation)))
)
_FRACTIONS = {"confidence", *GATE_OPTIONS} - {"min_g", "max_mec"}
_MAY_BE_EMPTY = ("name", "tags")
_FILE_NEEDED_BY = {"max_gap": "train", "max_overlap": "train", "max_error_increase": "baseline"}


def parse_options(values: Mapping[str, object], files: Collection[str] = ()) -> Options:
    """Check `values` against each other and against `files`, the roles of the files that came with them.

    A list option may be a list, a single value, or the text of a JSON array.
    """
    for name, value in values.items():
        _refuse_unknown_or_empty(name, value)
    try:
        options = Options.model_validate({name: _listed(name, value) for name, value in values.items()})
    except ValidationError as error:
        raise _refusal(error) from None
    if options.task == "regression" and options.tolerance is None:
        raise tolerance_required("The task is regression.")
    for name, role in _FILE_NEEDED_BY.items():
        if name in options.gate_limits and role not in files:
            raise GenscoreError(
                "invalid_request", f"{name} needs the {role} file, which was not sent.", f"Send {role} too."
            )
    return options


def json_options(document: str | bytes, subject: str, hint: str) -> dict[str, object]:
    """The values in a JSON document of options, not yet checked. A refusal calls the document `subject`."""
    try:
        values = json.loads(document, object_pairs_hook=_without_repeats)
        json.dumps(values, ensure_ascii=False).encode()  # an escape can spell half a character, which cannot be stored
    except (ValueError, RecursionError) as error:
        raise GenscoreError("invalid_request", f"{subject} cannot be read as JSON: {error}.", hint) from None
    if not isinstance(values, dict):
        raise GenscoreError("invalid_request", f"{subject} is not a JSON object.", hint)
    return values


def tolerance_required(reason: str) -> GenscoreError:
    return GenscoreError(
        "tolerance_required",
        f"{reason} A regression row counts as correct only within a tolerance, and none was given.",
        "Set tolerance to the largest error that you would accept, in the label's unit.",
    )


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """The parser would keep the last value, and so could loosen a gate."""
    for name, times in Counter(name for name, _ in pairs).items():
        if times > 1:
            raise ValueError(f"it gives {quoted(name)} {times} times")
    return dict(pairs)


def _refuse_unknown_or_empty(name: str, value: object) -> None:
    if name not in Options.model_fields:
        raise GenscoreError(
            "invalid_request",
            f"There is no option {quoted(name)}.",
            suggestion(name.lower(), Options.model_fields) or f"The options are {', '.join(Options.model_fields)}.",
        )
    if name not in _MAY_BE_EMPTY and (value is None or (isinstance(value, str) and not value.strip())):
        raise GenscoreError(
            "invalid_request", f"{name} is empty.", "Give it a value or leave it out. Is a CI variable unset?"
        )
    if isinstance(value, bool):
        raise GenscoreError("invalid_request", f"{name} is {value}, but no option is a switch.", _hint(name))


def _listed(name: str, value: object) -> object:
    if name not in LIST_OPTIONS:
        return value
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    if isinstance(value, str):
        return _json_array(value) if value else []
    return [value] if isinstance(value, int | float) else value


def _json_array(text: str) -> list[object]:
    """The items of a JSON array; any other text, such as the column name `[kg]`, is one item."""
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return [text]
    return parsed if isinstance(parsed, list) else [text]


def _refusal(error: ValidationError) -> GenscoreError:
    first = error.errors()[0]
    if not first["loc"]:
        detail = f"The options do not fit together: {reason_of(first)}."
        return GenscoreError("invalid_request", detail, "Correct one of them.")
    name = str(first["loc"][0])
    advice = ""
    if name in LIST_OPTIONS:
        advice = " Repeat the field for each item, or send a JSON array."
    elif name in _FRACTIONS:
        advice = " Write a share as a fraction: 15% is 0.15."
    return invalid_value(name, first, _hint(name) + advice)


def _hint(name: str) -> str:
    return f"Correct {name}. {Options.model_fields[name].description}"
