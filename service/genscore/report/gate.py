"""The gate: each limit held against its metric, and the verdict of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from genscore.contract.measurement import Measurement
from genscore.errors import GenscoreError
from genscore.metrics import METRICS
from genscore.metrics.conditions import parse_conditions, require_tolerance
from genscore.metrics.estimation import subjects_of
from genscore.metrics.gate_options import GATE_OPTIONS
from genscore.metrics.subjects import Fact
from genscore.report.gate_checks import BoundCheck, FactCheck, worded
from genscore.report.generalization import distinct_count
from genscore.wording import counted
from genscore_schemas.finding import Finding
from genscore_schemas.gate import Check, Gate
from genscore_schemas.options import Method, Options

_WORST_FIRST = ("fail", "inconclusive", "pass")


def decide(measurement: Measurement, options: Options, baseline_doubt: str | None = None) -> Gate | None:
    """The gate's verdict, or None if no check is set.

    `baseline_doubt` is a clause that says why the baseline seems wrongly fed. It leaves every check against the
    baseline inconclusive. Raises `invalid_request` for a check that the measurement cannot answer.
    """
    if measurement.holdout.residuals:
        require_tolerance(options)
    checks = []
    for check in _checks(measurement, options):
        if baseline_doubt and isinstance(check, BoundCheck) and check.needs_baseline:
            check = check.doubted(f"{baseline_doubt}; say in baseline_options how the baseline is to be fed")
        checks.append(check.result())
    return _gate(checks, options.method) if checks else None


def stop_on_warnings(gate: Gate | None, findings: Sequence[Finding], options: Options) -> Gate | None:
    """With `strict`, add an inconclusive check if there are warnings that `accept` does not name."""
    warnings = dict.fromkeys(finding.code for finding in findings if finding.severity == "warning")
    codes = [code for code in warnings if code not in options.accept]
    if gate is None or not options.strict or not codes:
        return gate
    reason = (
        f"the report has {counted(len(codes), 'warning')} that accept does not name: {', '.join(codes)}; "
        "mend the cause, or add the code to accept"
    )
    check = worded("strict", "inconclusive", reason, limit=0, value=len(codes))
    return _gate([*gate.checks, check], gate.method)


def passed_on_repeats(gate: Gate, measurement: Measurement, options: Options) -> list[str]:
    """The checks that passed, but might not if each repeated row counted once."""
    holdout, distinct = measurement.holdout, distinct_count(measurement.distinct_rows)
    repeats = holdout.rows - distinct.rows
    once = measurement.model_copy(update={"holdout": holdout.model_copy(update=dict(distinct))})

    def passes_once(check: BoundCheck) -> bool:
        if check.name in ("max_error", "min_accuracy", "max_gap"):  # their counts without the repeats are known
            return _option_check(check.name, check.limit, once, options).result().verdict == "pass"
        if check.name in GATE_OPTIONS or measurement.sums is None:
            return check.passes_without(repeats)
        return check.passes_without(repeats, measurement.sums.distinct_share)

    passed = {check.name for check in gate.checks if check.verdict == "pass"}
    bounded = (check for check in _checks(measurement, options) if isinstance(check, BoundCheck))
    return [check.name for check in bounded if check.name in passed and not passes_once(check)]


def _gate(checks: list[Check], method: Method) -> Gate:
    verdict = min((check.verdict for check in checks), key=_WORST_FIRST.index)
    return Gate(verdict=verdict, method=method, checks=checks)


def _checks(measurement: Measurement, options: Options) -> Iterator[BoundCheck | FactCheck]:
    for name, limit in options.gate_limits.items():
        yield _option_check(name, limit, measurement, options)
    for condition in parse_conditions(options.require):
        subjects = subjects_of(condition, measurement)
        check = BoundCheck(condition.text, condition.metric, condition.limit, subjects, measurement.holdout, options)
        yield replace(check, against_baseline=condition.factor > 0)


def _option_check(name: str, limit: float, measurement: Measurement, options: Options) -> BoundCheck | FactCheck:
    option = GATE_OPTIONS[name]
    metric, found = METRICS[option.metric], option.read(measurement)
    if isinstance(found, Fact):
        return FactCheck(name, metric, limit, found)
    if not found:
        hint = f"Send {option.needs}, or leave {name} out."
        raise GenscoreError("invalid_request", f"{name} needs {option.needs}.", hint)
    against_baseline = name == "max_error_increase"
    return BoundCheck(name, metric, limit, found, measurement.holdout, options, against_baseline)
