"""Try a model on the first rows, to choose the size of a batch and to see what else they show.

The size follows from the graph, the device and the request, so that every machine chooses the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.detection.running import DetectorRunner
from genscore.child.feeding.preparing import Arrays
from genscore.child.feeding.token_inputs import with_padding_settled
from genscore.child.graph import hazards, rewrites, signature
from genscore.child.runtime.model import Model
from genscore.child.runtime.runner import Results, Runner
from genscore.child.runtime.session import Session
from genscore.contract.feeds import Batching, Feed, Feeding, Head
from genscore.errors import GenscoreError, InferenceFailedError, blamed
from genscore.findings import FindingKind
from genscore_schemas.finding import Finding
from genscore_schemas.options import Device


@dataclass(frozen=True)
class _Budget:
    block_values: int
    """How many values a block's rows may become inside the network."""
    result_values: int
    sorted_rows: int
    """How many rows of text are sorted by length together."""
    batch_tokens: int


# One core is as fast on a small batch, which stays in its cache. A GPU is busy from about 64 images of 224 by 224.
_BUDGETS: dict[Device, _Budget] = {
    "cpu": _Budget(block_values=2**21, result_values=2**22, sorted_rows=64, batch_tokens=128),
    "cuda": _Budget(block_values=2**29, result_values=2**25, sorted_rows=2048, batch_tokens=16384),
}
_SMALL_MODEL_WEIGHTS = 2**20
_SMALL_MODEL_FACTOR = 16
"""A small model is done with a batch of text so soon that the call itself would take most of the time."""
_MOST_BLOCK_ROWS = 16384
_MOST_BATCH_ROWS = 4096
_FEATURE_MAPS = 32
"""A pixel or a token becomes at least about this many values inside a network."""
_FIRST_ROWS = (2, 64)
_FIRST_ROWS_OF_TEXT = 8
_PROOF_ROWS = 256
_PICTURES_OF_A_BLOCK = 4


@dataclass(frozen=True)
class Trial:
    """A runner that has been seen to work on the first rows, and its results for some of them."""

    runner: Runner
    results: Results
    notes: list[str]
    findings: list[Finding]


def open_runner(model: Model, feeding: Feeding, outputs: Sequence[str], batching: Batching) -> Runner:
    session = model.session
    if batching.lifts_fixed_batch:
        axes = {feed.input: feed.batch_axis or 0 for feed in feeding.feeds}
        lifted = rewrites.with_dynamic_batch(model.proto, axes, _fixed_rows(feeding))
        session = Session(lifted, model.weights_folder, session.device)
    runner = DetectorRunner if feeding.head else Runner
    return runner(session, model.companions, feeding, outputs, batching)


def choose_batching(
    model: Model, feeding: Feeding, outputs: Sequence[str], tensors: Arrays, asked: int | None
) -> Trial:
    """Find the batch size that works. `tensors` hold the first rows, on which a fixed batch may be proved needless."""
    if feeding.head:
        return _detector_trial(model, feeding, feeding.head, asked)
    sample = _first(tensors, _PROOF_ROWS)
    feeding = with_padding_settled(feeding, sample)
    free = _free_batching(model, feeding, asked)
    fixed = _fixed_rows(feeding)
    smallest = open_runner(model, feeding, outputs, _resized(free, fixed or 1, pads=bool(fixed)))
    per_token = smallest.per_token_outputs(_first(sample, _FIRST_ROWS_OF_TEXT))
    free = free.model_copy(update={"per_token_outputs": per_token})
    runner = open_runner(model, feeding, outputs, _resized(free, fixed, pads=True) if fixed else free)
    notes = []
    if fixed and (fixed < free.batch_size or asked not in (None, fixed)):
        proof_rows = _FIRST_ROWS_OF_TEXT if free.batch_tokens else max(4, free.block_rows)
        if lifted := _lifted(model, runner, free, _first(sample, proof_rows)):
            runner = lifted
            notes.append(f"The model's fixed batch of {fixed} was lifted, after a sample gave equal results.")
        elif asked:
            raise _takes_only(fixed, asked)
    rows = _first(sample, _first_rows(runner.batching))
    try:
        results = runner.infer(rows).results
    except InferenceFailedError:
        if fixed or asked:
            raise
        # Declaring a dynamic axis does not undo a view(1, -1) inside the graph.
        runner = open_runner(model, feeding, outputs, _resized(free, 1))
        results = runner.infer(rows).results
        notes.append("The model fails on a batch, so it ran one row at a time.")
    runner.batching = _within_memory(model, runner.batching, results, keeps_batch=bool(asked) or runner.batching.pads)
    if tokens := runner.batching.batch_tokens:
        notes.append(f"Rows of like length ran together, in batches of about {tokens:,} tokens.")
    return Trial(runner, results, notes, [] if asked else _batch_findings(model, runner, rows, results))


def _detector_trial(model: Model, feeding: Feeding, head: Head, asked: int | None) -> Trial:
    """Binding has run it already. One picture keeps a core busy, so only a GPU gets several unasked."""
    fixed = 1 if head.layout == "boxes" else _fixed_rows(feeding)
    if fixed and asked not in (None, fixed):
        raise _takes_only(fixed, asked)
    free = _free_batching(model, feeding, None).batch_size if model.session.device == "cuda" else 1
    size = fixed or asked or free
    batching = Batching(batch_size=size, block_rows=size * max(1, _PICTURES_OF_A_BLOCK // size), pads=bool(fixed))
    is_batch_dependent = size > 1 and not asked and hazards.quantizes_by_batch(model.proto.graph)
    findings = [_batch_dependent(batching)] if is_batch_dependent else []
    return Trial(open_runner(model, feeding, head.outputs, batching), {}, [], findings)


def _takes_only(fixed: int, asked: int | None) -> GenscoreError:
    return GenscoreError(
        "invalid_request",
        f"batch_size is {asked}, but the model takes only batches of {fixed}.",
        f"Leave {blamed('batch_size')} out, or export the model with a dynamic batch axis.",
    )


def _first(tensors: Arrays, rows: int) -> Arrays:
    return [tensor[:rows] for tensor in tensors]


def _first_rows(batching: Batching) -> int:
    return _FIRST_ROWS_OF_TEXT if batching.batch_tokens else int(np.clip(batching.batch_size, *_FIRST_ROWS))


def _fixed_rows(feeding: Feeding) -> int:
    """0 if the model takes any number of rows."""
    return max(feed.fixed_rows or 0 for feed in feeding.feeds)


def _free_batching(model: Model, feeding: Feeding, asked: int | None) -> Batching:
    """For a model that takes any number of rows. A size that was asked for gets its rows in the file's order."""
    budget = _BUDGETS[model.session.device]
    if feeding.tokens and feeding.tokens.form != "array" and not feeding.tokens.fixed_length:
        is_small = signature.stored_values(model.proto.graph) < _SMALL_MODEL_WEIGHTS
        factor = _SMALL_MODEL_FACTOR if is_small else 1
        rows = min(factor * budget.sorted_rows, _MOST_BLOCK_ROWS)
        batching = Batching(batch_size=rows, block_rows=rows, batch_tokens=factor * budget.batch_tokens)
    else:
        rows = min(_rows_within(budget.block_values, _values_per_row(model, feeding.feeds)), _MOST_BLOCK_ROWS)
        batching = Batching(batch_size=min(rows, _MOST_BATCH_ROWS), block_rows=rows)
    return _resized(batching, asked) if asked else batching


def _resized(batching: Batching, size: int, pads: bool = False) -> Batching:
    whole_batches = max(1, batching.block_rows // size) * size
    changes = {"batch_size": size, "block_rows": whole_batches, "pads": pads, "batch_tokens": None}
    return batching.model_copy(update=changes)


def _within_memory(model: Model, batching: Batching, results: Results, keeps_batch: bool) -> Batching:
    """A mask can be far larger than the input, and a block's results are all held at once."""
    most = _rows_within(_BUDGETS[model.session.device].result_values, next(iter(results.values()))[0].size)
    if most >= batching.block_rows:
        return batching
    size = batching.batch_size if keeps_batch else min(batching.batch_size, most)
    return batching.model_copy(update={"batch_size": size, "block_rows": max(1, most // size) * size})


def _rows_within(values: int, values_per_row: int) -> int:
    """Rounded down to a power of two."""
    return 1 << (max(1, values // values_per_row).bit_length() - 1)


def _values_per_row(model: Model, feeds: Sequence[Feed]) -> int:
    graph = model.proto.graph
    values = sum(feed.width for feed in feeds)
    if signature.reuses_weights_across_positions(graph) or any(map(_is_pixels_or_tokens, feeds)):
        values *= _FEATURE_MAPS
    return values + signature.widest_layer(graph)


def _is_pixels_or_tokens(feed: Feed) -> bool:
    return len(feed.fit.shape) > 1 or (np.dtype(feed.dtype).kind in "iu" and feed.width > 1)


def _batch_findings(model: Model, runner: Runner, rows: Arrays, results: Results) -> list[Finding]:
    return [_batch_dependent(runner.batching)] if _depends_on_the_batch(model, runner, rows, results) else []


def _batch_dependent(batching: Batching) -> Finding:
    batches = f"batches of {batching.batch_size:,} in the file's order"
    if batching.batch_tokens:
        batches = "batches of rows of like length"
    message = (
        "A row's result depends on the rows that share its batch, as under dynamic quantisation, or on chance. "
        f"These counts are for {batches}. Set batch_size to the one used in production."
    )
    return FindingKind.batch_dependent.found(message)


def _depends_on_the_batch(model: Model, runner: Runner, rows: Arrays, results: Results) -> bool:
    """Whether the last of the first rows gets another result alone than it got among the others."""
    batching, quantizes = runner.batching, hazards.quantizes_by_batch(model.proto.graph)
    if batching.batch_size == 1:
        return quantizes and not batching.pads
    alone = runner.infer([tensor[-1:] for tensor in rows]).results
    # The others may have more tokens.
    among_others = {name: results[name][-1:, : alone[name].shape[1]] for name in alone.keys() & results.keys()}
    return quantizes or not _agree(alone, among_others, tolerance=1e-2)


def _lifted(model: Model, fixed: Runner, free: Batching, sample: Arrays) -> Runner | None:
    """A runner without the fixed batch, if the sample proves that it gives the same results."""
    if hazards.may_hide_mixed_rows(model.proto.graph) or any(feed.batch_axis is None for feed in fixed.feeding.feeds):
        return None
    try:
        lifted = open_runner(model, fixed.feeding, fixed.outputs, free.model_copy(update={"lifts_fixed_batch": True}))
        found = lifted.infer(sample).results
    except GenscoreError:
        return None
    expected = fixed.infer(sample).results
    # Rows that all give one result would look the same mixed as apart.
    results_vary = any((result != result[0]).any() for result in expected.values())
    proved = len(sample[0]) > 1 and results_vary and _agree(found, expected, tolerance=1e-5)
    return lifted if proved else None


def _agree(found: Results, expected: Results, tolerance: float) -> bool:
    pairs = ((found[name], expected[name]) for name in found.keys() & expected.keys())
    return all(one.shape == other.shape and _close(one, other, tolerance) for one, other in pairs)


def _close(found: NDArray[Any], expected: NDArray[Any], tolerance: float) -> bool:
    """Sums may be taken in another order for another batch size, so the last digits may differ."""
    if expected.dtype.kind != "f":
        return bool(np.array_equal(found, expected))
    scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    return bool(np.allclose(found, expected, rtol=0, atol=tolerance * scale, equal_nan=True))
