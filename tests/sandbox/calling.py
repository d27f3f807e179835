"""The caller's side of the sandbox's tests. It imports nothing heavy, so that test scripts start quickly."""

import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from genscore import sandbox


class Value(BaseModel):
    value: Any = None
    path: Path | None = None


def call(
    name, value=None, path=None, *, readable=(), writable=(), on_progress=None, cancelled=None, device="cpu", **limits
):
    control = sandbox.Control(sandbox.Limits(**{"seconds": 60} | limits), on_progress, cancelled)
    request = Value(value=value, path=path)
    function = f"tests.sandbox.jobs:{name}"
    return sandbox.run(
        function, request, Value, readable=readable, writable=writable, control=control, device=device
    ).value


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.01)
