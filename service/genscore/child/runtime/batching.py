"""Choose the size of a batch from the graph and the request alone, so that every machine chooses the same."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.binding import prepare
from genscore.child.graph import hazards, rewrites, signature
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Arrays, Results, Runner
from genscore.child.runtime.session import Session
from genscore.contract.feeds import Batching, Feed, Feeding
from genscore.errors import GenscoreError
from genscore_schemas.finding import Finding

_BLOCK_VALUES = 2**21
_MOST_BLOCK_ROWS = 16384
_MOST_BATCH_ROWS = 4096
_FEATURE_MAPS = 32
"""A pixel or a token becomes at least about this many values inside a network."""
_FIRST_ROWS = (2, 64)
_PROOF_ROWS = 256


@dataclass(frozen=True)
class Trial:
    """A runner that has been seen to work on the first rows."""

    runner: Runner
    results: Results
    notes: list[str]
    findings: list[Finding]


def open_runner(model: Model, feeding: Feeding, outputs: Sequence[str], batching: Batching) -> Runner:
    session, feeds = model.session, feeding.feeds
    if batching.lifts_fixed_batch:
        axes = {feed.input: feed.batch_axis or 0 for feed in feeds}
        lifted = rewrites.with_dynamic_batch(model.proto, axes, _fixed_rows(feeds))
        session = Session(lifted, model.weights_folder, session.device)
    return Runner(session, feeding, outputs, batching)


def choose_batching(
    model: Model, feeding: Feeding, outputs: Sequence[str], tensors: Arrays, asked: int | None
) -> Trial:
    """Find the batch size that works. `tensors` hold the first rows, on which a fixed batch may be proved needless."""
    feeds = feeding.feeds
    sample = prepare(feeds, [tensor[:_PROOF_ROWS] for tensor in tensors])
    block_rows = _block_rows(model, feeds)

    def batches_of(size: int, pads: bool = False, lifts: bool = False) -> Batching:
        whole_batches = max(1, block_rows // size) * size
        return Batching(batch_size=size, block_rows=whole_batches, pads=pads, lifts_fixed_batch=lifts)

    wanted = asked or min(block_rows, _MOST_BATCH_ROWS)
    fixed = _fixed_rows(feeds)
    runner = open_runner(model, feeding, outputs, batches_of(fixed or wanted, pads=bool(fixed)))
    notes = []
    if fixed and (fixed < wanted or asked not in (None, fixed)):
        proof = [array[: max(4, block_rows)] for array in sample]
        if lifted := _lifted(model, runner, batches_of(wanted, lifts=True), proof):
            runner = lifted
            notes.append(f"The model's fixed batch of {fixed} was lifted, after a sample gave equal results.")
        elif asked:
            raise GenscoreError(
                "invalid_request",
                f"batch_size is {asked}, but the model takes only batches of {fixed}.",
                "Leave batch_size out, or export the model with a dynamic batch axis.",
            )
    first_rows = [array[: int(np.clip(runner.batching.batch_size, *_FIRST_ROWS))] for array in sample]
    try:
        return _tried(model, runner, first_rows, notes)
    except GenscoreError as error:
        if fixed or asked or error.problem.code != "inference_failed":
            raise
    # Declaring a dynamic axis does not undo a view(1, -1) inside the graph.
    runner = replace(runner, batching=batches_of(1))
    notes.append("The model fails on a batch, so it ran one row at a time.")
    return _tried(model, runner, first_rows, notes)


def _tried(model: Model, runner: Runner, rows: Arrays, notes: list[str]) -> Trial:
    results = runner.run(rows)
    if not _depends_on_the_batch(model, runner, rows, results):
        return Trial(runner, results, notes, [])
    message = (
        "A row's result depends on the rows that share its batch, as under dynamic quantisation, or on chance. "
        f"These counts are for batches of {runner.batching.batch_size:,} in the file's order. "
        "Set batch_size to the one used in production."
    )
    return Trial(runner, results, notes, [Finding(code="batch_dependent", severity="warning", message=message)])


def _depends_on_the_batch(model: Model, runner: Runner, rows: Arrays, results: Results) -> bool:
    """Whether the last of the first rows gets another result alone than it got among the others."""
    batching, quantizes = runner.batching, hazards.quantizes_by_batch(model.proto.graph)
    if batching.batch_size == 1:
        return quantizes and not batching.pads
    alone = runner.run([array[-1:] for array in rows])
    among_others = [None if result is None else result[-1:] for result in results]
    return quantizes or not _agree(alone, among_others, tolerance=1e-2)


def _fixed_rows(feeds: Sequence[Feed]) -> int:
    """0 if the model takes any number of rows."""
    return max(feed.fixed_rows or 0 for feed in feeds)


def _block_rows(model: Model, feeds: Sequence[Feed]) -> int:
    """About as many rows as fill the values that a block may hold, rounded down to a power of two."""
    graph = model.proto.graph
    values_per_row = sum(feed.width for feed in feeds)
    if signature.reuses_weights_across_positions(graph) or any(map(_is_pixels_or_tokens, feeds)):
        values_per_row *= _FEATURE_MAPS
    values_per_row += signature.widest_layer(graph)
    rows = max(1, _BLOCK_VALUES // values_per_row)
    return min(1 << (rows.bit_length() - 1), _MOST_BLOCK_ROWS)


def _is_pixels_or_tokens(feed: Feed) -> bool:
    return len(feed.fit.shape) > 1 or (np.dtype(feed.dtype).kind in "iu" and feed.width > 1)


def _lifted(model: Model, fixed: Runner, batching: Batching, sample: Arrays) -> Runner | None:
    """A runner without the fixed batch, if the sample proves that it gives the same results."""
    if hazards.may_hide_mixed_rows(model.proto.graph) or any(feed.batch_axis is None for feed in fixed.feeding.feeds):
        return None
    try:
        lifted = open_runner(model, fixed.feeding, fixed.outputs, batching)
        found = lifted.run(sample)
    except GenscoreError:
        return None
    expected = fixed.run(sample)
    # Rows that all give one result would look the same mixed as apart.
    results_vary = any((result != result[0]).any() for result in expected if result is not None)
    proved = len(sample[0]) > 1 and results_vary and _agree(found, expected, tolerance=1e-5)
    return lifted if proved else None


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
