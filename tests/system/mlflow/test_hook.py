"""Deliveries made by hand: forged, stale, repeated and malformed."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from genscore.errors import GenscoreError
from genscore.settings import load_settings
from tests.support.mlflow import SECRET, Model, created, signed
from tests.support.samples import sign_of
from tests.support.service import Service, eventually, refusal

HOOK = "/v1/hooks/mlflow"


def deliver(service, body, headers=None):
    return service.http.post(HOOK, content=body, headers=signed(body) if headers is None else headers)


def without(header):
    return lambda body: {name: value for name, value in signed(body).items() if name != header}


@pytest.mark.parametrize(
    "headers",
    [
        pytest.param(lambda body: signed(body, secret="a guess"), id="wrong secret"),
        pytest.param(lambda body: signed(body + b" "), id="another body"),
        pytest.param(lambda body: signed(body) | {"X-MLflow-Delivery-Id": "other"}, id="another id"),
        pytest.param(lambda body: signed(body) | {"X-MLflow-Signature": "v1,é".encode()}, id="not ASCII"),
        pytest.param(lambda body: signed(body, age=310), id="stale"),
        pytest.param(lambda body: signed(body, age=-310), id="from the future"),
        pytest.param(
            lambda body: signed(body, age=310) | {"X-MLflow-Timestamp": signed(body)["X-MLflow-Timestamp"]},
            id="stale, with a new timestamp",
        ),
        *(
            pytest.param(lambda body, text=text: signed(body) | {"X-MLflow-Timestamp": text}, id=repr(text[:5]))
            for text in (b"nan", b"\xb2", b"9" * 5000)
        ),
        *(pytest.param(without(header), id=f"no {header}") for header in signed(b"")),
    ],
)
def test_a_delivery_that_is_not_fresh_from_mlflow_is_refused(hooked, headers):
    body = created("forged")
    refusal(deliver(hooked, body, headers(body)), "unauthorized", 401)
    assert not hooked.logged("Delivery accepted", model="forged")


def test_a_delivery_goes_on_with_the_evaluation_that_was_accepted_under_its_key(mlflow, hooked, policy, holdout, good):
    """As after a crash just past the submission, when the options would now come out differently."""
    model = Model(mlflow, **policy)
    body = created(model.name, model.register(good))
    headers = signed(body)
    key = {"Idempotency-Key": hashlib.sha256(f"1 {headers['X-MLflow-Delivery-Id']}".encode()).hexdigest()}
    accepted = hooked.post("/v1/evaluations", key, model=sign_of(0), holdout=holdout, max_error=0.3).json()
    assert deliver(hooked, body, headers).status_code == 202
    tags = model.judged(1)
    assert (tags["verdict"], tags.get("evaluation")) == ("pass", accepted["id"])


def test_a_repeated_delivery_is_handled_once_even_after_a_restart(mlflow, hooked, front, policy, good):
    model = Model(mlflow, **policy)
    body = created(model.name, model.register(good))
    headers = signed(body, age=120)
    with ThreadPoolExecutor() as senders:
        assert set(senders.map(lambda _: deliver(hooked, body, headers).status_code, range(4))) == {202}
    assert model.judged(1)["verdict"] == "pass"
    eventually(lambda: hooked.logged("Version judged", model=model.name))
    hooked.kill()
    hooked.start()
    asked = len(front.seen)

    assert deliver(hooked, body, headers).status_code == 202
    later = Model(mlflow, **policy)
    deliver(hooked, created(later.name, later.register(good)))
    later.judged(1)
    assert model.name not in [fields.get("name") for _, fields, _ in front.seen[asked:]]
    assert len(hooked.http.get("/v1/evaluations", params={"name": f"{model.name} v1"}).json()["items"]) == 1


def test_the_payload_only_names_the_version(mlflow, hooked, front, policy, worse):
    model = Model(mlflow, **policy)
    model.register(worse)
    data = {"name": model.name, "version": "1", "source": f"{front.url}/bait", "tags": {"genscore.options": "{}"}}
    asked = len(front.seen)
    deliver(hooked, created(model.name, data=data, workspace="default"))
    assert model.judged(1)["error"] == "0.2"
    requests = front.seen[asked:]
    assert not [route for route, _, _ in requests if "bait" in route]
    sent = {(headers["Authorization"], headers["X-MLflow-Workspace"]) for _, _, headers in requests}
    assert sent == {("Bearer sesame", "default")}


@pytest.mark.parametrize("name", ["team/model", "../../experiments/search", "nul\0"])
def test_a_name_that_mlflow_cannot_hold_is_dropped(hooked, name):
    before = len(hooked.logged("Delivery dropped"))
    assert deliver(hooked, created(name)).status_code == 202
    eventually(lambda: len(hooked.logged("Delivery dropped")) > before)


@pytest.mark.parametrize(
    "body",
    [b"", b"\xff", b"[]", b"[" * 10**5, created("m", "one"), created("m", data=None), created("\ud800")],
    ids=len,
)
def test_a_signed_body_that_is_no_event_is_refused(hooked, body):
    assert "not what mlflow sends" in refusal(deliver(hooked, body), "invalid_request")


def test_a_large_body_is_refused(hooked):
    assert "4 mb" in refusal(deliver(hooked, created("m", padding="x" * 2**22)), "limit_exceeded", 413)


def test_without_its_settings_the_hook_is_off(service):
    assert "genscore_mlflow_url" in refusal(deliver(service, created("m")), "not_found", 404)


def test_a_token_that_no_header_can_hold_is_refused_without_being_shown(monkeypatch):
    monkeypatch.setenv("GENSCORE_MLFLOW_TOKEN", "sesame\n")
    with pytest.raises(GenscoreError, match="GENSCORE_MLFLOW_TOKEN") as refused:
        load_settings()
    assert "sesame" not in str(refused.value)


def test_the_hook_works_in_the_project_that_its_setting_names(mlflow, front, holdout, good, tmp_path):
    settings = {"mlflow_url": front.url, "mlflow_secret": SECRET, "mlflow_project": "registry"}
    with Service(tmp_path, **settings) as service:
        model = Model(mlflow, holdout=service.store(holdout), options={"max_error": 0.1})
        deliver(service, created(model.name, model.register(good)))
        assert "in the project 'registry'" in model.judged(1)["summary"]

        project = {"Genscore-Project": "registry"}
        service.http.post("/v1/files", content=holdout, headers=project)
        deliver(service, created(model.name, model.register(good)))
        address = f"/v1/evaluations/{model.judged(2)['evaluation']}"
        assert [service.http.get(address, headers=headers).status_code for headers in (project, {})] == [200, 404]
