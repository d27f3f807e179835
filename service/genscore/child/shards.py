"""Score in one child while that is quick, and otherwise cut the stages into shards."""

import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from genscore.child.plan import blamed_on
from genscore.child.runtime.streams import Workers
from genscore.child.score import Scorer, score
from genscore.contract.plan import Shard, Stage
from genscore_schemas.evaluation import Progress

_TIMED_SHARE = 0.05
"""Of a shard's time: how long a stage runs before its pace is trusted."""
_FEWEST_SHARDS = 12
_SHORTEST_SHARE = 0.25
"""Many shards keep several workers evenly busy to the end, but each has to load the model."""


def score_or_split(
    scorers: Mapping[Stage, Scorer],
    paths: Mapping[Stage, Path],
    workers: Workers,
    progress: Callable[[Progress], None],
    shard_seconds: float | None,
) -> tuple[list[Shard], dict[Stage, float]]:
    """Score every stage and return no shards, unless that turns out to take over `shard_seconds`.

    It also gives each stage's seconds. Where the cuts fall depends on this machine's speed. The result does not.
    """
    limit = shard_seconds or math.inf
    seconds: dict[Stage, float] = {}
    rows: dict[Stage, int] = {}
    is_long = False
    for stage, scorer in scorers.items():
        started, estimate = time.perf_counter(), 0
        with blamed_on(stage):
            for rows_done, share in score(scorer, paths[stage], workers):
                progress(Progress(stage=stage, rows=rows_done, share=share))
                elapsed = time.perf_counter() - started
                is_timed = elapsed > _TIMED_SHARE * limit
                if is_timed and not estimate:
                    estimate = scorer.dataset.estimate_rows()
                rows[stage] = max(estimate, rows_done)
                seconds[stage] = elapsed * rows[stage] / rows_done
                if is_timed and sum(seconds.values()) > limit:
                    is_long = True
                    break
    if not is_long:
        return [], seconds
    each = min(limit, max(_SHORTEST_SHARE * limit, sum(seconds.values()) / _FEWEST_SHARDS))
    shards = []
    for stage, scorer in scorers.items():
        whole = Shard(stage=stage, start=0, stop=None, rows=rows[stage])
        shards += whole.divided(math.ceil(seconds[stage] / each), scorer.plan.batching.block_rows)
    return shards, seconds
