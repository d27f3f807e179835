"""Which processes start on a kernel that lacks a guard."""

import subprocess
import sys
from pathlib import Path

import pytest

from genscore import sandbox
from tests.support.samples import sign_of, table
from tests.support.service import COMMAND, Service, Worker, environment, eventually

pytestmark = pytest.mark.skipif(len(sandbox.active_guards()) < 4, reason="this system lacks a guard already")

# There is no such port, so nothing listens even where the guards let the service start.
SERVE_TO_ALL = [sys.executable, "-c", "from genscore_api.server import serve; serve('0.0.0.0', -1, True)"]
GOT_PAST_THE_GUARDS = "cannot listen"


def without(guards, command):
    return [sys.executable, Path(__file__).with_name("without.py"), guards, *command]


def last_words(command, folder, **settings):
    ended = subprocess.run(command, env=environment(folder, **settings), capture_output=True, text=True, timeout=120)
    assert ended.returncode != 0
    return " ".join(ended.stderr.split())


@pytest.mark.parametrize(
    ("guard", "command"), [("landlock", [COMMAND, "worker"]), ("seccomp", SERVE_TO_ALL)], ids=["worker", "service"]
)
def test_a_missing_guard_is_refused_with_its_fix(tmp_path, guard, command):
    words = last_words(without(guard, command), tmp_path)
    assert (f"{guard} needs" in words, f"GENSCORE_WITHOUT_GUARDS={guard}." in words) == (True, True)
    assert not (tmp_path / "data").exists()


def test_naming_one_guard_does_not_excuse_another(tmp_path):
    words = last_words(without("landlock,seccomp", SERVE_TO_ALL), tmp_path, without_guards="landlock")
    assert ("seccomp needs" in words, "landlock needs" in words) == (True, False)


@pytest.mark.parametrize("settings", [{"without_guards": "seccomp, landlock"}, {"slots": 0}], ids=str)
def test_a_service_goes_on_if_the_guards_are_named_or_it_runs_no_model(tmp_path, settings):
    assert GOT_PAST_THE_GUARDS in last_words(without("landlock,seccomp", SERVE_TO_ALL), tmp_path, **settings)


def test_a_worker_keeps_the_guards_that_hold_even_if_they_are_named(tmp_path):
    worker = Worker(tmp_path, without_guards="landlock,seccomp")
    worker.command = without("landlock", worker.command)
    with worker:
        (ready,) = eventually(lambda: worker.logged("Sandbox ready"))
    assert ready["guards"] == ["deadline", "memory", "seccomp"]


def test_a_service_on_loopback_scores_its_own_users_models(tmp_path):
    service = Service(tmp_path)
    service.command = without("landlock", service.command)
    with service:
        assert service.report(model=sign_of(0), holdout=table(10))["holdout"]["correct"] == 10
