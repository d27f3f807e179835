"""Search one half of the rows for weak slices, and report those that the other half confirms."""

import math
from collections.abc import Collection, Mapping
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
from genscore.statistics.approximate import DeltaMethod, Support
from genscore.statistics.estimates import HIGH, LOW, clopper_pearson
from genscore_schemas.report import WeakSlice

_MOST_SLICES = 10
_MOST_ROWS = 50_000
_SEED = 1


def find_weak_slices(
    dataset: Dataset,
    barred: Collection[str],
    correct: NDArray[np.bool_],
    losses: NDArray[np.floating] | None,
    groups: NDArray[np.int32] | None,
    confidence: float,
    workers: Workers,
) -> list[WeakSlice]:
    """Over the table's plain columns but the `barred` ones. For a regression, `losses` are the absolute errors."""
    columns = [column for column in dataset.columns if not column.shape and column.name not in barred]
    if not columns:
        return []
    rows = drawn_rows(len(correct), len(columns), _MOST_ROWS)
    if losses is not None:
        rows = rows[np.isfinite(losses[rows])]  # the report warns of the others, and no mean could hold them
    sample = Sample(
        losses=(~correct[rows] if losses is None else losses[rows]).astype(np.float64),
        groups=None if groups is None else groups[rows],
        is_share=losses is None,
    )
    return weak_slices_in(read_sample(dataset, columns, rows, workers), sample, confidence)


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


def weak_slices_in(cells: Mapping[str, pa.Array], sample: Sample, confidence: float) -> list[WeakSlice]:
    """The worst first. If the losses depend on no column, the list is empty with at least that confidence."""
    if len(sample.losses) < 4 * FEWEST_ROWS:
        return []
    units = sample.units
    searched = (np.random.default_rng(_SEED).permutation(units.max() + 1) % 2 == 0)[units]
    held_back = ~searched
    columns = list(filter(None, (binned(name, values) for name, values in cells.items())))
    risk = (1 - confidence) / _MOST_SLICES
    found: list[WeakSlice] = []
    unexplained = held_back
    for proposal in islice(propose(columns, sample.losses, searched), _MOST_SLICES):
        # The second test drops a slice that is weak only where it overlaps one that was found before.
        if all(_is_worse(sample.only(rows), proposal.inside[rows], risk) for rows in (held_back, unexplained)):
            found.append(_measured(proposal, sample.only(held_back & proposal.inside), confidence))
            unexplained = unexplained & ~proposal.inside
    return sorted(found, key=lambda weak: -weak.error)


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
