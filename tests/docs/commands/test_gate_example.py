"""The CI script in examples/gate exits 0 on a pass and on nothing else."""

import json
import os
import socket
import subprocess
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pytest

from genscore_client import Client
from tests.support.corpus import case
from tests.support.programs import program
from tests.support.samples import sign_of, table

EXAMPLE = Path(__file__).parents[3] / "examples" / "gate"


def run_script(url, folder, holdout):
    (folder / "model.onnx").write_bytes(sign_of(0))
    (folder / "holdout.csv").write_bytes(holdout)
    return gate_sh(url, folder, "model.onnx", "holdout.csv", EXAMPLE / "gate.json")


def gate_sh(url, folder, *arguments):
    path = os.pathsep.join([*(str(Path(program(name)).parent) for name in ("curl", "jq")), os.defpath])
    return subprocess.run(
        ["sh", EXAMPLE / "gate.sh", *arguments],
        cwd=folder,
        env={"PATH": path, "GENSCORE_URL": url},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize(
    ("holdout", "status", "said"),
    [
        (table(1000, range(50)), 0, "passes the gate"),
        (table(1000, range(140)), 1, "accuracy>=0.85 is inconclusive"),
        (table(1000, range(400)), 1, "accuracy>=0.85 fails"),
        (b"a,b\n1,2\n", 1, "label"),
    ],
    ids=["pass", "inconclusive", "fail", "refused"],
)
def test_the_script_follows_the_verdict(service, tmp_path, holdout, status, said):
    result = run_script(service.url, tmp_path, holdout)
    assert (result.returncode, said in result.stdout) == (status, True), result


@pytest.mark.parametrize(("status", "body"), [(302, b""), (200, b"<html>Sign in</html>"), (200, b"{}")])
def test_an_answer_from_a_proxy_is_not_a_pass(tmp_path, status, body):
    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        result = run_script(f"http://127.0.0.1:{proxy.server_port}", tmp_path, table(10))
    assert (tmp_path / "evaluation.json").read_bytes() == body
    assert result.returncode != 0


def test_a_model_passes_behind_a_proxy_that_times_out(service, tmp_path):
    faults, made = [504, "hang up"], set()

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = service.http.request(self.command, self.path, headers=dict(self.headers), content=body)
            if self.command == "POST":
                made.add(answer.headers["Location"])
            fault = faults.pop(0) if faults else None
            if fault == "hang up":
                return
            if fault:
                answer = httpx.Response(fault, html="<h1>Gateway Time-out</h1>")
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST  # noqa: N815

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        result = run_script(f"http://127.0.0.1:{proxy.server_port}", tmp_path, table(1000, range(50)))
        proxy.shutdown()
    assert (result.returncode, faults, len(made)) == (0, [], 1), result
    assert "Gate passed" in (tmp_path / "report.md").read_text()


def test_an_address_where_nothing_listens_is_not_tried_again(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run_script(f"http://127.0.0.1:{deaf.getsockname()[1]}", tmp_path, table(10))
    assert (result.returncode, "No verdict on try" in result.stderr) == (1, False)


def test_a_pass_under_a_policy_leaves_its_attestation_until_the_model_is_revoked(service, tmp_path):
    policy, dynamo, saved = uuid.uuid4().hex, case("mlp_dynamo"), tmp_path / "verdict.json"
    with Client(service.url) as client:
        client.store_policy(policy, dynamo.holdout, max_error=0.1)
        passed = gate_sh(service.url, tmp_path, "--policy", policy, *dynamo.model)
        assert passed.returncode == 0, passed
        evaluation = json.loads((tmp_path / "evaluation.json").read_text())["id"]
        assert json.loads(saved.read_text()) == client.attestation(evaluation).model_dump()
        client.revoke(evaluation, "A leak.")
    revoked = gate_sh(service.url, tmp_path, "--policy", policy, *dynamo.model)
    assert (revoked.returncode, "A leak." in revoked.stdout, saved.exists()) == (1, True, False)


@pytest.mark.parametrize(("status", "body"), [(410, b"{}"), (200, b"<html>Sign in</html>"), (302, b"")])
def test_a_pass_without_its_attestation_stops_the_job(tmp_path, status, body):
    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.answer(200, b'{"id": "1", "report": {"gate": {"verdict": "pass"}}}')

        def do_GET(self):
            self.answer(status, body)

        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    (tmp_path / "model.onnx").write_bytes(sign_of(0))
    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        result = gate_sh(f"http://127.0.0.1:{proxy.server_port}", tmp_path, "--policy", "fraud", "model.onnx")
        proxy.shutdown()
    assert (result.returncode, "could not be fetched" in result.stderr) == (1, True)
    assert not (tmp_path / "verdict.json").exists()


def test_the_github_workflow_is_valid():
    result = subprocess.run([program("actionlint"), EXAMPLE / "github-actions.yml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
