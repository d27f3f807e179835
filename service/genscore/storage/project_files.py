"""The files that one project holds. What only other projects hold does not exist for it."""

import time
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from genscore.errors import GenscoreError, NotFoundError, quoted
from genscore.files import DIGEST, File, model_digest
from genscore.settings import MB
from genscore.storage import audit, queries
from genscore.storage.caches import Caches
from genscore.storage.database import Database, built_once, upsert
from genscore.storage.files import FileStore, UploadOrDigest
from genscore.storage.tables import jobs, manifests, needed_files, policy_files, project_files
from genscore.storage.uploads import Upload
from genscore_schemas.base import PageQuery
from genscore_schemas.stored_file import FilePage, ListedFile

_KEPT_BY_A_POLICY = (policy_files.c.project == project_files.c.project) & (
    policy_files.c.digest == project_files.c.digest
)


class ProjectFiles:
    """`token` is the name that the audit trail gets, and `most_mb` limits the files' total size."""

    def __init__(
        self,
        database: Database,
        store: FileStore,
        caches: Caches,
        project: str,
        token: str | None = None,
        most_mb: int | None = None,
    ) -> None:
        self._database, self._store, self._caches = database, store, caches
        self._project, self._token, self._most_mb = project, token, most_mb
        self._ours = project_files.c.project == project
        self._our_manifests = manifests.c.project == project

    def receive(self, name: str) -> Upload:
        return self._store.receive(name)

    def pin(self, upload: Upload) -> File:
        """Store a file until a client deletes it."""
        file = upload.finish()
        with self._store.storing([upload]), self._database.transaction() as connection:
            self.record(connection, [[file]], pinned=True)
            audit.record(connection, self._project, self._token, "file_stored", subject=file.digest)
        return file

    def record(self, connection: sa.Connection, groups: Sequence[Sequence[File]], *, pinned: bool = False) -> None:
        """Note that these stored files were used just now. A group of several is a model, and its manifest is kept."""
        distinct = {file.digest: file for group in groups for file in group}
        self._check_quota(connection, distinct.values())
        self._store.lock(connection, distinct)
        # A statement for each file, since PostgreSQL ends a transaction that waits long for the file store.
        for file in distinct.values():
            if not self._store.has_locked(connection, file.digest):  # it was given by its digest, and is gone
                raise _not_held(file.digest)
            connection.execute(_hold(connection), self._row(file, pinned=pinned, used_at=time.time()))
        for group in groups:
            if len(group) > 1:
                model = model_digest(group)
                rows = [self._row(file, model=model) for file in group]
                connection.execute(upsert(connection, manifests).on_conflict_do_nothing(), rows)

    def still_holds(self, connection: sa.Connection, files: Collection[File]) -> bool:
        """If so, nothing can remove them before the transaction ends."""
        digests = {file.digest for file in files}
        self._store.lock(connection, digests)
        return self._held(connection, digests) == digests

    def describe(self, source: UploadOrDigest) -> list[File]:
        """The file, or the model's several files, that a source stands for."""
        if isinstance(source, Upload):
            return [source.finish()]
        digest, _, name = source.partition("/")
        with self._database.transaction() as connection:
            single = self._ours & (project_files.c.digest == digest)
            found = self._manifest(connection, digest) or _select(connection, project_files, single)
        if not found or not all(self._store.has(file.digest) for file in found):
            raise _not_held(digest)
        if name and len(found) == 1:  # a model's several files keep the names that its digest covers
            return [found[0].model_copy(update={"name": name})]
        return found

    def holds(self, digest: str) -> bool:
        try:
            return bool(self.describe(digest))
        except NotFoundError:
            return False

    def is_likely_to_recur(self, holdout: str) -> bool:
        """Whether that holdout was stored on purpose, belongs to a policy, or has come with two jobs."""
        is_kept = project_files.c.pinned | sa.exists().where(_KEPT_BY_A_POLICY)
        kept = sa.select(project_files.c.digest).where(self._ours, project_files.c.digest == holdout, is_kept)
        second_job = sa.select(jobs.c.id).where(jobs.c.holdout == holdout, jobs.c.project == self._project).offset(1)
        with self._database.transaction() as connection:
            return bool(connection.scalar(kept) or connection.scalar(second_job.limit(1)))

    def page(self, query: PageQuery) -> FilePage:
        with self._database.transaction() as connection:
            rows, cursor = queries.page(connection, sa.select(project_files).where(self._ours), query)
            items = [ListedFile.model_validate(row) for row in rows]
            return FilePage(items=items, next=cursor, bytes=self._total_bytes(connection))

    def delete(self, digest: str) -> None:
        """Deleting a model of several files spares those that were pinned or that another model shares."""
        with self._database.transaction(freeing=True) as connection:
            parts = [file.digest for file in self._manifest(connection, digest)]
            self._store.lock(connection, {digest, *parts})
            connection.execute(manifests.delete().where(self._our_manifests, manifests.c.model == digest))
            shared = sa.exists().where(self._our_manifests, manifests.c.digest == project_files.c.digest)
            only_its_own = project_files.c.digest.in_(parts) & ~project_files.c.pinned & ~shared
            unwanted = (project_files.c.digest == digest) | only_its_own
            self._refuse_if_needed(connection, digest, unwanted)
            if not self._remove(connection, unwanted) and not parts:
                raise _not_held(digest)
            audit.record(connection, self._project, self._token, "file_deleted", subject=digest)
            unheld = self._store.give_up_unheld(connection, {digest, *parts})
        self._caches.drop_orphans()
        self._store.erase(unheld)

    def expire(self, unused_seconds: float) -> None:
        """Remove the files that nobody pinned, that no job or policy keeps, and that no request has used for that long.

        Using a model uses all its files, so none of them expires before the model's digest does.
        """
        expired = ~project_files.c.pinned & (project_files.c.used_at < time.time() - unused_seconds)
        expired &= ~_needed() & ~sa.exists().where(_KEPT_BY_A_POLICY)
        with self._database.transaction() as connection:
            digests = connection.scalars(sa.select(project_files.c.digest).where(self._ours, expired)).all()
        for digest in digests:
            with self._database.transaction(freeing=True) as connection:
                self._store.lock(connection, [digest])
                self._remove(connection, expired & (project_files.c.digest == digest))
                unheld = self._store.give_up_unheld(connection, [digest])
            self._store.erase(unheld)

    def _refuse_if_needed(self, connection: sa.Connection, digest: str, files: sa.ColumnElement[bool]) -> None:
        """Jobs come first: a pass hands its files from its job to its policy, and never the other way."""
        by_a_job = connection.scalar(sa.select(sa.exists().where(self._ours, files, _needed())))
        needing = sa.select(policy_files.c.policy).where(self._ours, files, _KEPT_BY_A_POLICY, policy_files.c.is_needed)
        if policy := connection.scalar(needing.limit(1)):
            hint = "Give the policy another holdout or champion, or delete it first."
            raise GenscoreError("conflict", f"The policy {quoted(policy)} needs {digest}.", hint)
        if by_a_job:
            detail = f"An unfinished evaluation needs {digest}."
            raise GenscoreError("busy", detail, "Wait for it to finish, or delete it first.")

    def _remove(self, connection: sa.Connection, condition: sa.ColumnElement[bool]) -> bool:
        """Let go of the files that meet the condition, and of the models that are broken without them."""
        delete = project_files.delete().where(self._ours, condition).returning(project_files.c.digest)
        digests = connection.scalars(delete).all()
        broken = sa.select(manifests.c.model).where(self._our_manifests, manifests.c.digest.in_(digests))
        connection.execute(manifests.delete().where(self._our_manifests, manifests.c.model.in_(broken)))
        return bool(digests)

    def _check_quota(self, connection: sa.Connection, files: Collection[File]) -> None:
        if self._most_mb is None:
            return
        queries.lock(connection, f"quota {self._project}")
        held = self._held(connection, [file.digest for file in files])
        added = sum(file.bytes for file in files if file.digest not in held)
        total = self._total_bytes(connection)
        if added and total + added > self._most_mb * MB:
            raise GenscoreError(
                "limit_exceeded",
                f"The project {quoted(self._project)} may store {self._most_mb:,} MB of files. "
                f"It holds {total / MB:,.2f} MB, and this request would add {max(added / MB, 0.01):,.2f} MB.",
                "Have an admin delete some of those that GET /v1/files lists, or raise GENSCORE_PROJECT_MB.",
                status=413,
            )

    def _held(self, connection: sa.Connection, digests: Collection[str]) -> set[str]:
        among_these = project_files.c.digest.in_(digests)
        return set(connection.scalars(sa.select(project_files.c.digest).where(self._ours, among_these)))

    def _total_bytes(self, connection: sa.Connection) -> int:
        return int(connection.scalar(sa.select(sa.func.sum(project_files.c.bytes)).where(self._ours)) or 0)

    def _manifest(self, connection: sa.Connection, model: str) -> list[File]:
        return _select(connection, manifests, self._our_manifests & (manifests.c.model == model))

    def _row(self, file: File, **columns: object) -> dict[str, object]:
        return {**file.model_dump(), "project": self._project, **columns}


@built_once
def _hold(connection: sa.Connection) -> sa.Executable:
    insert = upsert(connection, project_files)
    changes = {
        "used_at": insert.excluded.used_at,
        "name": insert.excluded.name,
        "pinned": project_files.c.pinned | insert.excluded.pinned,
    }
    return insert.on_conflict_do_update(index_elements=["project", "digest"], set_=changes)


def _select(connection: sa.Connection, table: sa.Table, condition: sa.ColumnElement[bool]) -> list[File]:
    rows = connection.execute(sa.select(table.c.name, table.c.digest, table.c.bytes).where(condition))
    return [File.model_validate(row) for row in rows.mappings()]


def _needed() -> sa.Exists:
    """Whether an unfinished job of a file's own project will read it."""
    return sa.exists().where(
        needed_files.c.digest == project_files.c.digest,
        needed_files.c.job == jobs.c.id,
        jobs.c.project == project_files.c.project,
    )


def _not_held(digest: str) -> GenscoreError:
    shown = digest if DIGEST.fullmatch(digest) else quoted(digest)
    return GenscoreError("not_found", f"The service holds no file {shown} for this project.", "Send the file itself.")
