"""Which of a policy's limits its holdout cannot prove, so that the admin hears of it before any pipeline does."""

from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from genscore.findings import FindingKind
from genscore.gate.conditions import conditions_of
from genscore.gate.limits import ERROR, Condition
from genscore.metrics.classes import ACCURACY
from genscore.options import parse_options
from genscore.policies.champions import without_checks
from genscore.policies.withholding import without_rows
from genscore.statistics.estimates import Rate
from genscore.wording import counted
from genscore_schemas.finding import Finding
from genscore_schemas.gate import Check
from genscore_schemas.options import BASELINE_OPTIONS, Options, needing
from genscore_schemas.report import Report

_CODE = "cannot_pass"
_SHOWN_DIGITS = 2
"""Of a limit's distance from the value that was measured."""


def as_own_challenger(policy: Options, own: Mapping[str, Any], has_train: bool) -> Options:
    """The options with which a champion, whose `own` these are, is judged against itself."""
    values = policy.model_dump(exclude_unset=True, exclude=set(BASELINE_OPTIONS))
    accept = sorted({*policy.accept, FindingKind.baseline_is_model.name})
    fed = {name: value for name, value in own.items() if name != "threshold" or not policy.choose_threshold}
    options = parse_options({**values, **fed, "baseline_options": own, "accept": accept}, ["train", "baseline"])
    return options if has_train else without_checks(options, set(needing("train")))


def out_of_reach(policy: Options, rows: int, champion: Report | None) -> list[Finding]:
    """`champion` is the report on it as its own challenger. Any role may read the findings, so they quote no row."""
    gate = champion and without_rows(champion).gate
    checks = {check.name: check for check in gate.checks} if gate else {}
    messages: list[str] = []
    for condition in conditions_of(policy):
        messages += [*_beyond_champion(condition, checks.get(condition.name))] or _beyond_any(condition, policy, rows)
    return [Finding(code=_CODE, severity="warning", message=message) for message in messages]


def _beyond_champion(condition: Condition, check: Check | None) -> Iterator[str]:
    if not check or check.verdict != "inconclusive" or check.value is None:
        return
    if condition.measure.worse * (check.value - check.limit) > 0:
        return
    message = f"A model as good as the champion meets {check.name}, but cannot pass it: {check.reason}."
    if check.bound is not None and not check.stopped_by:
        message += f" {_tightest(condition, check.value, check.bound)}"
    yield message


def _beyond_any(condition: Condition, policy: Options, rows: int) -> Iterator[str]:
    """For the checks on the share of right rows, whose best result follows from the number of rows alone."""
    measure = condition.measure
    if measure not in (ERROR, ACCURACY) or condition.needs_baseline:
        return
    perfect = Rate(float(measure.higher_is_better), rows)
    risk = (1 - policy.confidence) / (policy.planned_uses or 1)
    bound = perfect.bound(measure.worse, risk, policy.bound_method)
    if measure.worse * (bound - condition.limit) > 0:
        yield (
            f"On {counted(rows, 'row')}, not even a model without a mistake can pass {condition.name}. "
            f"{_tightest(condition, perfect.value, bound)}"
        )


def _tightest(condition: Condition, value: float, bound: float) -> str:
    """Rounded away from the value, so that the limit named would pass."""
    last_digit = Context(_SHOWN_DIGITS).create_decimal(abs(bound - value)).as_tuple().exponent
    rounding = ROUND_FLOOR if condition.measure.higher_is_better else ROUND_CEILING
    limit = Decimal(bound).quantize(Decimal(f"1e{last_digit}"), rounding, Context(prec=400))
    spelled = f"{limit:f}"
    if condition.factor and not condition.from_counts:
        spelled = "baseline" + (f"*{condition.factor:g}" if condition.factor != 1 else "") + f"{limit:+f}"
    return f"The tightest limit that this holdout could prove is {spelled}."
