"""Compare a release's surface with today's. Each function lists how a program written for the old one could fail."""

import math
from dataclasses import dataclass, field

_LOWER_LIMITS = ("minLength", "minItems", "minProperties")
_UPPER_LIMITS = ("maxLength", "maxItems", "maxProperties")
_RULES = ("pattern", "format", "multipleOf", "uniqueItems")


def of_arguments(old, new):
    for name, was in old.items():
        if name not in new:
            yield f"{name} is gone"
        elif new[name]["required"] > was["required"]:
            yield f"{name} is now required"
        elif not was["required"]:
            yield from (f"{name} has changed: {fact}" for fact in was if new[name].get(fact) != was[fact])
    old_callables = {_callable(name) for name in old}
    for name in new.keys() - old.keys():
        if new[name]["required"] and _callable(name) in old_callables:
            yield f"{name} is now required"


def of_input(old, new):
    """Of two JSON Schemas for what genscore reads."""
    return _Comparison(old, new).taken("", old, new)


def of_routes(old, new):
    """Of two OpenAPI documents."""
    comparison = _Comparison(old, new)
    for path, methods in old["paths"].items():
        for method, was in methods.items():
            route = f"{method.upper()} {path}"
            now = new["paths"].get(path, {}).get(method)
            if now is None:
                yield f"{route} is gone"
                continue
            if now["operationId"] != was["operationId"]:  # generated clients name their methods after it
                yield f"{route} has a new operationId"
            if now.get("security") and not was.get("security"):
                yield f"{route} now needs a token"
            yield from comparison.taken(route, _request(was), _request(now))
            yield from comparison.given(route, _answers(was), _answers(now))


@dataclass
class _Comparison:
    """Walks two schemas side by side. The documents are where their references lead."""

    old_document: dict
    new_document: dict
    _seen: set = field(default_factory=set)

    def taken(self, name, old, new):
        """An input must go on taking every value that it took, and mean the same when it is left out."""
        if self._is_repeat("taken", old, new):
            return
        if "default" in old and new.get("default") != old["default"]:
            yield f"{name} has a new default"
        if "default" not in old and new.get("default") not in (None, [], {}):
            yield f"{name} has a new default"
        variants = _variants(self.new_document, new)
        for was in _variants(self.old_document, old):
            now = next((variant for variant in variants if _takes_all(was, variant)), None)
            if now is None:
                yield f"{name} takes less"
                continue
            for key in set(now.get("required", ())) - set(was.get("required", ())):
                yield f"{name} {key} is now required"
            yield from self._members(self.taken, name, was, now)

    def given(self, name, old, new):
        """An answer keeps its fields and their types. It may gain fields, and new words such as codes."""
        if self._is_repeat("given", old, new):
            return
        variants = _variants(self.old_document, old)
        for now in _variants(self.new_document, new):
            was = next((variant for variant in variants if _has_type(now, variant)), None)
            if was is None:
                yield f"{name} has a new type"
                continue
            for key in set(was.get("required", ())) - set(now.get("required", ())):
                yield f"{name} {key} may be absent"
            yield from self._members(self.given, name, was, now)

    def _members(self, compare, name, was, now):
        for key, member in was.get("properties", {}).items():
            if key in now.get("properties", {}):
                yield from compare(f"{name} {key}", member, now["properties"][key])
            else:
                yield f"{name} {key} is gone"
        for key in ("items", "additionalProperties"):
            if isinstance(was.get(key), dict) and isinstance(now.get(key), dict):
                yield from compare(f"{name} []", was[key], now[key])
        for position, pair in enumerate(zip(was.get("prefixItems", ()), now.get("prefixItems", ()), strict=False)):
            yield from compare(f"{name} [{position}]", *pair)

    def _is_repeat(self, side, old, new):
        """A schema may contain itself."""
        pair = (side, repr(old), repr(new))
        if "$ref" in pair[1] and pair in self._seen:
            return True
        self._seen.add(pair)
        return False


def _callable(name):
    """The function or the command that an argument belongs to."""
    return name.rpartition(" ")[0]


def _request(operation):
    """All that a route takes, as one schema."""
    parameters = {f"{each['in']} {each['name']}": each for each in operation.get("parameters", ())}
    schemas = {name: parameter["schema"] for name, parameter in parameters.items()}
    return {
        "properties": schemas | _bodies(operation.get("requestBody", {})),
        "required": [name for name, parameter in parameters.items() if parameter["required"]],
    }


def _answers(operation):
    """All that a route gives, as one schema."""
    return {"properties": {code: {"properties": _bodies(answer)} for code, answer in operation["responses"].items()}}


def _bodies(message):
    return {media: content.get("schema", {}) for media, content in message.get("content", {}).items()}


def _variants(document, schema):
    """The alternatives of a schema, with references followed."""
    if "$ref" in schema:
        target = document
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        return _variants(document, target)
    alternatives = schema.get("anyOf") or schema.get("oneOf")
    if not alternatives:
        return [schema]
    return [variant for alternative in alternatives for variant in _variants(document, alternative)]


def _has_type(narrow, wide):
    types = (narrow.get("type"), wide.get("type"))
    return "type" not in wide or types[0] == types[1] or types == ("integer", "number")


def _takes_all(was, now):
    """Whether `now` takes every value that `was` does, apart from their members."""
    (old_low, old_high), (new_low, new_high) = _range(was), _range(now)
    return (
        _has_type(was, now)
        and new_low <= old_low
        and new_high >= old_high
        and all(now.get(limit, 0) <= was.get(limit, 0) for limit in _LOWER_LIMITS)
        and all(now.get(limit, math.inf) >= was.get(limit, math.inf) for limit in _UPPER_LIMITS)
        and all(now[rule] == was.get(rule) for rule in _RULES if rule in now)
        and (now.get("additionalProperties") is not False or was.get("additionalProperties") is False)
        and (_choices(now) is None or (_choices(was) is not None and _choices(was) <= _choices(now)))
    )


def _range(schema):
    """The least and the greatest number allowed."""
    above = math.nextafter(schema.get("exclusiveMinimum", -math.inf), math.inf)
    below = math.nextafter(schema.get("exclusiveMaximum", math.inf), -math.inf)
    return max(above, schema.get("minimum", above)), min(below, schema.get("maximum", below))


def _choices(schema):
    if "const" in schema:
        return {schema["const"]}
    return set(schema["enum"]) if "enum" in schema else None
