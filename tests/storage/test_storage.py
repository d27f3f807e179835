"""The store's rules, on both databases."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from pydantic_core import to_json

from genscore.contract.history import Sketch
from genscore.contract.measurement import MetricSums, PartSums, Sums
from genscore.errors import GenscoreError
from genscore.files import model_digest
from genscore.settings import Settings
from genscore.storage import audit, jobs
from genscore.storage.store import Store
from genscore.storage.tables import contents, metadata, uses
from genscore.storage.uses import latest_options, record_sketches, record_use
from genscore_schemas.base import PageQuery
from genscore_schemas.intervals import SampleSize
from tests.support.measurements import measured, paired, regressed, scored
from tests.support.service import digest_of


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
    settings = Settings(data_dir=tmp_path, database_url=url, storage_url=(tmp_path / "shared disk").as_uri())
    opened = Store(settings, "process")
    yield opened
    opened.close()


def add_job(store, project="default", **named):
    """A queued job whose model has these files."""
    with ExitStack() as stack:
        uploads = [stack.enter_context(store.files.receive(name)) for name in named]
        for upload in uploads:
            upload.write([named[upload.name]])
        files = [upload.finish() for upload in uploads]
        columns = {"id": uuid.uuid4().hex, "project": project, "kind": "evaluation", "fingerprint": "", "options": "{}"}
        with store.files.storing(uploads), store.database.transaction() as connection:
            store.files_of(project).record(connection, [files])
            return store.jobs.add(connection, {**columns, "files": to_json({"model": files}).decode()})


def finish(store, job, rows=1):
    with store.database.transaction() as connection:
        return jobs.finish(connection, job.id, SampleSize(rows=rows))


def held(store, job):
    try:
        return bool(store.files_of(job.project).describe(model_digest(job.files["model"])))
    except GenscoreError:
        return False


def blobs(store):
    return sorted(path.read_bytes() for path in store.blobs.scratch.parents[1].glob("files/*"))


def use(store, job, model="m", trial="t", file="file", rows="rows", **fields):
    """The history after a use. Short names stand for the digests."""
    names = {"holdout_digest": file, "rows_digest": rows, "trial": trial, "reading": trial}
    measurement = measured(**{field: digest_of(name.encode()) for field, name in names.items()}, **fields)
    info = measurement.model.model_copy(update={"digest": digest_of(model.encode())})
    with store.database.transaction() as connection:
        record_sketches(connection, job, measurement)
        return record_use(connection, job, measurement.model_copy(update={"model": info}))


def test_the_migrations_build_the_tables_that_the_code_uses(store):
    store.database.migrate()
    with store.database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_versions_database_is_refused(store):
    with store.database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(GenscoreError, match="newer genscore"):
        store.database.migrate()


def test_a_job_that_finishes_twice_keeps_its_first_result_and_is_audited_once(store):
    job = add_job(store, graph=b"graph")
    assert (finish(store, job, rows=1), finish(store, job, rows=2)) == (True, False)
    assert store.jobs.get(job.id).result == '{"rows":1}'
    assert [entry.action for entry in audit.page(store.database, "default", PageQuery()).items] == ["evaluated"]


def test_uses_under_contention(store):
    job = add_job(store, graph=b"graph")
    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(lambda model: use(store, job, str(model)).uses, range(40))) == list(range(1, 41))
        assert max(threads.map(lambda model: use(store, job, model).uses, ["last"] * 16)) == 41


def test_uses_follow_a_holdout_by_its_file_and_by_its_rows_within_a_project(store):
    job = add_job(store, graph=b"graph")
    assert use(store, job, trial="first", file="csv").uses == 1
    assert use(store, job, trial="first", file="parquet").uses == 1
    assert use(store, job, trial="second", file="parquet", rows="other columns").uses == 2
    assert use(store, job, trial="third", file="npz", rows="other columns").uses == 3
    assert use(store, job, trial="first", file="csv").uses == 3
    assert use(store, job, file="unrelated", rows="unrelated rows").uses == 1
    assert use(store, add_job(store, "ads", graph=b"graph"), file="csv").uses == 1


def test_no_sequence_of_uses_lowers_a_count(store):
    random, old_uses = Random(0), [("a", "a", 800), ("b", "a", 700), ("b", "b", -1), ("c", "b", 800)]
    for number in range(5):
        job, latest = add_job(store, f"project-{number}", graph=b"graph"), {"a": 1, "b": 2, "c": 1}
        with store.database.transaction() as connection:
            for file, model, correct in old_uses:
                digests = {"holdout": digest_of(file.encode()), "model": digest_of(model.encode())}
                unknown = {"rows_digest": "", "trial": "", "reading": "", "used_at": 0}
                connection.execute(uses.insert(), {"project": job.project, "correct": correct, **digests, **unknown})
        for _ in range(25):
            model, trial, file, rows = (random.choice(names) for names in ("ab", "xy", "abc", "1234567"))
            count = use(store, job, model, trial, file, rows, holdout=scored(1000, random.choice([200, 300]))).uses
            assert count >= latest[file]
            latest[file] = count


def test_a_baselines_history_holds_its_own_uses_and_not_those_as_a_baseline(store):
    job = add_job(store, graph=b"graph")
    against = {"baseline": paired(scored(), 0, 0, digest=digest_of(b"champion"))}
    assert use(store, job, **against).baseline == use(store, job, **against).baseline == []
    tuned = job.model_copy(update={"options": {"threshold": 0.2}})
    use(store, job, "champion", "plain", file="old", rows="old rows", holdout=scored(500, 100))
    use(store, tuned, "champion", "tuned", file="another format", holdout=scored(1000, 50))
    found = [(each.options, each.same_rows, each.correct) for each in use(store, job, **against).baseline]
    assert found == [({"threshold": 0.2}, True, 950), ({}, False, 400)]
    with store.database.transaction() as connection:
        wanted = [(digest_of(b"champion"), digest_of(file)) for file in (b"old", b"file", b"new")]
        assert [latest_options(connection, "default", *each) for each in wanted] == [{}, tuned.options, tuned.options]
        assert latest_options(connection, "ads", *wanted[0]) is None


def test_each_tolerance_keeps_its_own_count_in_the_history_but_is_no_new_use(store):
    job = add_job(store, graph=b"graph")
    for tolerance, wrong in [(1, 400), (5, 100)]:
        asked = job.model_copy(update={"options": {"tolerance": tolerance}})
        assert use(store, asked, "champion", holdout=scored(1000, wrong)).uses == 1
    history = use(store, job, baseline=paired(scored(), 0, 0, digest=digest_of(b"champion")))
    assert [(each.options["tolerance"], each.correct) for each in history.baseline] == [(5, 900), (1, 600)]


def sketched(first):
    """The fields of a holdout of 100 rows, whose hashes are the largest there are."""
    hashes = [2**64 - 1 - (row << 20) for row in range(first, first + 100)]
    sketch = Sketch(kind="points", rows=100, hashes=sorted(hashes))
    return {"file": f"file {first}", "rows": f"rows {first}", "sketches": [sketch]}


def test_near_copies_under_contention_count_together_but_only_within_a_project(store):
    job = add_job(store, graph=b"graph")
    with ThreadPoolExecutor(8) as threads:
        counts = threads.map(lambda first: use(store, job, str(first), **sketched(first)).uses, range(10))
        assert sorted(counts) == list(range(1, 11))
    assert use(store, add_job(store, "ads", graph=b"graph"), **sketched(10)).uses == 1


def test_a_baselines_history_has_its_unweighted_scores_on_near_copies(store):
    job = add_job(store, graph=b"graph")
    weighted = job.model_copy(update={"options": {"weight": "w"}})
    for asked, first, value in [(job, 0, 0.7), (job, 1, 0.8), (weighted, 1, 0.5), (weighted, 2, 0.5)]:
        sums = Sums(holdout=PartSums(rows=1000, metrics={"roc_auc": MetricSums(value=value)}))
        use(store, asked, "champion", sums=sums, **sketched(first))
    use(store, job, "champion", "as a regressor", holdout=regressed(1000, absolute=500), **sketched(50))
    history = use(store, job, baseline=paired(scored(), 0, 0, digest=digest_of(b"champion")), **sketched(3))
    found = [(each.same_rows, each.roc_auc, each.mae) for each in history.baseline]
    assert found == [(False, None, 0.5), (True, None, None), (True, 0.8, None), (True, 0.7, None)]


def test_expiry_spares_recent_files_and_those_of_an_unfinished_job(store):
    old, pending = add_job(store, graph=b"shared", weights=b"old"), add_job(store, graph=b"shared", weights=b"new")
    finish(store, old)
    store.files_of("default").expire(3600)
    assert held(store, old)
    store.files_of("default").expire(0)
    assert (held(store, old), held(store, pending)) == (False, True)
    store.delete_job(pending.id)
    store.files_of("default").expire(0)
    assert blobs(store) == []


def test_deleting_a_model_spares_the_file_that_another_shares(store):
    first, second = add_job(store, graph=b"shared", weights=b"one"), add_job(store, graph=b"shared", weights=b"two")
    finish(store, first)
    store.files_of("default").delete(model_digest(first.files["model"]))
    assert (held(store, first), held(store, second), blobs(store)) == (False, True, [b"shared", b"two"])


def test_equal_bytes_are_stored_once_and_stay_until_the_last_project_lets_go(store):
    ours, theirs = (add_job(store, project, graph=b"graph", weights=b"weights") for project in ("fraud", "ads"))
    digest = model_digest(ours.files["model"])
    finish(store, ours)
    store.files_of("fraud").delete(digest)  # the other project's unfinished job is no reason to refuse
    assert (held(store, ours), held(store, theirs), blobs(store)) == (False, True, [b"graph", b"weights"])
    finish(store, theirs)
    store.files_of("ads").delete(digest)
    assert blobs(store) == []


@pytest.mark.parametrize("project", ["default", "ads"])
@pytest.mark.parametrize("removal", ["delete", "expire"])
def test_an_upload_survives_the_removal_of_its_stored_twin(store, project, removal):
    old = add_job(store, graph=b"contested")
    finish(store, old)
    with store.files.receive("graph") as upload:
        upload.write([b"contested"])
        with store.files.storing([upload]):
            files = store.files_of("default")
            files.delete(upload.finish().digest) if removal == "delete" else files.expire(0)
            store.files.sweep()
            with store.database.transaction() as connection:
                store.files_of(project).record(connection, [[upload.finish()]])
    assert blobs(store) == [b"contested"]


def test_every_upload_is_accepted_however_expiry_races_with_it(store):
    with ThreadPoolExecutor(2) as threads:
        for _ in range(40):
            expiry = threads.submit(store.files_of("default").expire, 0)
            job = threads.submit(add_job, store, graph=b"contested").result()
            expiry.result()
            assert held(store, job)
            finish(store, job)


def test_what_a_dead_process_was_storing_is_removed_after_a_day(store):
    with store.files.receive("graph") as upload:
        upload.write([b"orphan"])
        with store.files.storing([upload]):
            with store.database.transaction() as connection:
                connection.execute(contents.update().values(claimed_at=contents.c.claimed_at - 86401))
            store.expire()
            assert blobs(store) == []
