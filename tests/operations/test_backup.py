"""The manual's commands for a backup, run as they are written."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.programs import program
from tests.support.samples import sign_of, table
from tests.support.service import Service

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "deployment.md"


def test_a_backup_made_during_writes_restores(tmp_path):
    program("sqlite3")
    commands = re.search(r"## Backup.*?```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    done = threading.Event()

    def keep_writing():
        while not done.is_set():
            assert service.http.get("/readyz").status_code == 200

    with Service(tmp_path / "first") as service, ThreadPoolExecutor() as background:
        evaluation = service.evaluation(model=sign_of(0), holdout=table(100, range(10)))
        route = f"/v1/evaluations/{evaluation['id']}/predictions.csv"
        predictions = service.http.get(route).text
        writing = background.submit(keep_writing)
        try:
            subprocess.run(["bash", "-ec", commands], env=service.environment, cwd=tmp_path, check=True, timeout=60)
        finally:
            done.set()
        writing.result()
    (backup,) = tmp_path.glob("backup-*")
    with Service(tmp_path / "second", data_dir=backup, slots=0) as restored:
        assert restored.finished(evaluation["id"]) == evaluation
        assert restored.http.get(route).text == predictions
        assert restored.holds(evaluation["report"]["holdout"]["digest"])
