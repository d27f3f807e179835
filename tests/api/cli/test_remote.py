"""The command against a real service, through a relay that records requests and can misbehave."""

import hashlib
import json
import socket
import threading
import time
import uuid
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

from tests.support import samples
from tests.support.corpus import case
from tests.support.service import Service, eventually

EVALUATE = ("evaluate", "model.onnx", "holdout.csv")
LOST = "the service got the request, but its answer never arrived"


class Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, body))
        planned = self.server.faults.get(self.command)
        fault = planned.pop(0) if planned else None
        http = self.server.service.http
        forward = partial(http.request, self.command, self.path, headers=dict(self.headers), content=body)
        answer = fault(forward) if callable(fault) else fault
        if not isinstance(answer, httpx.Response):
            answer = forward()
        if fault != LOST:
            self.send_response_only(answer.status_code)
            for name in {"Content-Type", "Retry-After", "Location"} & {name.title() for name in answer.headers}:
                self.send_header(name, answer.headers[name])
            self.end_headers()
            self.wfile.write(answer.content)

    do_GET = do_HEAD = do_POST = relay  # noqa: N815


@pytest.fixture
def relay(service):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.service, server.seen, server.faults = service, [], {}
        server.flags = ["--server", f"http://127.0.0.1:{server.server_port}"]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def posts(relay):
    return [body for method, body in relay.seen if method == "POST"]


def new_holdout():
    content = samples.table(10, start=uuid.uuid4().int % 10**6)
    Path("holdout.csv").write_bytes(content)
    return content


def test_files_that_the_service_has_are_not_sent_again(genscore, relay):
    holdout, dynamo = new_holdout(), case("mlp_dynamo")
    for _ in range(2):
        assert genscore(*EVALUATE, *relay.flags).status == 0
        report = json.loads(genscore("evaluate", dynamo.model[0], dynamo.holdout, "--json", *relay.flags).out)
        assert report["holdout"]["correct"] == dynamo.expected["correct"]
    assert holdout in posts(relay)[0]
    assert [b"filename=" in body for body in posts(relay)[2:]] == [False, False]


def test_a_file_that_expires_after_the_check_is_sent_after_all(genscore, relay):
    holdout = new_holdout()
    relay.faults["HEAD"] = [httpx.Response(200)] * 2
    assert genscore(*EVALUATE, *relay.flags).status == 0
    assert [holdout in body for body in posts(relay)] == [False, True]


def test_a_digest_stands_for_a_file(genscore, relay):
    digest = f"sha256:{hashlib.sha256(new_holdout()).hexdigest()}"
    assert genscore("evaluate", "model.onnx", digest, *relay.flags).status == 2
    genscore(*EVALUATE, *relay.flags)
    assert genscore("evaluate", "model.onnx", digest, *relay.flags).out.startswith("10 of 10 rows correct")


def test_a_lost_answer_does_not_start_a_second_evaluation(genscore, relay, service):
    name = str(uuid.uuid4())
    relay.faults = {"POST": [LOST], "GET": [httpx.Response(502)]}
    run = genscore(*EVALUATE, "--name", name, *relay.flags)
    (made,) = service.http.get("/v1/evaluations", params={"name": name}).json()["items"]
    assert (run.status, len(posts(relay))) == (0, 2)
    assert run.out.endswith(f"/v1/evaluations/{made['id']}/report.html\n")


def test_a_busy_service_gets_the_pause_that_it_asks_for(genscore, relay):
    relay.faults["POST"] = [httpx.Response(429, headers={"Retry-After": "2"})]
    started = time.monotonic()
    assert genscore(*EVALUATE, *relay.flags).status == 0
    assert time.monotonic() - started >= 2


@pytest.mark.parametrize(
    ("answer", "status", "words"),
    [
        (httpx.Response(503, headers={"Retry-After": "86400"}), 3, "503"),
        (httpx.Response(503, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), 3, "503"),
        (httpx.Response(500, text="\x1b[2J"), 3, "500"),
        (httpx.Response(200, html="<h1>Sign in</h1>"), 3, "cannot read"),
        (httpx.Response(307, headers={"Location": "/elsewhere"}), 3, "/elsewhere"),
        (httpx.Response(413), 2, "too large"),
    ],
)
def test_an_answer_that_is_not_the_services_never_passes(genscore, relay, answer, status, words):
    relay.faults["POST"] = [answer]
    run = genscore(*EVALUATE, "--max-error", 0.3, *relay.flags)
    assert (run.status, run.out) == (status, "")
    assert words in run.err


def test_a_report_without_the_gate_never_passes(genscore, relay, service):
    ungated = service.evaluation(model=Path("model.onnx"), holdout=Path("holdout.csv"))
    relay.faults["POST"] = [httpx.Response(202, json=ungated)]
    assert genscore(*EVALUATE, "--max-error", 0.1, *relay.flags).status == 3


@pytest.fixture
def under_policy(genscore, service):
    """The arguments that send model.onnx through a new policy, which it passes."""
    name = uuid.uuid4().hex
    assert genscore("policy", "store", name, "holdout.csv", "--max-error", 0.3, "--server", service.url).status == 0
    return ["evaluate", "model.onnx", "--policy", name]


def made_by(service, under_policy):
    return service.http.get("/v1/evaluations", params={"policy": under_policy[-1]}).json()["items"]


def test_a_policys_gate_that_outlasts_the_retries_is_waited_for(genscore, relay, service, under_policy, monkeypatch):
    def cut_off_unless_finished(forward):
        if not any(each["finished_at"] for each in made_by(service, under_policy)):
            threading.Thread(target=forward).start()
            eventually(lambda: made_by(service, under_policy))
            return httpx.Response(504)
        return forward()

    monkeypatch.setattr("genscore_client.connection._PATIENCE_SECONDS", 0)
    with ExitStack() as frozen:
        frozen.enter_context(service.jobs_frozen())
        relay.faults = {"POST": [cut_off_unless_finished] * 2, "GET": [None, lambda _: frozen.close()]}
        run = genscore(*under_policy, *relay.flags)
    (made,) = made_by(service, under_policy)
    assert (run.status, run.evaluation) == (0, made["id"])


def test_a_pass_that_was_revoked_before_it_arrived_is_no_pass(genscore, relay, service, under_policy):
    def revoke_then_relay(_):
        (made,) = made_by(service, under_policy)
        service.http.post(f"/v1/evaluations/{made['id']}/revocation", json={"reason": "A leak."}).raise_for_status()

    relay.faults["POST"] = [LOST, revoke_then_relay]
    run = genscore(*under_policy, "--junit", "report.xml", *relay.flags)
    assert (run.status, run.out, "A leak." in run.err, Path("report.xml").read_text()) == (1, "", True, "")


def test_a_pass_that_is_not_the_policys_is_no_pass(genscore, relay, service, under_policy):
    unruled = service.evaluation(model=Path("model.onnx"), holdout=Path("holdout.csv"), max_error=0.9)
    relay.faults["POST"] = [httpx.Response(200, json=unruled)] * 2
    assert genscore(*under_policy, *relay.flags).status == 3


def test_a_sign_in_page_is_no_key(genscore, relay):
    relay.faults["GET"] = [httpx.Response(200, html="<h1>Sign in</h1>")]
    run = genscore("policy", "key", *relay.flags)
    assert (run.status, run.out) == (3, "")


def test_a_service_that_is_down(genscore, monkeypatch):
    monkeypatch.setattr("genscore_client.connection._FIRST_CONTACT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run = genscore(*EVALUATE, "--server", f"http://me:secret@127.0.0.1:{deaf.getsockname()[1]}")
    assert run.status == 3
    assert "did not answer" in run.err
    assert "secret" not in run.err


def test_an_upload_that_is_refused_half_way_says_why(genscore, tmp_path):
    Path("holdout.csv").write_bytes(bytes(64 * 2**20))
    with Service(tmp_path, max_upload_mb=1) as small:
        run = genscore(*EVALUATE, "--server", small.url)
    assert (run.status, run.err.partition(":")[0]) == (2, "Error (limit_exceeded)")


def test_tokens(genscore, tmp_path, monkeypatch):
    token = "a-token-of-some-length"
    with Service(tmp_path, tokens=token) as guarded:
        refused = genscore(*EVALUATE, "--server", guarded.url)
        assert (refused.status, "GENSCORE_TOKEN" in refused.err) == (2, True)
        assert genscore(*EVALUATE, "--server", guarded.url, "--token", token).status == 0
        monkeypatch.setenv("GENSCORE_TOKEN", f"{token}\n")
        assert genscore(*EVALUATE, "--server", guarded.url).status == 0
