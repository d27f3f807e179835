"""The lives of the server and its children, under callers of every kind."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.sandbox.calling import call, eventually

STUCK = """
    try:
        call("hold_the_gil", 600, on_progress=lambda progress: print("stuck", flush=True))
    except KeyboardInterrupt:
        print(call("echo", "interrupted"))
"""


@pytest.fixture
def script(tmp_path, pytestconfig):
    """Starts a script that has no `__main__` guard, as a terminal would: in a process group of its own."""

    @contextmanager
    def started(body, from_file=True, **environment):
        source = f"import sys\nsys.path.append({str(pytestconfig.rootpath)!r})\n"
        source += "from tests.sandbox.calling import call\n" + textwrap.dedent(body)
        (tmp_path / "script.py").write_text(source)
        with subprocess.Popen(
            [sys.executable, *(["script.py"] if from_file else ["-c", source])],
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    return started


def has_ended(process):
    """An orphan that has ended is a zombie until the system's init gets round to it."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("from_file", [True, False], ids=["script", "notebook"])
def test_the_callers_code_folder_and_secrets_stay_with_the_caller(script, tmp_path, from_file):
    (tmp_path / "onnxruntime.py").write_text("raise SystemExit('imported by accident')")
    body = """
        print("once")
        print("hunter2" in str(call("describe")["environment"]))
        print({"numpy", "onnx", "onnxruntime", "pyarrow"} & set(sys.modules))
    """
    with script(body, from_file, AWS_SECRET_ACCESS_KEY="hunter2", GENSCORE_TOKENS="hunter2") as process:
        assert process.communicate(timeout=60) == ("once\nFalse\nset()\n", "")


def test_a_caller_that_exits_leaves_nothing_behind(script):
    body = """
        import psutil
        call("echo")
        print(*(process.pid for process in psutil.Process().children(recursive=True)))
    """
    with script(body, PYTHONWARNINGS="error") as process:
        pids, errors = process.communicate(timeout=60)
    assert (bool(pids.split()), errors) == (True, "")
    eventually(lambda: not any(psutil.pid_exists(int(pid)) for pid in pids.split()))


def test_a_caller_killed_outright_leaves_no_orphan(script):
    with script(STUCK) as process:
        assert process.stdout.readline() == "stuck\n"
        server, *children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert children
    eventually(lambda: has_ended(server) and not any(child.is_running() for child in children))


def test_ctrl_c_ends_the_run_quietly_and_spares_the_server(script):
    with script(STUCK) as process:
        assert process.stdout.readline() == "stuck\n"
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60) == ("interrupted\n", "")


def test_a_caller_with_odd_habits(script):
    body = """
        import os, signal, socket
        socket.setdefaulttimeout(0.001)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        os.close(0)
        print(len(call("echo", "x" * 1_000_000)), call("chatter"))
        try:
            call("exit_early", 7)
        except Exception as error:
            print("exit code 7" in str(error))
    """
    with script(body) as process:
        assert process.communicate(timeout=60) == ("1000000 done\nTrue\n", "")


def test_a_fork_of_the_caller_gets_a_server_of_its_own(script):
    body = """
        import os
        server = call("describe")["server"]
        if os.fork() == 0:
            print(call("describe")["server"] == server)
        else:
            os.wait()
            print(call("describe")["server"] == server)
    """
    with script(body) as process:
        assert process.communicate(timeout=60) == ("False\nTrue\n", "")


def test_sigterm_is_left_to_the_caller():
    server = call("describe")["server"]
    for process in (psutil.Process(server), *psutil.Process(server).children()):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert call("describe")["server"] == server


def test_a_killed_server_is_replaced():
    server = call("describe")["server"]
    process = psutil.Process(server)
    process.kill()
    eventually(lambda: has_ended(process))
    assert call("describe")["server"] != server
    assert not psutil.pid_exists(server)


def test_a_run_outlives_its_server():
    children = []

    def kill_the_first_server(progress):
        children.append(psutil.Process(progress.rows))
        if len(children) == 1:
            children[0].parent().kill()

    assert call("hold_the_gil", 1, on_progress=kill_the_first_server) == "woke"
    assert len(children) == 2
    assert has_ended(children[0])


def test_a_killed_spare_is_replaced():
    facts = call("describe")
    server = psutil.Process(facts["server"])
    eventually(lambda: len(server.children()) == 1 and not psutil.pid_exists(facts["pid"]))
    server.children()[0].kill()
    assert call("describe")["server"] == server.pid


def test_runs_leave_no_descriptor_or_process_behind():
    caller, server = psutil.Process(), psutil.Process(call("describe")["server"])

    def holdings():
        eventually(lambda: len(server.children()) == 1)
        return caller.num_fds(), server.num_fds()

    before = holdings()
    for number in range(100):
        call("echo", number)
    eventually(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)))
