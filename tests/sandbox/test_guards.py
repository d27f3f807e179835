"""What a child can and cannot reach. Every target is a file, a socket or a process of the test's own."""

import os
import select
import socket
from pathlib import Path

import pytest

from genscore import sandbox
from genscore.errors import GenscoreError
from tests.sandbox.calling import call


def needs(guard):
    return pytest.mark.skipif(guard not in sandbox.active_guards(), reason=f"this system has no {guard} guard")


@pytest.fixture
def files(tmp_path):
    for name in ("given", "other"):
        (tmp_path / name).write_text(name)
    return tmp_path / "given", tmp_path / "other"


@needs("landlock")
@needs("seccomp")
@pytest.mark.parametrize("action", ["read", "write", "truncate", "delete", "chmod"])
def test_a_file_beside_the_readable_one_is_out_of_reach(files, action):
    given, other = files
    assert call("attempt", [action, str(other)], readable=[given]) in ("EACCES", "EPERM")
    assert other.read_text() == "other"


@needs("landlock")
def test_a_readable_file_is_only_that(files):
    given, _ = files
    outcomes = [call("attempt", [action, str(given)], readable=[given]) for action in ("read", "write", "delete")]
    assert outcomes == ["allowed", "EACCES", "EACCES"]


@needs("landlock")
def test_a_writable_file_does_not_open_up_its_folder(tmp_path):
    writable = [tmp_path / "result"]
    assert call("attempt", ["write", str(tmp_path / "result")], writable=writable) == "allowed"
    assert call("attempt", ["write", str(tmp_path / "new")], writable=writable) == "EACCES"
    assert call("attempt", ["list", str(tmp_path)], writable=writable) == "EACCES"


@needs("landlock")
def test_a_checkout_on_the_import_path_is_not_readable(pytestconfig):
    assert call("attempt", ["read", str(pytestconfig.rootpath / "pyproject.toml")]) == "EACCES"


@needs("landlock")
@pytest.mark.parametrize("entry", ["environ", "cmdline"])
def test_the_callers_process_is_not_readable(entry):
    assert call("attempt", ["read", f"/proc/{os.getpid()}/{entry}"]) == "EACCES"


def test_libraries_and_time_zones_still_load():
    assert call("load_lazily") == "Asia/Tokyo"


@needs("seccomp")
@pytest.mark.parametrize(("protocol", "kind"), [("tcp", socket.SOCK_STREAM), ("udp", socket.SOCK_DGRAM)])
def test_no_socket_reaches_a_listener(protocol, kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if protocol == "tcp":
            listener.listen()
        assert call("attempt", [protocol, listener.getsockname()[1]]) == "EPERM"
        assert select.select([listener], [], [], 0)[0] == []


@needs("seccomp")
@pytest.mark.parametrize("action", ["fork", "exec", "spawn", "signal"])
def test_no_other_process_is_started_or_signalled(action):
    assert call("attempt", [action, os.getpid()]) == "EPERM"


@needs("memory")
def test_the_memory_cap_cannot_be_lifted_even_by_root():
    with pytest.raises(GenscoreError, match="ValueError"):
        call("lift_memory_cap")


@needs("memory")
def test_the_child_is_the_oom_killers_first_choice():
    assert call("read", path=Path("/proc/self/oom_score_adj")) == "1000\n"


def test_the_child_starts_with_nothing_to_spare():
    facts = call("describe")
    assert facts["descriptors"] == [0, 1, 2, 3]
    assert facts["core_limit"] == [0, 0]
    assert facts["environment"]["ORT_DISABLE_TELEMETRY"] == "1"
    assert not facts["pandas"]


def test_a_confined_child_knows_the_machine():
    assert call("describe")["machine"] == [sandbox.usable_cores(), sandbox.usable_memory(), sandbox.cpu_name()]


@needs("landlock")
@needs("seccomp")
def test_the_guards_bind_the_threads_that_a_gpus_driver_starts(files):
    given, other = files

    def attempt(*action):
        return call("attempt_in_an_early_thread", action, readable=[given], device="cuda")

    assert [attempt("read", str(file)) for file in (given, other)] == ["allowed", "EACCES"]
    assert attempt("fork", None) == "EPERM"


@needs("landlock")
def test_a_gpus_child_can_read_proc_but_not_the_callers_secrets():
    assert call("attempt", ["read", "/proc/version"], device="cuda") == "allowed"
    assert call("attempt", ["read", "/proc/version"]) == "EACCES"
    assert call("attempt", ["read", f"/proc/{os.getpid()}/environ"], device="cuda") == "EACCES"


def test_a_guard_that_does_not_hold_is_not_reported():
    assert call("probe_without_a_memory_cap", memory_mb=10**6) == []
