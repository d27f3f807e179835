"""All that a route may do in one project: submit jobs, and read or delete evaluations and files."""

import hashlib
import json
import logging
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import BinaryIO

import sqlalchemy as sa
from pydantic_core import to_json

from genscore.errors import GenscoreError, quoted
from genscore.files import MODEL_ROLES, File, model_digest
from genscore.jobs.evaluations import Evaluations
from genscore.jobs.service import Service
from genscore.policies.rules import Terms
from genscore.storage import audit
from genscore.storage.files import UploadOrDigest
from genscore.storage.jobs import Job
from genscore.storage.searching import searchable, tidied
from genscore.storage.store import output_key
from genscore.storage.uploads import Upload
from genscore_schemas.base import Schema
from genscore_schemas.teams import DEFAULT_PROJECT, AuditPage, AuditQuery

log = logging.getLogger(__name__)

Sources = Mapping[str, Sequence[UploadOrDigest]]
"""A request's files by role: model, holdout and so on."""


class Project:
    """`token` is the name under which the audit trail records what is done."""

    def __init__(
        self, service: Service, name: str = DEFAULT_PROJECT, token: str | None = None, is_submitter: bool = False
    ) -> None:
        self.name, self.token, self.is_submitter = name, token, is_submitter
        self._store, self._queue = service.store, service.queue
        self.settings, self.signing_key = service.settings, service.signing_key
        self.transaction = service.store.database.transaction
        self.files = service.store.files_of(name, token)
        self.evaluations = Evaluations(service.store, name, token, is_submitter)
        self.finished = service.finished

    def check_room(self, idempotency_key: str | None = None) -> None:
        """Refuse a request that would find the queue full, before it sends its files."""
        with self._store.database.transaction() as connection:
            has_room = self._has_room(connection)
        if not has_room and not self.earlier(idempotency_key):
            raise self._busy()

    def submit(
        self,
        kind: str,
        sources: Sources,
        options: Schema,
        idempotency_key: str | None = None,
        terms: Terms | None = None,
    ) -> Job:
        """Accept a job, or find the one that this request repeats. Its files and its record are then on disk."""
        files = {role: self.describe(role, group) for role, group in sources.items()}
        digests = {role: model_digest(group) for role, group in files.items()}
        name = getattr(options, "name", None)
        # A retry is the same request, even if its first try has become the champion.
        fingerprint = _sha256(json.dumps([terms.entry, name])) if terms else _fingerprint(kind, digests, options)
        columns = {
            "id": uuid.uuid4().hex,
            "project": self.name,
            "token": self.token,
            "kind": kind,
            "idempotency_key": self._stored_key(idempotency_key) if idempotency_key else None,
            "fingerprint": fingerprint,
            "name": name and tidied(name),
            "search": searchable(name, getattr(options, "tags", []), files),
            "model": digests.get("model"),
            "holdout": digests.get("holdout"),
            "files": to_json(files).decode(),
            "options": options.model_dump_json(exclude_unset=True),
            "policy": terms and terms.policy.name,
            "terms": terms and terms.model_dump_json(),
        }
        # The second look finds a twin that was accepted at the same moment.
        job = self.earlier(idempotency_key) or self._add(columns, sources, files) or self.earlier(idempotency_key)
        if job is None:
            raise self._busy()
        if job.fingerprint != fingerprint:
            raise GenscoreError(
                "invalid_request",
                f"The Idempotency-Key {quoted(idempotency_key)} was used before, with other files or options.",
                "Use a new key for a new request.",
            )
        return job

    def audit_trail(self, query: AuditQuery) -> AuditPage:
        return audit.page(self._store.database, self.name, query)

    def open_output(self, job: Job) -> BinaryIO:
        """Open the file that the job wrote. It stays readable after `discard`, until it is closed."""
        with self._store.blobs.local(output_key(job.id)) as path:
            return path.open("rb")

    def discard(self, job: Job) -> None:
        self._store.delete_job(job.id)

    def _add(self, columns: Mapping[str, object], sources: Sources, files: Mapping[str, list[File]]) -> Job | None:
        uploads = [source for group in sources.values() for source in group if isinstance(source, Upload)]
        with self._store.files.storing(uploads):
            with self._store.database.transaction() as connection:
                self.files.record(connection, list(files.values()))
                job = self._store.jobs.add(connection, columns) if self._has_room(connection) else None
                if job is None:
                    connection.rollback()
                    return None
                self._queue.add(connection, job)
            self._store.signals.send("queued")
        log.info("Job accepted", extra={"evaluation_id": job.id, "kind": job.kind})
        return job

    def _has_room(self, connection: sa.Connection) -> bool:
        return self._store.jobs.queued(connection, self.name) < self.settings.max_queued

    def earlier(self, key: str | None) -> Job | None:
        """The job that was accepted with this idempotency key, if any."""
        return self._store.jobs.with_key(self._stored_key(key)) if key else None

    def _stored_key(self, key: str) -> str:
        """The idempotency key as no other project spells it. The default project's are as 1.0.0 stored them."""
        return _sha256(key) if self.name == DEFAULT_PROJECT else f"{self.name} {_sha256(key)}"

    def describe(self, role: str, sources: Sequence[UploadOrDigest]) -> list[File]:
        files = list(dict.fromkeys(file for source in sources for file in self.files.describe(source)))
        if len(files) > 1 and role not in MODEL_ROLES:
            raise GenscoreError("invalid_request", f"{role} is {len(files)} files, but takes one.", "Send one file.")
        name, count = Counter(file.name for file in files).most_common(1)[0]
        if count > 1:
            raise GenscoreError(
                "invalid_request",
                f"{role} has {count} different files named {quoted(name)}.",
                "Send one model, and each of its weight files under the name that the model calls it by.",
            )
        return files

    def _busy(self) -> GenscoreError:
        return GenscoreError(
            "busy",
            f"The queue is full: {self.settings.max_queued:,} of this project's jobs are waiting.",
            "Try again shortly, or add workers. GENSCORE_MAX_QUEUED sets the limit.",
        )


def _fingerprint(kind: str, digests: Mapping[str, str], options: Schema) -> str:
    """What makes a request the same as an earlier one. Stored jobs keep it, so it must never change."""
    values = options.model_dump(exclude_defaults=True)
    if values.get("method") == "hoeffding":  # it was the default when the first fingerprints were stored
        del values["method"]
    return _sha256(json.dumps([kind, digests, values], sort_keys=True))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
