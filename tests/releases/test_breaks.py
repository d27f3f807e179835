"""The comparison with a release notices each kind of break, and lets additions through."""

import copy

import pytest

from tests.releases import breaks
from tests.releases.test_promises import RELEASES, recorded


def found(name, compare, change):
    old = recorded(RELEASES[0], name)
    new = copy.deepcopy(old)
    change(new)
    return "\n".join(compare(old, new))


def form(api):
    return api["paths"]["/v1/gate"]["post"]["requestBody"]["content"]["multipart/form-data"]["schema"]


def option(api, name):
    return form(api)["properties"][name]


def holdout(api):
    return api["components"]["schemas"]["Holdout"]


def listing(api):
    return api["paths"]["/v1/evaluations"]["get"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda api: api["paths"].pop("/v1/bounds"), "/v1/bounds is gone"),
        (lambda api: listing(api).update(operationId="other"), "new operationId"),
        (lambda api: listing(api)["parameters"].pop(), "is gone"),
        (lambda api: listing(api)["parameters"][0].update(required=True), "is now required"),
        (lambda api: api["paths"]["/healthz"]["get"].update(security=[{"token": []}]), "needs a token"),
        (lambda api: holdout(api)["properties"].pop("uses"), "uses is gone"),
        (lambda api: holdout(api)["properties"]["rows"].update(type="string"), "rows has a new type"),
        (
            lambda api: holdout(api)["properties"]["rows"].update(anyOf=[{"type": "integer"}, {"type": "null"}]),
            "rows has a new type",
        ),
        (lambda api: holdout(api)["required"].remove("rows"), "rows may be absent"),
        (lambda api: form(api)["required"].append("label"), "label is now required"),
        (lambda api: option(api, "method")["enum"].remove("exact"), "method takes less"),
        (lambda api: option(api, "confidence").update(default=0.5), "confidence has a new default"),
        (lambda api: option(api, "max_error").update(default=0.5), "max_error has a new default"),
        (lambda api: option(api, "confidence").update(exclusiveMinimum=0.5), "confidence takes less"),
        (lambda api: option(api, "confidence").update(type="integer"), "confidence takes less"),
        (lambda api: option(api, "top_k").update(maximum=2), "top_k takes less"),
        (lambda api: option(api, "name").update(maxLength=20), "name takes less"),
        (lambda api: option(api, "name").update(pattern="^[a-z]*$"), "name takes less"),
        (lambda api: option(api, "name").update(enum=["a"]), "name takes less"),
        (lambda api: option(api, "features").update(minItems=2), "features takes less"),
        (lambda api: option(api, "features")["items"].update(maxLength=5), "features [] takes less"),
    ],
)
def test_a_broken_route_is_noticed(change, words):
    assert words in found("openapi", breaks.of_routes, change)


@pytest.mark.parametrize(
    "change",
    [
        lambda api: form(api)["properties"].update(new={"type": "integer", "default": 1}),
        lambda api: option(api, "method")["enum"].append("new"),
        lambda api: option(api, "name").update(maxLength=10_000),
        lambda api: option(api, "top_k").update(type="number"),
        lambda api: holdout(api)["properties"].update(new={"type": "string"}),
    ],
)
def test_an_addition_to_a_route_is_no_break(change):
    assert found("openapi", breaks.of_routes, change) == ""


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda given: given.pop("genscore.evaluate: top_k"), "top_k is gone"),
        (lambda given: given["genscore.capacity: tree_rule"].update(default="depth"), "has changed: default"),
        (lambda given: given["genscore.evaluate: train"].update(required=True), "train is now required"),
        (lambda given: given.update({"genscore.capacity: new": {"required": True}}), "new is now required"),
        (lambda given: given["genscore serve --port"].update(default=1), "has changed: default"),
        (lambda given: given["genscore evaluate --token"].update(variable="OTHER"), "has changed: variable"),
        (lambda given: given["genscore evaluate --tags"].update(repeatable=False), "has changed: repeatable"),
    ],
)
def test_a_broken_flag_or_keyword_is_noticed(change, words):
    assert words in found("arguments", breaks.of_arguments, change)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("settings", lambda schema: schema["properties"].pop("GENSCORE_SLOTS"), "GENSCORE_SLOTS is gone"),
        ("settings", lambda schema: schema["properties"]["GENSCORE_MAX_QUEUED"].update(default=5), "new default"),
        ("settings", lambda schema: schema["properties"]["GENSCORE_SLOTS"].update(minimum=1), "takes less"),
        ("models", lambda schema: schema["properties"].pop("genscore_schemas.report.Report"), "Report is gone"),
        ("models", lambda schema: schema["$defs"]["Report"]["required"].append("new"), "new is now required"),
        ("models", lambda schema: schema["$defs"]["Report"].update(additionalProperties=False), "takes less"),
    ],
)
def test_a_broken_setting_or_schema_is_noticed(name, change, words):
    assert words in found(name, breaks.of_input, change)
