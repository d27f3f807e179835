"""Passes that race for a policy's champion, on PostgreSQL, while things change under them."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import pytest

from tests.support.service import Service, Worker, digest_of, eventually
from tests.support.team import BAD, GOOD, POLICY, Team, twin

RULES = {"require": ["accuracy>=0.9", "accuracy>=baseline-0.01"], "promote": "on_pass"}


@pytest.fixture(scope="module")
def cluster(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("promoting")
    key = folder / "key.pem"
    subprocess.run(
        ["openssl", "genpkey", "-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256", "-out", key], check=True
    )
    shared = {"database_url": postgres.new_database(), "storage_url": (folder / "store").as_uri()}
    api = Service(folder / "api", slots=0, signing_key=key, **shared)
    workers = [Worker(folder / name, slots=2, **shared) for name in ("one", "two")]
    with ExitStack() as running, ThreadPoolExecutor() as starters:
        list(starters.map(running.enter_context, [api, *workers]))
        yield api, workers


@contextmanager
def in_mid_run(team, workers, models):
    """Hold the gates of these models during the block. It gives their answers to come."""
    with ThreadPoolExecutor(len(models)) as pipelines, ExitStack() as frozen:
        for worker in workers:
            frozen.enter_context(worker.jobs_frozen())
        answers = [pipelines.submit(team.gate, model) for model in models]
        eventually(lambda: team.get("/v1/evaluations", status="running").json()["total"] >= min(len(models), 4))
        eventually(lambda: team.get("/v1/evaluations", status="succeeded").json()["total"] + len(models) == total(team))
        yield answers


def total(team):
    return team.get("/v1/evaluations").json()["total"]


def test_of_twenty_simultaneous_passes_each_champion_beat_the_one_before(cluster):
    api, workers = cluster
    team = Team(api, "race")
    team.store(**RULES, baseline=BAD)
    with in_mid_run(team, workers, [twin(GOOD, number) for number in range(20)]) as held:
        workers[0].kill()
        workers[0].start()
    with ThreadPoolExecutor(4) as pipelines:  # these overlap with each other's promotions
        later = list(pipelines.map(team.gate, [twin(GOOD, number) for number in range(20, 32)]))

    answers = [*(answer.result() for answer in held), *later]
    assert [answer.status_code for answer in answers] == [200] * 32
    passes = {answer.json()["id"]: answer.json() for answer in answers}
    promotions = [entry for entry in team.audit(policy="fraud") if entry["action"] == "promoted"]
    assert len(promotions) >= 4
    for before, after in pairwise(promotions):
        assert passes[after["evaluation"]]["report"]["baseline"]["digest"] == before["model"]
    assert sum(entry["evaluation"] in list(passes)[:20] for entry in promotions) == 1
    assert team.champion() == promotions[-1]["model"]
    assert {team.get(f"/v1/evaluations/{each}/attestation").status_code for each in passes} == {200}


def test_a_pass_is_not_promoted_if_the_policy_changed_while_it_ran(cluster):
    api, workers = cluster
    team = Team(api, "deleted")
    team.store(**RULES, baseline=BAD)
    with in_mid_run(team, workers, [GOOD]) as (answer,):
        assert team.delete(POLICY).status_code == 204
    assert answer.result().json()["policy"]["version"] == 1
    assert [entry["model"] for entry in team.audit() if entry["action"] == "promoted"] == [digest_of(BAD)]


def test_a_model_that_is_revoked_while_it_runs_does_not_pass(cluster):
    api, workers = cluster
    team = Team(api, "revoked")
    team.store()
    first = team.judged(GOOD)
    with in_mid_run(team, workers, [GOOD]) as (answer,):
        team.overrule("revocation", first)
    assert (answer.result().status_code, answer.result().json()["evaluation"]["verdict"]) == (412, "fail")
