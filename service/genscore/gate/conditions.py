"""The conditions of a request, and the mistakes that show once they are set beside its other options."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from genscore.errors import GenscoreError, blamed, listed, quoted
from genscore.gate.grammar import example, parse, refusal
from genscore.gate.limits import GATE_OPTIONS, Condition
from genscore.metrics.agreement import DISAGREEMENT
from genscore.metrics.classes import FALSE_POSITIVE_RATE, RECALL, SELECTION_RATE
from genscore.metrics.disparities import Disparity
from genscore.metrics.metric import Metric
from genscore.tasks import RANKING, TASKS, TaskSpec, table_row
from genscore.wording import joined
from genscore_schemas.options import Options, Task

_RISE_AS_THE_THRESHOLD_FALLS = (RECALL.name, FALSE_POSITIVE_RATE.name, SELECTION_RATE.name)


def conditions_of(options: Options) -> list[Condition]:
    """The gate options that are set, and then those of `require`."""
    limits = [replace(GATE_OPTIONS[name], limit=limit) for name, limit in options.gate_limits.items()]
    return [*limits, *parse_conditions(options.require)]


def parse_conditions(texts: Iterable[str]) -> list[Condition]:
    """Each once, however it is spaced."""
    distinct: dict[tuple[str | None, ...], Condition] = {}
    for condition in (parse(text.strip()) for text in texts):
        distinct.setdefault(("".join(condition.name.split()), condition.class_label, condition.column), condition)
    return list(distinct.values())


def task_asked_for(texts: Iterable[str]) -> Task | None:
    """One that no graph reveals, if a condition is on a metric that it alone has."""
    for condition in parse_conditions(texts):
        task, *others = _tasks_with(condition.metric.name)
        if task.needs_tolerance and not others:
            return task.name
    return None


def check_conditions(options: Options, task: Task | None, has_baseline: bool) -> None:
    """Refuse every check that the options alone show to be mistaken. `has_baseline` counts a `baseline_column` too."""
    _refuse_what_needs_true_labels(options)
    if task:
        require_tolerance(TASKS[task], options)
    for condition in parse_conditions(options.require):
        text, metric = condition.name, condition.metric
        if condition.needs_baseline and not has_baseline:
            raise refusal(
                text,
                "needs a baseline, which was not sent",
                f"Send {blamed('baseline')}, or set {blamed('baseline_column')}.",
            )
        if condition.in_each_slice:
            _check_slices(condition, options)
        for option in _options_needed(metric):
            if getattr(options, option) is None:
                raise refusal(text, f"needs {option}", f"Set {blamed(option)} too.")
        if task and task not in (each.name for each in _tasks_with(metric.name)):
            fault = f"does not fit {task}, which task, tolerance or another condition asks for"
            raise refusal(text, fault, what_it_needs(metric))
    if options.choose_threshold:
        _check_choice(options)
    if options.quantiles and options.tolerance is not None and not is_limited(DISAGREEMENT, options):
        detail = f"With {blamed('quantiles')} a row is correct if it is covered, so {blamed('tolerance')} does nothing."
        raise GenscoreError("invalid_request", detail, "Leave it out, and gate on coverage>=0.8 or pinball<=5.")


def _options_needed(metric: Metric[Any]) -> list[str]:
    if _tasks_with(metric.name) == [RANKING]:
        return ["query"]
    return [need.option for need in metric.needs if need.option]


def is_limited(metric: Metric[Any], options: Options) -> bool:
    return any(each.measure is metric for each in parse_conditions(options.require))


def _refuse_what_needs_true_labels(options: Options) -> None:
    for condition in conditions_of(options) if options.labels_from else ():
        if condition.factor or condition.needs_true_labels:
            in_require = f"{quoted(condition.name)} in {blamed('require')}"
            raise needs_true_labels(blamed(condition.name) if condition.from_counts else in_require)


def needs_true_labels(subject: str) -> GenscoreError:
    return GenscoreError(
        "invalid_request",
        f"{subject} needs true labels, and {blamed('labels_from')} takes the baseline's answers for them.",
        "Leave it out, and gate on how far the two differ, as in disagreement<=0.02. "
        "Or send labelled rows without labels_from.",
    )


def _check_slices(condition: Condition, options: Options) -> None:
    if not options.slice_by:
        raise refusal(condition.name, "needs slices", f"Name their column in {blamed('slice_by')}.")
    if condition.column:
        column_among(condition, options.slice_by)
    for option in options.given(["weight", "group"]) if isinstance(condition.measure, Disparity) else ():
        hint = f"Leave {blamed(option)} out, or limit each slice, as in '{example(condition.metric)} in each slice'."
        raise refusal(condition.name, f"needs independent rows that count alike, which {option} rules out", hint)


def column_among(condition: Condition, columns: Collection[str]) -> str:
    """The one that a condition names: exactly, or else without regard to case and spacing, as options name them."""
    assert condition.column
    if condition.column in columns:
        return condition.column
    alike = {each for each in columns if each.casefold().split() == condition.column.casefold().split()}
    if len(alike) != 1:
        right = condition.name.removesuffix(condition.column) + min(columns)
        hint = f"Add it to {blamed('slice_by')}, or name one of {listed(sorted(columns))}, as in {quoted(right)}."
        raise refusal(condition.name, f"names {quoted(condition.column)}, which is not in slice_by", hint)
    return alike.pop()


def _check_choice(options: Options) -> None:
    """Without a check that ends the walk, the threshold would call every row positive, or none, and pass."""
    wants_lowest = options.choose_threshold == "lowest"

    def only_gains(condition: Condition) -> bool:
        is_of_positives = condition.class_label in (None, options.positive_class) and not condition.from_counts
        rises = is_of_positives and condition.measure.name in _RISE_AS_THE_THRESHOLD_FALLS
        return rises and condition.measure.higher_is_better == wants_lowest

    if all(only_gains(each) for each in conditions_of(options) if each.follows_threshold):
        right = "precision>=0.9" if wants_lowest else "recall>=0.9"
        raise GenscoreError(
            "invalid_request",
            f"{blamed('choose_threshold')} is {options.choose_threshold}, and no check sets an end to that.",
            f"Add one to {blamed('require')} that such a threshold can miss, as in {right}.",
        )


def require_tolerance(task: TaskSpec, options: Options) -> None:
    """Refuse the checks that count right rows, unless the task or the request says what right is."""
    counting = [condition.name for condition in conditions_of(options) if condition.needs_tolerance]
    if options.quantiles:  # they say which rows are right, but not when two models agree
        counting = [each.name for each in parse_conditions(options.require) if each.measure is DISAGREEMENT]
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
    if metric.by_class and not metric.parameter:
        return f"{hint} Or name the class, as in {metric.name}[fraud]>=0.6."
    in_any_task = (name for name, limit in GATE_OPTIONS.items() if limit.measure is metric)
    return hint + "".join(f" For another model, use {name}." for name in in_any_task)


def _tasks_with(metric: str) -> list[TaskSpec]:
    return [task for task in reversed(TASKS.values()) if table_row(metric) in task.metrics]
