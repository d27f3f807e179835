"""Record what a release promises: `python -m tests.releases.record` writes a folder named after the version."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.releases import surface
from tests.support.corpus import case
from tests.support.samples import sign_of, table
from tests.support.service import Service

GATED = {
    "model": sign_of(0),
    "baseline": sign_of(1),
    "holdout": table(200, range(20), range(10, 50), site=lambda row: "north" if row < 80 else "south"),
    "train": table(50, start=181),
    "validation": table(50, range(4), start=1000),
    "slice_by": "site",
    "max_error": 0.25,
    "name": "gated",
    "tags": ["größe"],
    "headers": {"Idempotency-Key": "build-1"},
}


def fill(folder):
    """Store one of everything, and return what a later version needs to find it again."""
    with Service(folder) as service:
        gated = service.evaluation(**GATED)
        two_files = service.evaluation(**case("mlp_dynamo").fields)
        regression = service.evaluation(**case("sk_ridge").fields)
        failed = service.finished(service.accepted(model=sign_of(0), holdout=b"a,b,c\n1,2,3\n"))
        stored = {
            "openapi": service.http.get("/openapi.json").json(),
            "evaluations": [failed, regression, two_files, gated],
            "predictions": service.http.get(f"/v1/evaluations/{gated['id']}/predictions.csv").text,
            "file": service.store(table(30, range(3))),
        }
    with Service(folder, slots=0) as service:
        stored["queued"] = service.accepted(model=sign_of(0), holdout=table(40, range(7)))
    return stored


def main():
    release = Path(__file__).parent / version("genscore")
    (release / "data").mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        stored, data = fill(Path(scratch)), Path(scratch) / "data"
        queue_names = surface.queue_names(Path(scratch) / "queue")
        with closing(sqlite3.connect(data / "genscore.sqlite")) as database:
            database.execute("VACUUM INTO ?", [str(release / "data" / "genscore.sqlite")])
        for name in ("files", "outputs"):
            shutil.copytree(data / name, release / "data" / name)
    documents = {
        "openapi": stored.pop("openapi"),
        "stored": stored,
        "programs": surface.programs(),
        "arguments": surface.arguments(),
        "models": surface.own_models(),
        "settings": surface.settings(),
        "queue": queue_names,
    }
    for name, content in documents.items():
        (release / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    main()
