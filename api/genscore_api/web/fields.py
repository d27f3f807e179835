"""The form's fields, which derive from the API's options, and how a value is typed into one."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_args

from genscore.wording import capitalized
from genscore_api.routes.evaluations import FORM
from genscore_schemas.options import LIST_OPTIONS, OPTIONS, Section

_COMMON = ("require", "max_error", "label", "name")
_EXAMPLES = {
    "require": "one condition on each line, such as accuracy>=0.85",
    "max_error": "such as 0.15",
    "min_accuracy": "such as 0.85",
    "baseline_options": 'such as {"features": ["age"]}',
}
# A class's name within a condition may hold a comma.
_ONE_ITEM_PER_LINE = ("require",)
_SWITCH = {"true": "yes", "false": "no"}


@dataclass(frozen=True)
class Field:
    name: str
    description: str
    placeholder: str
    choices: dict[str, str]
    """Each value with its label; empty for a field that takes any text."""
    has_lines: bool
    text: str


@dataclass(frozen=True)
class Fields:
    common: list[Field]
    groups: dict[str, list[Field]]
    """The rest by title, folded away until they are needed."""


def form_fields(values: Mapping[str, object]) -> Fields:
    """A field for every option, filled in with `values`."""
    rest = {name: _field(name, schema, values.get(name)) for name, schema in FORM.options.items()}
    common = [rest.pop(name) for name in _COMMON]
    groups = {title: [rest[name] for name in rest if OPTIONS[name].section == title] for title in get_args(Section)}
    return Fields(common, groups)


def items_of(name: str, text: str) -> list[object]:
    """What is typed into a list's field: a JSON array, or else items between commas or on lines."""
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        if isinstance(parsed, list):
            return parsed
    separator = "\n" if name in _ONE_ITEM_PER_LINE else ","
    return [item.strip() for item in text.split(separator) if item.strip()]


def _field(name: str, schema: Mapping[str, Any], value: object) -> Field:
    description = schema["description"]
    if name not in _COMMON:  # the title of its group says so
        description = capitalized(description.removeprefix("Gate: "))
    choices = _SWITCH if schema["type"] == "boolean" else {choice: choice for choice in schema.get("enum", ())}
    default = _as_typed(name, schema.get("default"))
    placeholder = "separated by commas" if name in LIST_OPTIONS else choices.get(default, default)
    return Field(
        name=name,
        description=description,
        placeholder=_EXAMPLES.get(name, placeholder),
        choices=choices,
        has_lines=name in _ONE_ITEM_PER_LINE,
        text=_as_typed(name, value),
    )


def _as_typed(name: str, value: object) -> str:
    """The text that is read back as this value."""
    if value is None:
        return ""
    if isinstance(value, bool | dict):
        return json.dumps(value)
    if not isinstance(value, list):
        return str(value)
    items = [str(item) for item in value]
    plain = ("\n" if name in _ONE_ITEM_PER_LINE else ", ").join(items)
    if items_of(name, plain) == items and all(map(str.isprintable, items)):
        return plain
    return json.dumps(items)
