"""Evaluate on a genscore service, sending only the files that it lacks."""

import io
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import httpx

from genscore.errors import GenscoreError
from genscore.files import LocalFile, model_digest
from genscore_api.cli.connection import Connection
from genscore_api.cli.terminal import Show, show_stage
from genscore_schemas.capacity import Capacity
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.options import Options
from genscore_schemas.report import Report

Files = Mapping[str, list[LocalFile] | str]
"""By role: the files to upload, or the digest that stands for them."""

# The service answers only once it has stored the files, and for a capacity once the job has had its turn.
_UPLOAD_TIMEOUT = httpx.Timeout(3600, connect=10)


class Client:
    def __init__(self, url: str, token: str | None, show: Show) -> None:
        self._connection = Connection(url, token, show)
        self._http = self._connection.http
        self._show = show

    def close(self) -> None:
        self._http.close()

    def evaluate(self, files: Files, options: Options) -> tuple[Report, str]:
        """The report, and the address of its page."""
        headers = {"Prefer": "respond-async", "Idempotency-Key": str(uuid.uuid4())}
        fields = {"options": options.model_dump_json(exclude_unset=True)}
        accepted = self._connection.read(self._submit("/v1/evaluations", files, fields, headers), Evaluation)
        evaluation = self._finished(accepted)
        if evaluation.problem:
            raise GenscoreError.from_problem(evaluation.problem)
        report = evaluation.report
        checked = {check.name for check in report.gate.checks} if report and report.gate else set()
        if report is None or not checked.issuperset(options.gate_limits):
            raise self._connection.stranger("did not make every check that was asked for")
        return report, f"{self._connection.address}/v1/evaluations/{evaluation.id}/report.html"

    def capacity(self, files: Files, options: Options) -> Capacity:
        response = self._submit("/v1/capacity", files, {"tree_rule": options.tree_rule}, {})
        return self._connection.read(response, Capacity)

    def _submit(self, route: str, files: Files, fields: dict[str, str], headers: dict[str, str]) -> httpx.Response:
        """Files go in the form, not to /v1/files, so that the service's retention applies to them."""
        lean = {role: self._digest_if_held(found) for role, found in files.items()}
        response = self._connection.ask(partial(self._post, route, lean, fields, headers))
        if response.status_code == httpx.codes.NOT_FOUND and lean != files:  # a file expired in the meantime
            return self._connection.ask(partial(self._post, route, files, fields, headers))
        return response

    def _digest_if_held(self, found: list[LocalFile] | str) -> list[LocalFile] | str:
        if isinstance(found, str):
            return found
        digest = model_digest(found)
        response = self._connection.ask(partial(self._http.head, f"/v1/files/{digest}"))
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise self._connection.refusal(response)
        return digest if response.status_code == httpx.codes.OK else found

    def _post(self, route: str, files: Files, fields: dict[str, str], headers: dict[str, str]) -> httpx.Response:
        parts: list[tuple[str, Any]] = [(name, (None, value)) for name, value in fields.items()]
        with ExitStack() as opened:
            for role, found in files.items():
                if isinstance(found, str):
                    parts.append((role, (None, found)))
                else:
                    parts += [(role, (_name(file), opened.enter_context(_Upload(file, self._show)))) for file in found]
            return self._http.post(route, files=parts, headers=headers, timeout=_UPLOAD_TIMEOUT)

    def _finished(self, evaluation: Evaluation) -> Evaluation:
        poll, pause = partial(self._http.get, f"/v1/evaluations/{evaluation.id}"), 0.03
        while evaluation.status in ("queued", "running"):
            if evaluation.progress:
                show_stage(self._show, evaluation.progress)
            else:
                self._show(f"{evaluation.status.capitalize()} on the service", None)
            time.sleep(pause)
            pause = min(pause * 1.3, 1)
            evaluation = self._connection.read(self._connection.ask(poll), Evaluation)
        return evaluation


class _Upload(io.FileIO):
    """A file that shows how much of it has been read."""

    def __init__(self, file: LocalFile, show: Show) -> None:
        super().__init__(file.path)
        self._show_share = partial(show, f"Sending {file.name}")
        self._bytes = max(file.bytes, 1)

    def read(self, size: int | None = -1, /) -> bytes:
        self._show_share(self.tell() / self._bytes)
        return super().read(size)


def _name(file: LocalFile) -> str:
    return file.name.encode(errors="replace").decode()
