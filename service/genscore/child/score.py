"""The second step: run a model over a dataset as its plan says, in one child while that is quick, or else in shards."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import call
from pathlib import Path
from typing import Any

import pyarrow as pa

from genscore.child.datasets import Batch, Dataset
from genscore.child.feeding.batches import Selection, batch_chunks
from genscore.child.feeding.preparing import tensors_for
from genscore.child.plan import blamed_on
from genscore.child.row_columns import Columns, to_batch
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Runner
from genscore.child.runtime.streams import Block, Workers, in_blocks
from genscore.child.scored_rows import RowWriter, slice_column
from genscore.child.tallies.digests import text_hashes
from genscore.child.tasks import open_task
from genscore.child.tasks.task import Task
from genscore.contract.feeds import Feeding
from genscore.contract.plan import Plan, Shard, Stage
from genscore_schemas.evaluation import Progress

_TIMED_SHARE = 0.05
"""Of a shard's time: how long a stage runs before its pace is trusted."""
_FEWEST_SHARDS = 12
_SHORTEST_SHARE = 0.25
"""Many shards keep several workers evenly busy to the end, but each has to load the model."""


@dataclass(frozen=True)
class Scorer:
    """A plan, with the model and the dataset open."""

    plan: Plan
    model: Model
    runner: Runner
    dataset: Dataset
    batches: Iterator[Batch]


def read_batches(
    dataset: Dataset,
    feeding: Feeding,
    task: type[Task[Any]],
    workers: Workers,
    named_labels: bool = False,
    start: int = 0,
    stop: int | None = None,
) -> Iterator[Batch]:
    selection = Selection(
        tensors=tensors_for(feeding, dataset),
        numeric_label=task.numeric_label,
        several_labels=task.has_several_labels(dataset),
        named_labels=named_labels,
    )
    return filter(None, workers.in_order(call, batch_chunks(dataset, selection, start, stop), ahead=1))


def score(scorer: Scorer, path: Path, workers: Workers) -> Iterator[tuple[int, float | None]]:
    """Write the rows to `path`. After each block it yields how many rows are done, and what share of the file."""
    task = open_task(scorer.plan.task, scorer.plan.options)

    def labelled(batch: Batch) -> Block:
        return Block(batch.tensors, {"label": task.read_labels(batch), **_kept(scorer.dataset, batch)}, batch.share)

    def scored(rows: Block) -> tuple[pa.RecordBatch, Counter[str], float | None]:
        results, input_hashes, counts = scorer.runner.infer(rows.tensors)
        columns = dict(rows.columns, input_hash=input_hashes)
        columns |= task.judge(results, columns.pop("label"))
        if "id" in columns:
            columns["id_hash"] = text_hashes(columns["id"])
        return to_batch(columns), counts, rows.share

    blocks = in_blocks(map(labelled, scorer.batches), scorer.plan.batching.block_rows)
    all_counts: Counter[str] = Counter()
    rows_done = 0
    with path.open("wb") as file:
        writer = RowWriter(file)
        for block, counts, share in workers.in_order(scored, blocks, ahead=2):
            writer.add(block)
            all_counts += counts
            rows_done += len(block)
            yield rows_done, share
        writer.finish(all_counts, scorer.dataset.notes)


def _kept(dataset: Dataset, batch: Batch) -> Columns:
    """The dataset's own columns that the scored rows keep beside the label."""
    names = [*(slice_column(column.name) for column in dataset.slices), "group"]
    columns: Columns = {
        "source": batch.sources,
        "id": batch.ids,
        "weight": batch.weights,
        "baseline": batch.baseline,
        "baseline_score": batch.baseline_scores,
        **dict(zip(names, batch.annotations, strict=False)),
    }
    return {name: values for name, values in columns.items() if values is not None}


def score_or_split(
    scorers: Mapping[Stage, Scorer],
    paths: Mapping[Stage, Path],
    workers: Workers,
    progress: Callable[[Progress], None],
    shard_seconds: float | None,
) -> list[Shard]:
    """Score every stage and return no shards, unless that turns out to take over `shard_seconds`.

    Where the cuts fall depends on this machine's speed. The result does not.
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
        return []
    each = min(limit, max(_SHORTEST_SHARE * limit, sum(seconds.values()) / _FEWEST_SHARDS))
    shards = []
    for stage, scorer in scorers.items():
        whole = Shard(stage=stage, start=0, stop=None, rows=rows[stage])
        shards += whole.divided(math.ceil(seconds[stage] / each), scorer.plan.batching.block_rows)
    return shards
