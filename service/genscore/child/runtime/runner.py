"""Call a model on any number of rows, in batches of the size that it takes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.binding import prepare
from genscore.child.feeding.fingerprints import Hashes, fingerprints
from genscore.child.feeding.observations import observe
from genscore.child.runtime.session import Session
from genscore.contract.feeds import Batching, Feed, Feeding
from genscore.errors import GenscoreError, quoted

Arrays = Sequence[NDArray[Any]]
Results = tuple[NDArray[Any], NDArray[Any] | None]


class Inferred(NamedTuple):
    results: Results
    input_hashes: Hashes
    observed: Counter[str]
    """To be added up over all blocks, for `feeding_notes` and `feeding_findings`."""


@dataclass(frozen=True)
class Runner:
    session: Session
    feeding: Feeding
    outputs: Sequence[str]
    """One or two. The first must hold a result for each row; the second is used only if it does."""
    batching: Batching

    def infer(self, tensors: Arrays) -> Inferred:
        """Prepare and run one block, as it was read. Any thread may call this."""
        inputs = prepare(self.feeding.feeds, tensors)
        results = self.run(inputs)
        answered = np.ones(len(inputs[0]), bool)
        for result in results:
            if self.feeding.may_hide_nan and result is not None and result.dtype.kind == "f":
                answered &= ~np.isnan(result).any(axis=1)
        return Inferred(results, fingerprints(inputs), observe(self.feeding, tensors, answered))

    def run(self, inputs: Arrays) -> Results:
        """Each output as `[rows, values per row]`."""
        size = self.batching.batch_size
        firsts, seconds = [], []
        for start in range(0, len(inputs[0]), size):
            first, second = self._run_batch([array[start : start + size] for array in inputs])
            firsts.append(first)
            if second is not None:
                seconds.append(second)
        return _joined(firsts), _joined(seconds) if len(seconds) == len(firsts) else None

    def _run_batch(self, batch: Arrays) -> Results:
        rows, size = len(batch[0]), self.batching.batch_size
        # A lone row is doubled, because a bare squeeze() would drop the batch axis along with the others.
        rows_fed = max(rows, size if self.batching.pads else min(2, size))
        if rows < rows_fed:
            batch = [array[np.arange(rows_fed).clip(max=rows - 1)] for array in batch]
        inputs = {feed.input: _arranged(feed, array) for feed, array in zip(self.feeding.feeds, batch, strict=True)}
        results = self.session.run(self.outputs, inputs)
        first = _by_row(results[0], rows_fed)
        if first is None:
            raise _not_one_result_per_row(self.outputs[0], results[0], rows_fed)
        second = _by_row(results[1], rows_fed) if len(results) > 1 else None
        return first[:rows], None if second is None else second[:rows]


def _arranged(feed: Feed, batch: NDArray[Any]) -> NDArray[Any]:
    if feed.batch_axis is None:
        return batch.reshape(batch.shape[1:])
    return np.ascontiguousarray(batch.swapaxes(0, feed.batch_axis))


def _by_row(result: NDArray[Any], rows: int) -> NDArray[Any] | None:
    """The declared shape is not to be trusted, so look at what came: axes of size 1 aside, rows and then values."""
    sizes = [size for size in result.shape if size != 1]
    if rows > 1:
        if sizes[:1] != [rows]:
            return None
        sizes.pop(0)
    return result.reshape(rows, -1) if len(sizes) <= 1 and result.size else None


def _joined(arrays: Arrays) -> NDArray[Any]:
    if len({array.shape[1] for array in arrays}) > 1:
        raise GenscoreError(
            "model_unsupported",
            "The number of values that the model gives for a row changes from batch to batch.",
            "Export it with one label, one number, or one score per class for each row.",
        )
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _not_one_result_per_row(name: str, result: NDArray[Any], rows: int) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"For {rows} row(s), the model's output {quoted(name)} has the shape {list(result.shape)}, which is not one "
        "result per row. Several targets or several labels per row cannot be scored.",
        "Choose another output with output, or export one that gives a label, a number or class scores for each row.",
    )
