"""What the gate options' exact and normal bounds need to know of grouped rows."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.contract.measurement import GroupTable, GroupTables
from genscore.metrics.rows import Rows
from genscore.metrics.sums import gains_table, group_table
from genscore_schemas.options import Options


def group_tables(
    rows: Rows, baseline: Rows | None, slices: Iterable[Categories], options: Options
) -> GroupTables | None:
    if rows.groups is None or not options.gate_limits:
        return None
    return GroupTables(
        holdout=group_table(rows.groups, rows.correct),
        classes=_by_code(rows, rows.labels) if options.min_recall else [],
        slices=[table for each in slices if options.max_slice_error for table in _by_code(rows, each.codes)],
        gains=None if baseline is None else gains_table(rows, baseline),
    )


def _by_code(rows: Rows, codes: NDArray[np.integer]) -> list[GroupTable]:
    """For each code that has rows, in their order."""
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
    groups = np.asarray(rows.groups)
    return [group_table(np.unique_inverse(groups[part]).inverse_indices, rows.correct[part]) for part in parts]
