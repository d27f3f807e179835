"""Score some rows a second time, drawn at random and fed in another order.

A model could answer by a row's place in a sorted file, or by the rows around it. Then these rows get other results.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from threading import Lock
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.row_columns import concatenated, sliced
from genscore.child.runtime.runner import Inferred, Results, Runner
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks import open_task
from genscore.child.tasks.task import Task
from genscore.contract.plan import Plan
from genscore.errors import GenscoreError
from genscore.findings import FindingKind
from genscore.metrics.class_rows import Classified
from genscore.metrics.rows import Rows
from genscore.metrics.scores import ROC_AUC
from genscore_schemas.finding import Finding

_MOVED = '["moved", "", ""]'
_FEWEST_ROWS, _MOST_ROWS = 8, 512
_SHARE_OF_A_BLOCK = 0.25
"""A block is as large as is cheap for this model, so the second look costs little beside the first."""
# Sums may be taken in another order in another batch, so last digits may differ, and with them a rare pixel's class.
_SHARE_OF_THE_RANGE = 1e-2
_SHARE_OF_CLASSES = 1e-3
_SHARE_OF_PAIRS = 5e-3
_AUC_OF_ONE_ROW = 0.5
"""How far rounding can move the ROC AUC, by breaking ties, if a class has one row. It falls as 1 / √rows."""


@dataclass(frozen=True)
class _Drawn:
    """Some rows of one block."""

    lots: NDArray[np.float64]
    tensors: list[NDArray[Any]]
    labels: Any
    results: Results


class Recheck:
    """Each row gets a lot, and those with the lowest are kept.

    The lots follow from the rows' values, which a model's author does not know, and which sending it again does not
    change. Each class of a block gets the same share of the low ones, however rare it is.
    """

    def __init__(self, plan: Plan, runner: Runner) -> None:
        self._plan, self._runner = plan, runner
        self._rows = int(np.clip(_SHARE_OF_A_BLOCK * plan.batching.block_rows, _FEWEST_ROWS, _MOST_ROWS))
        self._drawn: list[_Drawn] = []
        self._lowest = np.empty(0)
        self._lock = Lock()

    def offer(self, tensors: tuple[NDArray[Any], ...], labels: Any, inferred: Inferred) -> None:
        """Draw from one block's rows. Any thread may call it."""
        lots = np.random.default_rng(int(inferred.input_hashes.sum())).random(len(tensors[0]))
        if isinstance(labels, Categories) and labels.codes.ndim == 1:
            lots *= np.bincount(labels.codes)[labels.codes]
        with self._lock:
            self._lowest = np.sort(np.append(self._lowest, lots[lots < self._highest_kept]))[: self._rows]
            if len(kept := np.flatnonzero(lots <= self._highest_kept)):
                own = {name: result[kept] for name, result in inferred.results.items()}
                labels = None if labels is None else sliced(labels, kept)
                self._drawn.append(_Drawn(lots[kept], [tensor[kept] for tensor in tensors], labels, own))

    @property
    def _highest_kept(self) -> float:
        return float(self._lowest[-1]) if len(self._lowest) == self._rows else np.inf

    def counts(self) -> Counter[str]:
        """To be added to what scoring has observed, for `recheck_findings`."""
        drawn = self._drawn
        if not drawn:
            return Counter()
        order = np.concatenate([each.lots for each in drawn]).argsort()[: self._rows]
        seed = int(self._lowest.view(np.uint64).sum())
        np.random.default_rng(seed).shuffle(order)  # or a rare class would come first
        tensors = [np.concatenate(parts)[order] for parts in zip(*(each.tensors for each in drawn), strict=True)]
        labels = None if drawn[0].labels is None else sliced(concatenated([each.labels for each in drawn]), order)
        again = self._runner.infer(tensors).results
        again = {name: result for name, result in again.items() if all(name in each.results for each in drawn)}
        first = {
            name: np.concatenate([_as_wide_as(result, each.results[name]) for each in drawn])[order]
            for name, result in again.items()
        }
        if all(np.array_equal(first[name], again[name]) for name in again):
            return Counter()
        has_moved = any(_differ(first[name], again[name]) for name in again) or self._matters(first, again, labels)
        return Counter({_MOVED: int(has_moved)})

    def _matters(self, first: Results, again: Results, labels: Any) -> bool:
        """A change that is small beside the outputs' range can still decide a row, or reorder the scores."""
        task: Task[Rows] = open_task(self._plan.task, self._plan.options)
        if (scores := task.sample_order(first)) is not None:
            return _are_reordered(scores, np.asarray(task.sample_order(again)))
        with suppress(GenscoreError):  # a few rows may look like a mismatch that the whole file is not
            before, after = (self._judged(results, labels, first) for results in (first, again))
            return bool((before.correct != after.correct).any()) or _rank_differently(before, after)
        return False

    def _judged(self, results: Results, labels: Any, first: Results) -> Rows:
        """Without labels, the first results stand for them."""
        task: Task[Rows] = open_task(self._plan.task, self._plan.options)
        if labels is not None:
            return task.sample_outcomes(results, labels)
        own, answers = (ScoredRows.in_memory(task.answers(each)) for each in (results, first))
        return task.outcomes(task.labelled_by(own, task, answers), None)


def recheck_findings(counts: Counter[str]) -> Iterator[Finding]:
    if counts[_MOVED]:
        yield FindingKind.batch_dependent.found(
            "Rows that were drawn at random and fed in another order got other results than in the file's order. "
            "So a row's result depends on its place, on the rows that share its batch, or on chance."
        )


def _as_wide_as(wanted: NDArray[Any], result: NDArray[Any]) -> NDArray[Any]:
    """A result for each token is as wide as its block's longest row, with zeros past a row's end."""
    missing = max(0, wanted.shape[1] - result.shape[1])
    return np.pad(result, [(0, 0), (0, missing), *[(0, 0)] * (result.ndim - 2)])[:, : wanted.shape[1]]


def _differ(first: NDArray[Any], again: NDArray[Any]) -> bool:
    if first.shape != again.shape:
        return True
    if first.dtype.kind != "f":
        return bool((first != again).mean() > _SHARE_OF_CLASSES)
    finite = first[np.isfinite(first)].astype(np.float64)
    tolerance = _SHARE_OF_THE_RANGE * np.ptp(finite) if finite.size else 0
    return not np.allclose(first, again, rtol=0, atol=tolerance, equal_nan=True)


def _are_reordered(first: NDArray[np.floating], again: NDArray[np.floating]) -> bool:
    """A model that broke its ties by a row's place would gain in a file that lists the best candidates first."""
    before, after = (np.sign(each[:, None] - each) for each in (first, again))
    return bool((before != after).mean() > _SHARE_OF_PAIRS)


def _rank_differently(first: Rows, again: Rows) -> bool:
    if not isinstance(first, Classified) or not all(need.is_met(first) for need in ROC_AUC.needs):
        return False
    before, after = (ROC_AUC.compute(cast(Classified, rows)) for rows in (first, again))
    if before is None or after is None:
        return False
    rarest = np.unique_counts(first.labels).counts.min()
    return bool(abs(before.value - after.value) > _AUC_OF_ONE_ROW / np.sqrt(rarest))
