"""Read what was typed into the form, and say what is wrong in the form's words, with the fields that it concerns."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from genscore.errors import GenscoreError, NotFoundError, quoted
from genscore.options import parse_options
from genscore_api.routes.evaluations import FORM
from genscore_api.web.fields import items_of
from genscore_schemas.options import LIST_OPTIONS, Options
from genscore_schemas.problem import Problem

_LIMITS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
_NOUNS = {"number": "number", "integer": "whole number", "string": "item"}
# The API's hints for these speak of routes and headers.
_HINTS_BY_STATUS = {
    413: "Use smaller files, or ask whoever runs the service to raise its limit.",
    429: "Try again shortly.",
    503: "Try again shortly.",
}


@dataclass(frozen=True)
class Refusal:
    detail: str
    hint: str
    fields: list[str]
    """The options and files that the user should look at."""
    beside_its_field: bool = False
    """Whether its one field alone is at fault."""


class MistakeError(Exception):
    """What was typed cannot be used."""

    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


def refusal_of(problem: Problem) -> Refusal:
    """For a refusal that came from the files, or from the service."""
    error = GenscoreError.from_problem(problem)  # which blames a file, if an earlier release stored no fields
    if isinstance(error, NotFoundError):  # its detail has only the file's digest
        return Refusal("One of the files is no longer stored.", "Reload the page to see which.", [])
    if problem.status in _HINTS_BY_STATUS:
        return Refusal(problem.detail, _HINTS_BY_STATUS[problem.status], [])
    return Refusal(problem.detail, problem.hint, error.problem.fields)


def typed_options(typed: Mapping[str, object], roles: Collection[str]) -> Options:
    """The options in the form's fields. `roles` are those of the files that come with them."""
    values = {name: items_of(name, str(text)) if name in LIST_OPTIONS else text for name, text in typed.items()}
    for name, value in values.items():
        _check_value(name, value, field=name)
    for name, value in _baseline_values(typed).items():
        _check_value(name, value, field="baseline_options")
    # As JSON, since a list whose only item looks like an array would be taken for that array.
    texts = {name: json.dumps(value) if name in LIST_OPTIONS else value for name, value in values.items()}
    try:
        return parse_options(texts, roles)
    except GenscoreError as error:
        problem = error.problem
    causes = [name for name in texts if _problem_without(name, texts, roles) != problem]
    fields = list(dict.fromkeys([*causes, *problem.fields]))
    raise MistakeError(Refusal(problem.detail, problem.hint, fields, beside_its_field=len(fields) == 1))


def _baseline_values(typed: Mapping[str, object]) -> dict[str, object]:
    """The known options within baseline_options. `parse_options` refuses whatever else is wrong with that field."""
    with suppress(ValueError, RecursionError, AttributeError):
        given = json.loads(str(typed.get("baseline_options")))
        return {
            name: items_of(name, str(value)) if name in LIST_OPTIONS and not isinstance(value, list) else value
            for name, value in given.items()
        }
    return {}


def _check_value(name: str, value: object, field: str) -> None:
    """Refuse a value that the option can never take, whatever the others are."""
    if name not in FORM.options or name == "baseline_options":
        return
    try:
        Options.model_validate({name: value})
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:  # it needs another option
            return
        schema, wrong = FORM.options[name], first["input"]
        shown = ", ".join(map(str, wrong)) if isinstance(wrong, list) else wrong
        hint = "Write a share as a fraction: 15% is 0.15." if schema.get("exclusiveMaximum") == 1 else ""
        detail = f"{name} takes {_in_words(schema)}, not {quoted(shown)}."
        raise MistakeError(Refusal(detail, hint, [field], beside_its_field=True)) from None


def _in_words(schema: Mapping[str, Any]) -> str:
    """What a JSON Schema allows, such as "a number that is above 0 and below 1"."""
    kind = schema["type"]
    if "enum" in schema:
        return " or ".join(schema["enum"])
    if kind == "boolean":
        return "true or false"
    if kind == "string":
        return f"text{_length(schema)}"
    if kind == "array":
        item = schema["items"]
        return f"{_count(schema)}{_NOUNS[item['type']]}s{_length(item)}{_range(item, 'are')}"
    return f"a {_NOUNS[kind]}{_range(schema, 'is')}"


def _count(schema: Mapping[str, Any]) -> str:
    least, most = schema.get("minItems", 1), schema.get("maxItems")
    if most is None:
        return f"{least} or more "
    return f"{most} " if least == most else f"{least} to {most} "


def _length(schema: Mapping[str, Any]) -> str:
    return f" of at most {schema['maxLength']} characters" if "maxLength" in schema else ""


def _range(schema: Mapping[str, Any], verb: str) -> str:
    limits = [f"{words} {schema[key]:,.0f}" for key, words in _LIMITS.items() if key in schema]
    return f" that {verb} {' and '.join(limits)}" if limits else ""


def _problem_without(name: str, values: Mapping[str, object], roles: Collection[str]) -> Problem | None:
    try:
        parse_options({other: value for other, value in values.items() if other != name}, roles)
    except GenscoreError as error:
        return error.problem
    return None
