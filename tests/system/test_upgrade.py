"""What earlier releases stored is migrated, on both databases. That of 1.0.0 joins the default project."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from importlib import metadata
from pathlib import Path

import dbos
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from genscore.options import parse_options
from genscore.settings import Settings
from genscore.storage.database import Database
from genscore.storage.tables import uses
from tests.releases.record import GATED, SHARD_SECONDS, SPLIT
from tests.support.samples import mlp
from tests.support.service import Service, correct, eventually, located, refusal

RELEASE = Path(__file__).parents[1] / "releases" / "1.0.0"
STORED = json.loads((RELEASE / "stored.json").read_text())
FAILED, REGRESSION, TWO_FILES, FIRST = STORED["evaluations"]


def copy_to_postgres(sqlite, address):
    """Build the recorded storage format in an empty database, with the recorded rows."""
    source = sa.create_engine(f"sqlite:///{sqlite}")
    target = sa.create_engine(address.replace("postgresql:", "postgresql+psycopg:"))
    with source.connect() as old, target.begin() as new:
        config = Config(attributes={"connection": new})
        config.set_main_option("script_location", "genscore.storage:migrations")
        command.upgrade(config, old.scalar(sa.text("SELECT version_num FROM alembic_version")))
        tables = sa.MetaData()
        tables.reflect(new, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            new.execute(table.delete())  # a migration gives the database an id of its own
            for row in old.execute(table.select()).mappings():
                new.execute(table.insert(), row)
            if table.autoincrement_column is not None:
                new.exec_driver_sql(f"SELECT setval('{table}_number_seq', (SELECT max(number) FROM {table}))")
    source.dispose()
    target.dispose()


def copy_waiting_work(sqlite, address):
    """Queue each workflow that the recorded folder has not finished. Its id holds its arguments."""
    with closing(sqlite3.connect(sqlite)) as old:
        query = "SELECT workflow_uuid, name, priority FROM workflow_status WHERE status != 'SUCCESS'"
        waiting = old.execute(query).fetchall()
    target = sa.create_engine(address.replace("postgresql:", "postgresql+psycopg:"))
    dbos.run_dbos_database_migrations(address)
    client = dbos.DBOSClient(
        system_database_engine=target, serializer=dbos.DBOSPortableJSONSerializer(), application_name="genscore"
    )
    for identifier, name, priority in waiting:
        job, *shard = identifier.split()
        options = {"queue_name": "jobs", "workflow_name": name, "workflow_id": identifier, "app_version": "1"}
        client.enqueue({**options, "priority": priority or None}, job, *map(int, shard))
    client.destroy()
    target.dispose()


def restore(recorded, folder, database, request):
    """The settings of a service in `folder` that finds what was recorded, on that kind of database."""
    shutil.copytree(recorded, folder / "data")
    if database == "sqlite":
        return {}
    sqlite, address = folder / "data" / "genscore.sqlite", request.getfixturevalue("postgres").new_database()
    copy_to_postgres(sqlite, address)
    copy_waiting_work(sqlite, address)
    sqlite.unlink()
    return {"database_url": address}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def upgraded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("upgraded")
    with Service(folder, **restore(RELEASE / "data", folder, request.param, request)) as service:
        yield service


def test_the_waiting_job_finishes(upgraded):
    assert correct(upgraded.finished(STORED["queued"])) == 40 - 7
    trail = upgraded.http.get("/v1/audit").json()["items"]
    assert [each["token"] for each in trail if each["evaluation"] == STORED["queued"]] == [None]


def test_old_evaluations_have_the_new_fields_and_answer_the_new_filters(upgraded):
    found = upgraded.http.get("/v1/evaluations", params={"tag": "größe", "q": "GATED", "verdict": "pass"}).json()
    ((evaluation,), holdout) = found["items"], FIRST["report"]["holdout"]
    assert (evaluation["id"], evaluation["verdict"], evaluation["limits"]) == (FIRST["id"], "pass", ["max_error 0.25"])
    assert (evaluation["headline"]["rows"], evaluation["headline"]["holdout"]) == (200, holdout["digest"])
    (item,) = upgraded.http.get("/v1/evaluations", params={"q": "onnx.DATA"}).json()["items"]
    assert (item["id"], item["files"]["model"]) == (TWO_FILES["id"], "model.onnx")
    assert upgraded.http.get(f"/v1/evaluations/{FIRST['id']}/predictions.csv").text == STORED["predictions"]


def test_files_and_idempotency_keys_belong_to_the_default_project(upgraded):
    listed = upgraded.http.get("/v1/files", params={"limit": 200}).json()["items"]
    assert {file["digest"][7:] for file in listed} == {path.name for path in RELEASE.glob("data/files/*")}
    assert [file["digest"] for file in listed if file["pinned"]] == [STORED["file"]]
    assert upgraded.holds(TWO_FILES["report"]["model"]["digest"])
    assert upgraded.evaluation(**GATED)["id"] == FIRST["id"]
    elsewhere = upgraded.http.get(f"/v1/evaluations/{FIRST['id']}", headers={"Genscore-Project": "ads"})
    refusal(elsewhere, "not_found", 404)


def test_an_old_use_counts_once_more_only_when_it_is_read_in_another_way(upgraded):
    as_before = {name: GATED[name] for name in ("model", "holdout", "slice_by")}
    counts = [upgraded.report(**as_before, **change)["holdout"]["uses"] for change in ({"threshold": 50}, {}, {})]
    assert counts == [2, 2, 2]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_old_uses_get_their_reports_scores_and_count_on_a_near_copy(request, tmp_path, database, version):
    release = RELEASE.with_name(version)
    settings = restore(release / "data", tmp_path, database, request)
    with Service(tmp_path, **settings) as service:
        shorter = b"".join(GATED["holdout"].splitlines(keepends=True)[:-1])
        tries = enumerate([GATED["holdout"], shorter])
        reports = [service.report(model=mlp([2, 2], seed), holdout=rows, ignore="site") for seed, rows in tries]
        assert [report["holdout"]["uses"] for report in reports] == [2, 3]
    with closing(Database(Settings(data_dir=service.data, **settings))) as opened, opened.transaction() as connection:
        scores = {(use.model, use.holdout): (use.roc_auc, use.mae) for use in connection.execute(uses.select())}
    _, regression, _, gated = json.loads((release / "stored.json").read_text())["evaluations"]
    roc_auc = gated["report"]["metrics"]["roc_auc"]["value"] if version == "1.1.0" else None  # 1.0.0 reported none
    for evaluation, pair in [(regression, (None, regression["report"]["regression"]["mae"])), (gated, (roc_auc, None))]:
        assert scores[evaluation["report"]["model"]["digest"], evaluation["report"]["holdout"]["digest"]] == pair


@pytest.mark.parametrize(
    ("database", "is_cut_again"), [("sqlite", True), ("postgres", True), ("sqlite", False)], ids=str
)
@pytest.mark.parametrize("recorded", sorted(RELEASE.parent.glob("*/split")), ids=lambda folder: folder.parent.name)
def test_a_half_scored_evaluation_resumes_or_starts_again(request, tmp_path, recorded, database, is_cut_again):
    settings = restore(recorded, tmp_path, database, request)
    scored = list((tmp_path / "data" / "shards").iterdir())
    identifier = scored[0].name.partition("-")[0]
    resumes = recorded.parent.name == metadata.version("genscore")  # so new plans or scored rows need a new version
    for path in [] if resumes else scored:
        path.write_bytes(b"rows that no later release can read")
    with Service(tmp_path, slots=2, shard_seconds=SHARD_SECONDS if is_cut_again else 1000, **settings) as service:
        evaluation = service.finished(identifier)
        assert (correct(evaluation), evaluation["report"]["baseline"]["correct"]) == (4000 - 20 - 2, 4000 - 40 - 2)
        assert evaluation["report"]["holdout"]["uses"] == 1
        assert bool(service.logged("Job advanced")) == (is_cut_again or resumes)
        rows = csv.DictReader(service.http.get(f"/v1/evaluations/{identifier}/predictions.csv").text.splitlines())
        wrong = [number for number, row in enumerate(rows) if row["label"] != row["prediction"]]
        assert wrong == [1, 3, *range(101, 4000, 200)]

        assert located(service.post("/v1/evaluations", **SPLIT)) == identifier
        assert [entry["evaluation"] for entry in service.http.get("/v1/audit").json()["items"]] == [identifier]
        eventually(lambda: not list((service.data / "shards").iterdir()))
        assert evaluation["report"]["gate"] == service.report(**{**SPLIT, "headers": None})["gate"]


@pytest.mark.parametrize(
    "given",
    [
        {"label": "y", "features": ["a"], "ignore": ["b"], "classes": ["1", "2"], "output": "z", "threshold": 0.0},
        {"divide_by": 255.0, "mean": [0.5], "std": [2.0], "resize": 8, "crop": 4, "top_k": 2, "task": "classification"},
        {
            "task": "regression",
            "tolerance": 1.0,
            "confidence": 0.9,
            "tree_rule": "depth",
            "group": "g",
            "batch_size": 1,
        },
        {"name": "n", "tags": ["t"], "slice_by": ["s"], "max_slice_error": 0.5, "method": "exact", "planned_uses": 2},
        {"max_error": 0.5, "min_g": 1.0, "max_mec": 9, "min_recall": 0.5},
        {"min_accuracy": 0.5, "max_gap": 0.1, "max_overlap": 0.0, "max_error_increase": 0.0},
    ],
)
def test_old_options_add_nothing_to_what_an_idempotency_key_is_compared_by(given):
    dumped = parse_options(given, ["train", "baseline"]).model_dump(exclude_defaults=True)
    assert json.dumps(dumped, sort_keys=True) == json.dumps(given, sort_keys=True)
