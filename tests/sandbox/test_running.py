"""What a caller gets back: results, progress, and a refusal for each way to fail."""

import math
import platform
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.sandbox import running
from tests.sandbox.calling import Value, call, eventually
from tests.support import samples

linux_only = pytest.mark.skipif(platform.system() != "Linux", reason="needs Linux")
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def refusal(*arguments, **options):
    with pytest.raises(GenscoreError) as raised:
        call(*arguments, **options)
    return raised.value.problem


def assert_out_of_memory(problem):
    assert (problem.status, problem.code) == (422, "limit_exceeded"), problem
    assert "200 MB" in problem.detail
    assert "GENSCORE_JOB_MEMORY_MB" in problem.hint


@pytest.fixture
def model(tmp_path):
    def stored(content):
        path = tmp_path / "model.onnx"
        path.write_bytes(content)
        return {"path": path, "readable": [path]}

    return stored


@given(json_values)
@example(-math.inf)
@example("two\nlines, and a name that is not UTF-8: \udcff")
def test_a_value_crosses_both_ways_unchanged(value):
    assert call("echo", value) == value


def test_a_message_can_be_larger_than_a_socket_holds():
    assert call("echo", "x" * 3_000_000) == "x" * 3_000_000


def test_a_model_runs(model):
    assert call("infer", [[3, 7]], **model(samples.sign_of(1))) == [[pytest.approx(7.001)]]


def test_each_run_has_a_fresh_child_of_one_warm_server():
    first, second = call("describe"), call("describe")
    assert first["pid"] != second["pid"]
    assert first["warmed_up_in"] == second["warmed_up_in"] == [first["server"]]


def test_a_relative_path_is_the_callers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("content")
    assert call("read", path=Path("file"), readable=[Path("file")]) == "content"


def test_a_writable_file_is_created_and_filled(tmp_path):
    path = tmp_path / "rows.parquet"
    assert call("write_parquet", 3, path, writable=[path]) == 3
    assert pq.read_table(path).to_pydict() == {"n": [0, 1, 2]}


def test_progress_is_throttled_but_shows_every_stage():
    seen = []
    call("count", 20_000, on_progress=seen.append)
    assert [progress.stage for progress in seen if progress.rows == 0] == ["model", "holdout"]
    assert len(seen) < 100


def test_many_threads_get_their_own_answers_while_other_children_crash():
    def ask(number):
        return refusal("die", signal.SIGSEGV).code if number % 5 == 0 else call("echo", number)

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, range(100))) == ["inference_failed" if n % 5 == 0 else n for n in range(100)]


def test_a_refusal_crosses_whole():
    assert (
        refusal("refuse")
        == GenscoreError("limit_exceeded", "The file is too large.", "Send a smaller one.", 413).problem
    )


@pytest.mark.parametrize("function", ["stumble", "stumble_in_a_thread"])
def test_an_unforeseen_error_is_told_in_full_only_to_the_log(function, caplog):
    problem = refusal(function)
    assert (problem.status, problem.code) == (422, "inference_failed")
    assert "KeyError" in problem.detail
    assert "/" not in problem.detail + problem.hint
    assert "Traceback" in caplog.text
    assert "/srv/private/file" in caplog.text


def test_an_endless_model_meets_the_deadline(model):
    seen = []
    problem = refusal("infer", [[1, 2]], **model(samples.endless()), seconds=1, on_progress=seen.append)
    assert (problem.status, problem.code) == (422, "limit_exceeded")
    assert "GENSCORE_JOB_SECONDS" in problem.hint
    eventually(lambda: not psutil.pid_exists(seen[0].rows))


def test_limits_can_be_as_good_as_none():
    assert call("echo", 1, seconds=math.inf, memory_mb=10**18) == 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the division traps only on x86")
def test_a_crashing_model_is_refused_by_its_signal(model):
    problem = refusal("infer", [[-1, -1]], **model(samples.overflowing()))
    assert (problem.status, problem.code) == (422, "inference_failed")
    assert "SIGFPE" in problem.detail


@pytest.mark.parametrize(
    ("function", "value", "words"),
    [("die", signal.SIGABRT, "SIGABRT"), ("exit_early", 0, "exit code 0")],
)
def test_an_end_without_an_answer_is_named(function, value, words):
    problem = refusal(function, value)
    assert problem.code == "inference_failed"
    assert words in problem.detail


@linux_only
def test_a_greedy_model_meets_the_memory_cap(model):
    assert_out_of_memory(refusal("infer", [[1, 2]], **model(samples.greedy()), memory_mb=200))


@linux_only
@pytest.mark.parametrize("how", ["python", "numpy", "arrow", "abort", "crumbs", "threads"])
def test_every_way_to_run_out_of_memory_names_the_setting(how):
    assert_out_of_memory(refusal("allocate", [how, 300 * 2**20], memory_mb=200))


def test_the_preloaded_code_does_not_count_against_the_cap():
    assert call("allocate", ["numpy", 180 * 2**20], memory_mb=200) == "allocated"


@linux_only
def test_a_hang_after_a_failed_allocation_is_put_down_to_memory():
    assert_out_of_memory(refusal("hang_after_failed_allocation", 300 * 2**20, memory_mb=200, seconds=1))


def test_only_errors_about_memory_are_taken_for_it():
    translated = ValueError("The file is damaged.")
    assert not sandbox.is_out_of_memory(translated)
    translated.__cause__ = MemoryError()
    assert sandbox.is_out_of_memory(translated)


@linux_only
def test_a_full_disk_is_not_the_users_fault():
    problem = refusal("write_parquet", 100_000, Path("/dev/full"), writable=[Path("/dev/full")])
    assert (problem.status, problem.code) == (503, "unavailable")


def test_a_file_that_cannot_be_created_is_not_named(tmp_path):
    problem = refusal("echo", writable=[tmp_path / "missing" / "file"])
    assert problem.code == "unavailable"
    assert str(tmp_path) not in problem.detail


def test_a_written_file_has_a_bounded_size(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "MAX_FILE_BYTES", 1000)
    path = tmp_path / "rows.parquet"
    assert refusal("write_parquet", 100_000, path, writable=[path]).code == "limit_exceeded"
    assert path.stat().st_size <= 1000


@pytest.mark.parametrize(
    "line",
    ["not JSON", "7", '["result",{"path":7}]', '["progress",null]', '["problem",{}]', "[" * 100_000],
    ids=lambda line: line[:24],
)
def test_a_garbled_answer_is_refused(line):
    assert refusal("send_raw", [line + "\n", 1]).code == "inference_failed"


def test_an_answer_without_end_is_cut_off():
    assert "too large" in refusal("send_raw", ["x" * 2**16, 2**14]).detail


def test_the_childs_output_reaches_no_terminal(capfd):
    assert call("chatter") == "done"
    assert capfd.readouterr() == ("", "")


def test_cancelling_kills_a_child_that_is_stuck_in_native_code():
    cancelled, seen = threading.Event(), []

    def cancel_soon(progress):
        seen.append(progress.rows)
        threading.Timer(0.1, cancelled.set).start()

    with pytest.raises(sandbox.Cancelled):
        call("hold_the_gil", 600, on_progress=cancel_soon, cancelled=cancelled)
    eventually(lambda: not psutil.pid_exists(seen[0]))


def test_an_error_in_the_progress_callback_kills_the_child():
    def complain(progress):
        raise LookupError(progress.rows)

    with pytest.raises(LookupError) as raised:
        call("hold_the_gil", 600, on_progress=complain)
    eventually(lambda: not psutil.pid_exists(raised.value.args[0]))


def test_a_module_that_cannot_be_imported_is_logged(caplog):
    with pytest.raises(GenscoreError) as raised:
        sandbox.run("genscore.absent:work", Value(), Value, readable=[], control=sandbox.Control())
    assert raised.value.problem.code == "unavailable"
    assert "No module named 'genscore.absent'" in caplog.text


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGHUP])
def test_a_child_that_is_killed_from_outside_runs_again(number):
    children = []

    def kill_the_first(progress):
        children.append(psutil.Process(progress.rows))
        if len(children) == 1:
            children[0].send_signal(number)

    assert call("hold_the_gil", 1, on_progress=kill_the_first) == "woke"
    assert len(children) == 2


def test_a_child_that_is_killed_every_time_is_given_up_without_blaming_the_model():
    problem = refusal("die", signal.SIGKILL)
    assert (problem.code, "from outside" in problem.detail, "onnxruntime" in problem.hint) == (
        "inference_failed",
        True,
        False,
    )
