"""Find the rows that this baseline, with this plan, has been given on this holdout before. They lie in shards."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from genscore.child.scored_rows import ScoredRows
from genscore.contract.caches import plan_key, rows_name
from genscore.contract.plan import Plan, Shard


class _Entry(NamedTuple):
    start: int
    stop: int | None
    path: Path


def kept_rows(folder: Path, plan: Plan) -> tuple[ScoredRows, list[Shard]] | None:
    """All of them, and the shards that they lie in. None if any are missing."""
    entries = _from_first_to_last(folder, plan)
    with suppress(OSError):  # they may be removed at any time until they are open
        shards = [
            Shard(stage="baseline", start=start, stop=stop, rows=len(ScoredRows([path])), is_kept=True)
            for start, stop, path in entries
        ]
        if shards:
            return ScoredRows([entry.path for entry in entries]), shards
    return None


def copy_kept_shard(folder: Path, plan: Plan, shard: Shard, target: Path) -> bool:
    """False if it is not there."""
    key = plan_key(folder, plan)
    for entry in _listed(folder, key):
        if (entry.start, entry.stop) == (shard.start, shard.stop) and _is_intact(key, entry):
            with suppress(FileNotFoundError):
                shutil.copyfile(entry.path, target)
                return True
    return False


def _from_first_to_last(folder: Path, plan: Plan) -> list[_Entry]:
    """Evaluations cut in different places, so there may be several ways through, or none."""
    key = plan_key(folder, plan)
    reaching: dict[int | None, list[_Entry]] = {0: []}
    for entry in sorted(_listed(folder, key), key=lambda each: each.start):
        is_new_way = entry.start in reaching and entry.stop not in reaching
        if is_new_way and entry.start % plan.batching.block_rows == 0 and _is_intact(key, entry):
            reaching[entry.stop] = [*reaching[entry.start], entry]
    return reaching.get(None, [])


def _listed(folder: Path, key: str) -> Iterator[_Entry]:
    with suppress(OSError):
        for path in folder.glob(f"{key}.*"):
            with suppress(ValueError):
                _, start, stop, _ = path.name.split(".")
                yield _Entry(int(start), int(stop) if stop else None, path)


def _is_intact(key: str, entry: _Entry) -> bool:
    try:
        return rows_name(key, *entry) == entry.path.name
    except OSError:
        return False
