"""Where a job finds what earlier ones have kept. `storage/caches.py` says who may write there."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from genscore.contract.plan import Plan
from genscore.files import json_digest, local_file
from genscore_schemas.base import Schema
from genscore_schemas.options import GATE_LIMITS

EntryName = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
_CHANGE_NO_ROW = {"name", "tags", *GATE_LIMITS}
"""Every other option is part of a key, and so is any new one."""


class CacheFolders(Schema):
    """Each belongs to one project, some files and one runtime. It may not exist, and anything in it may be damaged."""

    parsed: Path | None = None
    """The holdout's batches."""
    baseline: Path | None = None
    """The baseline's scored rows on the holdout."""

    def paths(self) -> list[Path]:
        return [path for path in (self.parsed, self.baseline) if path]


NO_CACHES = CacheFolders()


def entry_name(folder: Path, *facts: object) -> str:
    return json_digest(folder.name, *facts).removeprefix("sha256:")


def plan_key(folder: Path, plan: Plan) -> str:
    """The start of the names of the scored rows that this plan gives."""
    as_received = Plan.model_validate(plan.model_dump(by_alias=True, round_trip=True))  # where 1 has become 1.0
    return entry_name(folder, repr(as_received.model_dump(exclude={"feeding": {"options": _CHANGE_NO_ROW}})))


def rows_name(key: str, start: int, stop: int | None, rows: Path) -> str:
    """It ends in a checksum of itself and of the file `rows`."""
    checksum = json_digest(key, start, stop, local_file(rows).digest).removeprefix("sha256:")
    return f"{key}.{start}.{stop or ''}.{checksum}"
