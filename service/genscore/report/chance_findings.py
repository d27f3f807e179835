"""Findings on a ranker or an embedder that does no better than chance, and on limits that chance would meet."""

from collections.abc import Iterator
from dataclasses import replace

from genscore.contract.measurement import Measurement
from genscore.findings import Checks, FindingKind
from genscore.gate.conditions import conditions_of
from genscore.gate.limits import ERROR, Condition
from genscore.metrics.agreement import COSINE, DISAGREEMENT
from genscore.metrics.classes import ACCURACY
from genscore.report import headline
from genscore.report.findings import RaisedFinding, found
from genscore.wording import joined
from genscore_schemas.metrics import MetricValue
from genscore_schemas.options import Options
from genscore_schemas.report import Report

_SHARE_OF_THE_GAP = 0.9
"""An embedder's copy must be nearer to it than a constant is. That gap may be far narrower than a strict bound."""
_ROUNDING = 1e-6


def find(report: Report, measurement: Measurement, options: Options) -> Iterator[RaisedFinding]:
    by_chance = {key: value for key, value in measurement.sums.by_chance.items() if value is not None}
    if not by_chance:
        return
    measured = {key: value for key in by_chance if (value := report.metrics.get(key))}
    clear = [key for key, value in measured.items() if value.low is not None and value.low > by_chance[key]]
    if COSINE.name in by_chance:
        if 1 - measured[COSINE.name].value >= _SHARE_OF_THE_GAP * (1 - by_chance[COSINE.name]) - _ROUNDING:
            yield replace(_not_above_chance(report, by_chance), stops=Checks.BOUNDED)
    elif not clear and not _has_passed_above_chance(report, by_chance):
        yield _not_above_chance(report, by_chance)
    if clear and not any(_baseline_is_above(measured[key], by_chance[key]) for key in clear):
        message = "The baseline is not clearly better than chance, so beating it proves little. Check how it is fed."
        yield found(FindingKind.baseline_not_above_chance, message)
    yield from _limits_met(report, by_chance, conditions_of(options))


def _has_passed_above_chance(report: Report, by_chance: dict[str, float]) -> bool:
    """A check's bound is one-sided, and so a little tighter than its metric's interval."""
    checks = [each for each in headline.worst_first(report) if each.bound is not None and not each.against_baseline]
    return any((each.bound or 0) > by_chance[each.metric] for each in checks if each.metric in by_chance)


def _not_above_chance(report: Report, by_chance: dict[str, float]) -> RaisedFinding:
    key = next(iter(by_chance))
    metric, own = headline.metric_of(key), report.metrics.get(key)
    return found(
        FindingKind.not_above_chance,
        f"The {metric.title} is {metric.spell(own.value) if own else 'undefined'}, and a model that knows nothing gets "
        f"{metric.spell(by_chance[key])}. If it did better in training, check under interpretation how it is fed "
        "and read. If chance does so well, add harder rows.",
        cause="the model is not clearly better than chance",
    )


def _baseline_is_above(value: MetricValue, chance: float) -> bool:
    """Its own interval is taken to be as wide as the model's."""
    return value.baseline is None or value.baseline.value - (value.value - (value.low or 0)) > chance


def _limits_met(report: Report, by_chance: dict[str, float], conditions: list[Condition]) -> Iterator[RaisedFinding]:
    wrong = 1 - by_chance[ACCURACY.name]
    by_chance = by_chance | {ERROR.name: wrong} | ({DISAGREEMENT.name: wrong} if report.labels_from else {})
    met = []
    for condition in (each for each in conditions if each.measure.name in by_chance):
        measure, value = condition.measure, report.metrics.get(condition.measure.name)
        limit = condition.limit + condition.factor * (value.baseline.value if value and value.baseline else 0)
        if measure.worse * (by_chance[measure.name] - limit) <= 0:
            met.append(f"{condition.name} (chance gives {measure.spell(by_chance[measure.name])})")
    if met:
        fewer = ", or gate on fewer of the first candidates, as ndcg@3 does" if report.task == "ranking" else ""
        yield found(
            FindingKind.limit_met_by_chance,
            f"A model that knows nothing would meet {joined(met)}, so that shows nothing of this one. "
            f"Raise the limit{fewer}.",
        )
