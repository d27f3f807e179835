"""The manual's commands for a backup, run as they are written."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from genscore.storage.store import make_private
from tests.support.programs import program
from tests.support.samples import sign_of, table
from tests.support.service import Service

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "deployment.md"


def back_up(service, folder, marker):
    """The folder that is made by the first of the manual's blocks of commands that has this marker."""
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    commands = next(block for block in blocks if marker in block)
    subprocess.run(["bash", "-ec", commands], env=service.environment, cwd=folder, umask=0o022, check=True, timeout=60)
    (backup,) = folder.glob("backup-*")
    assert is_private(backup)
    return backup


def is_private(path):
    return path.stat().st_mode & 0o077 == 0


def test_a_backup_made_during_writes_restores(tmp_path):
    program("sqlite3")
    done = threading.Event()

    def keep_writing():
        while not done.is_set():
            assert service.http.get("/readyz").status_code == 200

    with Service(tmp_path / "first") as service, ThreadPoolExecutor() as background:
        evaluation = service.evaluation(model=sign_of(0), holdout=table(100, range(10)))
        route = f"/v1/evaluations/{evaluation['id']}/predictions.csv"
        predictions = service.http.get(route).text
        public_key = service.http.get("/v1/signing-key").raise_for_status().text
        writing = background.submit(keep_writing)
        try:
            backup = back_up(service, tmp_path, "VACUUM INTO")
        finally:
            done.set()
        writing.result()
    backup.chmod(0o755)  # as a plain copy of it would be
    with Service(tmp_path / "second", data_dir=backup, slots=0) as restored:
        assert restored.finished(evaluation["id"]) == evaluation
        assert restored.http.get(route).text == predictions
        assert restored.holds(evaluation["report"]["holdout"]["digest"])
        assert restored.http.get("/v1/signing-key").text == public_key
    assert is_private(backup)


def test_a_data_folder_without_a_signing_key_is_backed_up_too(tmp_path):
    """As before an upgrade from a release that had none, or with GENSCORE_SIGNING_KEY."""
    program("sqlite3")
    with Service(tmp_path / "first") as service:
        service.evaluation(model=sign_of(0), holdout=table(100))
        (service.data / "signing-key.pem").unlink()
        backup = back_up(service, tmp_path, "VACUUM INTO")
    assert {path.name for path in backup.iterdir()} == {"genscore.sqlite", "files", "outputs"}


def test_a_dump_restored_under_another_name_keeps_its_file_store(postgres, tmp_path):
    restore, store = program("pg_restore"), tmp_path / "store"
    store.mkdir()
    store.chmod(0o755)
    first, second = postgres.new_database(), postgres.new_database()
    with Service(tmp_path / "first", database_url=first, storage_url=store.as_uri(), slots=0) as service:
        digest = service.store(b"content")
        backup = back_up(service, tmp_path, "pg_dump")
    assert all(map(is_private, [store, *store.rglob("*")]))
    subprocess.run([restore, "--dbname", second, backup / "genscore.dump"], check=True, timeout=60)
    with Service(tmp_path / "second", database_url=second, storage_url=store.as_uri(), slots=0) as restored:
        assert restored.holds(digest)


def test_a_folder_for_everyone_stays_open_and_only_what_the_service_keeps_there_is_closed(tmp_path):
    tmp_path.chmod(0o1777)
    for name in ("files", "someone else's", "genscore.sqlite", "signing-key.pem"):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(0o644)
    make_private(tmp_path)
    private = {path.name for path in [tmp_path, *tmp_path.iterdir()] if is_private(path)}
    assert private == {"files", "genscore.sqlite", "signing-key.pem"}
