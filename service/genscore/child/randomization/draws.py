"""The random values. Each is drawn in row order, so that where the blocks are cut changes nothing."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.randomization.survey import Moments
from genscore.errors import GenscoreError
from genscore_schemas.randomization import Randomization

Change = Callable[[NDArray[Any]], NDArray[Any]]
"""Takes the next rows of a column, and gives those of the copy."""


def relabelling(classes: NDArray[Any], randomization: Randomization) -> Change:
    random = np.random.default_rng(randomization.seed)

    def relabel(labels: NDArray[Any]) -> NDArray[Any]:
        # Every row draws a class, chosen or not, so that a larger share only adds to what a smaller one changed.
        chance, pick = random.random((len(labels), 2)).T
        chosen = chance < randomization.share
        changed = labels.astype(np.result_type(labels, classes))
        changed[chosen] = classes[(pick[chosen] * len(classes)).astype(np.intp)]
        return changed

    return relabel


def permutations(sizes: Sequence[int], seed: int) -> list[NDArray[np.intp]]:
    """A new order for each group of values. It is never the old one, unless the group has no other."""
    if max(sizes) < 2:
        raise GenscoreError(
            "invalid_request",
            "The dataset has no two features that could change places.",
            "Use random_features. Numbers move only among numbers, text among text, and an array's values within it.",
        )
    random, orders = np.random.default_rng(seed), [np.arange(size) for size in sizes]
    for order in orders:
        while len(order) > 1 and (np.diff(order) == 1).all():
            random.shuffle(order)
    return orders


def noise(moments: Moments, seed: int) -> Callable[[int], NDArray[np.float64]]:
    """Gives that many more rows of Gaussian noise."""
    random = np.random.default_rng([seed, moments.start])
    return lambda rows: moments.mean + moments.deviation * random.standard_normal((rows, len(moments.mean)))
