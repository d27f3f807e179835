"""The conditions of a request: how those of `require` are written, and which mistakes are refused."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from genscore.errors import GenscoreError, blamed, quoted, suggestion
from genscore.gate.limits import GATE_OPTIONS, Condition
from genscore.metrics.metric import BASELINE, Metric
from genscore.tasks import METRICS, TASKS, TaskSpec
from genscore.wording import joined
from genscore_schemas.options import Options, Task

_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_METRIC = re.compile(r"(?P<metric>\w*)\s*(?:\[(?P<label>[^\n]+?)\](?=\s*(?:[<>=]|$)))?\s*")
_LIMIT = re.compile(
    rf"""(?P<sign>[<>]=) \s*
    (?: (?P<limit>[-+]?{_NUMBER})
      | baseline (?: \s* \* \s* (?P<factor>{_NUMBER}) )? (?: \s* (?P<plus>[-+]) \s* (?P<offset>{_NUMBER}) )?
    )
    (?P<slices> \s+ in \s+ each \s+ slice )?""",
    re.VERBOSE,
)
_BY_CLASS = [name for name, metric in METRICS.items() if metric.by_class]
_LARGEST_SHARE = 2
"""A share without an upper end, limited to more than this, was surely written as a percentage."""


def conditions_of(options: Options) -> list[Condition]:
    """The gate options that are set, and then those of `require`."""
    limits = [replace(GATE_OPTIONS[name], limit=limit) for name, limit in options.gate_limits.items()]
    return [*limits, *parse_conditions(options.require)]


def parse_conditions(texts: Iterable[str]) -> list[Condition]:
    """Each once, however it is spaced."""
    distinct: dict[tuple[str, str | None], Condition] = {}
    for condition in (_parse(text.strip()) for text in texts):
        distinct.setdefault(("".join(condition.name.split()), condition.class_label), condition)
    return list(distinct.values())


def task_asked_for(texts: Iterable[str]) -> Task | None:
    """One that no graph reveals, if a condition is on a metric that it alone has."""
    for condition in parse_conditions(texts):
        task, *others = _tasks_with(condition.measure.name)
        if task.needs_tolerance and not others:
            return task.name
    return None


def check_conditions(options: Options, task: Task | None, has_baseline: bool) -> None:
    """Refuse every check that the options alone show to be mistaken. `has_baseline` counts a `baseline_column` too."""
    if task:
        require_tolerance(TASKS[task], options)
    for condition in parse_conditions(options.require):
        text, metric = condition.name, METRICS[condition.measure.name]
        if condition.needs_baseline and not has_baseline:
            raise refusal(
                text,
                "needs a baseline, which was not sent",
                f"Send {blamed('baseline')}, or set {blamed('baseline_column')}.",
            )
        if condition.in_each_slice and not options.slice_by:
            raise refusal(text, "needs slices", f"Name their column in {blamed('slice_by')}.")
        for option in (need.option for need in metric.needs):
            if option and getattr(options, option) is None:
                raise refusal(text, f"needs {option}", f"Set {blamed(option)} too.")
        if task and metric not in TASKS[task].metrics:
            fault = f"does not fit {task}, which task, tolerance or another condition asks for"
            raise refusal(text, fault, what_it_needs(metric))


def require_tolerance(task: TaskSpec, options: Options) -> None:
    """Refuse the checks that count right rows, unless the task or the request says what right is."""
    counting = [condition.name for condition in conditions_of(options) if condition.needs_tolerance]
    if counting and task.needs_tolerance and options.tolerance is None:
        other_way = "Or gate on the size of the errors, as in 'require=mae<=20'."
        raise tolerance_required(f"{counting[0]} counts rows.", other_way)


def tolerance_required(reason: str, other_way: str | None = None) -> GenscoreError:
    other_way = other_way or f"For MAE and RMSE alone, set {blamed('task')}=regression."
    return GenscoreError(
        "tolerance_required",
        f"{reason} A regression row counts as correct only within a tolerance, and none was given.",
        f"Set {blamed('tolerance')} to the largest error that you would accept, in the label's unit. {other_way}",
    )


def what_it_needs(metric: Metric[Any]) -> str:
    models = " or ".join(task.model_noun for task in _tasks_with(metric.name))
    with_more = f", with {joined([need.words for need in metric.needs])}" if metric.needs else ""
    hint = f"{metric.name} needs {models}{with_more}."
    if metric.by_class:
        return f"{hint} Or name the class, as in {metric.name}[fraud]{_sign(metric)}0.6."
    in_any_task = (name for name, limit in GATE_OPTIONS.items() if limit.measure is metric)
    return hint + "".join(f" For another model, use {name}." for name in in_any_task)


def _tasks_with(metric: str) -> list[TaskSpec]:
    return [task for task in reversed(TASKS.values()) if METRICS[metric] in task.metrics]


def _parse(text: str) -> Condition:
    head = _METRIC.match(text)
    assert head, "every part of the pattern may be empty"
    metric, rest = _metric(text, head["metric"]), text[head.end() :]
    example = _example(metric)
    if not rest:
        hint = f"Quote the condition, or a shell takes its < or > for a redirection: 'require={example}'."
        raise refusal(text, "has no limit", hint)
    parts = _LIMIT.fullmatch(rest)
    if parts is None:
        raise refusal(text, "cannot be read", _forms(metric))
    if parts["sign"] != _sign(metric):
        better = "higher" if metric.higher_is_better else "lower"
        raise refusal(text, f"points the wrong way, since a {better} {metric.title} is better", f"Write {example}.")
    if head["label"] is not None and not metric.by_class:
        hint = f"Write {example}. Only {joined(_BY_CLASS)} take a class, as in recall[fraud]>=0.6."
        raise refusal(text, "cannot name a class", hint)
    factor, limit = _factor_and_limit(text, metric, parts)
    in_each_slice = bool(parts["slices"])
    return Condition(text, limit, metric, factor, head["label"], in_each_slice, needs_tolerance=metric.needs_tolerance)


def _metric(text: str, name: str) -> Metric[Any]:
    if name in METRICS:
        return METRICS[name]
    options = [option for option, gated in GATE_OPTIONS.items() if name in (option, gated.measure.name)]
    lead = f"Use the option {options[0]}. " if options else suggestion(name.lower(), METRICS)
    hint = f"{lead}A condition looks like roc_auc>=0.9, and the metrics are {', '.join(METRICS)}."
    raise refusal(text, "does not start with a metric", hint)


def _factor_and_limit(text: str, metric: Metric[Any], parts: re.Match[str]) -> tuple[float, float]:
    if parts["limit"]:
        factor, limit = 0.0, float(parts["limit"])
    else:
        factor = float(parts["factor"] or 1)
        limit = float(parts["plus"] + parts["offset"]) if parts["offset"] else 0.0
        if BASELINE in metric.needs:
            raise refusal(text, "compares with the baseline twice", f"Write {_example(metric)}.")
        if not 0.1 < factor < 10:
            hint = "Give a factor near 1: 2% more than the baseline is baseline*1.02."
            raise refusal(text, "multiplies the baseline by a factor that is not between 0.1 and 10", hint)
    lowest, highest = metric.span(factor)
    if metric.is_share:
        highest = min(highest, _LARGEST_SHARE)
    if not lowest < limit < highest:
        ends = [f"{word} {end:g}" for word, end in (("above", lowest), ("below", highest)) if math.isfinite(end)]
        fault = f"is out of range: its number must be {' and '.join(ends) or 'finite'}"
        if limit in (lowest, highest):
            fault += ", since at either end every model would pass, or none"
        fractions = " Write a share as a fraction: 15% is 0.15." if metric.has_ends or metric.is_share else ""
        raise refusal(text, fault, f"A right one is {_example(metric)}.{fractions}")
    return factor, limit


def _sign(metric: Metric[Any]) -> str:
    return ">=" if metric.higher_is_better else "<="


def _example(metric: Metric[Any]) -> str:
    return f"{metric.name}{_sign(metric)}{0.9 if metric.higher_is_better else 0.1}"


def _forms(metric: Metric[Any]) -> str:
    forms = [_example(metric), f"{_example(metric)} in each slice"]
    if BASELINE not in metric.needs:
        slack = "-0.01" if metric.higher_is_better else "*1.02"
        forms.insert(1, f"{metric.name}{_sign(metric)}baseline{slack}")
    several = "Repeat require for each condition, or in the web form write one on each line."
    return f"Write it like {' or '.join(map(repr, forms))}. {several}"


def refusal(text: str, fault: str, hint: str) -> GenscoreError:
    return GenscoreError("invalid_request", f"The condition {quoted(text)} in {blamed('require')} {fault}.", hint)
