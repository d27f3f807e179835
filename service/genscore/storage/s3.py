"""Blobs in an S3 bucket, with a cache on this machine's disk."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import S3Store

from genscore.errors import GenscoreError
from genscore.storage.blobs import MARK, lost
from genscore.storage.outages import outage_of

_outages = partial(outage_of, "file store", BaseError, OSError)
# S3 takes at most 10,000 parts, so this allows a file of 156 GB.
_PART_BYTES = 2**24
_ENDPOINTS = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT")
_CREDENTIALS = (
    ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
    ("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"),
    ("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",),
    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    ("AWS_METADATA_ENDPOINT",),
)


class S3Blobs:
    """A reader gets its own hard link to the cached file, so the cache can drop any entry at any time."""

    def __init__(self, url: str, scratch: Path, cache: Path, cache_bytes: int) -> None:
        self._store = _connect(url)
        self._cache, self._cache_bytes = cache, cache_bytes
        self._cache.mkdir(exist_ok=True)
        self.scratch = scratch

    def has(self, key: str) -> bool:
        with _outages(), suppress(FileNotFoundError):
            self._store.head(key)
            return True
        return False

    def put(self, key: str, path: Path) -> None:
        with _outages():
            self._store.put(key, path, chunk_size=_PART_BYTES, max_concurrency=4)

    @contextmanager
    def local(self, key: str) -> Iterator[Path]:
        path = self.scratch / uuid.uuid4().hex
        try:
            with _outages():
                self._fetch(key, path)
            yield path
        finally:
            path.unlink(missing_ok=True)

    def delete(self, key: str) -> None:
        with _outages(), suppress(FileNotFoundError):
            self._cached(key).unlink(missing_ok=True)
            self._store.delete(key)

    def empty_cache(self) -> None:
        with _outages():
            self._trim_cache(0)

    def mark(self, owner: str) -> str:
        with _outages():
            if not self.has(MARK):
                with suppress(AlreadyExistsError):
                    self._store.put(MARK, f"{owner}\n".encode(), mode="create")
            return bytes(self._store.get(MARK).bytes()).decode(errors="replace").strip()

    def _cached(self, key: str) -> Path:
        return self._cache / key.replace("/", "-")

    def _fetch(self, key: str, path: Path) -> None:
        try:
            size = self._store.head(key)["size"]
        except FileNotFoundError:
            raise lost(key) from None
        self.scratch.mkdir(parents=True, exist_ok=True)
        try:
            path.hardlink_to(self._cached(key))
            path.touch()
        except FileNotFoundError:
            self._download(key, size, path)
            with suppress(FileExistsError):
                self._cached(key).hardlink_to(path)
            self._trim_cache(self._cache_bytes)

    def _download(self, key: str, size: int, path: Path) -> None:
        """In ranges, since the client's time limit holds for each request, however large."""
        with path.open("wb") as file:
            for start in range(0, size, _PART_BYTES):
                file.write(self._store.get_range(key, start=start, end=min(size, start + _PART_BYTES)))
            file.flush()
            os.fsync(file.fileno())  # the cache outlives a power cut, and half a CSV is still a CSV

    def _trim_cache(self, room: int) -> None:
        entries = []
        for path in self._cache.iterdir():
            with suppress(FileNotFoundError):
                entries.append((path.stat(), path))
        for facts, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            if facts.st_size <= room:
                room -= facts.st_size
            else:
                path.unlink(missing_ok=True)


def require_credentials(environment: Mapping[str, str]) -> None:
    """Without any, the client would ask the cloud's metadata address, which no setting names."""
    if not any(all(map(environment.get, names)) for names in _CREDENTIALS):
        raise GenscoreError(
            "invalid_request",
            "GENSCORE_STORAGE_URL names a bucket, but no credentials are set.",
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. docs/settings.md lists the other ways.",
        )


def _allows_http(environment: Mapping[str, str]) -> bool:
    """A client that is given options does not read AWS_ALLOW_HTTP itself."""
    if said := environment.get("AWS_ALLOW_HTTP"):
        return said.lower() in ("true", "1", "yes", "on")
    return any(environment.get(name, "").startswith("http://") for name in _ENDPOINTS)


def _connect(url: str) -> S3Store:
    require_credentials(os.environ)
    try:
        return S3Store.from_url(
            url,
            client_options={"allow_http": _allows_http(os.environ), "timeout": timedelta(minutes=2)},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=15)},
        )
    except (BaseError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise GenscoreError(
            "invalid_request", f"GENSCORE_STORAGE_URL cannot be used: {reason}.", "Write s3://bucket/prefix."
        ) from None
