"""Rank the models that were scored on one holdout. The service and the command line share this."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from genscore.statistics.comparisons import mcnemar
from genscore.statistics.intervals import error_interval
from genscore_schemas.options import Options
from genscore_schemas.report import Holdout, Report
from genscore_schemas.studies import HoldoutRanking, Ranking, RankingEntry, Terms

Predictions = Callable[[str], AbstractContextManager[Path]]
"""Gives the predictions file of an evaluation."""
Disagreements = Callable[[RankingEntry, RankingEntry], tuple[int, int]]
"""How many rows only the first of two models gets wrong, and how many only the second."""


@dataclass(frozen=True)
class Contender:
    """The little that a ranking needs of a report."""

    entry: RankingEntry
    terms: Terms
    holdout: str
    rows: int


def contender(evaluation: str, report: Report, options: Options, confidence: float) -> Contender:
    entry = RankingEntry(
        evaluation=evaluation,
        model=report.model.digest,
        name=options.name,
        mec_bits=report.capacity.mec_bits,
        basis=report.capacity.basis,
        error=report.holdout.error,
        error_interval=error_interval(_counted(report), confidence),
        train_error=report.train.error if report.train else None,
        g=report.generalization.g,
        warnings=sorted({finding.code for finding in report.findings if finding.severity == "warning"}),
    )
    terms = Terms(
        label=report.interpretation.label, task=report.task, tolerance=options.tolerance, tree_rule=options.tree_rule
    )
    return Contender(entry, terms, report.holdout.digest, report.holdout.rows)


def rank(contenders: Sequence[Contender], terms: Terms, predictions: Predictions, confidence: float) -> HoldoutRanking:
    """Compare those that were scored on these terms. Of a model's several evaluations, the first stands for it."""

    @lru_cache(maxsize=2)  # each model is compared with the same one, so two bits a row are all that is held
    def correct(evaluation: str) -> pa.ChunkedArray:
        with predictions(evaluation) as path, parquet.ParquetFile(path, pre_buffer=False) as file:
            return file.read(["correct"])["correct"]

    def disagreements(first: RankingEntry, second: RankingEntry) -> tuple[int, int]:
        one, other = correct(first.evaluation), correct(second.evaluation)
        return pc.sum(pc.and_not(other, one)).as_py(), pc.sum(pc.and_not(one, other)).as_py()

    compared = [each for each in contenders if each.terms == terms]
    ranking = occam_ranking((each.entry for each in compared), disagreements, confidence)
    return HoldoutRanking(
        **dict(ranking),
        holdout=compared[0].holdout,
        rows=compared[0].rows,
        confidence=confidence,
        terms=terms,
        left_out=len(contenders) - len(compared),
    )


def occam_ranking(entries: Iterable[RankingEntry], disagreements: Disagreements, confidence: float = 0.95) -> Ranking:
    """Order models scored on one holdout by capacity, mark the Pareto front and make Occam's choice.

    The first entry of each model stands for it. `disagreements` is asked only about models smaller than the most
    accurate one, and only until one is chosen.
    """
    by_model: dict[str, RankingEntry] = {}
    for entry in entries:
        by_model.setdefault(entry.model, entry)
    ordered = sorted(by_model.values(), key=lambda entry: (entry.mec_bits, entry.error))
    if not ordered:
        return Ranking(entries=[], recommended=None)
    best = min(ordered, key=lambda entry: entry.error)
    choice = next(each for each in ordered if each is best or mcnemar(*disagreements(each, best)) >= 1 - confidence)
    return Ranking(entries=_with_front(ordered), recommended=choice.evaluation)


def _with_front(ordered: Sequence[RankingEntry]) -> list[RankingEntry]:
    """In this order a model is on the front if it beats every error before it, or ties with the one that did."""
    marked, leader = [], ordered[0]
    for entry in ordered:
        if entry.error < leader.error:
            leader = entry
        on_front = (entry.mec_bits, entry.error) == (leader.mec_bits, leader.error)
        marked.append(entry.model_copy(update={"pareto": on_front}))
    return marked


def _counted(report: Report) -> Holdout:
    """Release 1.0.0 stored the effective number of grouped rows only as Hoeffding's half-width."""
    holdout, interval = report.holdout, report.holdout.error_interval
    if holdout.effective_rows or interval.exact:
        return holdout
    effective_rows = math.log(2 / (1 - report.confidence)) / (2 * interval.hoeffding.epsilon**2)
    return holdout.model_copy(update={"effective_rows": effective_rows})
