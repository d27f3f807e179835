"""Send a form with files, sending only those that the service lacks."""

import io
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import httpx

from genscore.files import LocalFile, model_digest
from genscore.local.request import Files
from genscore_client.connection import Connection, Show

_Parts = Sequence[tuple[str, LocalFile | str]]

# The service answers only once it has stored the files, and for a capacity once the job has had its turn.
_UPLOAD_TIMEOUT = httpx.Timeout(3600, connect=10)


def send(
    connection: Connection, method: str, route: str, files: Files, fields: Mapping[str, str], headers: Mapping[str, str]
) -> httpx.Response:
    """Files go in the form, not to /v1/files, so that the service's retention applies to them."""
    whole: list[tuple[str, LocalFile | str]] = [*fields.items()]
    lean = whole.copy()
    for role, found in files.items():
        whole += [(role, found)] if isinstance(found, str) else [(role, file) for file in found]
        lean += [(role, part) for part in _without_held_files(connection, found)]
    response = connection.ask(partial(_send, connection, method, route, lean, headers))
    if lean != whole and response.status_code == httpx.codes.NOT_FOUND:  # a file has expired since it was looked up
        return connection.ask(partial(_send, connection, method, route, whole, headers))
    return response


def _without_held_files(connection: Connection, found: list[LocalFile] | str) -> Sequence[LocalFile | str]:
    """A digest stands for each file that the service holds, or for all of a model's files at once."""
    if isinstance(found, str):
        return [found]
    if len(found) > 1 and _is_held(connection, model_digest(found)):
        return [model_digest(found)]
    return [f"{file.digest}/{_name(file)}" if _is_held(connection, file.digest) else file for file in found]


def _is_held(connection: Connection, digest: str) -> bool:
    """A submitter gets 403, and so sends every file."""
    response = connection.ask(partial(connection.http.head, f"/v1/files/{digest}"))
    if response.status_code == httpx.codes.UNAUTHORIZED:
        raise connection.refusal(response)
    return response.status_code == httpx.codes.OK


def _send(connection: Connection, method: str, route: str, parts: _Parts, headers: Mapping[str, str]) -> httpx.Response:
    form: list[tuple[str, Any]] = []
    with ExitStack() as opened:
        for name, part in parts:
            if isinstance(part, str):
                form.append((name, (None, part)))
            else:
                form.append((name, (_name(part), opened.enter_context(_Upload(part, connection.show)))))
        return connection.http.request(method, route, files=form, headers=headers, timeout=_UPLOAD_TIMEOUT)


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
