"""Small samples of a holdout's rows, by which a service knows it again after some were dropped, added or changed."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genscore.child.feeding.fingerprints import Hashes, combined
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.digests import labelled, spelling_hashes
from genscore.contract.history import LABEL_BITS, SAME_SHARE, SKETCH_HASHES, Sketch
from genscore.metrics.rows import Rows

_STEP = 2**18
_BUCKETS = 256
_LABEL = np.uint64(2**LABEL_BITS - 1)
_ONE = np.uint64(1)


def sketch_points(words: Hashes, distinct: int) -> Sketch:
    """`words` are the hashes of the (input, label) pairs as `count_distinct` leaves them: sorted, with a spare bit."""
    counts = None
    if 2 * distinct < len(words):
        edges = np.arange(_BUCKETS, dtype=np.uint64) * np.uint64(2**64 // _BUCKETS)
        counts = np.diff(np.searchsorted(words, edges), append=len(words)).tolist()
    return Sketch(kind="points", rows=len(words), hashes=_lowest(_copies_apart(words)), counts=counts)


def sketch_ids(rows: ScoredRows, outcomes: Rows, distinct: int) -> Sketch | None:
    """None if the ids cannot tell this holdout's rows from another's."""
    if distinct < SAME_SHARE * len(rows) or _are_row_numbers(rows):
        return None
    return Sketch(kind="ids", rows=distinct, hashes=_lowest(_labelled_ids(rows, outcomes)))


def _lowest(parts: Iterable[Hashes]) -> list[int]:
    lowest = np.empty(0, np.uint64)
    for part in parts:
        lower = part[part < lowest[-1]] if len(lowest) == SKETCH_HASHES else part
        lowest = np.sort(np.concatenate([lowest, lower]))[:SKETCH_HASHES]
    return list(lowest.tolist())


def _copies_apart(words: Hashes) -> Iterator[Hashes]:
    """The second copy of a row gets another hash than the first, so that each copy is shared or not on its own."""
    for start in range(0, len(words), _STEP):
        points = words[start : start + _STEP] & ~_ONE
        places = np.arange(start, start + len(points))
        first_copies = places.copy()
        first_copies[1:][points[1:] == points[:-1]] = 0
        first_copies[0] = np.searchsorted(words, points[0])
        yield combined(points, places - np.maximum.accumulate(first_copies))


def _labelled_ids(rows: ScoredRows, outcomes: Rows) -> Iterator[Hashes]:
    by_class = spelling_hashes(outcomes.spellings)
    for place, ids in rows.blocks("id_hash"):
        nothing = np.zeros_like(ids)
        labels = labelled(nothing, outcomes.labels[place], by_class)
        yield combined(ids, nothing) & ~_LABEL | labels & _LABEL


def _are_row_numbers(rows: ScoredRows) -> bool:
    """Whole numbers that count up from about zero, perhaps with gaps. Unrelated files have those in common."""
    try:
        return all((pc.max(ids.cast(pa.int64())).as_py() or 0) <= 2 * len(rows) for _, ids in rows.arrays("id"))
    except pa.ArrowInvalid:
        return False
