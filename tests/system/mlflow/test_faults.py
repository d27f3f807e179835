"""The registry, or genscore itself, fails at the worst moment."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from genscore.errors import GenscoreError
from genscore_api.mlflow.registry import Registry, Version
from genscore_api.mlflow.steps import Steps
from tests.support.mlflow import SECRET, Model
from tests.support.postgres import Postgres
from tests.support.samples import sign_of
from tests.support.service import Service, Worker, eventually


def test_a_registry_that_is_down_is_waited_for_across_a_crash_and_a_stop(gated, hooked, front, good):
    model = gated()
    with front.down():
        model.register(good)
        eventually(lambda: hooked.logged("Delivery waits", seconds=1))
        hooked.kill()
        hooked.start()
        eventually(lambda: hooked.logged("Delivery waits"))
        hooked.process.send_signal(signal.SIGTERM)
        assert hooked.process.wait(15) == 0  # sooner than GENSCORE_DRAIN_SECONDS
        hooked.start()
        assert model.tags(1) == {}
    assert (model.judged(1)["verdict"], model.aliases()) == ("pass", {"champion": 1})


def test_a_crash_just_after_the_promotion_does_not_compare_the_version_with_itself(gated, mlflow, hooked, front, good):
    model, as_good = gated(), mlflow.log(sign_of(0, opset=13))
    model.judged(model.register(good))
    with front.holding("registered-models/alias", name=model.name) as held:
        model.register(as_good)
        eventually(lambda: held)
        assert (model.tags(2)["verdict"], model.aliases()) == ("pending", {"champion": 2})
        hooked.kill()
    hooked.start()
    tags = model.judged(2)
    assert (tags["verdict"], model.aliases()) == ("pass", {"champion": 2})
    assert "version 1, is right" in tags["summary"]
    assert len(hooked.http.get("/v1/evaluations", params={"name": f"{model.name} v2"}).json()["items"]) == 1


def test_a_failed_look_up_is_not_taken_for_a_missing_baseline(gated, front, good, worse):
    model = gated()
    model.judged(model.register(good))
    answers = [
        httpx.Response(400, json={"error_code": "BAD_REQUEST", "message": "database is locked"}),
        httpx.Response(404, text="no such page"),
        httpx.Response(200, json={"message": "Log in"}),
        httpx.Response(200, text="<html>Log in</html>"),
    ]
    with front.intercepting("registered-models/get", lambda forward: answers.pop() if answers else forward()):
        assert model.judged(model.register(worse))["verdict"] == "fail"
    assert (answers, model.aliases()) == ([], {"champion": 1})


def test_a_deleted_version_is_dropped(gated, mlflow, hooked, front, good):
    model, before = gated(), len(hooked.logged("Delivery dropped"))
    with front.holding("get-artifact", name=model.name, path="model.onnx") as held:
        model.register(good)
        eventually(lambda: held)
        mlflow.call("DELETE", "model-versions/delete", name=model.name, version="1")
    eventually(lambda: len(hooked.logged("Delivery dropped")) > before)
    assert model.aliases() == {}


def test_a_redirect_is_not_followed_and_a_file_that_never_comes_is_given_up(mlflow, front, good):
    class Impatient(Steps):
        def pause(self, seconds):
            pauses.append(seconds)

    model, pauses = Model(mlflow), []
    version = Version(model=model.name, number=model.register(good))
    elsewhere = httpx.Response(302, headers={"Location": f"{front.url}/elsewhere"})
    with front.intercepting("get-artifact", lambda _: elsewhere), pytest.raises(GenscoreError, match="a redirect"):
        Impatient(threading.Event()).patiently(lambda: Registry(front.url, None).artifacts(version))
    assert pauses == [0.5, 1, 2, 4, 8, 16, 32, 60, 60]
    assert "/elsewhere" not in [route for route, _, _ in front.seen]


def test_processes_take_turns_with_the_alias_and_take_over_from_the_dead(mlflow, front, holdout, good, tmp_path):
    with Postgres() as postgres, ExitStack() as running:
        shared = {"database_url": postgres.new_database(), "storage_url": (tmp_path / "files").as_uri()}
        shared |= {"mlflow_url": front.url, "mlflow_secret": SECRET}
        api, worker = Service(tmp_path / "api", slots=0, **shared), Worker(tmp_path / "worker", slots=1, **shared)
        with ThreadPoolExecutor() as starters:
            list(starters.map(running.enter_context, [api, worker]))
        running.enter_context(mlflow.delivering_to(api))
        model = Model(mlflow, holdout=api.store(holdout), options={"max_error": 0.1}, promote_to="champion")

        gate = threading.Event()
        running.callback(gate.set)

        def overtaken(forward):
            """Were version 2 promoted meanwhile, this write would undo it."""
            gate.wait()
            return forward()

        with front.intercepting("registered-models/alias", overtaken, name=model.name, version=1) as writing:
            model.register(good)
            eventually(lambda: writing)
            model.register(good)
            api.finished(eventually(lambda: model.tags(2).get("evaluation")))
            with pytest.raises(AssertionError, match="still not so"):
                model.judged(2, seconds=3)
            gate.set()
        assert [model.judged(version)["verdict"] for version in (1, 2)] == ["pass", "pass"]
        assert model.aliases() == {"champion": 2}

        with front.down():
            worker.kill()
            model.register(good)
            eventually(lambda: api.logged("Delivery waits"))
            api.kill()
            worker.start()
        assert (model.judged(3)["verdict"], model.aliases()) == ("pass", {"champion": 3})
