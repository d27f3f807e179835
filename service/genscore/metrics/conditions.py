"""The conditions of `require`: how they are written, and which mistakes are refused."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from genscore.errors import GenscoreError, quoted, suggestion
from genscore.metrics import METRICS, REQUIRABLE, regression
from genscore.metrics.gate_options import GATE_OPTIONS
from genscore.metrics.metric import Metric
from genscore_schemas.options import Options

_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_SUBJECT = re.compile(r"(?P<metric>\w*)\s*(?:\[(?P<label>[^\n]+?)\](?=\s*(?:[<>=]|$)))?\s*")
_LIMIT = re.compile(
    rf"""(?P<sign>[<>]=) \s*
    (?: (?P<limit>[-+]?{_NUMBER})
      | baseline (?: \s* \* \s* (?P<factor>{_NUMBER}) )? (?: \s* (?P<plus>[-+]) \s* (?P<offset>{_NUMBER}) )?
    )
    (?P<slices> \s+ in \s+ each \s+ slice )?""",
    re.VERBOSE,
)
_LARGEST_SHARE = 2
"""A share without an upper end, limited to more than this, was surely written as a percentage."""


@dataclass(frozen=True)
class Condition:
    """`metric - factor * (the baseline's metric)` must clear `limit`."""

    text: str
    metric: Metric
    class_label: str | None
    factor: float
    """0 for a condition that leaves the baseline out."""
    limit: float
    in_each_slice: bool

    @property
    def key(self) -> str:
        """Its name among the sums and in `report.metrics`."""
        return self.metric.name if self.class_label is None else f"{self.metric.name}[{self.class_label}]"

    @property
    def needs_baseline(self) -> bool:
        return self.factor > 0 or self.metric.needs_baseline

    def refusal(self, fault: str, hint: str) -> GenscoreError:
        return _refusal(self.text, fault, hint)


def parse_conditions(texts: Iterable[str]) -> list[Condition]:
    """Each once, however it is spaced."""
    distinct: dict[tuple[str, str | None], Condition] = {}
    for condition in (_parse(text.strip()) for text in texts):
        distinct.setdefault(("".join(condition.text.split()), condition.class_label), condition)
    return list(distinct.values())


def asks_for_regression(texts: Iterable[str]) -> bool:
    return any(condition.metric in regression.METRICS for condition in parse_conditions(texts))


def check_conditions(options: Options, has_baseline: bool) -> None:
    """Refuse every check that the options alone show to be mistaken. `has_baseline` counts a `baseline_column` too."""
    conditions = parse_conditions(options.require)
    is_regression = options.task == "regression" or options.tolerance is not None
    if options.task is None and asks_for_regression(options.require):
        is_regression = True
    if is_regression:
        require_tolerance(options)
    for condition in conditions:
        if condition.needs_baseline and not has_baseline:
            raise condition.refusal("needs a baseline, which was not sent", "Send baseline, or set baseline_column.")
        if condition.in_each_slice and not options.slice_by:
            raise condition.refusal("needs slices", "Name their column in slice_by.")
        if condition.metric.name == "top_k_accuracy" and options.top_k is None:
            raise condition.refusal("needs top_k", "Set top_k too, as in top_k=5.")
        if condition.metric.needs_baseline:  # it fits every task
            continue
        if is_regression != (condition.metric in regression.METRICS):
            task = "regression" if is_regression else options.task
            raise condition.refusal(
                f"does not fit {task}, which task, tolerance or another condition asks for",
                f"{condition.metric.name} needs {condition.metric.needs}.",
            )


def require_tolerance(options: Options) -> None:
    """For a regression: refuse the checks that count right rows, unless the request says what right is."""
    counting = [name for name in options.gate_limits if GATE_OPTIONS[name].counts_rows]
    counting += [each.text for each in parse_conditions(options.require) if each.metric.counts_rows]
    if counting and options.tolerance is None:
        raise GenscoreError(
            "tolerance_required",
            f"{counting[0]} counts rows. A regression row counts as correct only within a tolerance, and none was "
            "given.",
            "Set tolerance to the largest error that you would accept, in the label's unit. Or gate on the size of "
            "the errors, as in 'require=mae<=20'.",
        )


def span(metric: Metric, factor: float) -> tuple[float, float]:
    """The lowest and the highest that `metric - factor * (the baseline's metric)` can be."""
    if factor == 0:
        return metric.lowest, metric.highest
    return metric.lowest - factor * metric.highest, metric.highest - factor * metric.lowest


def _parse(text: str) -> Condition:
    subject = _SUBJECT.match(text)
    assert subject, "every part of the pattern may be empty"
    metric, rest = _metric(text, subject["metric"]), text[subject.end() :]
    example = _example(metric)
    if not rest:
        hint = f"Quote the condition, or a shell takes its < or > for a redirection: 'require={example}'."
        raise _refusal(text, "has no limit", hint)
    parts = _LIMIT.fullmatch(rest)
    if parts is None:
        raise _refusal(text, "cannot be read", _forms(metric))
    if parts["sign"] != _sign(metric):
        better = "higher" if metric.higher_is_better else "lower"
        raise _refusal(text, f"points the wrong way, since a {better} {metric.title} is better", f"Write {example}.")
    if subject["label"] is not None and not metric.by_class:
        hint = f"Write {example}. Only precision, recall and f1 take a class, as in recall[fraud]>=0.6."
        raise _refusal(text, "cannot name a class", hint)
    factor, limit = _factor_and_limit(text, metric, parts)
    return Condition(text, metric, subject["label"], factor, limit, in_each_slice=bool(parts["slices"]))


def _metric(text: str, name: str) -> Metric:
    if name in REQUIRABLE:
        return METRICS[name]
    options = [option for option, gated in GATE_OPTIONS.items() if name in (option, gated.metric)]
    lead = f"Use the option {options[0]}. " if options else suggestion(name.lower(), REQUIRABLE)
    hint = f"{lead}A condition looks like roc_auc>=0.9, and the metrics are {', '.join(REQUIRABLE)}."
    raise _refusal(text, "does not start with a metric", hint)


def _factor_and_limit(text: str, metric: Metric, parts: re.Match[str]) -> tuple[float, float]:
    if parts["limit"]:
        factor, limit = 0.0, float(parts["limit"])
    else:
        factor = float(parts["factor"] or 1)
        limit = float(parts["plus"] + parts["offset"]) if parts["offset"] else 0.0
        if metric.needs_baseline:
            raise _refusal(text, "compares with the baseline twice", f"Write {_example(metric)}.")
        if not 0.1 < factor < 10:
            hint = "Give a factor near 1: 2% more than the baseline is baseline*1.02."
            raise _refusal(text, "multiplies the baseline by a factor that is not between 0.1 and 10", hint)
    lowest, highest = span(metric, factor)
    if metric.is_share:
        highest = min(highest, _LARGEST_SHARE)
    if not lowest < limit < highest:
        ends = [f"{word} {end:g}" for word, end in (("above", lowest), ("below", highest)) if math.isfinite(end)]
        fault = f"is out of range: its number must be {' and '.join(ends) or 'finite'}"
        if limit in (lowest, highest):
            fault += ", since at either end every model would pass, or none"
        fractions = " Write a share as a fraction: 15% is 0.15." if metric.has_ends or metric.is_share else ""
        raise _refusal(text, fault, f"A right one is {_example(metric)}.{fractions}")
    return factor, limit


def _sign(metric: Metric) -> str:
    return ">=" if metric.higher_is_better else "<="


def _example(metric: Metric) -> str:
    return f"{metric.name}{_sign(metric)}{0.9 if metric.higher_is_better else 0.1}"


def _forms(metric: Metric) -> str:
    forms = [_example(metric), f"{_example(metric)} in each slice"]
    if not metric.needs_baseline:
        slack = "-0.01" if metric.higher_is_better else "*1.02"
        forms.insert(1, f"{metric.name}{_sign(metric)}baseline{slack}")
    return f"Write it like {' or '.join(map(repr, forms))}. Repeat require for each condition."


def _refusal(text: str, fault: str, hint: str) -> GenscoreError:
    return GenscoreError("invalid_request", f"The condition {quoted(text)} in require {fault}.", hint)
