"""The report in two sentences: the result, then how far to trust it and G."""

from collections.abc import Collection, Sequence

from genscore.report.findings import Remark
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.gate import Gate
from genscore_schemas.options import Method
from genscore_schemas.report import Report

_MOST_CAVEATS = 3


def summarize(report: Report, remarks: Sequence[Remark], method: Method) -> str:
    """Lead with the gate's verdict if there is one. Every warning is named or counted."""
    result = _verdict(report, report.gate) if report.gate else _estimate(report, method)
    meaning = _meaning_of_g(report, {remark.finding.code for remark in remarks})
    caveats = list(dict.fromkeys(remark.caveat for remark in remarks if remark.caveat))
    if report.capacity.basis == "estimated":
        caveats.insert(0, _estimated_capacity(report))
    if not caveats:
        return f"{result}. {capitalized(meaning)}."
    if len(caveats) > _MOST_CAVEATS:
        caveats[_MOST_CAVEATS:] = [f"the findings hold {counted(len(caveats) - _MOST_CAVEATS, 'more warning')}"]
    return f"{result}. Take care: {'; '.join([*caveats, meaning])}."


def _verdict(report: Report, gate: Gate) -> str:
    if gate.verdict == "pass":
        bounded = any(check.bound is not None for check in gate.checks)
        assurance = f" with {percent(report.confidence, 6)} confidence" if bounded else ", which sets no limit on error"
        return f"The model passes the gate{assurance}: it is {_score(report)}"
    deciding = [check for check in gate.checks if check.verdict == gate.verdict]
    # The one that is furthest from a pass says what it would take.
    first = max(deciding, key=lambda check: check.rows_needed or float("inf"))
    others = f" (and {counted(len(deciding) - 1, 'other check')})" if len(deciding) > 1 else ""
    opening = "The model fails the gate" if gate.verdict == "fail" else "The gate is inconclusive"
    return f"{opening} on {first.name}{others}: {first.reason}"


def _estimate(report: Report, method: Method) -> str:
    intervals = report.holdout.error_interval
    error = intervals.exact if method == "exact" and intervals.exact else intervals.hoeffding
    return (
        f"The model is {_score(report)}; on new data of the same kind, expect {percent(1 - error.high)} to "
        f"{percent(1 - error.low)} ({percent(report.confidence, 6)} confidence)"
    )


def _score(report: Report) -> str:
    right = f"within {number(report.regression.tolerance, 6)} of the label" if report.regression else "right"
    return f"{right} on {percent(report.holdout.accuracy)} of {counted(report.holdout.rows, 'holdout row')}"


def _estimated_capacity(report: Report) -> str:
    checks = [check.name for check in report.gate.checks] if report.gate else []
    resting = ["G", *(name for name in checks if name in ("min_g", "max_mec"))]
    return f"the capacity is only an estimate, so {' and '.join(resting)} may be wrong"


def _meaning_of_g(report: Report, codes: Collection[str]) -> str:
    result, bits = report.generalization, counted(report.capacity.mec_bits, "bit")
    guess = _guess(report, codes)
    if result.g is None:
        return "there is no G, since no capacity was found in the model" + (f", and {guess}" if guess else "")
    # Three digits would show a G just beside 1 as 1.
    g = number(result.g, 3 if abs(result.g - 1) > 0.01 else 9)
    if guess:
        return f"G ({g}) misleads here, because {guess}"
    if "holdout_too_small_for_g" in codes:
        return f"G ({g}) says little here, because the holdout is too small for it to exceed 1 with {bits} of capacity"
    if result.reading == "generalizing":
        if report.train and report.train.overlap_rows >= result.correct_points - report.capacity.mec_bits:
            return f"G ({g}) misleads here, because it may exceed 1 only through rows seen in training"
        return f"G is {g}, so the model gets more rows right than its {bits} of capacity could memorize"
    if result.reading == "memorizing":
        return f"G is 1, so the model gets just as many rows right as its {bits} of capacity could memorize"
    return f"G is {g}, so the model gets fewer rows right than its {bits} of capacity could memorize: G needs more data"


def _guess(report: Report, codes: Collection[str]) -> str | None:
    """Why the score may be no more than a guess would earn."""
    if "single_class" in codes:
        return "no model can beat a guess on this holdout"
    if "not_above_chance" in codes:
        # A model that fits its training set here is being fed as it expects.
        advice = "" if "memorized_training_set" in codes else ", so check its column order, classes and scaling"
        majority = percent(report.holdout.majority_share or 0)
        return f"the model is not clearly better than always guessing the commonest label ({majority}){advice}"
    if "no_better_than_mean" in codes:
        return "the model is no closer than always guessing the mean, so check its column order and scaling"
    if "wide_tolerance" in codes:
        return "the tolerance is so wide that always guessing the mean would be right on most rows"
    return None
