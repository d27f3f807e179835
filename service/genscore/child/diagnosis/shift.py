"""Which columns are distributed otherwise in the holdout than in the training set.

The population stability index is Σ (holdout's share - training share) * ln(holdout's share / training share) over bins.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import Column, Dataset
from genscore.child.diagnosis.cells import drawn_rows, joined, read_sample
from genscore.child.diagnosis.ranges import as_numbers
from genscore.child.runtime.streams import Workers
from genscore.metrics.class_rows import Classified
from genscore.metrics.rows import Rows
from genscore_schemas.report import Shift

_LEAST_INDEX = 0.1
_MOST_COLUMNS = 10
_MOST_ROWS = 20_000
_MOST_CHUNKS = 32
"""Evenly spaced, so many show the shares of even a sorted file."""
_ROWS_READ_WHOLE = 200_000
_DECILES = np.arange(1, 10) / 10
_MOST_EXACT_NUMBERS = 20
_FEWEST_ROWS_OF_A_CATEGORY = 10
_LEAST_SHARE = 1e-4
"""Stands for that of an empty bin, which would make the index endless."""
_RISK = 0.01
"""Of listing any column by chance: on a hundred rows, chance alone gives an index of 0.1."""


@dataclass(frozen=True)
class Side:
    dataset: Dataset
    fed: Sequence[str]
    rows: Rows

    def plain(self, names: Sequence[str]) -> list[Column | None]:
        """For each name, its column if that has one number or text in a row."""
        columns = {each.name: each for each in self.dataset.columns if not (each.shape or each.ragged or each.is_media)}
        return list(map(columns.get, names))

    @property
    def rows_per_unit(self) -> float:
        groups = self.rows.groups
        return 1.0 if groups is None else float(np.square(np.bincount(groups), dtype=float).sum()) / len(groups)


def find_shift(train: Side, holdout: Side, workers: Workers) -> list[Shift] | None:
    """Among the labels and the columns that the model is fed: any other, such as a date, may differ by design."""
    pairs = _pairs(train, holdout, train.fed, holdout.fed)
    if not pairs:
        return None
    has_classes = isinstance(holdout.rows, Classified)
    if not has_classes:
        pairs += _pairs(train, holdout, *([each.name for each in side.dataset.labels] for side in (train, holdout)))
    before, after = (
        _sample(side, columns, workers)
        for side, columns in zip((train, holdout), zip(*pairs, strict=True), strict=True)
    )
    counts = {
        own.name: _bin_counts(before[other.name], after[own.name])
        for other, own in pairs
        if other.name in before and own.name in after
    }
    if has_classes:  # by the classes that the labels were read as, however each file spells them
        counts[holdout.dataset.label.name] = _class_counts(train.rows, holdout.rows)
    # Groups may be named only in the holdout, and then the training set is taken to have groups of the same size.
    rows_per_unit = max(train.rows_per_unit, holdout.rows_per_unit)
    shifts = [
        Shift(column=name, psi=index)
        for name, table in counts.items()
        if (index := _index(table)) >= _LEAST_INDEX and _is_beyond_chance(table / rows_per_unit, _RISK / len(counts))
    ]
    return sorted(shifts, key=lambda each: -each.psi)[:_MOST_COLUMNS]


def _pairs(train: Side, holdout: Side, before: Sequence[str], after: Sequence[str]) -> list[tuple[Column, Column]]:
    """The same input may be spelled otherwise in each file, so they go by their places."""
    if len(before) != len(after):
        return []
    return [(other, own) for other, own in zip(train.plain(before), holdout.plain(after), strict=True) if other and own]


def _sample(side: Side, columns: Sequence[Column], workers: Workers) -> dict[str, pa.Array]:
    rows, every = len(side.rows), 1
    if rows > _ROWS_READ_WHOLE:
        every = max(1, sum(1 for _ in side.dataset.typed(columns)) // _MOST_CHUNKS)
    # Chunks differ in size, so rows are drawn for twice as many as they should hold.
    reach = rows if every == 1 else 2 * rows // every
    return read_sample(side.dataset, columns, drawn_rows(reach, len(columns), _MOST_ROWS), workers, every)


def _class_counts(train: Rows, holdout: Rows) -> NDArray[np.float64]:
    counts: dict[Hashable, list[int]] = {}
    for side, rows in enumerate((train, holdout)):
        for spelling, count in zip(rows.spellings, np.bincount(rows.labels).tolist(), strict=False):
            counts.setdefault(spelling, [0, 0])[side] += count
    return _pooled(np.array(list(counts.values()), float).T)


def _bin_counts(train: pa.Array, holdout: pa.Array) -> NDArray[np.float64]:
    """As `[2, bins]`. Numbers are cut at the training set's deciles, and missing values have a bin of their own."""
    cells = joined([train, holdout])
    numbers = cells.to_numpy() if cells.type != pa.string() else None if cells.null_count else as_numbers(cells)
    if numbers is None:
        return _pooled(_tabled(cells.fill_null("\0").dictionary_encode().indices.to_numpy(), len(train)))
    with np.errstate(over="ignore"):  # one format keeps more digits than another
        numbers = numbers.astype(np.float32)
    known = np.sort(numbers[: len(train)])
    known = known[: np.searchsorted(known, np.nan)]
    if len(np.unique(known)) <= _MOST_EXACT_NUMBERS:
        return _pooled(_tabled(np.unique(numbers, return_inverse=True)[1], len(train)))
    deciles, times = np.unique_counts(known[(_DECILES * len(known)).astype(int)])
    cuts = np.union1d(deciles, np.nextafter(deciles[times > 1], -np.inf))  # a common value gets its own bin
    return _tabled(np.where(np.isnan(numbers), len(cuts) + 1, np.searchsorted(cuts, numbers)), len(train))


def _tabled(codes: NDArray[np.integer], train_rows: int) -> NDArray[np.float64]:
    bins = int(codes.max(initial=0)) + 1
    return np.array([np.bincount(side, minlength=bins) for side in np.split(codes, [train_rows])], float)


def _pooled(categories: NDArray[np.float64]) -> NDArray[np.float64]:
    """Those that training lacks share a bin. So do the rare ones, of which any two samples have different ones."""
    is_rare = categories.sum(axis=0) < _FEWEST_ROWS_OF_A_CATEGORY
    is_unseen = ~is_rare & (categories[0] == 0)
    pools = [categories[:, chosen].sum(axis=1) for chosen in (is_rare, is_unseen)]
    return np.column_stack([categories[:, ~is_rare & ~is_unseen], *pools])


def _index(table: NDArray[np.float64]) -> float:
    before, after = (table / table.sum(axis=1, keepdims=True).clip(min=1)).clip(min=_LEAST_SHARE)
    return float((after - before) @ np.log(after / before))


def _is_beyond_chance(table: NDArray[np.float64], risk: float) -> bool:
    """Pearson's test, with Wilson and Hilferty's quantile, since loading SciPy would take longer than all the rest."""
    table = table[:, table.any(axis=0)]
    freedom = table.shape[1] - 1
    if freedom < 1 or not table.any(axis=1).all():
        return False
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    variance = 2 / (9 * freedom)
    critical = freedom * (1 - variance - NormalDist().inv_cdf(risk) * math.sqrt(variance)) ** 3
    return bool((np.square(table - expected) / expected).sum() > critical)
