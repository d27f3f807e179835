"""The report in two sentences: the result, then how far to trust it and G."""

from collections.abc import Collection, Sequence

from genscore.errors import quoted
from genscore.findings import WARNINGS, FindingKind
from genscore.report import headline
from genscore.report.findings import RaisedFinding
from genscore.report.generalization import ranks_above_chance
from genscore.report.headline import MetricResult
from genscore.report.score_findings import lead_lost_to_groups
from genscore.wording import capitalized, counted, joined, number, percent
from genscore_schemas.gate import Gate
from genscore_schemas.report import Report

_MOST_CAVEATS = 3
_AGREEMENT_ALONE = "agreeing with the baseline does not show that either is right, so there is a MEC of {mec} but no G"
_TOLD_AS_A_GUESS = (FindingKind.not_above_chance, FindingKind.no_better_than_mean, FindingKind.wide_tolerance)


def summarize(report: Report, raised: Sequence[RaisedFinding]) -> str:
    """Lead with the gate's verdict if there is one, and else with overfitting. Every warning is named or counted."""
    kinds = {each.kind for each in raised}
    overfitting = next((each.cause for each in raised if each.kind is FindingKind.overfit), None)
    if report.gate:
        result = _verdict(report, report.gate)
    else:
        subject = f"{capitalized(overfitting)}: it" if overfitting else "The model"
        result = f"{subject} {_score(report)}{_expectation(report)}"

    guess, is_brief = None if report.labels_from else _guess(report, kinds), _g_says_little(report, kinds)
    others = (each.cause for each in raised if each.kind not in _TOLD_AS_A_GUESS or not guess)
    causes = [overfitting, guess if is_brief else None, *others]
    caveats = [cause for cause in dict.fromkeys(causes) if cause and cause[1:] not in result]
    if len(caveats) > _MOST_CAVEATS:
        caveats[_MOST_CAVEATS:] = [f"the findings hold {counted(len(caveats) - _MOST_CAVEATS, 'more warning')}"]
    caveats += _weakest_slice(report)
    meaning = _mec_and_g(report) if is_brief else _meaning_of_g(report, guess)
    if report.labels_from:
        meaning = _AGREEMENT_ALONE.format(mec=counted(report.capacity.mec_bits, "bit"))
    if not is_brief and report.train and report.train.g is not None:
        meaning = f"G is {_spelled(report.train.g)} on the training set, and on the holdout {meaning}"
    if not caveats:
        return f"{result}. {capitalized(meaning)}."
    return f"{result}. Take care: {'; '.join([*caveats, meaning])}."


def _weakest_slice(report: Report) -> list[str]:
    if not report.weak_slices:
        return []
    weak, measure = report.weak_slices[0], headline.metric_of(headline.task_of(report).weak_slice_metric)
    return [f"the {measure.title_for(report.labels_from)} is {measure.spell(weak.error)} where {weak.description}"]


def _verdict(report: Report, gate: Gate) -> str:
    if gate.verdict == "pass":
        return _pass(report, gate)
    deciding = [check for check in gate.checks if check.verdict == gate.verdict]
    # The one that is furthest from a pass says what it would take.
    first = max(deciding, key=lambda check: check.rows_needed or float("inf"))
    opening = "The model fails the gate" if gate.verdict == "fail" else "The gate is inconclusive"
    return f"{opening} on {first.name}{_and_others(len(deciding) - 1)}: {first.reason}"


def _pass(report: Report, gate: Gate) -> str:
    bounded = [check for check in gate.checks if check.guarantee]
    if not bounded:
        return f"The model passes the gate, which sets no limit on error: it {_score(report)}"
    confidence = _confidence(report, approximate=any(check.guarantee == "approximate" for check in bounded))
    rows = _holdout_rows(report)
    others = _and_others(len(gate.checks) - 1)
    passed = f"The model passes the gate on {bounded[0].name}{others}{_at_threshold(report)}"
    return f"{passed} with {confidence}: on {rows}, {bounded[0].reason}"


def _holdout_rows(report: Report) -> str:
    return counted(report.holdout.rows, f"holdout {headline.task_of(report).unit}")


def _at_threshold(report: Report) -> str:
    threshold = report.interpretation.chosen_threshold
    return "" if threshold is None else f" at the threshold {number(threshold, 6)}"


def _and_others(checks: int) -> str:
    return f" (and {counted(checks, 'other check')})" if checks else ""


def _task_results(report: Report) -> list[MetricResult]:
    found = (headline.measured(report, key) for key in headline.task_metrics(report))
    return [each for each in found if each and each.key != "error"]


def _score(report: Report) -> str:
    """What the model did on the holdout, in the metrics that fit its task. It follows "the model"."""
    holdout, regression = report.holdout, report.regression
    rows, accuracy = _holdout_rows(report), percent(holdout.accuracy)
    tolerance = headline.tolerance_of(report)
    right = "right" if tolerance is None else f"within {number(tolerance, 6)} of the label"
    results, rare = _task_results(report), headline.rare_class(report)
    if report.labels_from:
        return _agreement(report, results)
    if not results:
        return f"is {right} on {accuracy} of {rows}"
    figures = joined([f"{each.metric.title} {each.metric.spell(each.value)}" for each in results])
    if report.weight is not None:
        figures += f", weighted by {quoted(report.weight)},"
    if rare and results[0].key == "recall":
        return f"has {figures} for the class {quoted(rare.label)}, which is {rare.rows:,} of {rows}"
    if rare:
        found = f"finds {rare.correct:,} of the {counted(rare.rows, 'row')} of the class {quoted(rare.label)}"
        return f"{found}, and has {figures} on {rows}"
    if regression and tolerance is not None and not regression.default_tolerance:
        return f"has {figures} on {rows}, and is {right} on {accuracy} of them"
    return f"has {figures} on {rows}"


def _agreement(report: Report, results: Sequence[MetricResult]) -> str:
    agrees = f"agrees with the baseline on {percent(report.holdout.accuracy)} of {_holdout_rows(report)}"
    if (tolerance := headline.tolerance_of(report)) is not None:
        agrees += f", within {number(tolerance, 6)}"
    figures = [f"{each.metric.title} {each.metric.spell(each.value)}" for each in results if each.key != "disagreement"]
    return f"{agrees}, with {joined(figures)}" if figures else agrees


def _expectation(report: Report) -> str:
    """The range of the first metric that `_score` gives. Empty where the holdout is too small to give one."""
    lead = next(iter(_task_results(report)), None)
    if lead is None:
        error = headline.error_range(report, report.holdout.error_interval)
        is_grouped = report.holdout.effective_rows is not None
        expected, approximate = f"{percent(1 - error.high)} to {percent(1 - error.low)}", is_grouped
    elif lead.low is None or lead.high is None or (lead.low, lead.high) == lead.metric.span(0):
        return f"; the holdout is too small to say what {lead.metric.title} to expect on new data"
    else:
        expected = f"{lead.metric.title} {lead.metric.spell(lead.low)} to {lead.metric.spell(lead.high)}"
        approximate = lead.approximate
    return f"; on new data of the same kind, expect {expected} ({_confidence(report, approximate)})"


def _confidence(report: Report, approximate: bool) -> str:
    return f"{'about ' if approximate else ''}{percent(report.confidence, 6)} confidence"


def _g_says_little(report: Report, kinds: Collection[FindingKind]) -> bool:
    """A gate's reader has come for the verdict, and few masks or sentences are ever wholly right."""
    result = report.generalization
    if result.g is None:
        return False
    is_capped = FindingKind.holdout_too_small_for_g in kinds or not result.correct_points
    return bool(report.gate) or is_capped or headline.task_of(report).several_answers


def _mec_and_g(report: Report) -> str:
    g = _spelled(report.generalization.g or 0)
    if report.train and report.train.g is not None:
        g = f"{_spelled(report.train.g)} on the training set and {g} on the holdout"
    return f"G is {g}, with a MEC of {counted(report.capacity.mec_bits, 'bit')}"


def _spelled(g: float) -> str:
    """Three digits would show a G just beside 1 as 1."""
    return number(g, 3 if abs(g - 1) > 0.01 else 9)


def _meaning_of_g(report: Report, guess: str | None) -> str:
    """G counts right rows against bits. That alone shows neither learning nor memorizing, so it claims neither."""
    result, bits = report.generalization, counted(report.capacity.mec_bits, "bit")
    if result.g is None:
        return "there is no G, since no capacity was found in the model" + (f", and {guess}" if guess else "")
    g = _spelled(result.g)
    if guess:
        return f"G ({g}) misleads here, because {guess}"
    majority = report.holdout.majority_share
    hides_a_rare_class = majority is not None and majority > 0.5 and headline.rare_class(report)
    if majority is not None and (report.holdout.accuracy <= majority or hides_a_rare_class):
        return f"G ({g}) says little here, because always guessing the commonest label is {percent(majority)} right"
    seen = report.train.overlap_rows if report.train else 0
    if result.reading == "generalizing" and seen >= result.correct_points - report.capacity.mec_bits:
        return f"G ({g}) misleads here, because it may exceed 1 only through rows seen in training"
    points = counted(result.correct_points, f"distinct holdout {headline.task_of(report).unit}")
    meaning = f"G is {g}: {points} {_right(report)}, over {bits} of capacity"
    wants_advice = result.reading == "needs_more_data" and not report.train
    return f"{meaning}; more holdout rows would raise it" if wants_advice else meaning


def _right(report: Report) -> str:
    return headline.task_of(report).correct_row.format(tolerance=number(headline.tolerance_of(report)))


def _guess(report: Report, kinds: Collection[FindingKind]) -> str | None:
    """Why the score may be no more than a guess would earn."""
    if FindingKind.single_class in kinds:
        return "no model can beat a guess on this holdout"
    if FindingKind.not_above_chance in kinds and lead_lost_to_groups(report):
        return "the holdout has too few groups to show that the model beats a guess"
    if FindingKind.not_above_chance in kinds and report.classification:
        # A model that fits its training set here is being fed as it expects.
        is_fed_rightly = FindingKind.memorized_training_set in kinds
        advice = "" if is_fed_rightly else ", so check its column order, classes and scaling"
        if ranks_above_chance(report):
            advice = ", though its scores rank the rows well enough for another threshold to help"
        return f"{WARNINGS[FindingKind.not_above_chance].cause} ({percent(report.holdout.majority_share)}){advice}"
    if FindingKind.no_better_than_mean in kinds:
        warning = WARNINGS[FindingKind.no_better_than_mean]
        return f"{warning.cause}, so {warning.remedy}"
    return WARNINGS[FindingKind.wide_tolerance].cause if FindingKind.wide_tolerance in kinds else None
