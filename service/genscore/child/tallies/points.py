"""Repeated rows, by their hashes: the distinct (input, label) pairs that G counts, and leaks from training."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.runtime.streams import Workers
from genscore.child.scored_rows import ScoredRows
from genscore.child.tallies.slices import effective_size
from genscore.contract.measurement import Points

_CORRECT = np.uint64(1)
_STEP = 2**18


def count_distinct(
    words: NDArray[np.uint64], is_correct: NDArray[np.bool_], groups: NDArray[np.int32] | None, workers: Workers
) -> Points:
    """`words` holds each row's hash, and is overwritten. A point counts as correct only if all its copies are."""
    words &= ~_CORRECT
    words |= is_correct
    effective = None
    if groups is not None:
        effective = effective_size(groups[first_copies(words | _CORRECT)])
    _sort(words, workers)  # which puts a point's wrong copies first
    distinct, correct = 1, int(words[0] & _CORRECT)
    for start in range(1, len(words), _STEP):
        part = words[start - 1 : start + _STEP]
        firsts = part[1:][(part[1:] ^ part[:-1]) > _CORRECT]
        distinct += len(firsts)
        correct += int(np.count_nonzero(firsts & _CORRECT))
    return Points(distinct=distinct, correct=correct, effective=effective)


def first_copies(hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
    is_first = np.zeros(len(hashes), bool)
    is_first[np.unique(hashes, return_index=True)[1]] = True
    return is_first


def leaked_rows(holdout: ScoredRows, train: ScoredRows) -> NDArray[np.bool_]:
    """Holdout rows whose id, or else input, is also in the training set. That is larger, and so is read in parts."""
    columns = [name for name in ("id_hash", "candidate_hash") if name in holdout] or ["input_hash"]
    return np.asarray(np.any([_are_in(train, holdout, column) for column in columns], axis=0))


def _are_in(train: ScoredRows, holdout: ScoredRows, column: str) -> NDArray[np.bool_]:
    own = holdout.numbers(column)
    inputs = np.sort(own)
    in_train = np.zeros(len(inputs), bool)
    for _, block in train.blocks(column):
        hashes = np.sort(block)
        places = np.searchsorted(inputs, hashes).clip(max=len(inputs) - 1)
        in_train[places[inputs[places] == hashes]] = True
    return np.isin(own, inputs[in_train])


def _sort(words: NDArray[np.uint64], workers: Workers) -> None:
    """In place and on every core, since nothing else is left to do by now."""
    cuts = [len(words) * part // workers.threads for part in range(1, workers.threads)]
    if cuts:
        words.partition(cuts)
    list(workers.map(np.ndarray.sort, np.split(words, cuts)))
