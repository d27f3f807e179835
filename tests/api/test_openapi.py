import re
from pathlib import Path

from genscore_schemas.evaluation import Evaluation
from genscore_schemas.options import Options
from genscore_schemas.problem import Problem

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "api.md"


def test_the_form_offers_every_option(service):
    operation = service.http.get("/openapi.json").json()["paths"]["/v1/gate"]["post"]
    fields = operation["requestBody"]["content"]["multipart/form-data"]["schema"]["properties"]
    assert fields.keys() >= {"model", "holdout", "options", *Options.model_fields}
    assert (fields["max_error"]["type"], fields["confidence"]["default"]) == ("number", 0.95)
    assert list(operation["responses"]["412"]["content"]) == ["application/problem+json"]


def test_every_reference_leads_to_a_schema(service):
    document = service.http.get("/openapi.json")
    known = {f"#/components/schemas/{name}" for name in document.json()["components"]["schemas"]}
    assert set(re.findall(r'"\$ref":\s*"(.*?)"', document.text)) - known == set()


def test_the_examples_fit_their_schemas(service):
    responses = service.http.get("/openapi.json").json()["paths"]["/v1/gate"]["post"]["responses"]
    passed = Evaluation.model_validate(responses["200"]["content"]["application/json"]["example"])
    refused = Problem.model_validate(responses["422"]["content"]["application/problem+json"]["example"])
    assert (passed.report.gate.verdict, refused.status) == ("pass", 422)


def test_the_manual_has_every_route(service):
    documented = set(re.findall(r"`([A-Z]+ /[^`?]*)", MANUAL.read_text()))
    paths = service.http.get("/openapi.json").json()["paths"]
    assert {f"{method.upper()} {path}" for path in paths for method in paths[path]} - documented == set()
