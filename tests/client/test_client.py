import re
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genscore_client import Client, GenscoreError
from tests.support import samples
from tests.support.service import digest_of

ROOT = Path(__file__).resolve().parents[2]
MODEL = samples.sign_of(0)
X = np.array([[-1, 9], [2, 9], [-3, 9], [4, 9], [5, 9]], np.float32)
Y = np.array([0, 1, 0, 1, 0])  # the model misses only the last row


@pytest.fixture
def client(service):
    with Client(service.url) as connected:
        yield connected


def code_of(call, *arguments, **options):
    with pytest.raises(GenscoreError) as raised:
        call(*arguments, **options)
    return raised.value.problem.code


def test_it_takes_data_in_memory_and_returns_a_gate_that_fails(client, tmp_path):
    made = client.evaluate(MODEL, (pd.DataFrame(X), Y), max_mec=2, predictions=tmp_path / "rows.csv")
    assert (made.status, made.verdict, made.report.holdout.correct) == ("succeeded", "fail", 4)
    assert client.get(made.id) == made
    assert pd.read_csv(tmp_path / "rows.csv")["correct"].tolist() == [True, True, True, True, False]


def test_predictions_wait_for_the_evaluation(client):
    table = client.predictions(client.submit(MODEL, (X, Y)))
    assert table["correct"].to_pylist() == [True, True, True, True, False]


def test_a_failed_evaluation_raises_when_it_is_waited_for_and_not_when_it_is_read(client):
    made = client.submit(MODEL, {"X": X, "answer": Y})
    assert code_of(client.wait, made) == "label_not_found"
    assert client.get(made).problem.code == "label_not_found"


def test_a_wait_can_be_given_up_and_the_evaluation_deleted(client):
    made = client.submit(samples.endless(), (X, Y))
    try:
        with pytest.raises(TimeoutError, match=made.id):
            client.wait(made, timeout=0.1)
    finally:
        client.delete(made)
    assert code_of(client.get, made) == code_of(client.delete, made) == "not_found"


@pytest.mark.parametrize("identifier", ["", "..", "../files/x", "?limit=1"])
def test_an_id_leads_to_no_other_route(client, identifier):
    assert code_of(client.get, identifier) in ("invalid_request", "not_found")


def test_the_list_follows_its_pages(client, monkeypatch):
    tag = uuid.uuid4().hex
    ids = [client.evaluate(MODEL, (X, Y), tags=[tag]).id for _ in range(3)]
    monkeypatch.setattr("genscore_client.client._PAGE_SIZE", 2)
    assert [(each.id, each.report) for each in client.list(tag=tag, brief=True)] == [(id, None) for id in ids[::-1]]
    assert [each.id for each in client.list(tag=tag, limit=1)] == ids[-1:]
    assert code_of(list, client.list(nmae="x")) == "invalid_request"


def test_a_file_that_is_not_sent_again_keeps_this_requests_name(service, tmp_path):
    holdout, shown = samples.table(10, start=uuid.uuid4().int % 10**6), []
    with Client(service.url, on_progress=lambda activity, share: shown.append(activity)) as client:
        for name in ("march.csv", "april.csv"):
            (tmp_path / name).write_bytes(holdout)
            assert client.evaluate(MODEL, tmp_path / name).files["holdout"] == name
        assert client.evaluate(MODEL, digest_of(holdout)).report.holdout.rows == 10
    assert ("Sending march.csv" in shown, "Sending april.csv" in shown) == (True, False)


def test_a_policy_takes_data_in_memory_and_options_from_numpy(client):
    name = uuid.uuid4().hex
    stored = client.store_policy(name, (X, Y), max_mec=3, promote="on_pass", name="nightly")
    assert stored in client.policies()
    made = client.gate(name, MODEL, classes=np.array([0, 1]))
    assert (made.verdict, made.name, made.report.holdout.correct) == ("pass", "nightly", 4)
    assert client.policy(name).champion.evaluation == made.id
    assert client.attestation_of_model(name, digest_of(MODEL)) == client.attestation(made)
    assert client.gate(name, samples.padded_sign(0, hidden=2), train=(X + 100, Y)).verdict == "fail"
    assert code_of(client.gate, name, MODEL, holdout=(X, Y)) == "invalid_request"
    assert code_of(client.waive, made, "It has passed.") == "conflict"


def test_no_call_takes_a_revoked_model_for_a_pass(client):
    name = uuid.uuid4().hex
    client.store_policy(name, (X, Y), max_mec=3)
    made = client.gate(name, MODEL)
    assert list(client.list(policy=name, verdict="pass")) == [made]
    seen = [client.revoke(made, "A leak."), client.get(made), client.wait(made), *client.list(policy=name)]
    assert [each.verdict for each in [*seen, client.gate(name, MODEL)]] == ["fail"] * 5
    assert list(client.list(policy=name, verdict="pass")) == []
    assert code_of(client.attestation, made) == code_of(client.attestation_of_model, name, MODEL) == "revoked"
    client.delete(made)
    assert client.revoke(made, "A leak.") is None


def test_the_manuals_example_runs_without_the_servers_packages(service):
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "client.md").read_text(), re.DOTALL))
    code = code.replace("http://localhost:8000", service.url) + "\nimport sys; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT)
    assert run.returncode == 0, run.stderr
    loaded = set(run.stdout.splitlines()[-1].split())
    assert "httpx" in loaded
    assert not {"onnxruntime", "onnx", "scipy", "dbos", "fastapi", "sqlalchemy", "genscore_api"} & loaded
