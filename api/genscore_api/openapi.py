"""The OpenAPI document, where FastAPI cannot derive it: forms that we stream ourselves, problems and tokens."""

import json
from collections.abc import Collection
from importlib.resources import files
from typing import Any

from fastapi import FastAPI

from genscore.files import MODEL_ROLES
from genscore_api import problems
from genscore_api.access import PROJECT_HEADER, allowed_roles
from genscore_api.uploads.forms import JSON_PART, Form
from genscore_schemas.base import Schema
from genscore_schemas.options import LIST_OPTIONS
from genscore_schemas.teams import PROJECT_NAME

Json = dict[str, Any]
BINARY = {"type": "string", "format": "binary"}
_JSON_TEXT = {"type": "string", "contentMediaType": "application/json"}
_PROJECT_PARAMETER = {
    "name": PROJECT_HEADER,
    "in": "header",
    "required": False,
    "description": "For an operator: the project to act in, if not `default`.",
    "schema": {"type": "string", "pattern": f"^{PROJECT_NAME.pattern}$"},
}


def option_schemas(options: type[Schema], only: Collection[str] | None = None) -> dict[str, Json]:
    """Each field as a form's option, where leaving it out takes the place of null."""
    schemas = {}
    for name, schema in options.model_json_schema()["properties"].items():
        if only is None or name in only:
            (kind,) = (choice for choice in schema.pop("anyOf", [{}]) if choice.get("type") != "null")
            if kind.get("type") == "object":
                kind = _JSON_TEXT
            schemas[name] = {key: value for key, value in (kind | schema).items() if value not in (None, [])}
    return schemas


def form_body(form: Form) -> Json:
    """A route's `openapi_extra`."""
    properties: dict[str, Json] = {
        role: ({"type": "array", "items": BINARY, "minItems": 1} if role in MODEL_ROLES else BINARY)
        | {"description": text}
        for role, text in form.files.items()
    }
    if form.options:
        properties[JSON_PART] = {
            **_JSON_TEXT,
            "description": 'Any of the options below as one JSON object, such as `{"confidence": 0.99}`. A field wins.',
        }
    schema = {
        "type": "object",
        "properties": properties | dict(form.options),
        "required": list(form.required),
        "additionalProperties": False,
    }
    # Without this, clients join a list's items with commas instead of repeating the field.
    encoding = {name: {"style": "form", "explode": True} for name in form.options if name in LIST_OPTIONS}
    content = {"multipart/form-data": {"schema": schema, "encoding": encoding}}
    return {"requestBody": {"required": True, "content": content}}


def json_body(schema: type[Schema]) -> Json:
    """The `openapi_extra` of a route that reads JSON."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema.model_json_schema()}}}}


def complete(app: FastAPI) -> None:
    """Have the app add tokens, examples and the problems' media type to the document that it derives."""
    derive = app.openapi
    app.openapi = lambda: app.openapi_schema or _completed(derive())  # type: ignore[method-assign]


def _completed(document: Json) -> Json:
    examples = json.loads(files(__package__).joinpath("openapi_examples.json").read_bytes())
    document["components"]["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer", "description": "A project's token, or one of GENSCORE_TOKENS."}
    }
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if path.startswith("/v1/") and "security" not in operation:
                operation["security"] = [{"token": []}, {}]
                roles = ", ".join(f"`{role}`" for role in allowed_roles(method.upper(), path))
                operation["description"] += f"\n\nThe roles that may call it: {roles}."
                operation.setdefault("parameters", []).append(_PROJECT_PARAMETER)
            for status, response in operation["responses"].items():
                if method == "head":
                    response.pop("content", None)
                elif "content" in response:
                    response["content"] = _content(status, response["content"], examples)
    return document


def _content(status: str, derived: Json, examples: Json) -> Json:
    if status >= "400":
        derived = {problems.MEDIA_TYPE: next(iter(derived.values()))}
    for media in derived.values():
        name = media.get("schema", {}).get("$ref", "").rpartition("/")[2]
        if name in examples and status in ("200", "201", "422"):
            media["example"] = examples[name]
    return derived
