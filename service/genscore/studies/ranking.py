"""Rank the models that were scored on one holdout. The service and the command line share this."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from genscore.errors import GenscoreError, listed, quoted, suggestion
from genscore.report import headline
from genscore.report.headline import MetricResult
from genscore.statistics.intervals import error_interval
from genscore.studies.briefs import Brief
from genscore.studies.pairs import PairedTest, Predictions, StoredRows
from genscore_schemas.options import Options, in_scope
from genscore_schemas.report import Holdout
from genscore_schemas.studies import HoldoutRanking, Ranking, RankingEntry, RankingQuery, Terms

_MOST_TERMS_LISTED = 5
# Two float32 models that compute the same thing differ by this much, and a paired test can find even that.
_ROUNDING = 1e-6
_OF_THE_TEST = ("split", "quantiles", "query")
CUTTING = ("threshold", "choose_threshold")
"""The options that overrule a model's own threshold."""
_OF_THE_MODEL = (*in_scope("feeding", "output"), "choose_threshold")

ClearlyWorse = Callable[[RankingEntry, RankingEntry], bool]
"""Whether the holdout shows the first of two models to be worse than the second."""


@dataclass(frozen=True)
class Contender:
    """An evaluation, as a ranking sees it."""

    entry: RankingEntry
    terms: Terms
    holdout: Holdout
    options: Options
    images: str | None
    """The digest of the images that the holdout's paths lead into."""
    results: dict[str, MetricResult]
    """Every metric that it can be ranked on, with those that fit the task first."""
    stored: StoredRows


def contender(
    evaluation: str,
    brief: Brief,
    options: Options,
    confidence: float,
    file_name: str | None = None,
    created_at: datetime | None = None,
    images: str | None = None,
) -> Contender:
    intervals = error_interval(brief.holdout, confidence)
    entry = RankingEntry(
        evaluation=evaluation,
        model=brief.headline.model,
        name=options.name and options.name.strip(),
        file_name=file_name,
        created_at=created_at,
        mec_bits=brief.headline.mec_bits,
        rules=brief.rules,
        basis=brief.basis,
        error=brief.holdout.error,
        error_interval=intervals,
        train_error=brief.train_error,
        train_rows=brief.train_rows,
        g=brief.headline.g,
        verdict=brief.verdict,
        warnings=brief.warnings,
        threshold=brief.threshold,
        options=options.given(_OF_THE_MODEL),
    )
    terms = Terms(label=brief.label, task=brief.task, tolerance=options.tolerance, tree_rule=options.tree_rule)
    results = {key: MetricResult(key, *figures) for key, figures in brief.results.items()}
    results["error"] = MetricResult("error", entry.error, intervals.hoeffding.low, intervals.hoeffding.high)
    return Contender(entry, terms, brief.holdout, options, images, results, brief.stored)


def rank_holdout(
    holdout: str, contenders: Sequence[Contender], query: RankingQuery, predictions: Predictions
) -> HoldoutRanking:
    """Compare the contenders that share the terms of the one that the query names, or of the first that fits it.

    Of a model's several evaluations at one threshold, the named one stands for it, or else the first.
    """
    reference = _reference(holdout, contenders, query)
    metric = query.metric or (next(iter(reference.results)) if query.evaluation else "error")
    compared = {
        each.entry.evaluation: each for each in (reference, *contenders) if _comparable(each, reference, metric)
    }
    can_pair = all(metric in each.stored.metrics for each in compared.values())
    unpaired: set[str] = set()

    @cache
    def test_against(evaluation: str) -> PairedTest:
        return PairedTest(evaluation, compared[evaluation].stored, metric, predictions, query.confidence)

    def clearly_worse(entry: RankingEntry, best: RankingEntry) -> bool:
        if math.isclose(value_of(entry), value_of(best), rel_tol=_ROUNDING):
            return False
        outside = not _overlap(entry.value, entry.value, best)
        if not can_pair:
            return outside
        # On very few rows a paired bound is the metric's whole range, though the strict intervals may lie apart.
        if metric != "error" and not _overlap(entry.low, entry.high, best):
            return True
        beaten = test_against(best.evaluation).clearly_beats(entry.evaluation, compared[entry.evaluation].stored)
        if beaten is None:
            unpaired.add(entry.evaluation)
            return outside
        return beaten

    entries = [_entry(each, metric) for each in compared.values()]
    ranked = occam_ranking(entries, clearly_worse, headline.metric_of(metric).higher_is_better)
    return HoldoutRanking(
        **dict(ranked),
        holdout=reference.holdout.digest,
        rows=reference.holdout.rows,
        confidence=query.confidence,
        terms=reference.terms,
        left_out=len(contenders) - len(compared),
        metric=metric,
        metrics=list(reference.results),
        paired=can_pair and not unpaired,
        marked=query.evaluation,
    )


def occam_ranking(entries: Iterable[RankingEntry], clearly_worse: ClearlyWorse, higher_is_better: bool) -> Ranking:
    """Order models by capacity, mark the Pareto front and make Occam's choice.

    `clearly_worse` is asked only about models smaller than the best one, and only until one is chosen.
    """

    def loss(entry: RankingEntry) -> float:
        return -value_of(entry) if higher_is_better else value_of(entry)

    ordered = sorted(_standing(entries), key=lambda entry: (entry.mec_bits, loss(entry), is_cut(entry)))
    best = min(ordered, key=loss)
    choice = next(entry for entry in ordered if entry is best or not clearly_worse(entry, best))

    # In this order a model is on the front if it beats every one before it, or ties with the one that did.
    marked, leader = [], ordered[0]
    for entry in ordered:
        if loss(entry) < loss(leader):
            leader = entry
        on_front = (entry.mec_bits, loss(entry)) == (leader.mec_bits, loss(leader))
        marked.append(entry.model_copy(update={"pareto": on_front}))
    return Ranking(entries=marked, recommended=choice.evaluation)


def value_of(entry: RankingEntry) -> float:
    return entry.error if entry.value is None else entry.value


def is_cut(entry: RankingEntry) -> bool:
    """Whether its threshold is another than the model comes with, and so must be deployed with it."""
    return any(name in entry.options for name in CUTTING)


def _standing(entries: Iterable[RankingEntry]) -> list[RankingEntry]:
    """The first entry of each model at each threshold, with a count of the others that fed or read it otherwise."""

    def reading(entry: RankingEntry) -> dict[str, object]:
        return {name: value for name, value in entry.options.items() if name not in CUTTING}

    alike: defaultdict[tuple[str, float | None], list[RankingEntry]] = defaultdict(list)
    for entry in entries:
        alike[entry.model, entry.threshold].append(entry)
    return [
        first.model_copy(update={"replaced": sum(reading(other) != reading(first) for other in others)})
        for first, *others in alike.values()
    ]


def _reference(holdout: str, contenders: Sequence[Contender], query: RankingQuery) -> Contender:
    """The contender whose terms the ranking takes."""
    if not contenders:
        raise GenscoreError(
            "not_found",
            f"No model has been scored on the holdout {quoted(holdout)}.",
            "Evaluate one on it first. A report has its holdout's digest under holdout.digest.",
        )
    named = [each for each in contenders if query.evaluation in (None, each.entry.evaluation)]
    if not named:
        detail = f"The evaluation {quoted(query.evaluation)} is not one that has succeeded on this holdout."
        raise GenscoreError("not_found", detail, "Leave evaluation out to rank on the terms of the latest one.")
    wanted = query.model_dump(include=set(Terms.model_fields), exclude_none=True)
    fitting = [each for each in named if wanted.items() <= dict(each.terms).items()]
    if not fitting:
        known = list(dict.fromkeys(each.terms for each in named))[:_MOST_TERMS_LISTED]
        raise GenscoreError(
            "not_found",
            f"No model has been scored on this holdout with {_spelled(wanted)}.",
            f"Ask for {'; or '.join(_spelled(dict(each)) for each in known)}.",
        )
    measured = next((each for each in fitting if (query.metric or "error") in each.results), None)
    if measured is None:
        metrics = list(dict.fromkeys(key for each in fitting for key in each.results))
        raise GenscoreError(
            "invalid_request",
            f"No model here has the metric {quoted(query.metric)}.",
            f"{suggestion(query.metric or '', metrics)}Rank on one of {listed(metrics, 24)}.",
        )
    return measured


def _comparable(contender: Contender, reference: Contender, metric: str) -> bool:
    """The error counts rows, but the other metrics also depend on the weights and on which class is positive."""
    if contender.terms != reference.terms or metric not in contender.results:
        return False
    # The same table is another test with other images, or with other labels left unscored.
    if (contender.images, contender.options.ignore_label) != (reference.images, reference.options.ignore_label):
        return False
    if contender.options.given(_OF_THE_TEST) != reference.options.given(_OF_THE_TEST):
        return False
    same_class = contender.stored.positive_class == reference.stored.positive_class
    same_mean = set(contender.options.mean_over or ()) == set(reference.options.mean_over or ())
    same_mean |= not headline.metric_of(metric).is_mean_over_classes
    return metric == "error" or (contender.options.weight == reference.options.weight and same_class and same_mean)


def _entry(contender: Contender, metric: str) -> RankingEntry:
    found = contender.results[metric]
    return contender.entry.model_copy(update={"value": found.value, "low": found.low, "high": found.high})


def _overlap(low: float | None, high: float | None, best: RankingEntry) -> bool:
    """Whether a range reaches the best model's interval. A missing end reaches anything."""
    under = high is not None and best.low is not None and high < best.low
    over = low is not None and best.high is not None and low > best.high
    return not (under or over)


def _spelled(terms: dict[str, object]) -> str:
    return ", ".join(f"{name} {quoted(value)}" for name, value in terms.items() if value is not None)
