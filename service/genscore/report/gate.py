"""The gate: each limit held against its metric, the warnings that stop a pass, and the verdict of them all."""

from collections.abc import Sequence

from genscore.contract.history import Standing
from genscore.contract.measurement import Measurement
from genscore.errors import quoted
from genscore.findings import WARNINGS, Checks, FindingKind
from genscore.gate.checks import decide, worded
from genscore.gate.conditions import conditions_of, require_tolerance
from genscore.gate.limits import Condition
from genscore.metrics.metric import BASELINE
from genscore.report.findings import RaisedFinding
from genscore.tasks import TASKS
from genscore.wording import counted
from genscore_schemas.gate import Check, Gate
from genscore_schemas.options import Options

_WORST_FIRST = ("fail", "inconclusive", "pass")


class Checked:
    """The checks of a request, as the measured figures alone decide them.

    Raises `invalid_request` for a check that the measurement cannot answer.
    """

    def __init__(self, measurement: Measurement, options: Options, standing: Standing | None = None) -> None:
        self._task, self._options, self._standing = TASKS[measurement.task], options, standing
        require_tolerance(self._task, options)
        self._checks = [(each, decide(each, measurement, options)) for each in conditions_of(options)]
        self.need_copies = self._need_copies(measurement)
        """The names of those that pass, but would not if each repeated row counted once."""

    def gate(self, raised: Sequence[RaisedFinding] = ()) -> Gate | None:
        """The verdict, once the warnings that `accept` does not name have had their say. None without a check."""
        if not self._checks and not self._standing:
            return None
        options = self._options
        warnings = [each for each in raised if each.finding.severity == "warning"]
        warnings = [each for each in warnings if each.finding.code not in options.accept]
        checks = _policy_checks(self._standing) if self._standing else []
        checks += [self._unless_stopped(condition, check, warnings) for condition, check in self._checks]
        if options.strict and warnings:
            checks.append(_strict_check(warnings))
        verdict = min((check.verdict for check in checks), key=_WORST_FIRST.index)
        return Gate(verdict=verdict, method=options.bound_method, checks=checks)

    def _need_copies(self, measurement: Measurement) -> list[str]:
        if measurement.without_copies is None:
            return []
        once = measurement.model_copy(update=dict(measurement.without_copies))
        passed = [condition for condition, check in self._checks if check.verdict == "pass" and check.guarantee]
        return [condition.name for condition in passed if decide(condition, once, self._options).verdict != "pass"]

    def _unless_stopped(self, condition: Condition, check: Check, warnings: Sequence[RaisedFinding]) -> Check:
        if check.verdict != "pass":
            return check
        kinds = self._kinds_of(condition, is_bounded=check.guarantee is not None)
        stopping = [warning for warning in warnings if warning.stops & kinds or self._stops_all(warning)]
        if not stopping:
            return check
        codes = list(dict.fromkeys(warning.finding.code for warning in stopping))
        objections = dict.fromkeys(map(_objection, stopping))
        lifting = f"if {'that does' if len(codes) == 1 else 'they do'} no harm, add {', '.join(codes)} to accept"
        reason = f"{check.reason}, but {'; and '.join(objections)}; or, {lifting}"
        figures = check.model_dump(exclude={"name", "verdict", "reason", "message", "rows_needed", "stopped_by"})
        return worded(check.name, "inconclusive", reason, stopped_by=codes, **figures)

    def _stops_all(self, warning: RaisedFinding) -> bool:
        """A policy does not trust the model's author, whose model could answer by a row's place in a sorted file."""
        return self._standing is not None and warning.kind is FindingKind.batch_dependent and warning.stage == "holdout"

    def _kinds_of(self, condition: Condition, is_bounded: bool) -> Checks:
        measure = condition.measure
        is_share_right = measure.range.is_share_right or measure in self._task.also_share_right
        needs_baseline, counts_changes = condition.needs_baseline, BASELINE in measure.needs
        if self._options.labels_from:  # then a right answer is one that has not changed
            is_share_right = counts_changes = is_share_right or (counts_changes and measure.is_share)
            needs_baseline = is_bounded
        holds = {
            condition.kind: True,
            Checks.BOUNDED: is_bounded,
            Checks.NEED_COPIES: condition.name in self.need_copies,
            Checks.SHARE_RIGHT: is_share_right,
            Checks.PREDICTIONS: is_bounded and not measure.reads_scores,
            Checks.BASELINE: needs_baseline,
            Checks.BASELINE_PREDICTIONS: needs_baseline and not measure.reads_scores,
            Checks.DISAGREEMENT: counts_changes,
        }
        return Checks(sum(kind.value for kind, applies in holds.items() if applies))


def _objection(warning: RaisedFinding) -> str:
    return f"{warning.cause} ({warning.finding.code}): {WARNINGS[warning.kind].remedy}"


def _policy_checks(standing: Standing) -> list[Check]:
    no_champion = "the policy has no champion to compare with; an admin must set one"
    checks = [
        worded(name, "inconclusive", no_champion, limit=limit, value=None)
        for name, limit in standing.uncompared.items()
    ]
    if standing.revoked_for is not None:
        reason = f"an admin has revoked this model under this policy, for the reason {quoted(standing.revoked_for)}"
        checks.insert(0, worded("not_revoked", "fail", reason, limit=0, value=None))
    return checks


def _strict_check(warnings: Sequence[RaisedFinding]) -> Check:
    codes = list(dict.fromkeys(warning.finding.code for warning in warnings))
    reason = (
        f"the report has {counted(len(codes), 'warning')} that accept does not name: {', '.join(codes)}; "
        "mend the cause, or add the code to accept"
    )
    return worded("strict", "inconclusive", reason, limit=0, value=len(codes), stopped_by=codes)
