"""Holdout rows whose input is also in the training set."""

import numpy as np

from genscore.child.scorer import Scored
from genscore.child.tallies.growing import GrowingArray


class OverlapTally:
    """Keeps a hash for each holdout row and nothing for a training row, since there are more of those."""

    def __init__(self) -> None:
        self._holdout = GrowingArray(np.uint64)
        self._inputs = np.zeros(0, np.uint64)
        self._copies = np.zeros(0, np.intp)
        self.rows = 0

    def add_holdout(self, scored: Scored) -> None:
        self._holdout.extend(scored.input_hashes)

    def add_train(self, scored: Scored) -> None:
        """Call only after the whole holdout is added."""
        if not len(self._inputs):
            self._inputs, self._copies = np.unique(self._holdout.values(), return_counts=True)
        hashes = np.unique(scored.input_hashes)
        places = np.searchsorted(self._inputs, hashes).clip(max=len(self._inputs) - 1)
        found = places[self._inputs[places] == hashes]
        self.rows += int(self._copies[found].sum())
        self._copies[found] = 0
