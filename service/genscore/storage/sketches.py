"""Which of a project's holdouts share most of their rows, as told by their sketches.

A sketch is compared with others once, when it is first seen, and only with those that an index finds.
"""

import json
from collections.abc import Collection, Iterator

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from scipy.special import chdtr

from genscore.contract.history import LABEL_BITS, SAME_SHARE, SKETCH_HASHES, Sketch
from genscore.storage.database import built_once, upsert
from genscore.storage.tables import near_copies, sketch_keys, sketches

Hashes = NDArray[np.uint64]

_KEYS = 12
"""Holdouts that are one share 9 in 11 of all their rows, so about one pair in a billion shares none of this many."""
_COINCIDENCE = 0.001
_STORED = np.dtype("<u8")
_LABEL = np.uint64(2**LABEL_BITS - 1)

_PROJECT, _KIND = sa.bindparam("project", type_=sa.Text), sa.bindparam("kind", type_=sa.Text)
_ADD_KEYS = sketch_keys.insert()
_NEAR_COPIES = sa.select(near_copies.c.other).where(
    near_copies.c.project == _PROJECT, near_copies.c.rows_digest.in_(sa.bindparam("digests"))
)
_WITH_A_KEY = sa.select(sketch_keys.c.rows_digest).where(
    sketch_keys.c.project == _PROJECT, sketch_keys.c.kind == _KIND, sketch_keys.c.key.in_(sa.bindparam("keys"))
)
_CANDIDATES = sa.select(sketches).where(
    sketches.c.project == _PROJECT, sketches.c.kind == _KIND, sketches.c.rows_digest.in_(_WITH_A_KEY)
)


def record_sketch(connection: sa.Connection, project: str, rows_digest: str, sketch: Sketch) -> None:
    """Keep the sketch of these rows, and note the holdouts that are one with them."""
    hashes = np.array(sketch.hashes, _STORED)
    owner = {"project": project, "kind": sketch.kind, "rows_digest": rows_digest}
    content = {"rows": sketch.rows, "hashes": hashes.tobytes(), "counts": json.dumps(sketch.counts)}
    if connection.scalar(_add_sketch(connection), owner | content) is None:
        return
    keys = {value >> LABEL_BITS for value in sketch.hashes[:_KEYS]}
    links = [
        {"project": project, "rows_digest": one, "other": other}
        for found in _matches(connection, project, sketch, keys)
        for one, other in ((rows_digest, found), (found, rows_digest))
    ]
    if links:
        connection.execute(upsert(connection, near_copies).on_conflict_do_nothing(), links)
    connection.execute(_ADD_KEYS, [{**owner, "key": key} for key in keys])


def near_copies_of(connection: sa.Connection, project: str, digests: Collection[str]) -> set[str]:
    """The digests of the rows that are one with any of these.

    Their own near copies are not among them, or a window that moves on a little each day would never be fresh.
    """
    return set(connection.scalars(_NEAR_COPIES, {"project": project, "digests": list(digests)}))


@built_once
def _add_sketch(connection: sa.Connection) -> sa.Executable:
    return upsert(connection, sketches).on_conflict_do_nothing().returning(sketches.c.rows)


def _matches(connection: sa.Connection, project: str, sketch: Sketch, keys: Collection[int]) -> Iterator[str]:
    ours = np.array(sketch.hashes, np.uint64)
    for other in connection.execute(_CANDIDATES, {"project": project, "kind": sketch.kind, "keys": list(keys)}):
        fewer, more = sorted([sketch.rows, other.rows])
        theirs = np.frombuffer(other.hashes, _STORED)
        smaller, larger = (ours, theirs) if sketch.rows == fewer else (theirs, ours)
        if _rows_in_both(smaller, larger, fewer) / more < SAME_SHARE:
            continue
        if _could_be_two_samples(sketch.counts, json.loads(other.counts)):
            continue
        if sketch.kind == "points" or _labels_follow_ids(ours, theirs):
            yield other.rows_digest


def _rows_in_both(smaller: Hashes, larger: Hashes, smaller_rows: int) -> float:
    """Exact if the sketches hold all rows, or if one holdout holds all of the other's."""
    # Past the end of a full sketch, nothing is known of its holdout.
    sample = smaller[smaller <= larger[-1]] if len(larger) == SKETCH_HASHES else smaller
    in_both = larger.take(larger.searchsorted(sample), mode="clip") == sample
    return smaller_rows * int(np.count_nonzero(in_both)) / max(1, len(sample))


def _could_be_two_samples(counts: list[int] | None, other_counts: list[int] | None) -> bool:
    """Where rows take few values, independent samples share most of them too. But their counts differ by chance.

    A near copy's differ only in one direction, or too little for chance: the lower tail of Pearson's test.
    """
    if counts is None or other_counts is None:
        return False
    table = np.array([counts, other_counts], float)
    if (table[0] <= table[1]).all() or (table[0] >= table[1]).all():
        return False
    table = table[:, table.any(axis=0)]
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    statistic, freedom = ((table - expected) ** 2 / expected).sum(), table.shape[1] - 1
    return bool(chdtr(freedom, statistic) > _COINCIDENCE)


def _labels_follow_ids(ours: Hashes, theirs: Hashes) -> bool:
    """Whether Cohen's kappa is at least a half. Where a class is rare, new labels for the same ids mostly agree too."""
    _, here, there = np.intersect1d(ours & ~_LABEL, theirs & ~_LABEL, return_indices=True)
    labels = (np.array([ours[here], theirs[there]]) & _LABEL).astype(np.intp)
    our_shares, their_shares = (np.bincount(each, minlength=2**LABEL_BITS) / len(each) for each in labels)
    return bool(np.mean(labels[0] != labels[1]) <= (1 - our_shares @ their_shares) / 2)
