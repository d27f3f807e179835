"""The second step: run a model over a dataset as its plan says, and write the scored rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from operator import call
from pathlib import Path

import pyarrow as pa

from genscore.child.datasets import Batch, Dataset, Selection
from genscore.child.feeding.binding import tensors_for
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Runner
from genscore.child.runtime.streams import Rows, Workers, in_blocks
from genscore.child.scored_rows import RowWriter, slice_column, to_arrow
from genscore.child.tallies.slices import refuse_too_many_slices
from genscore.child.tasks import open_task
from genscore.contract.feeds import Feeding
from genscore.contract.plan import Plan


@dataclass(frozen=True)
class Scorer:
    """A plan, with the model and the dataset open."""

    plan: Plan
    model: Model
    runner: Runner
    dataset: Dataset
    batches: Iterator[Batch]


def read_batches(dataset: Dataset, feeding: Feeding, numeric_label: bool, workers: Workers) -> Iterator[Batch]:
    selection = Selection(
        tensors=tensors_for(feeding, dataset),
        numeric_label=numeric_label,
        annotations=(*dataset.slices, *filter(None, [dataset.group])),
    )
    return filter(None, workers.in_order(call, dataset.chunks(selection), ahead=1))


def score(scorer: Scorer, path: Path, workers: Workers) -> Iterator[tuple[int, float | None]]:
    """Write the rows to `path`. After each block it yields how many rows are done, and what share of the file."""
    plan, task = scorer.plan, open_task(scorer.plan.task)

    def labelled(batch: Batch) -> Rows:
        columns = task.read_labels(batch)
        for name, cells in zip(plan.slice_columns, batch.annotations, strict=False):
            refuse_too_many_slices(name, cells.values)
            columns[slice_column(name)] = cells
        if scorer.dataset.group:
            columns["group"] = batch.annotations[-1]
        return Rows(batch.tensors, columns, batch.share)

    def scored(rows: Rows) -> tuple[pa.RecordBatch, Counter[str], float | None]:
        results, input_hashes, counts = scorer.runner.infer(rows.tensors)
        columns = rows.columns | task.judge(results, rows.columns) | {"input_hash": input_hashes}
        return pa.record_batch({name: to_arrow(values) for name, values in columns.items()}), counts, rows.share

    blocks = in_blocks(map(labelled, scorer.batches), plan.batching.block_rows)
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
