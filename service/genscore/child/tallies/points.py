"""Distinct (input, label) pairs, which G counts."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.fingerprints import combined
from genscore.child.runtime.streams import Workers
from genscore.child.scorer import Scored
from genscore.child.tallies.counts import effective_size
from genscore.child.tallies.growing import GrowingArray
from genscore.contract.measurement import Points

_CORRECT = np.uint64(1)
_STEP = 2**18


class PointTally:
    """Keeps a word for each row: its hash, with the lowest bit set if it was predicted right."""

    def __init__(self) -> None:
        self._words = GrowingArray(np.uint64)

    def add(self, scored: Scored) -> None:
        labels = (scored.labels + 0.0).view(np.uint64) if scored.labels.dtype.kind == "f" else scored.labels
        self._words.extend(combined(scored.input_hashes, labels) & ~_CORRECT | scored.correct)

    def result(self, groups: NDArray[np.int32] | None, workers: Workers) -> Points:
        """Sorting puts a point's wrong copies first, so it counts as correct only if all its copies are."""
        words, effective = self._words.values(), None
        if groups is not None:
            effective = effective_size(groups[np.unique(words | _CORRECT, return_index=True)[1]])
        _sort(words, workers)
        distinct, correct = 1, int(words[0] & _CORRECT)
        for start in range(1, len(words), _STEP):
            part = words[start - 1 : start + _STEP]
            firsts = part[1:][(part[1:] ^ part[:-1]) > _CORRECT]
            distinct, correct = distinct + len(firsts), correct + int(np.count_nonzero(firsts & _CORRECT))
        return Points(distinct=distinct, correct=correct, effective=effective)


def _sort(words: NDArray[np.uint64], workers: Workers) -> None:
    """In place and on every core, since nothing else is left to do by now."""
    cuts = [len(words) * part // workers.threads for part in range(1, workers.threads)]
    if cuts:
        words.partition(cuts)
    list(workers.map(np.ndarray.sort, np.split(words, cuts)))
