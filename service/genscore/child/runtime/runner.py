"""Call a model on one block of rows, in batches of the size that it takes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.fingerprints import Hashes, combined, input_hashes, real_tokens
from genscore.child.feeding.observations import TRUNCATED, count_numbers, unknown_texts
from genscore.child.feeding.preparing import Arrays, Prepared, Preparer
from genscore.child.feeding.tokens import PAST_THE_END
from genscore.child.graph.companions import Companions
from genscore.child.runtime import lengths
from genscore.child.runtime.session import Session, UnknownCategoryError
from genscore.contract.feeds import Batching, Embedding, Feed, Feeding
from genscore.errors import GenscoreError, blamed, private, quoted

Results = dict[str, NDArray[Any]]
"""By the output's name: each as `[rows, ...]`, without its axes of size 1, but at least as `[rows, 1]`.

One with a result for each token has them for the block's longest row, or for the first piece of each word. It has
zeros past a row's end, and minus infinity, or -1 among integers, for a word or an id that was cut off.
"""

REAL_TOKENS = "(real tokens)"
"""Among the results for rows without labels: which positions hold a word or a token, and no padding."""


class Inferred(NamedTuple):
    results: Results
    input_hashes: Hashes
    observed: Counter[str]
    """To be added up over all blocks, for `feeding_notes` and `feeding_findings`."""


class Runner:
    def __init__(
        self, session: Session, companions: Companions, feeding: Feeding, outputs: Sequence[str], batching: Batching
    ) -> None:
        """The first of the `outputs` must hold a result for each row; the others are given only if they do."""
        self.session, self.feeding, self.outputs, self.batching = session, feeding, outputs, batching
        self._companions = companions
        self._prepare = Preparer(feeding, companions)

    def fed_as(self, feeding: Feeding) -> "Runner":
        return Runner(self.session, self._companions, feeding, self.outputs, self.batching)

    def infer(self, tensors: Arrays) -> Inferred:
        """Prepare and run one block, as it was read. Any thread may call this."""
        if self.feeding.embedding:
            return self._embed(tensors[0].reshape(len(tensors[0]), -1), self.feeding.embedding)
        prepared = self._prepare(tensors)
        try:
            results = self._run(prepared)
        except UnknownCategoryError:
            if not unknown_texts(prepared.observed):
                raise
            raise _unknown_category(unknown_texts(prepared.observed)) from None
        if self.feeding.options.labels_from and self.feeding.tokens:
            results[REAL_TOKENS] = self._real_tokens(prepared)
        answered = np.ones(len(tensors[0]), bool)
        for result in results.values():
            if self.feeding.may_hide_nan and result.dtype.kind == "f":
                answered &= ~np.isnan(result).reshape(len(result), -1).any(axis=1)
        observed = prepared.observed + count_numbers(self.feeding, prepared.inputs, answered)
        return Inferred(results, input_hashes(self.feeding, prepared.inputs), observed)

    def _embed(self, cells: NDArray[Any], embedding: Embedding) -> Inferred:
        """Unit vectors as `[rows, texts, numbers]`. A query recurs with each candidate, and is embedded once."""
        numbers: dict[str, int] = {}
        # As sentence-transformers prepares them.
        texts = (text.strip().lower() if embedding.lowers_case else text.strip() for text in cells.flat)
        places = np.reshape([numbers.setdefault(text, len(numbers)) for text in texts], cells.shape)
        prepared = self._prepare([np.array(list(numbers), object)])
        vectors = self._run(prepared)[embedding.output].astype(np.float32)
        if vectors.ndim != 2:
            raise _no_vector(embedding.output, vectors)
        with np.errstate(all="ignore"):
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        assert prepared.token_block
        observed = Counter({TRUNCATED: int(prepared.token_block.is_truncated[places].any(axis=1).sum())})
        hashes = reduce(combined, input_hashes(self.feeding, prepared.inputs)[places.T])
        return Inferred({embedding.output: vectors[places]}, hashes, observed)

    def per_token_outputs(self, tensors: Arrays) -> list[str]:
        """Those whose shape follows the tokens, as the longest of these rows shows."""
        if self.feeding.embedding or not any(map(self.feeding.is_padded_here, self.feeding.feeds)):
            return []
        prepared = self._prepare(tensors)
        assert prepared.token_block
        longest = np.array([prepared.token_block.lengths.argmax()])
        width = lengths.width(self.feeding, prepared.token_block, longest)
        results = self._call(lengths.batch_of(self.feeding, prepared, longest))
        return [name for name, each in zip(self.outputs, results, strict=True) if lengths.is_per_token(each, width)]

    def _real_tokens(self, prepared: Prepared) -> NDArray[np.bool_]:
        feeding, block = self.feeding, prepared.token_block
        assert feeding.tokens
        if block and not feeding.tokens.is_padded:
            return np.asarray(block.answer_positions != PAST_THE_END)
        ids = next(feed.input for feed in feeding.feeds if feed.token_role == "ids")
        is_real = real_tokens(feeding, prepared.inputs)[ids]
        width = block.answer_positions.shape[1] if block else is_real.shape[1]
        return np.pad(is_real, [(0, 0), (0, max(0, width - is_real.shape[1]))])[:, :width]

    def _run(self, prepared: Prepared) -> Results:
        batches = list(self._batches(prepared))
        by_batch = [self._run_batch(prepared, rows) for rows in batches]
        complete = [name for name in self.outputs if all(name in results for results in by_batch)]
        joined = {name: _joined([results[name] for results in by_batch]) for name in complete}
        if not self.batching.batch_tokens:
            return joined
        file_order = np.r_[tuple(batches)].argsort()
        return {name: result[file_order] for name, result in joined.items()}

    def _batches(self, prepared: Prepared) -> Iterator[lengths.RowIndex]:
        size = self.batching.batch_size
        if self.batching.batch_tokens and prepared.token_block:
            return lengths.by_length(self.feeding, prepared.token_block, size, self.batching.batch_tokens)
        return (slice(start, start + size) for start in range(0, len(prepared.inputs[0]), size))

    def _run_batch(self, prepared: Prepared, rows: lengths.RowIndex) -> Results:
        batch = lengths.batch_of(self.feeding, prepared, rows)
        count, kept, embedding = len(batch[0]), {}, self.feeding.embedding
        for name, result in zip(self.outputs, self._call(batch), strict=True):
            by_row: NDArray[Any] | None
            if prepared.token_block and name in self.batching.per_token_outputs:
                by_row = lengths.answers(result[:count], self.feeding, prepared.token_block, rows)
            elif prepared.token_block and embedding and embedding.pooling and result.ndim == 3:
                by_row = lengths.pooled(result[:count], self.feeding, prepared.token_block, rows)
            else:
                by_row = _by_row(result, self._rows_fed(count))
            if by_row is not None:
                kept[name] = by_row[:count]
            elif not kept:
                raise _not_one_result_per_row(name, result, self._rows_fed(count))
        return kept

    def _call(self, batch: Arrays) -> list[NDArray[Any]]:
        rows = len(batch[0])
        if rows < self._rows_fed(rows):
            batch = [array[np.arange(self._rows_fed(rows)).clip(max=rows - 1)] for array in batch]
        inputs = {feed.input: _arranged(feed, array) for feed, array in zip(self.feeding.feeds, batch, strict=True)}
        return self.session.run(self.outputs, inputs)

    def _rows_fed(self, rows: int) -> int:
        if self.batching.pads:
            return self.batching.batch_size
        # A lone row is doubled, because a bare squeeze() would drop the batch axis along with the others.
        # Among sorted text, though, every long row is alone.
        return rows if self.batching.batch_tokens else max(rows, min(2, self.batching.batch_size))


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
    return result.reshape(rows, *(sizes or [1])) if result.size else None


def _joined(arrays: Arrays) -> NDArray[Any]:
    if len({array.shape[1:] for array in arrays}) > 1:
        raise GenscoreError(
            "model_unsupported",
            "The number of values that the model gives for a row changes from batch to batch. "
            "A detector needs a holdout of boxes, and generation cannot be scored.",
            "Export it with the same number of labels, numbers or class scores for each row.",
        )
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _unknown_category(cells: Sequence[str]) -> GenscoreError:
    return GenscoreError(
        "inference_failed",
        f"The model's encoder refuses categories that it does not know, such as {'; '.join(cells)}.",
        "Spell them as in training, or export an encoder that ignores unknown categories.",
    )


def _no_vector(name: str, result: NDArray[Any]) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"For each text, the model's output {quoted(name)} has the shape {private(list(result.shape[1:]))}, "
        "which is no vector.",
        f"Name the output that holds the embeddings in {blamed('output')}.",
    )


def _not_one_result_per_row(name: str, result: NDArray[Any], rows: int) -> GenscoreError:
    return GenscoreError(
        "model_unsupported",
        f"For {rows} row(s), the model's output {quoted(name)} has the shape {private(list(result.shape))}, "
        "which is not one result per row. A detector needs a holdout of boxes, and generation cannot be scored.",
        f"Choose another output with {blamed('output')}, or export one that gives labels, "
        "numbers or class scores for each row.",
    )
