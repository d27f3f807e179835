"""The evaluation form's fields, derived from the API's own form and filled in from an earlier job."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from genscore.files import File, model_digest
from genscore.options import LIST_OPTIONS
from genscore.storage.jobs import Job
from genscore.wording import counted
from genscore_api.routes.evaluations import FORM
from genscore_schemas.options import GATE_OPTIONS

_COMMON = ("max_error", "label", "name")
_GROUPS = {
    "Gate": (*GATE_OPTIONS, "method", "planned_uses", "confidence"),
    "Images": ("divide_by", "mean", "std", "resize", "crop"),
}
_EVERY_OTHER = "Data and model"
_EXAMPLES = {"max_error": "such as 0.15", "min_accuracy": "such as 0.85"}
_GRAPH_SUFFIX = ".onnx"


@dataclass(frozen=True)
class OptionField:
    name: str
    description: str
    placeholder: str
    choices: list[str]
    is_list: bool
    text: str


@dataclass(frozen=True)
class Fields:
    stored: dict[str, list[dict[str, object]]]
    """By role, the files that the service holds already, in the shape in which the script keeps a chosen file."""
    common: list[OptionField]
    groups: dict[str, list[OptionField]]


def form_fields(earlier: Job | None = None) -> Fields:
    values, files = (earlier.options, earlier.files) if earlier else ({}, {})
    rest = {name: _option(name, schema, values.get(name)) for name, schema in FORM.options.items()}
    common = [rest.pop(name) for name in _COMMON]
    groups = {title: [rest.pop(name) for name in names if name in rest] for title, names in _GROUPS.items()}
    return Fields(
        stored={role: _stored(group) for role, group in files.items()},
        common=common,
        groups={_EVERY_OTHER: list(rest.values()), **groups},
    )


def title_of(job: Job) -> str:
    """The job's name; without one, its files' names."""
    return job.options.get("name") or f"{_name_of(job.files['model'])} on {_name_of(job.files['holdout'])}"


def _option(name: str, schema: dict[str, Any], value: object) -> OptionField:
    is_list = name in LIST_OPTIONS
    placeholder = "separated by commas" if is_list else _EXAMPLES.get(name, str(schema.get("default", "")))
    description = schema["description"].removeprefix("Gate: ")
    description = schema["description"] if name in _COMMON else description[0].upper() + description[1:]
    return OptionField(name, description, placeholder, schema.get("enum", []), is_list, _as_typed(value))


def _as_typed(value: object) -> str:
    """The text that the script reads back as this value."""
    if not isinstance(value, list):
        return "" if value is None else str(value)
    items = [str(item) for item in value]
    plain = all(item and item == item.strip() and item.isprintable() and not set(item) & set(",[") for item in items)
    return ", ".join(items) if plain else json.dumps(items)


def _stored(files: Sequence[File]) -> list[dict[str, object]]:
    return [{"name": _name_of(files), "size": sum(file.bytes for file in files), "digest": model_digest(files)}]


def _name_of(files: Sequence[File]) -> str:
    graph = next((file for file in files if file.name.lower().endswith(_GRAPH_SUFFIX)), files[0])
    return f"{graph.name} and {counted(len(files) - 1, 'weight file')}" if files[1:] else graph.name
