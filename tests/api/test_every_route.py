"""Walk every route and page with each role, with another project's token, and with none."""

import pytest

from genscore_api import web
from tests.support.cells import MARKER, SCENARIOS
from tests.support.samples import sign_of, table
from tests.support.service import OPERATOR, OPERATOR_SECRET, Service, digest_of, located
from tests.support.team import Team

ROLES = ["submitter", "reader", "writer", "admin", "operator"]
HOLDOUT, NAME = table(200, start=777), "a name that only fraud knows"
POLICYS_GATE = "POST /v1/policies/{name}/gate"

# A new route fails the walk until it has its line here.
LEAST_ROLE = {
    None: [
        "GET /healthz",
        "GET /readyz",
        "GET /metrics",
        "POST /v1/hooks/mlflow",
        "GET /sign-in",
        "POST /sign-in",
        "POST /sign-out",
    ],
    "submitter": [
        "GET /v1/evaluations",
        "GET /v1/evaluations/{id}",
        "GET /v1/evaluations/{id}/report.html",
        "GET /v1/evaluations/{id}/report.md",
        "GET /v1/evaluations/{id}/report.xml",
        "GET /v1/evaluations/{id}/attestation",
        "GET /v1/policies",
        "GET /v1/policies/{name}",
        "GET /v1/policies/{name}/attestation",
        "GET /v1/signing-key",
        POLICYS_GATE,
        "GET /",
        "GET /evaluations",
        "GET /evaluations/{id}",
        "GET /history",
        "GET /policies",
        "GET /policies/{name}",
    ],
    "reader": [
        "GET /v1/evaluations/{id}/predictions.csv",
        "GET /v1/evaluations/{id}/predictions.parquet",
        "GET /v1/files",
        "HEAD /v1/files/{digest}",
        "GET /v1/holdouts/{digest}/ranking",
        "GET /v1/holdouts/{digest}/ranking.html",
        "POST /v1/cross-validation",
        "GET /v1/bounds",
        "GET /v1/sample-size",
        "GET /evaluations/{id}/again",
        "GET /holdouts/{digest}/ranking",
    ],
    "writer": [
        "POST /v1/evaluations",
        "POST /v1/gate",
        "POST /v1/capacity",
        "POST /v1/randomizations",
        "POST /v1/files",
        "POST /example",
        "POST /check",
        "POST /sent",
        "POST /evaluations",
    ],
    "admin": [
        "GET /v1/audit",
        "PUT /v1/policies/{name}",
        "POST /v1/policies/{name}/champion",
        "POST /v1/evaluations/{id}/waiver",
        "POST /v1/evaluations/{id}/revocation",
        "DELETE /v1/policies/{name}",
        "DELETE /v1/evaluations/{id}",
        "DELETE /v1/files/{digest}",
        "GET /evaluations/{id}/delete",
        "POST /evaluations/{id}/delete",
    ],
    "operator": ["GET /v1/tokens", "POST /v1/tokens", "DELETE /v1/tokens/{id}", "GET /project", "POST /project"],
}
GUARDED = [(route, role) for role in ROLES for route in LEAST_ROLE[role]]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("walk"), tokens=OPERATOR_SECRET) as running:
        yield running


@pytest.fixture(scope="module")
def callers(guarded):
    named = {role: guarded.token("fraud", role) for role in ROLES[:-1]}
    revoked = guarded.token("fraud", "admin")
    newest = guarded.http.get("/v1/tokens", headers=OPERATOR).json()["items"][0]
    guarded.http.delete(f"/v1/tokens/{newest['id']}", headers=OPERATOR)
    operator = OPERATOR | {"Genscore-Project": "fraud"}
    return {**named, "operator": operator, "outsider": guarded.token("ads", "admin"), "revoked": revoked, "nobody": {}}


def evaluation_of_fraud(service, callers):
    """The id of a pass under a policy. Both are made again after a route has deleted them."""
    policy = {"holdout": ("upload", HOLDOUT), "max_error": (None, "0.1")}
    service.http.put("/v1/policies/fraud", files=policy, headers=callers["admin"]).raise_for_status()
    headers = callers["admin"] | {"Idempotency-Key": "walk"}
    return located(service.post("/v1/policies/fraud/gate", headers, model=sign_of(0), name=NAME).raise_for_status())


def send(service, route, identifier, headers, holdout=HOLDOUT):
    method, path = route.split()
    address = path.format(id=identifier, digest=digest_of(holdout), name="fraud")
    body = {
        "cross-validation": {"evaluations": [identifier, identifier]},
        "champion": {"evaluation": identifier},
        "waiver": {"reason": "A walk."},
    }.get(path.rpartition("/")[2])
    query = {"/history": {"name": NAME}, "/v1/policies/{name}/attestation": {"model": digest_of(sign_of(0))}}.get(path)
    return service.http.request(method, address, headers=headers, json=body, params=query)


def routes_of(router):
    """Newer versions of FastAPI keep an included router whole."""
    for route in router.routes:
        if hasattr(route, "original_router"):
            yield from routes_of(route.original_router)
        else:
            yield from (f"{method} {route.path}" for method in route.methods)


def test_the_walk_knows_every_route_and_page(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    routes.update(routes_of(web.router))
    assert routes == {route for group in LEAST_ROLE.values() for route in group}


@pytest.mark.parametrize(("route", "least"), GUARDED)
def test_a_route_takes_its_role_and_those_above(guarded, callers, route, least):
    for role in ROLES:
        identifier = evaluation_of_fraud(guarded, callers)
        if route == "DELETE /v1/tokens/{id}":
            wanted = {"name": "brief", "project": "fraud", "role": "reader"}
            identifier = guarded.http.post("/v1/tokens", json=wanted, headers=OPERATOR).json()["id"]
        status = send(guarded, route, identifier, callers[role]).status_code
        allowed = ROLES.index(role) >= ROLES.index(least) and (route, role) != (POLICYS_GATE, "reader")
        # Most of these requests have no body or query, so one that is let in may still be refused.
        assert status in ((200, 204, 303, 409, 422) if allowed else (403,)), role


@pytest.mark.parametrize(("route", "least"), GUARDED)
def test_a_route_shows_and_changes_nothing_for_another_project_or_without_a_token(guarded, callers, route, least):
    identifier = evaluation_of_fraud(guarded, callers)
    lacks_its_body = route in (POLICYS_GATE, "PUT /v1/policies/{name}", "POST /v1/evaluations/{id}/revocation")
    names_something = ("{" in route and not lacks_its_body) or route == "POST /v1/cross-validation"
    outsider = send(guarded, route, identifier, callers["outsider"])
    if least == "operator":
        assert outsider.status_code == 403
    elif names_something:
        assert outsider.status_code == 404
    else:
        assert not any(secret in outsider.text for secret in (identifier, digest_of(HOLDOUT)))

    for caller in ("revoked", "nobody"):
        response = send(guarded, route, identifier, callers[caller])
        is_page = route.startswith("GET") and "/v1/" not in route
        assert 'name="token"' in response.text if is_page else response.status_code == 401
    assert evaluation_of_fraud(guarded, callers) == identifier
    assert guarded.http.head(f"/v1/files/{digest_of(HOLDOUT)}", headers=callers["reader"]).status_code == 200


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_no_route_shows_a_submitter_a_cell(guarded, scenario):
    policy, pipeline = SCENARIOS[scenario]
    team = Team(guarded, scenario.replace(" ", "-"))
    team.store(**policy)
    answer = team.gate(**pipeline, name=NAME)
    identifier = located(answer)
    assert MARKER in team.get(f"/v1/evaluations/{identifier}").text, "an admin does see it"
    for route, _ in GUARDED:
        assert MARKER not in answer.text + send(guarded, route, identifier, team.ci, policy["holdout"]).text, route


def test_a_submitter_knows_of_no_evaluation_outside_a_policy(guarded, callers):
    identifier = guarded.evaluation(headers=callers["writer"], model=sign_of(0), holdout=HOLDOUT, name=NAME)["id"]
    for route in LEAST_ROLE["submitter"]:
        response = send(guarded, route, identifier, callers["submitter"])
        assert response.status_code == 404 if "{id}" in route else identifier not in response.text, route


@pytest.mark.parametrize("ending", ["%0A", "/", "%0A/x"])
def test_no_spelling_of_an_admins_route_opens_it_to_a_writer(guarded, callers, ending):
    identifier = evaluation_of_fraud(guarded, callers)
    for route in LEAST_ROLE["admin"]:
        assert send(guarded, route + ending, identifier, callers["writer"]).status_code in (403, 404), route
