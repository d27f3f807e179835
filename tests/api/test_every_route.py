"""Walk every route and page with each role, with another project's token, and with none."""

import pytest

from genscore_api import web
from tests.support.samples import sign_of, table
from tests.support.service import OPERATOR, OPERATOR_SECRET, Service, digest_of

ROLES = ["reader", "writer", "admin", "operator"]
HOLDOUT, NAME = table(20, start=777), "a name that only fraud knows"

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
    "reader": [
        "GET /v1/evaluations",
        "GET /v1/evaluations/{id}",
        "GET /v1/evaluations/{id}/report.html",
        "GET /v1/evaluations/{id}/report.md",
        "GET /v1/evaluations/{id}/report.xml",
        "GET /v1/evaluations/{id}/predictions.csv",
        "GET /v1/evaluations/{id}/predictions.parquet",
        "GET /v1/files",
        "HEAD /v1/files/{digest}",
        "GET /v1/holdouts/{digest}/ranking",
        "GET /v1/holdouts/{digest}/ranking.html",
        "POST /v1/cross-validation",
        "GET /v1/bounds",
        "GET /v1/sample-size",
        "GET /",
        "GET /evaluations",
        "GET /evaluations/{id}",
        "GET /evaluations/{id}/again",
        "GET /history",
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
        "POST /evaluations",
    ],
    "admin": [
        "GET /v1/audit",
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
    """The id of an evaluation whose holdout is stored. It is made again after a route has deleted it."""
    headers = callers["admin"] | {"Idempotency-Key": "walk"}
    return service.evaluation(headers=headers, model=sign_of(0), holdout=HOLDOUT, name=NAME)["id"]


def send(service, route, identifier, headers):
    method, path = route.split()
    address = path.format(id=identifier, digest=digest_of(HOLDOUT))
    body = {"evaluations": [identifier, identifier]} if path == "/v1/cross-validation" else None
    query = {"name": NAME} if path == "/history" else None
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
        if route == "DELETE /v1/files/{digest}":
            guarded.http.post("/v1/files", content=HOLDOUT, headers=callers["admin"])
        allowed = ROLES.index(role) >= ROLES.index(least)
        # Most of these requests have no body or query, so one that is let in may still be a 422.
        assert status in ((200, 204, 303, 422) if allowed else (403,)), role


@pytest.mark.parametrize(("route", "least"), GUARDED)
def test_a_route_shows_and_changes_nothing_for_another_project_or_without_a_token(guarded, callers, route, least):
    identifier = evaluation_of_fraud(guarded, callers)
    names_something = "{" in route or route == "POST /v1/cross-validation"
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
