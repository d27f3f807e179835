import json

import pytest

from tests.support.service import OPERATOR_SECRET

EVALUATE = ("evaluate", "model.onnx", "holdout.csv")


@pytest.fixture
def server(genscore, guarded, monkeypatch):
    monkeypatch.setenv("GENSCORE_TOKEN", OPERATOR_SECRET)
    return ["--server", guarded.url]


def test_a_token_works_from_its_creation_until_it_is_revoked(genscore, server):
    made = genscore("token", "create", "[b]nightly", "--project", "fraud", "--role", "writer", *server)
    (secret,) = made.out.split()
    assert genscore(*EVALUATE, "--token", secret, *server).status == 0
    assert genscore("token", "list", "--token", secret, *server).err.startswith("Error (forbidden)")

    listed = genscore("token", "list", *server).out
    (row,) = (line.split() for line in listed.splitlines() if "nightly" in line)
    assert (row[1:4], row[0] in made.err, secret in listed) == (["[b]nightly", "fraud", "writer"], True, False)

    assert [genscore("token", "revoke", row[0], *server).status for _ in range(2)] == [0, 2]
    assert genscore(*EVALUATE, "--token", secret, *server).err.startswith("Error (unauthorized)")


def test_an_operator_names_the_project(genscore, guarded, server, monkeypatch):
    made = json.loads(
        genscore("token", "create", "viewer", "--project", "ads", "--role", "reader", "--json", *server).out
    )
    genscore(*EVALUATE, "--name", "elsewhere", *server)
    genscore(*EVALUATE, "--name", "by flag", "--project", "ads", *server)
    monkeypatch.setenv("GENSCORE_PROJECT", "ads")
    genscore(*EVALUATE, "--name", "by variable", *server)
    seen = guarded.http.get("/v1/evaluations", headers={"Authorization": f"Bearer {made['token']}"}).json()["items"]
    assert [each["name"] for each in seen] == ["by variable", "by flag"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["token", "create", "ci", "--role", "owner"], "'reader', 'writer' or 'admin'"),
        (["token", "create", "ci", "--role", "reader", "--project", "a b"], "a letter or digit"),
        (["token", "create", "ci", "--role", "reader", "--project", ""], "--project is empty"),
        ([*EVALUATE, "--project", "ünïcode"], "cannot be the name of a project"),
    ],
)
def test_a_mistake_is_named(genscore, server, arguments, words):
    run = genscore(*arguments, *server)
    assert (run.status, run.out, words in run.err) == (2, "", True), run.err
