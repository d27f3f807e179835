"""The gate: each limit held against its metric, the warnings that stop a pass, and the verdict of them all."""

from collections.abc import Iterator, Sequence

from genscore.contract.measurement import Measurement
from genscore.errors import GenscoreError
from genscore.findings import WARNINGS, Checks
from genscore.metrics import METRICS
from genscore.metrics.conditions import parse_conditions, require_tolerance
from genscore.metrics.estimation import subjects_of
from genscore.metrics.gate_options import GATE_OPTIONS
from genscore.metrics.metric import Metric
from genscore.metrics.subjects import Fact
from genscore.report.findings import Remark
from genscore.report.gate_checks import BoundCheck, FactCheck, worded
from genscore.wording import counted
from genscore_schemas.gate import Check, Gate
from genscore_schemas.options import Options

_WORST_FIRST = ("fail", "inconclusive", "pass")


class Checked:
    """The checks of a request, as the measured figures alone decide them.

    Raises `invalid_request` for a check that the measurement cannot answer.
    """

    def __init__(self, measurement: Measurement, options: Options) -> None:
        if measurement.holdout.residuals:
            require_tolerance(options)
        self._measurement, self._options = measurement, options
        self.checks = [check.result() for check in _checks(measurement, options)]
        self.need_copies = self._need_copies()
        """The names of those that pass, but would not if each repeated row counted once."""

    def gate(self, remarks: Sequence[Remark] = ()) -> Gate | None:
        """The verdict, once the warnings that `accept` does not name have had their say. None without a check."""
        if not self.checks:
            return None
        options = self._options
        warnings = [each for each in remarks if each.finding.severity == "warning"]
        warnings = [each for each in warnings if each.finding.code not in options.accept]
        checks = [self._unless_stopped(check, warnings) for check in self.checks]
        if options.strict and warnings:
            checks.append(_strict_check(warnings))
        verdict = min((check.verdict for check in checks), key=_WORST_FIRST.index)
        return Gate(verdict=verdict, method=options.bound_method, checks=checks)

    def _need_copies(self) -> list[str]:
        measurement = self._measurement
        if measurement.without_copies is None:
            return []
        once = measurement.model_copy(update=dict(measurement.without_copies))
        passed = {check.name for check in self.checks if check.verdict == "pass"}
        bounded = (check for check in _checks(once, self._options) if isinstance(check, BoundCheck))
        return [check.name for check in bounded if check.name in passed and check.verdict != "pass"]

    def _unless_stopped(self, check: Check, warnings: Sequence[Remark]) -> Check:
        if check.verdict != "pass":
            return check
        kinds = self._kinds_of(check)
        stopping = [warning for warning in warnings if warning.stops & kinds]
        if not stopping:
            return check
        codes = list(dict.fromkeys(warning.finding.code for warning in stopping))
        objections = dict.fromkeys(map(_objection, stopping))
        lifting = f"if {'that does' if len(codes) == 1 else 'they do'} no harm, add {', '.join(codes)} to accept"
        reason = f"{check.reason}, but {'; and '.join(objections)}; or, {lifting}"
        figures = check.model_dump(exclude={"name", "verdict", "reason", "message", "rows_needed", "stopped_by"})
        return worded(check.name, "inconclusive", reason, stopped_by=codes, **figures)

    def _kinds_of(self, check: Check) -> Checks:
        assert check.metric
        metric = METRICS[check.metric]
        is_bounded = check.guarantee is not None
        needs_baseline = check.against_baseline or metric.needs_baseline
        holds = {
            Checks.BOUNDED: is_bounded,
            Checks.NEED_COPIES: check.name in self.need_copies,
            Checks.SHARE_RIGHT: self._is_share_right(metric),
            Checks.PREDICTIONS: is_bounded and not metric.from_scores,
            Checks.BASELINE: needs_baseline,
            Checks.BASELINE_PREDICTIONS: needs_baseline and not metric.from_scores,
            Checks.DISAGREEMENT: metric.needs_baseline,
            Checks.MIN_RECALL: check.name == "min_recall",
            Checks.MAX_GAP: check.name == "max_gap",
            Checks.MIN_G: check.name == "min_g",
            Checks.MAX_MEC: check.name == "max_mec",
        }
        return Checks(sum(kind.value for kind, applies in holds.items() if applies))

    def _is_share_right(self, metric: Metric) -> bool:
        # Where each answer is one class, every miss is also a false alarm, so micro F1 is the share that is right.
        return metric.is_share_right or (metric.name == "micro_f1" and self._measurement.task == "per_position")


def _objection(warning: Remark) -> str:
    return f"{warning.cause} ({warning.finding.code}): {WARNINGS[warning.kind].remedy}"


def _strict_check(warnings: Sequence[Remark]) -> Check:
    codes = list(dict.fromkeys(warning.finding.code for warning in warnings))
    reason = (
        f"the report has {counted(len(codes), 'warning')} that accept does not name: {', '.join(codes)}; "
        "mend the cause, or add the code to accept"
    )
    return worded("strict", "inconclusive", reason, limit=0, value=len(codes), stopped_by=codes)


def _checks(measurement: Measurement, options: Options) -> Iterator[BoundCheck | FactCheck]:
    for name, limit in options.gate_limits.items():
        yield _option_check(name, limit, measurement, options)
    for condition in parse_conditions(options.require):
        subjects = subjects_of(condition, measurement)
        metric, limit = condition.metric, condition.limit
        yield BoundCheck(condition.text, metric, limit, subjects, measurement.holdout, options, condition.factor)


def _option_check(name: str, limit: float, measurement: Measurement, options: Options) -> BoundCheck | FactCheck:
    option = GATE_OPTIONS[name]
    metric, found = METRICS[option.metric], option.read(measurement)
    if isinstance(found, Fact):
        return FactCheck(name, metric, limit, found)
    if not found:
        hint = f"Send {option.needs}, or leave {name} out."
        raise GenscoreError("invalid_request", f"{name} needs {option.needs}.", hint)
    factor = 1 if name == "max_error_increase" else 0
    return BoundCheck(name, metric, limit, found, measurement.holdout, options, factor)
