"""The report in two sentences: the result, then how far to trust it and G."""

from collections.abc import Collection, Sequence

from genscore.errors import quoted
from genscore.report import headline
from genscore.report.findings import Remark
from genscore.report.headline import Standing
from genscore.report.score_findings import lead_lost_to_groups, ranks_above_chance
from genscore.wording import capitalized, counted, joined, number, percent
from genscore_schemas.gate import Gate
from genscore_schemas.report import Report

_MOST_CAVEATS = 3


def summarize(report: Report, remarks: Sequence[Remark]) -> str:
    """Lead with the gate's verdict if there is one, and else with overfitting. Every warning is named or counted."""
    codes = {remark.finding.code for remark in remarks}
    caveats = list(dict.fromkeys(remark.caveat for remark in remarks if remark.caveat))
    if report.capacity.basis == "estimated":
        caveats.insert(0, _estimated_capacity(report))
    if len(caveats) > _MOST_CAVEATS:
        caveats[_MOST_CAVEATS:] = [f"the findings hold {counted(len(caveats) - _MOST_CAVEATS, 'more warning')}"]

    overfitting = _overfitting(report) if "overfit" in codes else None
    if report.gate:
        result = _verdict(report, report.gate)
        caveats = [overfitting, *caveats] if overfitting else caveats
    else:
        subject = f"{capitalized(overfitting)}: it" if overfitting else "The model"
        result = f"{subject} {_score(report)}{_expectation(report)}"

    meaning = _meaning_of_g(report, codes)
    if not caveats:
        return f"{result}. {capitalized(meaning)}."
    return f"{result}. Take care: {'; '.join([*caveats, meaning])}."


def _verdict(report: Report, gate: Gate) -> str:
    if gate.verdict == "pass":
        assurance = ", which sets no limit on error"
        if any(check.bound is not None for check in gate.checks):
            approximate = any(check.guarantee == "approximate" for check in gate.checks)
            assurance = f" with {_confidence(report, approximate)}"
        return f"The model passes the gate{assurance}: it {_score(report)}"
    deciding = [check for check in gate.checks if check.verdict == gate.verdict]
    # The one that is furthest from a pass says what it would take.
    first = max(deciding, key=lambda check: check.rows_needed or float("inf"))
    others = f" (and {counted(len(deciding) - 1, 'other check')})" if len(deciding) > 1 else ""
    opening = "The model fails the gate" if gate.verdict == "fail" else "The gate is inconclusive"
    return f"{opening} on {first.name}{others}: {first.reason}"


def _overfitting(report: Report) -> str:
    assert report.train, "only a training set shows it"
    errors = f"{percent(report.train.error)} error in training, {percent(report.holdout.error)} on the holdout"
    return f"the model overfits ({errors})"


def _task_standings(report: Report) -> list[Standing]:
    found = (headline.measured(report, key) for key in headline.task_metrics(report))
    return [each for each in found if each and each.key != "error"]


def _score(report: Report) -> str:
    """What the model did on the holdout, in the metrics that fit its task. It follows "the model"."""
    holdout, regression = report.holdout, report.regression
    rows, accuracy = counted(holdout.rows, "holdout row"), percent(holdout.accuracy)
    right = f"within {number(regression.tolerance, 6)} of the label" if regression else "right"
    standings, rare = _task_standings(report), headline.rare_class(report)
    if not standings:
        return f"is {right} on {accuracy} of {rows}"
    figures = joined([f"{each.metric.title} {each.metric.spell(each.value)}" for each in standings])
    if report.weight is not None:
        figures += f", weighted by {quoted(report.weight)},"
    if rare and standings[0].key == "recall":
        return f"has {figures} for the class {quoted(rare.label)}, which is {rare.rows:,} of {rows}"
    if rare:
        found = f"finds {rare.correct:,} of the {counted(rare.rows, 'row')} of the class {quoted(rare.label)}"
        return f"{found}, and has {figures} on {rows}"
    if regression and not regression.default_tolerance:
        return f"has {figures} on {rows}, and is {right} on {accuracy} of them"
    return f"has {figures} on {rows}"


def _expectation(report: Report) -> str:
    """The range of the first metric that `_score` gives. Empty where the holdout is too small to give one."""
    lead = next(iter(_task_standings(report)), None)
    if lead is None:
        error = headline.error_range(report, report.holdout.error_interval)
        expected, approximate = f"{percent(1 - error.high)} to {percent(1 - error.low)}", False
    elif lead.low is None or lead.high is None or (lead.low, lead.high) == (lead.metric.lowest, lead.metric.highest):
        return f"; the holdout is too small to say what {lead.metric.title} to expect on new data"
    else:
        expected = f"{lead.metric.title} {lead.metric.spell(lead.low)} to {lead.metric.spell(lead.high)}"
        approximate = lead.approximate
    return f"; on new data of the same kind, expect {expected} ({_confidence(report, approximate)})"


def _confidence(report: Report, approximate: bool) -> str:
    return f"{'about ' if approximate else ''}{percent(report.confidence, 6)} confidence"


def _estimated_capacity(report: Report) -> str:
    checks = [check.name for check in report.gate.checks] if report.gate else []
    resting = ["G", *(name for name in checks if name in ("min_g", "max_mec"))]
    return f"the capacity is only an estimate, so {' and '.join(resting)} may be wrong"


def _meaning_of_g(report: Report, codes: Collection[str]) -> str:
    """G counts right rows against bits. That alone shows neither learning nor memorizing, so it claims neither."""
    result, bits = report.generalization, counted(report.capacity.mec_bits, "bit")
    guess = _guess(report, codes)
    if result.g is None:
        return "there is no G, since no capacity was found in the model" + (f", and {guess}" if guess else "")
    # Three digits would show a G just beside 1 as 1.
    g = number(result.g, 3 if abs(result.g - 1) > 0.01 else 9)
    if guess:
        return f"G ({g}) misleads here, because {guess}"
    if "holdout_too_small_for_g" in codes:
        return f"G ({g}) cannot exceed 1 on so few holdout rows"
    majority = report.holdout.majority_share
    hides_a_rare_class = majority is not None and majority > 0.5 and headline.rare_class(report)
    if majority is not None and (report.holdout.accuracy <= majority or hides_a_rare_class):
        return f"G ({g}) says little here, because always guessing the commonest label is {percent(majority)} right"
    seen = report.train.overlap_rows if report.train else 0
    if result.reading == "generalizing" and seen >= result.correct_points - report.capacity.mec_bits:
        return f"G ({g}) misleads here, because it may exceed 1 only through rows seen in training"
    right = "right"
    if report.regression:
        right = f"within {number(report.regression.tolerance)} of the label"
    elif report.classification is None:
        right = "with every answer right"
    meaning = f"G is {g}: {counted(result.correct_points, 'distinct holdout row')} {right}, over {bits} of capacity"
    return f"{meaning}; more holdout rows would raise it" if result.reading == "needs_more_data" else meaning


def _guess(report: Report, codes: Collection[str]) -> str | None:
    """Why the score may be no more than a guess would earn."""
    if "single_class" in codes:
        return "no model can beat a guess on this holdout"
    if "not_above_chance" in codes and lead_lost_to_groups(report):
        return "the holdout has too few groups to show that the model beats a guess"
    if "not_above_chance" in codes:
        # A model that fits its training set here is being fed as it expects.
        advice = "" if "memorized_training_set" in codes else ", so check its column order, classes and scaling"
        if ranks_above_chance(report):
            advice = ", though its scores rank the rows well enough for another threshold to help"
        majority = percent(report.holdout.majority_share or 0)
        return f"the model is not clearly better than always guessing the commonest label ({majority}){advice}"
    if "no_better_than_mean" in codes:
        return "the model is no closer than always guessing the mean, so check its column order and scaling"
    if "wide_tolerance" in codes:
        return "the tolerance is so wide that always guessing the mean would be right on most rows"
    return None
