"""Record what a release promises: `python -m tests.releases.record` writes a folder named after the version."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path

import httpx

from tests.releases import surface
from tests.support.corpus import case
from tests.support.samples import padded_sign, sign_of, table
from tests.support.service import ASYNC, OPERATOR_SECRET, Service, eventually
from tests.support.team import BAD, GOOD, POLICY, Team, statement_of, twin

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
OPERATOR = "the-operators-token"
REQUIRED = {
    "model": sign_of(0),
    "baseline": sign_of(1),
    "holdout": table(400, range(20), range(10, 90), site=lambda row: "north" if row < 160 else "south", key=str),
    "slice_by": "site",
    "id": "key",
    "baseline_options": json.dumps({"features": ["a", "b"]}),
    "require": ["roc_auc>=0.6", "recall[1]>=0.5 in each slice", "accuracy>=baseline"],
    "name": "required",
}
SPLIT = {
    "model": padded_sign(0, 2000),
    "baseline": padded_sign(1, 2000),
    "holdout": table(4000, range(101, 4000, 200), range(50, 4000, 100)),
    "threshold": 1999.5,  # above 2000 tanh(4), so that both models also miss rows 1 and 3
    "max_error_increase": 0.01,
    "headers": {"Idempotency-Key": "build-2", **ASYNC},
}
SHARD_SECONDS = 0.001  # so each shard is one block of rows, on any machine


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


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
    policy = _fill_a_policy(folder)
    stored["project"] = _fill_a_project(folder)
    with Service(folder, slots=0, tokens=OPERATOR) as service:
        service.http.headers.update(bearer(OPERATOR))
        stored["queued"] = service.accepted(model=sign_of(0), holdout=table(40, range(7)))
        service.http.headers.update(bearer(stored["project"]["secrets"]["writer"]))
        waiting = service.accepted(model=sign_of(0), holdout=table(400, range(9)), require="accuracy>=0.8")
        stored["project"]["queued"] = waiting
        with suppress(httpx.ReadTimeout):  # its job waits on
            form = {"model": ("waiting.onnx", twin(GOOD, 4))}
            service.http.post(f"{POLICY}/gate", files=form, headers=bearer(policy["secrets"]["submitter"]), timeout=3)
        stored["policy"] = policy
    return stored


def _fill_a_project(folder):
    """A team's project: its tokens, of which one is revoked, a gate, a pinned file, a deletion, and its audit trail."""
    with Service(folder, tokens=OPERATOR) as service:
        http = service.http
        http.headers.update(bearer(OPERATOR))
        roles = {"reader": "reader", "writer": "writer", "admin": "admin", "revoked": "admin"}
        tokens = {
            name: http.post("/v1/tokens", json={"name": name, "project": "fraud", "role": role}).json()
            for name, role in roles.items()
        }
        http.delete(f"/v1/tokens/{tokens['revoked']['id']}").raise_for_status()
        listed = http.get("/v1/tokens").json()["items"]

        http.headers.update(bearer(tokens["admin"]["token"]))
        deleted = service.evaluation(**{**REQUIRED, "model": sign_of(0, opset=13)})
        http.delete(f"/v1/evaluations/{deleted['id']}").raise_for_status()
        required = service.evaluation(**REQUIRED)
        return {
            "secrets": {name: token["token"] for name, token in tokens.items()},
            "tokens": listed,
            "evaluation": required,
            "predictions": http.get(f"/v1/evaluations/{required['id']}/predictions.csv?full=true").text,
            "file": service.store(table(30, range(4))),
            "audit": http.get("/v1/audit").json()["items"],
        }


def _fill_a_policy(folder):
    """Two versions, a champion that is fed in its own way and has outlived a revoked one, and a waiver."""
    with Service(folder, tokens=OPERATOR_SECRET) as service:
        team = Team(service, "vision")
        team.store(require="accuracy>=0.948")
        waived = team.overrule("waiver", team.judged(GOOD, 412)).json()
        team.store(require=["accuracy>=0.9", "accuracy>=baseline-0.01"], baseline=BAD, promote="on_pass")
        champion = team.judged(twin(BAD, 1), features=["b", "a"])
        revoked = team.overrule("revocation", team.judged(twin(GOOD, 2))).json()
        return {
            "secrets": {"admin": team.admin["Authorization"][7:], "submitter": team.ci["Authorization"][7:]},
            "versions": [team.get(version=version).json() for version in (1, 2)],
            "evaluations": {"waived": waived, "champion": champion, "revoked": revoked},
            "statement": statement_of(team.get(f"/v1/evaluations/{champion['id']}/attestation")),
        }


def record_split(target):
    """The data folder of a service that was killed with some shards scored, some running and the others to come."""
    with tempfile.TemporaryDirectory() as scratch:
        with Service(Path(scratch), slots=2, shard_seconds=SHARD_SECONDS) as service:
            service.post("/v1/evaluations", **SPLIT).raise_for_status()
            eventually(lambda: len(service.logged("Job advanced")) > 3, seconds=20)
        _copy_data(service.data, target, "files", "shards")


def _copy_data(data, target, *folders):
    target.mkdir(parents=True)
    with closing(sqlite3.connect(data / "genscore.sqlite")) as database:
        database.execute("VACUUM INTO ?", [str(target / "genscore.sqlite")])
    shutil.copy(data / "database-id", target)
    for name in folders:
        shutil.copytree(data / name, target / name)


def record(release):
    record_split(release / "split")
    with tempfile.TemporaryDirectory() as scratch:
        stored, data = fill(Path(scratch)), Path(scratch) / "data"
        queue_names = surface.queue_names(Path(scratch) / "queue")
        _copy_data(data, release / "data", "files", "outputs")
    documents = {
        "openapi": stored.pop("openapi"),
        "stored": stored,
        "programs": surface.programs(),
        "arguments": surface.arguments(),
        "models": surface.models(),
        "settings": surface.settings(),
        "queue": queue_names,
    }
    for name, content in documents.items():
        (release / f"{name}.json").write_text(json.dumps(content, indent=1) + "\n")


if __name__ == "__main__":
    record(Path(__file__).parent / version("genscore"))
