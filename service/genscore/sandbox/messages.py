"""What crosses between the caller and the child: lines of JSON. A model may take over the child, so never a pickle."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

Kind = Literal["job", "ready", "working", "progress", "result", "problem"]
Device = Literal["cpu", "cuda"]
MAX_MESSAGE_BYTES = 64 * 2**20


class Job(BaseModel):
    function: str
    """As "module:name"."""
    request: Any
    readable: list[Path]
    writable: list[Path]
    memory_mb: int
    file_bytes: int
    device: Device


def encode(kind: Kind, body: BaseModel | None = None) -> bytes:
    """Unlike pydantic's JSON, the standard library's keeps infinities and file names that are not UTF-8."""
    return json.dumps([kind, body], default=_plain, separators=(",", ":")).encode() + b"\n"


def _plain(value: object) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(by_alias=True, round_trip=True)
    if isinstance(value, Path):
        return str(value.absolute())  # the child has another working directory
    return to_jsonable_python(value)
