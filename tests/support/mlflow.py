"""A real MLflow on loopback, MLflow's own client, and a front through which a test can disturb the way to it."""

import base64
import hmac
import json
import os
import signal
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.support.programs import program
from tests.support.service import eventually, free_port

SECRET = "the webhook's secret, with ü"
_SETTINGS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_WEBHOOK_ALLOWED_SCHEMES": "http,https",
    "MLFLOW_WEBHOOK_ALLOW_PRIVATE_IPS": "true",
    "MLFLOW_WEBHOOK_CACHE_TTL": "0",
    "NO_PROXY": "*",
}
# Importing MLflow takes seconds, so one interpreter runs all the tests' client code, a JSON line at a time.
_CLIENT = """
import json, sys, traceback
import mlflow, onnx
answers, sys.stdout = sys.stdout, sys.stderr
scope = {"mlflow": mlflow, "onnx": onnx}
for line in sys.stdin:
    code, values = json.loads(line)
    scope.update(values, result=None)
    try:
        exec(code, scope)
        answer = [scope["result"], None]
    except Exception:
        answer = [None, traceback.format_exc()]
    print(json.dumps(answer), file=answers, flush=True)
"""
_LOG_MODEL = """
logged = mlflow.onnx.log_model(onnx.load(path), name="model", pip_requirements=[], **keywords)
result = logged.model_uri
"""


class Mlflow:
    def __init__(self, folder):
        self.folder, self._port = folder, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._command = Path(program("mlflow"))
        self._http = httpx.Client(base_url=f"{self.url}/api/2.0/mlflow/", timeout=60, trust_env=False)

    def __enter__(self):
        settings = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")} | _SETTINGS
        flags = ["--backend-store-uri", "sqlite:///mlflow.db", "--port", str(self._port), "--workers", "1"]
        with (self.folder / "log").open("ab") as log:
            shared = {"cwd": self.folder, "stderr": log, "start_new_session": True}
            self._server = subprocess.Popen([self._command, "server", *flags], env=settings, stdout=log, **shared)
            self._client = subprocess.Popen(
                [self._command.with_name("python"), "-c", _CLIENT],
                env=settings | {"MLFLOW_TRACKING_URI": self.url},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                **shared,
            )
        try:
            eventually(self._answers, 240)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in (self._server, self._client):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
        self._http.close()

    def python(self, code, **values):
        """Run code where `mlflow` and `onnx` are imported, and return what it puts in `result`."""
        print(json.dumps([code, values]), file=self._client.stdin, flush=True)
        result, failure = json.loads(self._client.stdout.readline())
        assert failure is None, failure
        return result

    def log(self, graph, **keywords):
        """The URI of a model that `mlflow.onnx.log_model` has logged, with these keywords."""
        path = self.folder / f"{uuid.uuid4().hex}.onnx"
        path.write_bytes(graph)
        return self.python(_LOG_MODEL, path=str(path), keywords=keywords)

    def stored(self, uri):
        """The folder in which the server keeps a logged model."""
        (folder,) = self.folder.glob(f"mlartifacts/*/models/{uri.removeprefix('models:/')}/artifacts")
        return folder

    def call(self, method, route, **fields):
        response = self._http.request(method, route, **{"params" if method == "GET" else "json": fields})
        assert response.is_success, response.text
        return response.json()

    @contextmanager
    def delivering_to(self, service):
        """Also the events of genscore's own writes, as for someone who subscribes to everything."""
        events = [
            {"entity": "MODEL_VERSION", "action": "CREATED"},
            {"entity": "MODEL_VERSION_ALIAS", "action": "CREATED"},
            {"entity": "MODEL_VERSION_TAG", "action": "SET"},
        ]
        url = f"{service.url}/v1/hooks/mlflow"
        hook = self.call("POST", "webhooks", name="genscore", url=url, events=events, secret=SECRET)["webhook"]
        try:
            yield hook["webhook_id"]
        finally:
            self.call("DELETE", f"webhooks/{hook['webhook_id']}")

    def _answers(self):
        assert self._server.poll() is None, (self.folder / "log").read_text()[-3000:]
        with suppress(httpx.TransportError):
            return self._http.get("registered-models/search").is_success


class Model:
    """A registered model. `holdout="..."` sets the tag genscore.holdout; a dictionary is set as JSON."""

    def __init__(self, mlflow, name=None, **policy):
        self._mlflow, self.name = mlflow, name or uuid.uuid4().hex
        mlflow.call("POST", "registered-models/create", name=self.name)
        self.set_policy(**policy)

    def set_policy(self, **policy):
        for key, value in policy.items():
            text = json.dumps(value) if isinstance(value, dict) else value
            self._call("POST", "registered-models/set-tag", key=f"genscore.{key}", value=text)

    def register(self, uri):
        return self._mlflow.python("result = int(mlflow.register_model(uri, name).version)", uri=uri, name=self.name)

    def tags(self, version):
        entry = self._call("GET", "model-versions/get", version=version)["model_version"]
        return {tag["key"].removeprefix("genscore."): tag.get("value", "") for tag in entry.get("tags", [])}

    def judged(self, version, seconds=90):
        """The version's tags, once it has its verdict."""

        def final():
            time.sleep(0.1)
            tags = self.tags(version)
            return tags if tags.get("verdict", "pending") != "pending" else None

        return eventually(final, seconds)

    def aliases(self):
        model = self._call("GET", "registered-models/get")["registered_model"]
        return {each["alias"]: int(each["version"]) for each in model.get("aliases", [])}

    def set_alias(self, alias, version):
        self._call("POST", "registered-models/alias", alias=alias, version=str(version))

    def delete(self):
        self._call("DELETE", "registered-models/delete")

    def _call(self, method, route, **fields):
        return self._mlflow.call(method, route, name=self.name, **fields)


class Front:
    """A proxy before MLflow. It keeps each request's route, fields and headers in `seen`."""

    def __init__(self, mlflow):
        self._port, self._rules, self.seen = free_port(), [], []
        self.url = f"http://127.0.0.1:{self._port}"
        self._behind = httpx.Client(base_url=mlflow.url, timeout=60, trust_env=False)

    def __enter__(self):
        handler = type("Handler", (_Relay,), {"answer": self._answer})
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), handler)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @contextmanager
    def down(self):
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    @contextmanager
    def intercepting(self, route, instead, **fields):
        """Answer the matching requests with `instead(forward)`. The block gets the list of those that came."""
        rule = (route, {name: str(value) for name, value in fields.items()}, instead, caught := [])
        self._rules.append(rule)
        try:
            yield caught
        finally:
            self._rules.remove(rule)

    @contextmanager
    def holding(self, route, **fields):
        """MLflow acts on the matching requests, but its answers arrive only after the block."""
        released, held = threading.Event(), []

        def late(forward):
            held.append(response := forward())
            released.wait()
            return response

        with self.intercepting(route, late, **fields):
            try:
                yield held
            finally:
                released.set()

    def _answer(self, method, target, headers, body):
        address = urlsplit(target)
        fields = dict(parse_qsl(address.query)) | json.loads(body or "{}")
        self.seen.append((address.path, fields, headers))

        def forward():
            return self._behind.request(method, target, content=body, headers={"Content-Type": "application/json"})

        for route, wanted, instead, caught in list(self._rules):
            if address.path.endswith(route) and fields.items() >= wanted.items():
                caught.append(fields)
                return instead(forward)
        return forward()


class _Relay(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        response = self.answer(self.command, self.path, self.headers, body)
        with suppress(ConnectionError):
            self.send_response(response.status_code)
            self.send_header("Content-Length", len(response.content))
            if response.is_redirect:
                self.send_header("Location", response.headers["location"])
            self.end_headers()
            self.wfile.write(response.content)

    do_POST = do_DELETE = do_GET  # noqa: N815 - http.server fixes these names

    def log_message(self, *_):
        pass


def created(name, version=1, **more):
    """The body of MLflow's event for a new version."""
    event = {"entity": "model_version", "action": "created", "data": {"name": name, "version": str(version)}}
    return json.dumps(event | more).encode()


def signed(body, secret=SECRET, age=0):
    """The headers that MLflow would have sent with that body, `age` seconds ago."""
    delivery, timestamp = str(uuid.uuid4()), str(int(time.time() - age))
    signature = hmac.digest(secret.encode(), f"{delivery}.{timestamp}.".encode() + body, "sha256")
    return {
        "X-MLflow-Delivery-Id": delivery,
        "X-MLflow-Timestamp": timestamp,
        "X-MLflow-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }
