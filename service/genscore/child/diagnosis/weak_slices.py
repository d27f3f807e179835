"""Search one half of the rows for weak slices, and report those that the other half confirms."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Dataset
from genscore.child.diagnosis.bins import FEWEST_ROWS, binned
from genscore.child.diagnosis.cells import drawn_rows, read_sample
from genscore.child.diagnosis.search import Proposal, propose
from genscore.child.runtime.streams import Workers
from genscore.statistics.approximate import FEWEST_UNITS, DeltaMethod, Support
from genscore.statistics.estimates import HIGH, LOW, clopper_pearson
from genscore_schemas.report import WeakSlice

_MOST_SLICES = 10
_MOST_ROWS = 50_000
_SEED = 1


@dataclass(frozen=True)
class Search:
    weak_slices: Sequence[WeakSlice] = ()
    members: Sequence[NDArray[np.bool_]] = ()
    """For each, which of the holdout's rows its filter matches."""
    obstacle: str | None = None
    """Why it could not run."""


class NotSearchedError(Exception):
    """Its message is the reason."""


def find_weak_slices(
    dataset: Dataset,
    barred: Collection[str],
    correct: NDArray[np.bool_],
    losses: NDArray[np.floating] | None,
    groups: NDArray[np.int32] | None,
    confidence: float,
    workers: Workers,
) -> Search:
    """Over the table's plain columns but the `barred` ones. For a regression, `losses` are the absolute errors."""
    columns = [column for column in dataset.columns if not column.shape and column.name not in barred]
    rows = drawn_rows(len(correct), len(columns), _MOST_ROWS)
    if losses is not None:
        rows = rows[np.isfinite(losses[rows])]  # the report warns of the others, and no mean could hold them
    sample = Sample(
        losses=(~correct[rows] if losses is None else losses[rows]).astype(np.float64),
        groups=None if groups is None else groups[rows],
        is_share=losses is None,
    )
    cells = read_sample(dataset, columns, rows, workers)
    try:
        found = weak_slices_in(cells, sample, confidence)
    except NotSearchedError as error:
        return Search(obstacle=str(error))
    if found and len(rows) < len(correct):
        named = {name for weak, _ in found for name in weak.columns}
        cells = read_sample(dataset, [each for each in columns if each.name in named], np.arange(len(correct)), workers)
    members = [
        np.logical_and.reduce([column.matches(condition, cells[column.name]) for column, condition in proposal.parts])
        for _, proposal in found
    ]
    counts = ({"all_rows": int(np.count_nonzero(each))} for each in members)
    return Search([weak.model_copy(update=count) for (weak, _), count in zip(found, counts, strict=True)], members)


@dataclass(frozen=True)
class Sample:
    losses: NDArray[np.float64]
    groups: NDArray[np.int32] | None
    is_share: bool
    """Whether a loss says that a row is wrong, and not how far off it is."""

    def only(self, rows: NDArray[np.bool_]) -> "Sample":
        return Sample(self.losses[rows], None if self.groups is None else self.groups[rows], self.is_share)

    @property
    def units(self) -> NDArray[np.intp]:
        """Each row's unit of independence, numbered from 0: its group, or else itself."""
        if self.groups is None:
            return np.arange(len(self.losses))
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def has_exact_tests(self) -> bool:
        return self.is_share and self.groups is None


def weak_slices_in(
    cells: Mapping[str, pa.Array], sample: Sample, confidence: float
) -> list[tuple[WeakSlice, Proposal]]:
    """The worst first. If the losses depend on no column, the list is empty with at least that confidence."""
    if len(sample.losses) < 4 * FEWEST_ROWS:
        raise NotSearchedError(f"it needs {4 * FEWEST_ROWS} scored rows, and has {len(sample.losses)}")
    units = sample.units
    if not sample.has_exact_tests and units.max() + 1 < 2 * FEWEST_UNITS:  # the tests are on one half
        unit = "rows of a regression" if sample.groups is None else "groups"
        raise NotSearchedError(f"it needs {2 * FEWEST_UNITS} {unit}, and has {units.max() + 1}")
    searched = (np.random.default_rng(_SEED).permutation(units.max() + 1) % 2 == 0)[units]
    held_back = ~searched
    columns = list(filter(None, (binned(name, values) for name, values in cells.items())))
    if not columns:
        raise NotSearchedError("every column is constant, or is text without a common value")
    risk = (1 - confidence) / _MOST_SLICES
    found = []
    unexplained = held_back
    for proposal in islice(propose(columns, sample.losses, searched), _MOST_SLICES):
        # The second test drops a slice that is weak only where it overlaps one that was found before.
        if all(_is_worse(sample.only(rows), proposal.inside[rows], risk) for rows in (held_back, unexplained)):
            found.append((_measured(proposal, sample.only(held_back & proposal.inside), confidence), proposal))
            unexplained = unexplained & ~proposal.inside
    return sorted(found, key=lambda pair: -pair[0].error)


def _is_worse(sample: Sample, inside: NDArray[np.bool_], risk: float) -> bool:
    from genscore.statistics.significance import fisher_greater  # it loads SciPy, which other evaluations can spare

    losses = sample.losses
    if inside.all() or not inside.any():
        return False
    if sample.has_exact_tests:
        return fisher_greater(int(losses[inside].sum()), int(inside.sum()), int(losses.sum()), len(losses)) <= risk
    within, without = losses[inside], losses[~inside]
    influences = np.empty(len(losses))
    influences[inside] = (within - within.mean()) / len(within)
    influences[~inside] = (without.mean() - without) / len(without)
    units = sample.units
    fewest_units = min(len(np.unique(units[side])) for side in (inside, ~inside))
    excess = _estimate(sample, within.mean() - without.mean(), influences, fewest_units, lowest=-math.inf)
    return excess.bound(LOW, risk, "exact") > 0


def _measured(proposal: Proposal, sample: Sample, confidence: float) -> WeakSlice:
    rows, error, risk = len(sample.losses), float(sample.losses.mean()), (1 - confidence) / 2
    if sample.has_exact_tests:
        low, high = (clopper_pearson(error, rows, side, risk) for side in (LOW, HIGH))
    else:
        estimate = _estimate(sample, error, (sample.losses - error) / rows, sample.units.max() + 1, lowest=0)
        low, high = (estimate.bound(side, risk, "exact") for side in (LOW, HIGH))
    return WeakSlice(
        description=proposal.description,
        columns=proposal.columns,
        rows=rows,
        error=error,
        low=low,
        high=high if math.isfinite(high) else None,
    )


def _estimate(
    sample: Sample, value: float, influences: NDArray[np.float64], fewest_units: int, lowest: float
) -> DeltaMethod:
    """`influences` holds each row's part in `value`, and `fewest_units` counts the units of its smallest side."""
    units = sample.units
    summed, sizes = np.bincount(units, influences), np.bincount(units)
    return DeltaMethod(
        measured=value,
        rows=len(summed),
        support=Support(len(summed), len(units) ** 2 / np.square(sizes, dtype=float).sum(), fewest_units),
        squares=float(np.square(summed).sum()),
        cubes=float((summed**3).sum()),
        lowest=lowest,
        highest=1 if sample.is_share else math.inf,
        class_units=fewest_units if sample.is_share else None,
    )
