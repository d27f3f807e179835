"""Repeated rows, by their hashes: the distinct (input, label) pairs that G counts, and leaks from training."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.feeding.fingerprints import combined
from genscore.child.outcomes import Outcomes
from genscore.child.runtime.streams import Workers
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.counts import effective_size
from genscore.contract.measurement import Points

_CORRECT = np.uint64(1)
_STEP = 2**18


def count_points(rows: ScoredRows, outcomes: Outcomes, groups: NDArray[np.int32] | None, workers: Workers) -> Points:
    """A point counts as correct only if all its copies are."""
    # A word for each row: its point's hash, with the lowest bit set if it was predicted right.
    words = np.empty(rows.rows, np.uint64)
    for place, hashes in rows.blocks("input_hash"):
        labels = outcomes.labels[place]
        if labels.dtype.kind == "f":
            labels = (labels + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        words[place] = combined(hashes, labels) & ~_CORRECT | outcomes.correct[place]
    effective = None
    if groups is not None:
        _, first_copies = np.unique(words | _CORRECT, return_index=True)
        effective = effective_size(groups[first_copies])
    _sort(words, workers)  # which puts a point's wrong copies first
    distinct, correct = 1, int(words[0] & _CORRECT)
    for start in range(1, len(words), _STEP):
        part = words[start - 1 : start + _STEP]
        firsts = part[1:][(part[1:] ^ part[:-1]) > _CORRECT]
        distinct += len(firsts)
        correct += int(np.count_nonzero(firsts & _CORRECT))
    return Points(distinct=distinct, correct=correct, effective=effective)


def count_overlap(holdout: ScoredRows, train: ScoredRows) -> int:
    """Holdout rows whose input is also in the training set, which is the larger one and so is read in parts."""
    inputs, copies = np.unique(holdout.numbers("input_hash"), return_counts=True)
    in_train = np.zeros(len(inputs), bool)
    for _, block in train.blocks("input_hash"):
        hashes = np.sort(block)
        places = np.searchsorted(inputs, hashes).clip(max=len(inputs) - 1)
        in_train[places[inputs[places] == hashes]] = True
    return int(copies[in_train].sum())


def _sort(words: NDArray[np.uint64], workers: Workers) -> None:
    """In place and on every core, since nothing else is left to do by now."""
    cuts = [len(words) * part // workers.threads for part in range(1, workers.threads)]
    if cuts:
        words.partition(cuts)
    list(workers.map(np.ndarray.sort, np.split(words, cuts)))
