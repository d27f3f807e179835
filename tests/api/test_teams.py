"""Projects, their tokens, their limits and their audit trail."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.samples import sign_of, table
from tests.support.service import ASYNC, OPERATOR, OPERATOR_SECRET, Service, digest_of, eventually, located, refusal

SMALL = {"model": sign_of(0), "holdout": table(1000, range(100))}


@pytest.fixture(scope="module")
def teams(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("teams"), tokens=OPERATOR_SECRET, project_mb=1) as running:
        yield running


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A service without tokens or workers, in which a project may have one job waiting."""
    with Service(tmp_path_factory.mktemp("idle"), slots=0, max_queued=1) as running:
        yield running


def project(name):
    return {"Genscore-Project": name}


def trail(service, headers, **query):
    return service.http.get("/v1/audit", headers=headers, params=query).json()


def stored(service, content):
    return any((service.data / "files").glob(digest_of(content).removeprefix("sha256:") + "*"))


def test_keys_digests_names_uses_and_rankings_are_a_projects_own(teams, tmp_path):
    fraud, ads, key = teams.token("fraud", "admin"), teams.token("ads", "admin"), {"Idempotency-Key": "run-1"}
    (ours := tmp_path / "ours.csv").write_bytes(SMALL["holdout"])
    (theirs := tmp_path / "theirs.csv").write_bytes(SMALL["holdout"])
    digest = digest_of(SMALL["holdout"])
    teams.evaluation(headers=fraud | key, model=sign_of(0), holdout=ours)
    for part in (digest, f"{digest}/guessed.csv"):
        refusal(teams.post("/v1/evaluations", ads, model=sign_of(1), holdout=part), "not_found", 404)

    other = teams.evaluation(headers=ads | key, model=sign_of(1), holdout=theirs)
    assert other["report"]["holdout"]["uses"] == 1
    ranked = teams.http.get(f"/v1/holdouts/{digest}/ranking", headers=ads).json()["entries"]
    assert [entry["evaluation"] for entry in ranked] == [other["id"]]
    assert teams.http.delete(f"/v1/files/{digest}", headers=ads).status_code == 204
    assert teams.evaluation(headers=fraud, model=sign_of(0), holdout=digest)["files"]["holdout"] == "ours.csv"


def test_only_an_operator_chooses_its_project(teams):
    reader = teams.token("chosen", "reader")
    address = teams.post("/v1/evaluations", OPERATOR | project("chosen"), **SMALL).headers["location"]
    in_cookie = {"Cookie": "genscore_project=chosen"}
    for headers, status in [
        (OPERATOR, 404),
        (OPERATOR | in_cookie, 200),
        (OPERATOR | in_cookie | project("default"), 404),
        (OPERATOR | project("no such name"), 422),
        (OPERATOR | project(""), 422),
        (reader | project("chosen"), 200),
        (teams.token("other", "admin") | in_cookie, 404),
        (teams.token("other", "admin") | project("chosen"), 404),
    ]:
        assert teams.http.get(address, headers=headers).status_code == status, headers


def test_a_secret_is_shown_once_stored_as_a_hash_and_revoked_at_once(teams):
    wanted = {"name": "dashboard", "project": "secrets", "role": "reader"}
    made = teams.http.post("/v1/tokens", json=wanted, headers=OPERATOR).json()
    secret = made.pop("token")
    ways = [{"Authorization": f"Bearer {secret}"}, {"Cookie": f"genscore_token={secret}"}]
    assert [teams.http.get("/v1/files", headers=way).status_code for way in ways] == [200, 200]
    assert teams.http.get("/v1/tokens", headers=OPERATOR).json()["items"][0] == made
    assert not any(secret.encode() in file.read_bytes() for file in teams.folder.rglob("*") if file.is_file())

    assert teams.http.delete(f"/v1/tokens/{made['id']}", headers=OPERATOR).status_code == 204
    assert [teams.http.get("/v1/files", headers=way).status_code for way in ways] == [401, 401]
    refusal(teams.http.delete(f"/v1/tokens/{made['id']}", headers=OPERATOR), "not_found", 404)
    entries = trail(teams, OPERATOR | project("secrets"))["items"]
    assert [entry["action"] for entry in entries] == ["token_revoked", "token_created"]
    assert {(entry["token"], entry["subject"]) for entry in entries} == {
        ("operator", f"dashboard (reader, {made['id']})")
    }


@pytest.mark.parametrize("change", [{"role": "operator"}, {"project": "a b"}, {"name": ""}, {"name": "\0"}, {"x": 1}])
def test_a_mistaken_token_is_refused_by_its_field(teams, change):
    wanted = {"name": "ci", "project": "fraud", "role": "writer"} | change
    words = refusal(teams.http.post("/v1/tokens", json=wanted, headers=OPERATOR), "invalid_request")
    assert f"'{next(iter(change))}'" in words


def test_a_revoked_token_does_not_become_an_operator_where_none_is_needed(idle):
    reader = idle.token("open", "reader")
    refusal(idle.http.post("/v1/files", content=b"x", headers=reader), "forbidden", 403)
    idle.http.delete(f"/v1/tokens/{idle.http.get('/v1/tokens').json()['items'][0]['id']}")
    refusal(idle.http.post("/v1/files", content=b"x", headers=reader), "unauthorized", 401)


def test_the_trail_says_who_did_what_and_outlives_it(teams):
    admin, writer = teams.token("audited", "admin", "alice"), teams.token("audited", "writer", "ci")
    digest = teams.http.post("/v1/files", content=SMALL["holdout"], headers=writer).json()["digest"]
    gated = located(teams.post("/v1/gate", writer, **SMALL, max_error=0.0123))
    broken = located(teams.post("/v1/evaluations", writer, model=b"no model", holdout=digest))
    teams.post("/v1/capacity", writer, model=sign_of(0))
    for address in (f"/v1/evaluations/{gated}", f"/v1/files/{digest}"):
        teams.http.delete(address, headers=admin)

    first = trail(teams, admin, limit=3)
    entries = first["items"] + trail(teams, admin, limit=2, cursor=first["next"])["items"]
    assert [(each["action"], each["token"], each["evaluation"] or each["subject"]) for each in entries] == [
        ("file_deleted", "alice", digest),
        ("deleted", "alice", gated),
        ("failed", "ci", broken),
        ("evaluated", "ci", gated),
        ("file_stored", "ci", digest),
    ]
    facts = {"model": digest_of(sign_of(0)), "holdout": digest, "options": {"max_error": 0.0123}, "verdict": "fail"}
    assert entries[1].items() >= facts.items() <= entries[3].items()


def test_a_quota_refuses_what_would_pass_it_and_stores_nothing(teams):
    admin, kept, refused = teams.token("small", "admin"), os.urandom(700_000), os.urandom(400_000)
    assert teams.http.post("/v1/files", content=kept, headers=admin).status_code == 201
    for response in (
        teams.http.post("/v1/files", content=refused, headers=admin),
        teams.post("/v1/evaluations", admin, model=sign_of(0, opset=14), holdout=refused),
    ):
        assert "genscore_project_mb" in refusal(response, "limit_exceeded", 413)
    assert (stored(teams, refused), stored(teams, sign_of(0, opset=14)), teams.half_written()) == (False, False, [])
    assert teams.http.get("/v1/evaluations", headers=admin).json()["total"] == 0
    assert teams.http.get("/v1/files", headers=admin).json()["bytes"] == 700_000

    assert teams.http.post("/v1/files", content=kept, headers=admin).status_code == 201
    assert teams.http.post("/v1/files", content=refused, headers=teams.token("roomy", "writer")).status_code == 201
    refusal(teams.http.post("/v1/files", content=refused, headers=admin), "limit_exceeded", 413)
    assert stored(teams, refused)
    teams.http.delete(f"/v1/files/{digest_of(kept)}", headers=admin)
    assert teams.http.post("/v1/files", content=refused, headers=admin).status_code == 201


def test_a_full_queue_refuses_its_own_project_alone_and_keeps_none_of_the_files(idle):
    holdouts = [os.urandom(1000) for _ in range(6)]
    with ThreadPoolExecutor(6) as clients:
        answers = clients.map(
            lambda rows: idle.post("/v1/evaluations", ASYNC | project("noisy"), model=sign_of(0), holdout=rows),
            holdouts,
        )
        outcomes = [answer.status_code for answer in answers]
    assert sorted(outcomes) == [202, 429, 429, 429, 429, 429]
    assert [stored(idle, rows) for rows in holdouts] == [status == 202 for status in outcomes]
    assert len(idle.http.get("/v1/files", headers=project("noisy")).json()["items"]) == 2
    assert idle.post("/v1/evaluations", ASYNC | project("quiet"), **SMALL).status_code == 202


def test_a_device_that_no_worker_has_is_refused_and_stores_nothing(idle):
    holdout = table(4, start=5150)
    response = idle.post("/v1/evaluations", ASYNC | project("gpu"), model=sign_of(0), holdout=holdout, device="cuda")
    assert "no worker" in refusal(response, "invalid_request")
    assert not stored(idle, holdout)


def test_retention_removes_an_evaluation_but_not_its_trail_or_its_use(tmp_path):
    with Service(tmp_path, keep_evaluations_days=1 / 86400, keep_files_days=1 / 86400) as service:
        headers = project("brief")
        address = service.post("/v1/gate", headers, **SMALL, max_error=0.01).headers["location"]
        eventually(lambda: service.http.get(address, headers=headers).status_code == 404)
        eventually(lambda: not [*service.data.glob("outputs/*"), *service.data.glob("files/*")])
        entries = [(each["action"], each["token"], each["verdict"]) for each in trail(service, headers)["items"]]
        assert entries == [("expired", None, "fail"), ("evaluated", "anonymous", "fail")]
        assert service.report(headers=headers, **SMALL | {"model": sign_of(1)})["holdout"]["uses"] == 2
