"""One model on one dataset: decide how they meet, then stream the scored rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import call
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.annotations import Annotation
from genscore.child.datasets import Batch, Categories, Dataset, Selection
from genscore.child.feeding.binding import bind
from genscore.child.feeding.empty_columns import EmptyColumns
from genscore.child.feeding.fingerprints import Hashes, fingerprints
from genscore.child.graph import hazards
from genscore.child.runtime.batching import PROOF_ROWS, choose_batching, depends_on_the_batch
from genscore.child.runtime.model import Model
from genscore.child.runtime.streams import Rows, Workers, in_blocks
from genscore.child.tasks.classes import Classes
from genscore.child.tasks.decoding import NO_ANSWER, Predictions, in_top_k
from genscore.child.tasks.meaning import decide_meaning
from genscore.child.tasks.outputs import choose_output
from genscore.errors import GenscoreError
from genscore_schemas.options import Options


@dataclass(frozen=True)
class Scored:
    """Consecutive rows. Labels and predictions are class numbers, or for regression the numbers themselves."""

    labels: NDArray[Any]
    predictions: NDArray[Any]
    answered: NDArray[np.bool_]
    correct: NDArray[np.bool_]
    top_k_correct: int
    input_hashes: Hashes
    annotations: tuple[NDArray[np.int32], ...]
    share: float | None


@dataclass(frozen=True)
class _Inferred:
    rows: Rows
    predictions: Predictions
    top_k_correct: int
    input_hashes: Hashes


class Scorer:
    def __init__(
        self, model: Model, dataset: Dataset, options: Options, workers: Workers, like: "Scorer | None" = None
    ) -> None:
        """A training or validation set is read `like` the holdout: with its column order and its class folders."""
        self.dataset, self.options, self._workers = dataset, options, workers
        self.feeds = bind(model.inputs, dataset, options, like.columns if like else ())
        self.slices = [Annotation.for_slices(column) for column in dataset.slices]
        self.group = Annotation.for_groups(dataset.group) if dataset.group else None
        self._annotations = [*self.slices, *filter(None, [self.group])]
        self.reading = choose_output(model, options)
        self.empty_columns = EmptyColumns(self.feeds)
        self.hidden_nan_rows = 0
        self._may_hide_nan = hazards.may_hide_nan(model.proto.graph)
        first, self._batches = self._start_reading()

        prepared = self._prepared([tensor[:PROOF_ROWS] for tensor in first.tensors])
        self.batching = choose_batching(model, self.feeds, self.reading.tensors, prepared, options.batch_size)
        folders = (like.dataset.class_folders if like else None) or dataset.class_folders
        self.meaning = decide_meaning(self.reading, *self.batching.first_results, options, folders)
        self.batch_dependent = depends_on_the_batch(model, self.batching)
        self.classes = Classes(self.meaning.classes, self.meaning.source) if options.tolerance is None else None

    @property
    def columns(self) -> list[str]:
        return [column.name for feed in self.feeds for column in feed.tensor.columns]

    @property
    def gives_probabilities(self) -> bool:
        """By the graph, or else by the look of the first scores."""
        scores = self.batching.first_results[0]
        return self.reading.output.is_probability or not ((scores < 0) | (scores > 1 + 1e-3)).any()

    def __iter__(self) -> Iterator[Scored]:
        blocks = in_blocks(map(self._numbered, self._batches), self.batching.block_rows)
        yield from map(self._judge, self._workers.in_order(self._infer, blocks, ahead=2))
        if self.classes:
            self.classes.refuse_a_mismatch()

    def _start_reading(self) -> tuple[Batch, Iterator[Batch]]:
        selection = Selection(
            tensors=tuple(feed.tensor for feed in self.feeds),
            numeric_label=self.options.tolerance is not None,
            annotations=tuple(annotation.column for annotation in self._annotations),
        )
        batches = filter(None, self._workers.in_order(call, self.dataset.chunks(selection), ahead=1))
        if (first := next(batches, None)) is None:
            raise GenscoreError("dataset_empty", "The data has no rows.", "Send a file with at least one labelled row.")
        return first, chain([first], batches)

    def _prepared(self, tensors: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        return [feed.prepare(tensor) for feed, tensor in zip(self.feeds, tensors, strict=True)]

    def _numbered(self, batch: Batch) -> Rows:
        self.empty_columns.see(batch.tensors)
        labels: NDArray[Any]
        if isinstance(batch.labels, Categories):
            assert self.classes
            labels = self.classes.encode_labels(batch.labels, batch.locate)
        else:
            labels = batch.labels
        annotations = (each.encode(cells) for each, cells in zip(self._annotations, batch.annotations, strict=True))
        return Rows(labels, batch.tensors, tuple(annotations), batch.share)

    def _infer(self, rows: Rows) -> _Inferred:
        """Runs on the workers, so it changes no state."""
        inputs = self._prepared(rows.tensors)
        predictions = self.meaning.decoder(*self.batching.runner.run(inputs))
        top_k = self.options.top_k
        top_k_correct = int(in_top_k(predictions, rows.labels, top_k).sum()) if top_k else 0
        return _Inferred(rows, predictions, top_k_correct, fingerprints(inputs))

    def _judge(self, inferred: _Inferred) -> Scored:
        rows, predicted = inferred.rows, inferred.predictions.values
        if self.classes is None:
            answered, correct = np.isfinite(predicted), np.abs(predicted - rows.labels) <= self.options.tolerance
        else:
            answered = predicted != NO_ANSWER
            if (names := inferred.predictions.names) is not None:
                predicted = np.where(answered, self.classes.encode_predictions(names)[predicted], predicted)
            correct = predicted == rows.labels
        if self._may_hide_nan:
            self.hidden_nan_rows += int(np.count_nonzero(answered & _rows_with_nan(rows)))
        return Scored(
            rows.labels,
            predicted,
            answered,
            correct,
            inferred.top_k_correct,
            inferred.input_hashes,
            rows.annotations,
            rows.share,
        )


def _rows_with_nan(rows: Rows) -> NDArray[np.bool_]:
    found = np.zeros(len(rows), bool)
    for tensor in rows.tensors:
        if tensor.dtype.kind == "f" and (nan := np.isnan(tensor)).any():
            found |= nan.reshape(len(rows), -1).any(axis=1)
    return found
