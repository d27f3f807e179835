"""Registered models that a policy's `mlflow_model` names."""

import base64
import json
import sqlite3
import uuid
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.support.mlflow import Model
from tests.support.samples import sign_of, table
from tests.support.service import digest_of, eventually

FIRST_CHAMPION = sign_of(0, opset=12)
"""It answers as `good` does, from other bytes."""


class Policy:
    """A policy for a new registered model, whose tags are `genscore.promote_to` and these."""

    def __init__(self, service, mlflow, holdout, tags):
        self._service, self._holdout = service, holdout
        self.model = Model(mlflow, **{"promote_to": "live"} | tags)
        self.name = uuid.uuid4().hex
        self.route = f"/v1/policies/{self.name}"

    def put(self, baseline=None, holdout=None, **changes):
        """Both `good` and `worse` pass `max_error`, and only a comparison stops the worse one."""
        fields = {"mlflow_model": self.model.name, "max_error": 0.3} | changes
        files = {"holdout": holdout or self._holdout} | ({"baseline": baseline} if baseline else {})
        self._service.http.put(self.route, data=fields, files=files).raise_for_status()

    def put_with_champion(self, champion=FIRST_CHAMPION, **changes):
        self.put(champion, max_error_increase=0.08, **changes)

    def champion(self):
        return self._service.http.get(self.route).json()["champion"]

    def gate(self, model):
        """The id of a pipeline's pass."""
        return self._service.post(f"{self.route}/gate", model=model).raise_for_status().json()["id"]

    def promote(self, evaluation):
        self._service.http.post(f"{self.route}/champion", json={"evaluation": evaluation}).raise_for_status()

    def revoke(self, evaluation):
        route = f"/v1/evaluations/{evaluation}/revocation"
        self._service.http.post(route, json={"reason": "It leaks."}).raise_for_status()

    def evaluations(self, version):
        return self._service.http.get("/v1/evaluations", params={"name": f"{self.model.name} v{version}"}).json()[
            "items"
        ]


@pytest.fixture
def named(hooked, mlflow, webhook):
    holdout = table(2000, a_wrong=range(0, 2000, 50), b_wrong=range(0, 2000, 5), start=2)  # which no test's tags name
    return lambda **tags: Policy(hooked, mlflow, holdout, tags)


@pytest.fixture
def before_the_promotion(hooked, front):
    """Registers a version. The block gets its finished evaluation, while the hook waits for the registry."""

    @contextmanager
    def registered(model, uri):
        with front.holding("model-versions/set-tag", name=model.name, key="genscore.evaluation") as held:
            version = model.register(uri)
            eventually(lambda: held)
            yield hooked.finished(model.tags(version)["evaluation"])

    return registered


def test_the_policy_judges_whatever_the_tags_say(named, hooked, good, worse):
    lenient = {"holdout": hooked.store(table(2000)), "options": {"max_error": 0.9}, "basline": "@"}
    policy = named(**lenient)
    policy.put_with_champion()
    model = policy.model
    failed = model.judged(model.register(worse))
    assert (failed["verdict"], failed["error"], model.aliases()) == ("fail", "0.2", {})
    assert "ignored the tags 'genscore.basline', 'genscore.holdout', 'genscore.options'" in failed["summary"]
    assert "baseline is right on 98%" in failed["summary"]

    passed = model.judged(model.register(good))
    assert (passed["verdict"], passed["policy"], passed["policy_version"]) == ("pass", policy.name, "1")
    assert (model.aliases(), policy.champion()["digest"]) == ({"live": 2}, digest_of(FIRST_CHAMPION))
    bundle = hooked.http.get(f"/v1/evaluations/{passed['evaluation']}/attestation").json()
    assert json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))["predicate"]["result"] == "PASSED"
    policy.promote(passed["evaluation"])
    assert policy.champion()["evaluation"] == passed["evaluation"]


def test_a_model_without_tags_is_judged_and_gets_no_alias(hooked, mlflow, named, good):
    policy, model = named(), Model(mlflow)
    policy.put(mlflow_model=model.name, name="releases")
    tags = model.judged(model.register(good))
    assert (tags["verdict"], tags["policy"], model.aliases()) == ("pass", policy.name, {})
    assert hooked.finished(tags["evaluation"])["name"] == "releases"


def test_a_broken_alias_spoils_no_verdict(named, good):
    policy = named(promote_to="latest")
    policy.put()
    tags = policy.model.judged(policy.model.register(good))
    assert (tags["verdict"], policy.model.aliases()) == ("pass", {})
    assert "cannot be an alias" in tags["summary"]


def test_the_registrys_own_spelling_of_the_name_finds_the_policy(named, mlflow, hooked, front, good):
    """MySQL finds the model "cafe" for a sender who wrote "café", which the delivery then repeats."""
    policy, accented = named(), Model(mlflow)
    policy.put()

    def respelled(forward):
        answer = forward().json()
        answer["registered_model"]["name"] = policy.model.name
        return httpx.Response(200, json=answer)

    with front.intercepting("registered-models/get", respelled, name=accented.name):
        assert accented.judged(accented.register(good))["policy"] == policy.name


def test_each_pass_becomes_the_champion_and_gets_the_alias_with_one_evaluation(named, good, worse):
    policy = named()
    policy.put_with_champion(sign_of(1, opset=12), promote="on_pass")
    model = policy.model
    first = model.judged(model.register(good))
    assert (first["verdict"], model.aliases(), len(policy.evaluations(1))) == ("pass", {"live": 1}, 1)
    assert policy.champion()["evaluation"] == first["evaluation"]
    assert (model.judged(model.register(worse))["verdict"], model.aliases()) == ("fail", {"live": 1})
    again = model.judged(model.register(good))
    assert (again["verdict"], again["evaluation"], model.aliases()) == ("pass", first["evaluation"], {"live": 3})


def test_an_error_names_the_policy_and_quotes_no_cell(named, hooked, good):
    policy = named()
    policy.put(holdout=table(2000).replace(b"\n-1,", b"\nPLANTED,"))
    tags = policy.model.judged(policy.model.register(good))
    assert (tags["verdict"], tags["policy"]) == ("error", policy.name)
    assert "PLANTED" in hooked.finished(tags["evaluation"])["problem"]["detail"]
    assert "PLANTED" not in json.dumps(tags)


def test_the_tags_of_another_model_cannot_read_a_policys_holdout(named, gated, good):
    policy, holdout = named(), table(1000).replace(b"\n-1,", b"\nPLANTED,")
    policy.put(holdout=holdout)
    other = gated(holdout=digest_of(holdout))
    tags = other.judged(other.register(good))
    assert (tags["verdict"], "evaluation" in tags) == ("error", False)
    assert f"a file of the policy '{policy.name}'" in tags["summary"]


def test_a_version_is_judged_again_by_a_policy_that_changed_after_its_pass(named, before_the_promotion, worse):
    policy = named()
    policy.put()
    with before_the_promotion(policy.model, worse) as evaluation:
        assert evaluation["verdict"] == "pass"
        policy.put(max_error=0.1)
    tags = policy.model.judged(1)
    assert (tags["verdict"], tags["policy_version"], policy.model.aliases()) == ("fail", "2", {})


def test_a_pass_by_the_tags_does_not_count_once_a_policy_names_the_model(
    named, hooked, holdout, before_the_promotion, worse
):
    policy = named(holdout=hooked.store(holdout), options={"max_error": 0.3})
    with before_the_promotion(policy.model, worse) as evaluation:
        assert (evaluation["verdict"], evaluation["policy"]) == ("pass", None)
        policy.put(max_error=0.1)
    assert (policy.model.judged(1)["verdict"], policy.model.aliases()) == ("fail", {})


def test_a_policy_that_has_turned_to_another_model_does_not_judge_this_one(named, front, good):
    policy = named()
    policy.put(promote="on_pass")
    with front.holding("get-artifact", name=policy.model.name) as held:
        policy.model.register(good)
        eventually(lambda: held)
        policy.put(promote="on_pass", mlflow_model=uuid.uuid4().hex)
    tags = policy.model.judged(1)
    assert (tags["verdict"], "policy" in tags, policy.champion(), policy.model.aliases()) == ("error", False, None, {})


def test_a_version_is_judged_again_against_a_champion_that_came_after_its_pass(named, before_the_promotion, worse):
    policy = named()
    policy.put_with_champion(sign_of(1, opset=12))
    with before_the_promotion(policy.model, worse) as evaluation:
        assert evaluation["verdict"] == "pass"
        policy.promote(policy.gate(sign_of(0)))
    assert (policy.model.judged(1)["verdict"], policy.model.aliases()) == ("fail", {})


def test_a_champion_that_was_beaten_meanwhile_gets_neither_the_alias_nor_its_place(named, before_the_promotion, good):
    policy = named()
    policy.put_with_champion(promote="on_pass")
    with before_the_promotion(policy.model, good):
        successor = policy.gate(sign_of(0, opset=13))
    assert "another champion by now" in policy.model.judged(1)["summary"]
    assert (policy.model.aliases(), policy.champion()["evaluation"]) == ({}, successor)


@pytest.mark.parametrize("promote", ["manual", "on_pass"])
def test_a_revoked_model_gets_no_pass_and_no_alias(named, before_the_promotion, good, promote):
    policy = named()
    policy.put_with_champion(promote=promote)
    model = policy.model
    with before_the_promotion(model, good) as evaluation:
        assert evaluation["verdict"] == "pass"
        policy.revoke(evaluation["id"])
    for tags in (model.judged(1), model.judged(model.register(good))):
        assert (tags["verdict"], "'It leaks.'" in tags["summary"], model.aliases()) == ("fail", True, {})


@pytest.mark.parametrize(
    ("route", "fields", "aliases"),
    [("registered-models/alias", {}, {}), ("model-versions/set-tag", {"key": "genscore.summary"}, {"live": 1})],
    ids=["the alias waits", "the verdict waits"],
)
def test_a_revocation_during_an_outage_of_the_registry_counts(named, front, good, route, fields, aliases):
    policy = named()
    policy.put()
    model = policy.model
    with front.intercepting(route, lambda _: httpx.Response(503), name=model.name, **fields) as refused:
        model.register(good)
        eventually(lambda: refused)
        policy.revoke(model.tags(1)["evaluation"])
        tries = len(refused)
        # A try that began before the revocation must not be the one that gets through.
        eventually(lambda: len(refused) > tries or model.tags(1)["verdict"] != "pending")
    assert (model.judged(1)["verdict"], model.aliases()) == ("fail", aliases)


def test_a_crash_just_after_the_alias_moved_does_not_judge_the_champion_against_itself(named, hooked, front, good):
    policy = named()
    policy.put_with_champion(promote="on_pass")
    with front.holding("registered-models/alias", name=policy.model.name) as held:
        policy.model.register(good)
        eventually(lambda: held)
        hooked.kill()
    hooked.start()
    tags = policy.model.judged(1)
    assert (tags["verdict"], policy.model.aliases(), len(policy.evaluations(1))) == ("pass", {"live": 1}, 1)


def test_a_crash_before_the_submission_was_recorded_finds_the_evaluation(named, hooked, before_the_promotion, good):
    policy = named()
    policy.put_with_champion()
    with before_the_promotion(policy.model, good) as evaluation:
        hooked.kill()
    with closing(sqlite3.connect(hooked.data / "genscore.sqlite")) as database, database:
        forgotten = database.execute(
            "DELETE FROM operation_outputs WHERE function_name = 'submit' AND output LIKE ?", [f"%{evaluation['id']}%"]
        )
    assert forgotten.rowcount == 1
    hooked.start()
    tags = policy.model.judged(1)
    assert (tags["evaluation"], policy.model.aliases(), len(policy.evaluations(1))) == (
        evaluation["id"],
        {"live": 1},
        1,
    )
