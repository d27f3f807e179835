"""How a condition of `require` is written. Each refusal shows a right one."""

import math
import re
from contextlib import suppress
from typing import Any

from genscore.errors import GenscoreError, blamed, quoted, suggestion
from genscore.gate.limits import GATE_OPTIONS, Condition
from genscore.metrics.disparities import DISPARITIES, RATES, Disparity
from genscore.metrics.metric import BASELINE, USUAL_K, Measure, Metric
from genscore.tasks import METRICS, metric_named
from genscore.wording import joined

_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_METRIC = re.compile(r"(?P<metric>\w*(?:@[^\s<>=\[]*)?)\s*(?:\[(?P<label>[^\n]+?)\](?=\s*(?:[<>=]|$)))?\s*")
_DISPARITY = re.compile(r"(?P<kind>\w+)\s*\(\s*(?P<metric>\w*)\s*(?:\[(?P<label>[^\n]+?)\]\s*)?\)\s*")
_LIMIT = re.compile(
    rf"""(?P<sign>[<>]=) \s*
    (?: (?P<limit>[-+]?{_NUMBER})
      | baseline (?: \s* \* \s* (?P<factor>{_NUMBER}) )? (?: \s* (?P<plus>[-+]) \s* (?P<offset>{_NUMBER}) )?
    )
    (?: (?P<slices> \s+ in \s+ each \s+ slice (?: \s+ of \s+ (?P<of>\S.*) )? ) | \s+ by \s+ (?P<by>\S.*) )?""",
    re.VERBOSE,
)
_BY_CLASS = [name for name, metric in METRICS.items() if metric.by_class]
_LARGEST_SHARE = 2
"""A share without an upper end, limited to more than this, was surely written as a percentage."""
_FAIRNESS = "'difference(recall)<=0.05 by sex' or 'ratio(selection_rate)>=0.8 by sex'"


def parse(text: str) -> Condition:
    head = _DISPARITY.match(text) or _METRIC.match(text)
    assert head, "every part of the second pattern may be empty"
    measure = _disparity(text, head) if head.re is _DISPARITY else _metric(text, head["metric"])
    metric, rest = measure.rate if isinstance(measure, Disparity) else measure, text[head.end() :]
    if not rest:
        hint = f"Quote the condition, or a shell takes its < or > for a redirection: 'require={example(measure)}'."
        raise refusal(text, "has no limit", hint)
    parts = _LIMIT.fullmatch(rest)
    if parts is None or (measure is not metric) != bool(parts["by"]) or (parts["by"] and not parts["limit"]):
        raise refusal(text, "cannot be read", _forms(measure))
    measure = measure.facing(parts["sign"] == ">=")
    if parts["sign"] != _sign(measure):
        fault = f"points the wrong way, since a {'higher' if measure.higher_is_better else 'lower'} {measure.title}"
        raise refusal(text, f"{fault} is better", f"Write {example(measure)}.")
    if head["label"] is not None and not metric.by_class:
        hint = f"Write {example(measure)}. Only {joined(_BY_CLASS)} take a class, as in recall[fraud]>=0.6."
        raise refusal(text, "cannot name a class", hint)
    factor, limit = _factor_and_limit(text, measure, parts)
    return Condition(
        text,
        limit,
        measure,
        factor,
        class_label=head["label"],
        in_each_slice=bool(parts["slices"] or parts["by"]),
        column=parts["of"] or parts["by"],
        needs_tolerance=metric.needs_tolerance,
    )


def _disparity(text: str, head: re.Match[str]) -> Disparity:
    if found := DISPARITIES.get(f"{head['kind']}({head['metric']})"):
        return found
    hint = f"Write it like {_FAIRNESS}. The rates are {joined([rate.name for rate in RATES])}."
    raise refusal(text, "does not start with the difference or the ratio of a rate", hint)


def _metric(text: str, name: str) -> Metric[Any]:
    with suppress(KeyError):
        return metric_named(name)
    if (usual := f"{name.partition('@')[0]}@{USUAL_K}") in METRICS:
        hint = f"Write a whole number from 1 to 999999 after the @, as in {example(METRICS[usual])}."
        raise refusal(text, "does not say how many of the first candidates count", hint)
    if name.lower() in ("difference", "ratio"):
        raise refusal(text, "cannot be read", f"Write it like {_FAIRNESS}.")
    options = [option for option, gated in GATE_OPTIONS.items() if name in (option, gated.measure.name)]
    lead = f"Use the option {options[0]}. " if options else suggestion(name.lower(), METRICS)
    hint = f"{lead}A condition looks like roc_auc>=0.9, and the metrics are {', '.join(METRICS)}."
    raise refusal(text, "does not start with a metric", hint)


def _factor_and_limit(text: str, measure: Measure, parts: re.Match[str]) -> tuple[float, float]:
    if parts["limit"]:
        factor, limit = 0.0, float(parts["limit"])
    else:
        factor = float(parts["factor"] or 1)
        limit = float(parts["plus"] + parts["offset"]) if parts["offset"] else 0.0
        if BASELINE in measure.needs:
            raise refusal(text, "compares with the baseline twice", f"Write {example(measure)}.")
        if not 0.1 < factor < 10:
            hint = "Give a factor near 1: 2% more than the baseline is baseline*1.02."
            raise refusal(text, "multiplies the baseline by a factor that is not between 0.1 and 10", hint)
    lowest, highest = measure.span(factor)
    if measure.is_share:
        highest = min(highest, _LARGEST_SHARE)
        lowest = -_LARGEST_SHARE if measure.either_side and math.isinf(lowest) else lowest
    if not lowest < limit < highest:
        ends = [f"{word} {end:g}" for word, end in (("above", lowest), ("below", highest)) if math.isfinite(end)]
        fault = f"is out of range: its number must be {' and '.join(ends) or 'finite'}"
        if limit in (lowest, highest):
            fault += ", since at either end every model would pass, or none"
        fractions = " Write a share as a fraction: 15% is 0.15." if measure.has_ends or measure.is_share else ""
        raise refusal(text, fault, f"A right one is {example(measure)}.{fractions}")
    return factor, limit


def _sign(measure: Measure) -> str:
    return ">=" if measure.higher_is_better else "<="


def example(measure: Measure) -> str:
    by = " by sex" if isinstance(measure, Disparity) else ""
    return f"{measure.name}{_sign(measure)}{0.9 if measure.higher_is_better else 0.1}{by}"


def _forms(measure: Measure) -> str:
    several = "Repeat require for each condition, or in the web form write one on each line."
    if isinstance(measure, Disparity):
        return f"Write it like {example(measure)!r}, with a column of slice_by. {several}"
    forms = [example(measure), f"{example(measure)} in each slice", f"{example(measure)} in each slice of site"]
    if BASELINE not in measure.needs:
        slack = "-0.01" if measure.higher_is_better else "*1.02"
        forms.insert(1, f"{measure.name}{_sign(measure)}baseline{slack}")
    if any(measure is rate for rate in RATES):
        forms.append(example(DISPARITIES[f"difference({measure.name})"]))
    return f"Write it like {' or '.join(map(repr, forms))}. {several}"


def refusal(text: str, fault: str, hint: str) -> GenscoreError:
    return GenscoreError("invalid_request", f"The condition {quoted(text)} in {blamed('require')} {fault}.", hint)
