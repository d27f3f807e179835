"""The store's rules, on both databases."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic_core import to_json

from genscore.errors import GenscoreError
from genscore.files import model_digest
from genscore.settings import Settings
from genscore.storage.attempts import Attempts, Conclusion
from genscore.storage.store import Store
from genscore.storage.tables import metadata
from genscore.storage.uses import count_use
from genscore_schemas.intervals import SampleSize


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    settings = Settings(data_dir=tmp_path, database_url=url, storage_url=(tmp_path / "shared disk").as_uri())
    opened = Store(settings, "process")
    yield opened
    opened.close()


def add_job(store, **contents):
    """A queued job whose model has these files."""
    files = []
    for name, content in contents.items():
        with store.files.receive(name) as upload:
            upload.write([content])
            files.append(store.files.put(upload))
    columns = {"id": uuid.uuid4().hex, "kind": "test", "fingerprint": "", "options": "{}"}
    with store.database.transaction() as connection:
        store.files.record(connection, [files])
        return store.jobs.add(connection, {**columns, "files": to_json({"model": files}).decode()})


def finish(store, job, rows=1):
    return Attempts(store.database).succeed(job.id, Conclusion(lambda _: SampleSize(rows=rows)))


def held(store, job):
    try:
        return bool(store.files.describe(model_digest(job.files["model"])))
    except GenscoreError:
        return False


def test_the_migrations_build_the_tables_that_the_code_uses(store):
    store.database.migrate()
    with store.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_versions_database_is_refused(store):
    with store.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(GenscoreError, match="newer genscore"):
        store.database.migrate()


def test_a_job_that_runs_twice_keeps_its_first_result(store):
    job = add_job(store, graph=b"graph")
    assert (finish(store, job, rows=1), finish(store, job, rows=2)) == (True, False)
    assert Attempts(store.database).start(job.id) is None
    assert store.jobs.get(job.id).result == '{"rows":1}'


def test_a_use_without_a_report_does_not_count(store):
    conclusion = Conclusion(record=lambda connection: count_use(connection, "holdout", "first"), build=lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        Attempts(store.database).succeed(add_job(store, graph=b"graph").id, conclusion)
    with store.database.transaction() as connection:
        assert count_use(connection, "holdout", "second") == 1


def test_uses_under_contention(store):
    def use(model):
        with store.database.transaction() as connection:
            return count_use(connection, "holdout", str(model))

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(use, range(40))) == list(range(1, 41))
        assert max(threads.map(use, [40] * 16)) == 41


def test_expiry_spares_recent_files_and_those_of_an_unfinished_job(store):
    old, pending = add_job(store, graph=b"shared", weights=b"old"), add_job(store, graph=b"shared", weights=b"new")
    finish(store, old)
    store.files.expire(3600)
    assert held(store, old)
    store.files.expire(0)
    assert (held(store, old), held(store, pending)) == (False, True)
    store.delete_job(pending.id)
    store.files.expire(0)
    assert list(store.blobs.scratch.parents[1].glob("files/*")) == []


def test_deleting_a_model_spares_the_file_that_another_shares(store):
    first, second = add_job(store, graph=b"shared", weights=b"one"), add_job(store, graph=b"shared", weights=b"two")
    finish(store, first)
    store.files.delete(model_digest(first.files["model"]))
    assert (held(store, first), held(store, second)) == (False, True)


def test_an_accepted_job_has_its_file_however_expiry_races_with_it(store):
    accepted = 0
    with ThreadPoolExecutor(2) as threads:
        for _ in range(60):
            expiry, adding = threads.submit(store.files.expire, 0), threads.submit(add_job, store, graph=b"contested")
            expiry.result()
            if not isinstance(adding.exception(), GenscoreError):
                assert held(store, adding.result())
                accepted += finish(store, adding.result())
    assert accepted
