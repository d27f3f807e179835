"""Functions for the sandbox to run. Like the real ones, they have onnxruntime and pyarrow preloaded."""

import ctypes
import errno
import importlib
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
import zoneinfo
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.sandbox import probes
from genscore_schemas.evaluation import Progress
from tests.sandbox.calling import Value
from tests.support import samples

warmed_up_in = []
early_threads = ThreadPoolExecutor(1)


def warm_up():
    warmed_up_in.append(os.getpid())
    _session(samples.sign_of(0)).run(None, {"x": np.float32([[1, 2]])})


def start_cuda():
    """Does what the driver does that the guards forbid or could miss: it opens a socket, and starts a thread."""
    socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    early_threads.submit(int).result()


def _session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def _announce(progress):
    progress(Progress(stage="pid", rows=os.getpid(), share=None))


def _errno_of(action):
    try:
        action()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "allowed"


def echo(request: Value, progress):
    return request


def infer(request: Value, progress):
    session = _session(request.path.read_bytes())
    _announce(progress)
    x = np.array(request.value, np.int64 if "int64" in session.get_inputs()[0].type else np.float32)
    return Value(value=session.run(None, {"x": x})[0].tolist())


def describe(request: Value, progress):
    pa.array([1, 2]).to_numpy()
    facts = {
        "pid": os.getpid(),
        "server": os.getppid(),
        "warmed_up_in": warmed_up_in,
        "environment": dict(os.environ),
        "pandas": "pandas" in sys.modules,
        "descriptors": [n for n in range(256) if _errno_of(lambda n=n: os.fstat(n)) == "allowed"],
        "core_limit": resource.getrlimit(resource.RLIMIT_CORE),
        "machine": [sandbox.usable_cores(), sandbox.usable_memory(), sandbox.cpu_name()],
    }
    answer = Value(value=facts).model_copy(deep=True)
    warmed_up_in.append("left behind by an earlier job")
    return answer


def load_lazily(request: Value, progress):
    for module in ("PIL.PngImagePlugin", "python_calamine", "sqlite3", "lzma", "encodings.cp1252", "genscore.files"):
        importlib.import_module(module)
    return Value(value=str(zoneinfo.ZoneInfo("Asia/Tokyo")))


def read(request: Value, progress):
    return Value(value=request.path.read_text())


def write_parquet(request: Value, progress):
    pq.write_table(pa.table({"n": np.arange(request.value)}), request.path)
    return Value(value=pq.read_table(request.path).num_rows)


def attempt(request: Value, progress):
    action, target = request.value
    actions = {
        "read": lambda: Path(target).read_bytes(),
        "list": lambda: list(Path(target).iterdir()),
        "write": lambda: Path(target).write_bytes(b"changed"),
        "truncate": lambda: os.truncate(target, 0),
        "delete": lambda: Path(target).unlink(),
        "chmod": lambda: Path(target).chmod(0o777),
        "tcp": lambda: socket.socket().connect(("127.0.0.1", target)),
        "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"hello", ("127.0.0.1", target)),
        "fork": lambda: os.fork() or os._exit(0),
        "exec": lambda: os.execv(sys.executable, [sys.executable, "-c", ""]),
        "spawn": lambda: subprocess.run([sys.executable, "-c", ""], check=False),
        "signal": lambda: os.kill(target, 0),
    }
    return Value(value=_errno_of(actions[action]))


def attempt_in_an_early_thread(request: Value, progress):
    return early_threads.submit(attempt, request, progress).result()


def probe_without_a_memory_cap(request: Value, progress):
    return Value(value=probes.probe(probes.Guards(names=["memory"]), progress).names)


def lift_memory_cap(request: Value, progress):
    resource.setrlimit(resource.RLIMIT_DATA, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    return Value()


def allocate(request: Value, progress):
    how, size = request.value
    ways = {
        "python": lambda: bytearray(size),
        "numpy": lambda: np.empty(size, np.uint8),
        "arrow": lambda: pa.allocate_buffer(size),
        "abort": lambda: ctypes.CDLL("libstdc++.so.6")._Znwm(ctypes.c_size_t(size)),  # operator new, uncaught
        "crumbs": lambda: [str(n) for n in range(size)],
        "threads": lambda: [threading.Thread(target=time.sleep, args=[60]).start() for _ in range(size // 2**20)],
    }
    ways[how]()
    return Value(value="allocated")


def hang_after_failed_allocation(request: Value, progress):
    try:
        pa.allocate_buffer(request.value)
    except MemoryError as error:
        print(error, file=sys.stderr)
        time.sleep(60)


def refuse(request: Value, progress):
    raise GenscoreError("limit_exceeded", "The file is too large.", "Send a smaller one.", status=413)


def stumble(request: Value, progress):
    raise KeyError("/srv/private/file")


def stumble_in_a_thread(request: Value, progress):
    threading.Thread(target=stumble, args=(request, progress)).start()
    threading.Event().wait()


def exit_early(request: Value, progress):
    os._exit(request.value)


def die(request: Value, progress):
    signal.raise_signal(request.value)


def chatter(request: Value, progress):
    for descriptor in (1, 2):
        os.write(descriptor, b"noise\n" * 500_000)
    return Value(value="done")


def send_raw(request: Value, progress):
    text, times = request.value
    for _ in range(times):
        os.write(3, text.encode())
    time.sleep(60)


def count(request: Value, progress):
    for stage in ("model", "holdout"):
        for rows in range(request.value):
            progress(Progress(stage=stage, rows=rows, share=None))
    return Value()


def hold_the_gil(request: Value, progress):
    _announce(progress)
    ctypes.PyDLL(None).sleep(request.value)
    return Value(value="woke")
