"""A finding of this evaluation, with the few words that stand for it and the checks that it stops."""

from dataclasses import dataclass

from genscore.contract.plan import Stage
from genscore.findings import NO_CHECKS, WARNINGS, Checks, FindingKind
from genscore_schemas.finding import Finding

# A fault that counts against the model on the holdout flatters it wherever it handicaps what the model is held to.
_FLATTERED_BY_A_FAULT_IN: dict[Stage, Checks] = {
    "baseline": Checks.BASELINE,
    "train": Checks.MAX_GAP,
    "validation": NO_CHECKS,
}


@dataclass(frozen=True)
class RaisedFinding:
    kind: FindingKind
    finding: Finding
    cause: str | None = None
    """A clause for a check's message and the summary. None for a finding that can wait."""
    stops: Checks = NO_CHECKS
    stage: Stage = "holdout"


def found(kind: FindingKind, message: str, cause: str | None = None, stops: Checks | None = None) -> RaisedFinding:
    """`cause` and `stops` stand in for the table's, where this evaluation can be more exact."""
    if kind not in WARNINGS:
        return RaisedFinding(kind, kind.found(message), cause)
    warning = WARNINGS[kind]
    return RaisedFinding(kind, kind.found(message), cause or warning.cause, warning.stops if stops is None else stops)


def found_in(stage: Stage, kind: FindingKind, message: str, cause: str | None = None) -> RaisedFinding:
    """A finding on how one stage was fed or read."""
    if stage == "holdout" or kind not in WARNINGS:
        return found(kind, message, cause)
    cause = cause or f"in {stage}, {WARNINGS[kind].cause}"
    return RaisedFinding(kind, kind.found(message), cause, _FLATTERED_BY_A_FAULT_IN[stage], stage)


def harmless(kind: FindingKind, message: str) -> RaisedFinding:
    """A warning's situation, on too small a scale to mislead."""
    return RaisedFinding(kind, Finding(code=kind.name, severity="info", message=message))
