"""Start the service on loopback and talk to it as a client does."""

import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

COMMAND = shutil.which("genscore", path=Path(sys.executable).parent) or "genscore"
ASYNC = {"Prefer": "respond-async"}
OPERATOR_SECRET = "operator-0123456789abcdef"
OPERATOR = {"Authorization": f"Bearer {OPERATOR_SECRET}"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return value


def environment(folder, **settings):
    """`slots=2` sets GENSCORE_SLOTS; a name in capitals is set as it is."""
    return {
        **{name: value for name, value in os.environ.items() if not name.startswith(("GENSCORE_", "AWS_"))},
        "GENSCORE_DATA_DIR": str(folder / "data"),
        **{name if name.isupper() else f"GENSCORE_{name.upper()}": str(value) for name, value in settings.items()},
    }


class Killable:
    """Runs for a `with` block, in which a test may `kill` it and `start` it again."""

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()


class Worker(Killable):
    """`genscore worker`, in a process group of its own, with its log in `folder`."""

    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.folder, self.environment = folder, environment(folder, **settings)
        self.data = Path(self.environment["GENSCORE_DATA_DIR"])
        self.command = [COMMAND, "worker"]

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=output, stderr=output, start_new_session=True
            )
            self._log_start = output.tell()
        try:
            eventually(lambda: self.process.poll() is not None or self._is_ready(), 120)
        except BaseException:
            self.kill()
            raise
        assert self.process.poll() is None, f"it did not start:\n{log.read_text()[-3000:]}"

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @contextmanager
    def jobs_frozen(self):
        """Within the block, a job that starts here stays in mid-run: the processes that would run it stand still."""
        parent, frozen = psutil.Process(self.process.pid), set()
        try:
            while children := set(parent.children(recursive=True)) - frozen:
                frozen |= children
                _signal_all(children, signal.SIGSTOP)
            yield
        finally:
            _signal_all(frozen, signal.SIGCONT)

    def logged(self, message, **facts):
        """The log's entries since the last start that have this message and these facts."""
        entries = []
        for line in (self.folder / "log").read_bytes()[self._log_start :].splitlines():
            with suppress(ValueError):  # half a line: it is being written, or the disk was full
                entries.append(json.loads(line))
        return [entry for entry in entries if entry.items() >= {"message": message, **facts}.items()]

    def _is_ready(self):
        return self.logged("Service started")


class Service(Worker):
    """`genscore serve`."""

    def __init__(self, folder, *flags, **settings):
        super().__init__(folder, **settings)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [COMMAND, "serve", "--port", str(self.port), *flags]
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def __exit__(self, *_):
        self.kill()
        self.http.close()

    def post(self, route, headers=None, **fields):
        """Send paths, bytes and pairs of a name and bytes as files, and the rest as fields. A list repeats."""
        parts = []
        for name, values in fields.items():
            for value in values if isinstance(values, list) else [values]:
                if isinstance(value, Path):
                    parts.append((name, (value.name, value.read_bytes())))
                elif isinstance(value, tuple):
                    parts.append((name, value))
                elif isinstance(value, bytes):
                    parts.append((name, ("upload", value)))
                else:
                    parts.append((name, (None, str(value))))
        return self.http.post(route, files=parts, headers=headers)

    def evaluation(self, **fields):
        response = self.post("/v1/evaluations", **fields)
        assert response.status_code == 201, response.text
        return response.json()

    def report(self, **fields):
        return self.evaluation(**fields)["report"]

    def accepted(self, **fields):
        """The id of a new asynchronous evaluation."""
        response = self.post("/v1/evaluations", ASYNC, **fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def store(self, content):
        """The digest of a file stored with /v1/files."""
        response = self.http.post("/v1/files", content=content)
        assert response.status_code == 201, response.text
        return response.json()["digest"]

    def token(self, project, role, name="ci"):
        """The header of a new token. If the service has tokens, OPERATOR_SECRET must be one."""
        response = self.http.post("/v1/tokens", json={"name": name, "project": project, "role": role}, headers=OPERATOR)
        assert response.status_code == 201, response.text
        return {"Authorization": f"Bearer {response.json()['token']}"}

    def holds(self, digest):
        return self.http.head(f"/v1/files/{digest}").status_code == 200

    def half_written(self):
        return list(self.data.glob("scratch/*/*"))

    def reaches(self, identifier, *statuses, seconds=60):
        """The evaluation, once it has one of these statuses."""

        def evaluation():
            found = self.http.get(f"/v1/evaluations/{identifier}").json()
            return found if found["status"] in statuses else None

        return eventually(evaluation, seconds)

    def finished(self, identifier, seconds=60):
        return self.reaches(identifier, "succeeded", "failed", seconds=seconds)

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz", timeout=1).status_code == 200


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def located(response):
    """The id of the evaluation that an answer points to."""
    return response.headers["location"].removeprefix("/v1/evaluations/")


def correct(evaluation):
    assert evaluation["status"] == "succeeded", evaluation
    return evaluation["report"]["holdout"]["correct"]


def refusal(response, code, status=422):
    """Check a problem reply, and return its words in lower case."""
    assert response.status_code == status, response.text[:500]
    assert response.headers["content-type"].startswith("application/problem+json")
    problem = response.json()
    assert problem["code"] == code, problem
    assert "Traceback" not in response.text
    return f"{problem['detail']} {problem['hint']}".lower()


def findings(report):
    return {finding["code"] for finding in report["findings"]}
