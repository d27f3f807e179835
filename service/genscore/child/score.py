"""The second step: run a model over a dataset as its plan says, and write the scored rows."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from genscore.child.datasets import Batch, Dataset
from genscore.child.feeding.batches import Selection
from genscore.child.feeding.fingerprints import combined
from genscore.child.feeding.preparing import tensors_for
from genscore.child.parsed_batches import BatchSource
from genscore.child.recheck import Recheck
from genscore.child.row_columns import Columns, to_batch
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Runner
from genscore.child.runtime.streams import Block, Workers, in_blocks
from genscore.child.scored_rows import RowWriter, slice_column
from genscore.child.tallies.digests import text_hashes
from genscore.child.tasks import open_task
from genscore.child.tasks.task import Task, misfit
from genscore.contract.feeds import Feeding
from genscore.contract.plan import Plan


@dataclass(frozen=True)
class Scorer:
    """A plan, with the model and the dataset open."""

    plan: Plan
    model: Model
    runner: Runner
    source: BatchSource
    batches: Iterator[Batch]
    rechecks: bool = False
    """Whether to test that no row's result depends on its place."""

    @property
    def dataset(self) -> Dataset:
        return self.source.dataset


def selection_for(dataset: Dataset, feeding: Feeding, task: type[Task[Any]], named_labels: bool) -> Selection:
    return Selection(
        tensors=tensors_for(feeding, dataset),
        numeric_label=task.reads_numbers(dataset),
        several_labels=task.has_several_labels(dataset),
        named_labels=named_labels,
    )


def score(scorer: Scorer, path: Path, workers: Workers) -> Iterator[tuple[int, float | None]]:
    """Write the rows to `path`. After each block it yields how many rows are done, and what share of the file."""
    task = open_task(scorer.plan.task, scorer.plan.options)
    if scorer.plan.options.find_slices and scorer.dataset.file.role == "holdout":
        _refuse_nothing_to_search(scorer.dataset)

    recheck = Recheck(scorer.plan, scorer.runner) if scorer.rechecks else None

    def labelled(batch: Batch) -> Block:
        labels = {} if batch.labels is None else {"label": task.read_labels(batch)}
        return Block(batch.tensors, labels | _kept(scorer.dataset, batch), batch.share)

    def scored(rows: Block) -> tuple[pa.RecordBatch, Counter[str], float | None]:
        results, input_hashes, counts = inferred = scorer.runner.infer(rows.tensors)
        columns = dict(rows.columns, input_hash=input_hashes)
        labels = columns.pop("label", None)
        if recheck:
            recheck.offer(rows.tensors, labels, inferred)
        columns |= task.answers(results) if labels is None else task.judge(results, labels)
        if "id" in columns:
            columns["id_hash"] = text_hashes(columns["id"])
            # One document may be a candidate for many queries, and a query may have another number in another file.
            if "query" in columns:
                columns["candidate_hash"] = combined(columns["id_hash"], input_hashes)
                columns["id_hash"] = combined(columns["id_hash"], text_hashes(columns["query"]))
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
        if recheck:
            all_counts += recheck.counts()
        writer.finish(all_counts, scorer.dataset.notes)


def columns_with_a_role(dataset: Dataset) -> list[str]:
    """Those that the search for weak slices leaves out."""
    roles = (*dataset.labels, dataset.id, dataset.baseline, dataset.baseline_score, dataset.image)
    return [column.name for column in roles if column]


def _refuse_nothing_to_search(dataset: Dataset) -> None:
    """An empty list of weak slices would read as a clean bill."""
    barred = columns_with_a_role(dataset)
    if all(column.shape or column.name in barred for column in dataset.columns):
        reason = "the holdout has no column with one number or text per row to search"
        raise misfit(
            "find_slices", reason, "Add such columns, and name them in ignore if the model does not take them."
        )


def _kept(dataset: Dataset, batch: Batch) -> Columns:
    """The dataset's own columns that the scored rows keep beside the label."""
    names = [*(slice_column(column.name) for column in dataset.slices), "group"]
    columns: Columns = {
        "source": batch.sources,
        "id": batch.ids,
        "query": batch.queries,
        "weight": batch.weights,
        "baseline": batch.baseline,
        "baseline_score": batch.baseline_scores,
        **dict(zip(names, batch.annotations, strict=False)),
    }
    return {name: values for name, values in columns.items() if values is not None}
