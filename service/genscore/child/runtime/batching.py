"""Choose the size of a batch from the graph and the request alone, so that every machine chooses the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.binding import Feed
from genscore.child.graph import hazards, rewrites, signature
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Arrays, Results, Runner
from genscore.child.runtime.session import Session
from genscore.errors import GenscoreError

_BLOCK_VALUES = 2**21
_MOST_BLOCK_ROWS = 16384
_MOST_BATCH_ROWS = 4096
_FEATURE_MAPS = 32
"""A pixel or a token becomes at least about this many values inside a network."""
_FIRST_ROWS = (2, 64)
PROOF_ROWS = 256


@dataclass(frozen=True)
class Batching:
    runner: Runner
    block_rows: int
    """Rows that one thread takes at a time: a whole number of batches."""
    first_rows: Arrays
    first_results: Results
    note: str | None


def choose_batching(
    model: Model, feeds: Sequence[Feed], outputs: Sequence[str], sample: Arrays, asked: int | None
) -> Batching:
    """`sample` holds prepared rows, on which a fixed batch may be proved needless."""
    block_rows = _block_rows(model, feeds)
    free_size = asked or min(block_rows, _MOST_BATCH_ROWS)
    fixed = max(feed.fixed_rows or 0 for feed in feeds)
    runner, note = Runner(model.session, feeds, outputs, fixed or free_size, pads=bool(fixed)), None
    if fixed and (fixed < free_size or asked not in (None, fixed)):
        if freed := _freed(model, runner, free_size, [array[: max(4, block_rows)] for array in sample]):
            runner, note = freed, f"The model's fixed batch of {fixed} was lifted, after a sample gave equal results."
        elif asked:
            raise GenscoreError(
                "invalid_request",
                f"batch_size is {asked}, but the model takes only batches of {fixed}.",
                "Leave batch_size out, or export the model with a dynamic batch axis.",
            )
    first_rows = [array[: int(np.clip(runner.batch_size, *_FIRST_ROWS))] for array in sample]
    try:
        results = runner.run(first_rows)
    except GenscoreError as error:
        if fixed or asked or error.problem.code != "inference_failed":
            raise
        # Declaring a dynamic axis does not undo a view(1, -1) inside the graph.
        runner, note = replace(runner, batch_size=1), "The model fails on a batch, so it ran one row at a time."
        results = runner.run(first_rows)
    return Batching(runner, max(1, block_rows // runner.batch_size) * runner.batch_size, first_rows, results, note)


def depends_on_the_batch(model: Model, batching: Batching) -> bool:
    """Whether the last of the first rows gets another result alone than it got among the others."""
    if batching.runner.batch_size == 1:
        return not batching.runner.pads and hazards.quantizes_by_batch(model.proto.graph)
    alone = batching.runner.run([array[-1:] for array in batching.first_rows])
    among_others = [None if result is None else result[-1:] for result in batching.first_results]
    return hazards.quantizes_by_batch(model.proto.graph) or not _agree(alone, among_others, tolerance=1e-2)


def _block_rows(model: Model, feeds: Sequence[Feed]) -> int:
    graph = model.proto.graph
    spreads = signature.reuses_weights_across_positions(graph) or any(
        len(feed.fit.shape) > 1 or (feed.input.dtype.kind in "iu" and feed.width > 1) for feed in feeds
    )
    values = sum(feed.width for feed in feeds) * (_FEATURE_MAPS if spreads else 1) + signature.widest_layer(graph)
    power_of_two = 1 << max(1, _BLOCK_VALUES // values).bit_length() - 1
    return min(power_of_two, _MOST_BLOCK_ROWS)


def _freed(model: Model, fixed: Runner, batch_size: int, sample: Arrays) -> Runner | None:
    if hazards.may_hide_mixed_rows(model.proto.graph) or not all(feed.has_batch_axis for feed in fixed.feeds):
        return None
    axes = {feed.input.name: feed.input.batch_axis for feed in fixed.feeds}
    try:
        session = Session(rewrites.with_dynamic_batch(model.proto, axes, fixed.batch_size), model.weights_folder)
        free = replace(fixed, session=session, batch_size=batch_size, pads=False)
        together = free.run(sample)
    except GenscoreError:
        return None
    expected = fixed.run(sample)
    # Rows that all give one result would look the same mixed as apart.
    telling = len(sample[0]) > 1 and any(r is not None and (r != r[0]).any() for r in expected)
    return free if telling and _agree(together, expected, tolerance=1e-5) else None


def _agree(found: Sequence[NDArray[Any] | None], expected: Sequence[NDArray[Any] | None], tolerance: float) -> bool:
    return all(
        a is None or b is None or (a.shape == b.shape and _close(a, b, tolerance))
        for a, b in zip(found, expected, strict=True)
    )


def _close(found: NDArray[Any], expected: NDArray[Any], tolerance: float) -> bool:
    """Sums may be taken in another order for another batch size, so the last digits may differ."""
    if expected.dtype.kind != "f":
        return bool(np.array_equal(found, expected))
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return bool(np.allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=True))
