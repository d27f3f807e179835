"""Today's public surface, in a form that can be compared with a release's."""

import inspect

import typer

import genscore
from genscore_api.cli import app


def programs():
    """The commands with their flags and arguments, and the Python names with their parameters."""
    commands = typer.main.get_command(app).commands
    flags = [f"genscore {name} {flag}" for name in commands for each in commands[name].params for flag in each.opts]
    parameters = [
        f"genscore.{name}: {parameter.name} {position if parameter.kind < parameter.KEYWORD_ONLY else 'by name'}"
        for name in genscore.__all__
        if inspect.isfunction(function := getattr(genscore, name))
        for position, parameter in enumerate(inspect.signature(function).parameters.values())
    ]
    return sorted([*flags, *parameters, *(f"genscore.{name}" for name in genscore.__all__)])


def breaks(old, new):
    """How a client written against the OpenAPI document `old` could fail against `new`."""
    took, gave = _fields(old)
    takes, gives = _fields(new)
    return [
        *(f"{name} is gone" for name in (took.keys() - takes.keys()) | (gave.keys() - gives.keys())),
        *(f"{name} takes less" for name in took.keys() & takes.keys() if not took[name].kinds <= takes[name].kinds),
        *(f"{name} is now required" for name in takes if _is_newly_required(name, took, takes)),
        *(f"{name} has a new type" for name in gave.keys() & gives.keys() if not gives[name].types <= gave[name].types),
        *(f"{name} may be absent" for name in gave.keys() & gives.keys() if gave[name].required > gives[name].required),
    ]


class _Field:
    def __init__(self, variants, required):
        self.required = required
        self.types = {variant.get("type") for variant in variants}
        # An answer may gain a new code, but a request must go on taking every value that it took.
        self.kinds = self.types | {value for variant in variants for value in variant.get("enum", ())}


def _is_newly_required(name, took, takes):
    parent_was_there = name[:-1] in took
    return takes[name].required and parent_was_there and not (name in took and took[name].required)


def _fields(document):
    """What the routes take and what they give, each by its path from the route down."""
    takes, gives = {}, {}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = (method, path)
            takes[route] = _Field([], required=False)
            for each in operation.get("parameters", ()):
                takes |= _walk(document, (*route, f"{each['in']} {each['name']}"), each["schema"], each["required"])
            for media, content in operation.get("requestBody", {}).get("content", {}).items():
                takes |= _walk(document, (*route, media), content.get("schema", {}), required=False)
            for status, response in operation["responses"].items():
                gives[(*route, status)] = _Field([], required=False)
                for media, content in response.get("content", {}).items():
                    gives |= _walk(document, (*route, status, media), content.get("schema", {}), required=False)
    return takes, gives


def _walk(document, name, schema, required):
    variants = [_resolved(document, variant) for variant in _resolved(document, schema).get("anyOf", [schema])]
    fields = {name: _Field(variants, required)}
    for variant in variants:
        for key, child in variant.get("properties", {}).items():
            fields |= _walk(document, (*name, key), child, key in variant.get("required", ()))
        if "items" in variant:
            fields |= _walk(document, (*name, "[]"), variant["items"], required=False)
    return fields


def _resolved(document, schema):
    return document["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
