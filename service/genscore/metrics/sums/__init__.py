"""From each row's outcome to the sums of every metric that applies. This is NumPy alone, and it parses nothing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from genscore.contract.sums import BaselineSums, CurveSums, MetricSums, PartSums
from genscore.metrics import METRICS
from genscore.metrics.sums import classes, regression, scores
from genscore.metrics.sums.influences import sum_influences, sum_paired_influences
from genscore.metrics.sums.ranking import Ranking
from genscore.metrics.sums.rows import Answered, Classified, Regressed, Rows
from genscore.metrics.sums.statistic import Statistic, Statistics, mean

ModelRows = Classified | Regressed | Answered
_R = TypeVar("_R", bound=Rows)

_EMPTY_CLASSES_NAMED = 5


def sum_part(rows: ModelRows, baseline: ModelRows | None = None, named: Mapping[str, int] | None = None) -> PartSums:
    """The sums for a holdout or a slice. `named` has the classes that conditions name, by their spelling."""
    return sum_with_curves(rows, baseline, named, with_curves=False)[0]


@np.errstate(all="ignore")  # what is not finite is reported as having no value
def sum_with_curves(
    rows: ModelRows, baseline: ModelRows | None, named: Mapping[str, int] | None, with_curves: bool = True
) -> tuple[PartSums, CurveSums | None]:
    """As `sum_part`. The curves share the metrics' sort."""
    all_rows, rows = len(rows), _counting(rows)
    ranking = _rank(rows)
    own = _statistics(rows, ranking, named or {})
    others: Statistics = {}
    discordant = None
    if baseline is not None:
        baseline = _counting(baseline)
        others = _statistics(baseline, _rank(baseline), named or {})
        if baseline.changed is not None:
            own["disagreement"] = mean(baseline, lambda block: np.asarray(block.changed))
        if rows.is_plain:
            discordant = int((baseline.correct & ~rows.correct).sum()), int((rows.correct & ~baseline.correct).sum())
    metrics = {key: _metric_sums(key, rows, statistic, others) for key, statistic in own.items()}
    curves = scores.curves(rows, ranking) if with_curves and isinstance(rows, Classified) else None
    return PartSums(rows=all_rows, metrics=metrics, discordant=discordant), curves


def _counting(rows: _R) -> _R:
    """Without the rows of weight 0, with weights that cannot overflow, and with the groups numbered without gaps."""
    if rows.weights is not None:
        weights = rows.weights
        if not 1e-9 < weights.max() < 1e18:
            weights = weights / (weights.max() or 1)
            rows = replace(rows, weights=weights)
        if not weights.all():
            rows = rows.take(np.flatnonzero(weights))
    if rows.groups is not None:
        occurs = np.bincount(rows.groups) > 0
        if not occurs.all():
            rows = replace(rows, groups=(occurs.cumsum(dtype=np.int32) - 1)[rows.groups])
    return rows


def _rank(rows: ModelRows) -> Ranking | None:
    return scores.rank(rows) if isinstance(rows, Classified) else None


def _statistics(rows: ModelRows, ranking: Ranking | None, named: Mapping[str, int]) -> Statistics:
    if isinstance(rows, Regressed):
        return regression.of_errors(rows)
    if isinstance(rows, Answered):
        return classes.of_answers(rows) | classes.of_named_classes(rows, named)
    return classes.of_classes(rows) | scores.of_scores(rows, ranking) | classes.of_named_classes(rows, named)


def _metric_sums(key: str, rows: ModelRows, statistic: Statistic | None, others: Statistics) -> MetricSums:
    baseline = None
    if key in others:
        other = others[key]
        paired = statistic and other and sum_paired_influences(rows, statistic, other)
        baseline = BaselineSums(value=other.value if other else None, influences=paired)
    if statistic is None:
        return MetricSums(value=None, baseline=baseline)
    is_counted = rows.is_plain and statistic.trials is not None and METRICS[key.partition("[")[0]].from_count
    names = [] if isinstance(rows, Regressed) else rows.classes
    return MetricSums(
        value=statistic.value,
        trials=statistic.trials if is_counted else None,
        influences=None if is_counted else sum_influences(rows, statistic),
        unseen=statistic.unseen,
        empty_classes=[names[number] for number in statistic.empty_classes[:_EMPTY_CLASSES_NAMED]],
        baseline=baseline,
    )
