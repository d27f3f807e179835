"""What one request costs a service and its children, on Linux."""

import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

_SECONDS_TO_SETTLE = 0.3
"""A child's time counts once it has ended and been waited for."""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    api_mb: float
    """How far the service's own process rose above its size before."""
    job_mb: float
    """The same for the largest child."""


def measured(service, request):
    """What `request()` gives, and its cost."""
    server, done, peaks = psutil.Process(service.process.pid), threading.Event(), {}
    time.sleep(_SECONDS_TO_SETTLE)
    waiting_child = max(_peak_mb(child.pid) for child in _children(server))
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # resets its peak

    def watch():
        while not done.wait(0.005):
            for child in _children(server):
                with suppress(OSError, TypeError):  # it has just ended
                    peaks[child.pid] = _peak_mb(child.pid)

    watcher = threading.Thread(target=watch)
    before, cpu_before, started = _peak_mb(server.pid), _cpu_seconds(server), time.monotonic()
    watcher.start()
    try:
        result = request()
    finally:
        seconds = time.monotonic() - started
        done.set()
        watcher.join()
    time.sleep(_SECONDS_TO_SETTLE)
    job_mb = max([waiting_child, *peaks.values()]) - waiting_child
    return result, Cost(seconds, _cpu_seconds(server) - cpu_before, _peak_mb(server.pid) - before, job_mb)


def _children(server):
    """Without the server that forks them."""
    return [child for forker in server.children() for child in forker.children()]


def _peak_mb(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def _cpu_seconds(server):
    return sum(sum(process.cpu_times()[:4]) for process in [server, *server.children()])
