"""Findings on the baseline: whether beating it, or agreeing with it, proves anything."""

from collections.abc import Iterable, Iterator
from typing import Any

from genscore.contract.history import History, Use
from genscore.contract.measurement import BaselineCount, Count, Measurement
from genscore.findings import Checks, FindingKind
from genscore.report.findings import RaisedFinding, found
from genscore.report.generalization import above_chance, auc_noise, ranks_above_chance
from genscore.statistics.estimates import Rate, error, independent_rows
from genscore.statistics.significance import exceeds, is_beyond_chance, mae_noise, mcnemar
from genscore.wording import capitalized, joined, number, percent
from genscore_schemas.options import BASELINE_OPTIONS, OPTIONS, Options, in_scope
from genscore_schemas.report import Report

_LEAST_SCORE_CORRELATION = 0.95
_CONFIDENCE_IN_HISTORY = 0.95


def find(report: Report, measurement: Measurement, options: Options, history: History) -> Iterator[RaisedFinding]:
    baseline = measurement.baseline
    if baseline:
        yield from _did_better(report, baseline, options, history)
        yield from shares_options(baseline, options, history)
        yield from list(same_file(report, baseline)) or _doubtful_baseline(report, baseline, measurement)
        yield from scores_differ(report, measurement, {"disagreement"})
        yield from _p_value_ignores_groups(baseline, measurement.holdout, report.confidence)


def _did_better(report: Report, baseline: BaselineCount, options: Options, history: History) -> Iterator[RaisedFinding]:
    if options.baseline_options is not None:  # the request has said how production feeds it, and that stands
        return
    for use in sorted(history.baseline, key=lambda use: -use.correct):
        differing = _differing(use, options, (*in_scope("feeding"), "ignore"))
        if not use.same_rows or not differing or _read_alike(use, baseline, options):
            continue
        if figures := _then_and_now(use, report, baseline, options):
            then, now = figures
            cause = f"the baseline had {then} on these rows with other values of {joined(differing)}, and has {now} now"
            message = f"{capitalized(cause)}. Fed like this, it is too easy to beat. Send its own baseline_options."
            yield found(FindingKind.baseline_did_better, message, cause)
            return


def _then_and_now(use: Use, report: Report, baseline: BaselineCount, options: Options) -> tuple[str, str] | None:
    """The baseline's two figures, if the earlier is clearly better. On a rare class, counts of right rows hide that."""
    now = baseline.scoring
    auc, mae, rmse = (None if options.weight else _baselines(report, name) for name in ("roc_auc", "mae", "rmse"))
    if use.roc_auc is not None and auc is not None:
        is_better = is_beyond_chance(use.roc_auc - auc, auc_noise(report), _CONFIDENCE_IN_HISTORY)
        return (f"a ROC AUC of {number(use.roc_auc)}", number(auc)) if is_better else None
    if use.mae is not None and mae is not None and rmse is not None:
        is_better = is_beyond_chance(mae - use.mae, mae_noise(mae, rmse, now.rows), _CONFIDENCE_IN_HISTORY)
        return (f"an MAE of {number(use.mae)}", number(mae)) if is_better else None
    wrong_then = Rate(1 - use.correct / use.rows, use.rows)
    is_better = exceeds(Rate(error(now), now.rows), wrong_then, _CONFIDENCE_IN_HISTORY)
    if is_better and use.options.get("tolerance") == options.tolerance:
        return f"{use.correct:,} right", f"{now.correct:,}"
    return None


def shares_options(baseline: BaselineCount, options: Options, history: History) -> Iterator[RaisedFinding]:
    if not baseline.inherited or any(_read_alike(use, baseline, options) for use in history.baseline):
        return
    names = joined(baseline.inherited)
    harm = (
        "its answers are not production's"
        if options.labels_from
        else "it looks worse than it is and is too easy to beat"
    )
    yield found(
        FindingKind.baseline_shares_options,
        f"The baseline was given the model's {names}. If it was built for others, {harm}. "
        "Send its own as baseline_options, even if they are the same.",
        cause=f"the baseline was given the model's {names}, which may not be its own",
        stops=Checks.BASELINE_PREDICTIONS if baseline.inherited == ["threshold"] else Checks.BASELINE,
    )


def _read_alike(use: Use, baseline: BaselineCount, options: Options) -> bool:
    """Whether that earlier evaluation fed and read the baseline as this one does."""
    if use.reading and baseline.reading:
        return use.reading == baseline.reading
    return not _differing(use, options, [name for name in BASELINE_OPTIONS if OPTIONS[name].scope != "runtime"])


def _differing(use: Use, options: Options, names: Iterable[str]) -> list[str]:
    given: dict[str, Any] = options.model_dump(mode="json")
    return [name for name in names if use.options.get(name, Options.model_fields[name].default) != given[name]]


def same_file(report: Report, baseline: BaselineCount) -> Iterator[RaisedFinding]:
    # The same file with options of its own, such as another threshold or other columns, is a real comparison.
    auc, change = report.metrics.get("roc_auc"), report.metrics.get("score_change")
    scores_differently = (auc and auc.baseline and auc.baseline.change) or (change and change.value)
    if baseline.digest == report.model.digest and not baseline.changed and not scores_differently:
        yield found(
            FindingKind.baseline_is_model,
            "The baseline is the same file as the model, so comparing them shows nothing. "
            "Send the model that is in production as baseline.",
        )


def _doubtful_baseline(report: Report, baseline: BaselineCount, measurement: Measurement) -> Iterator[RaisedFinding]:
    if fault := _no_better_than_a_guess(report, baseline, measurement):
        advice = "It may expect other columns, classes or scaling than the model: give those as baseline_options."
        if baseline.column is not None:
            advice = "Check that its columns hold its own answers, in the order of the rows."
        message = f"The baseline {fault}, so beating it proves little. {advice}"
        yield found(FindingKind.baseline_not_above_chance, message)


def _no_better_than_a_guess(report: Report, baseline: BaselineCount, measurement: Measurement) -> str | None:
    """What shows that of the baseline, unless the model is no better: then the holdout may be at fault."""
    scoring, holdout = baseline.scoring, measurement.holdout
    if scoring.classes:
        if not report.generalization.above_chance and not ranks_above_chance(report):
            return None
        if (auc := _baselines(report, "roc_auc")) is not None:
            is_above = is_beyond_chance(auc - 0.5, auc_noise(report), report.confidence)
            return None if is_above else f"has a ROC AUC of {number(auc)}, which is not clearly better than a guess"
        score = Count(rows=scoring.rows, correct=scoring.correct, effective_rows=holdout.effective_rows)
        if not report.generalization.above_chance or above_chance(score, scoring.classes, report.confidence):
            return None
        right = percent(score.correct / score.rows)
        return f"is right on {right} of the holdout, which is not clearly better than a guess"
    r2, models_r2 = (each.residuals.r2 if each.residuals else None for each in (scoring, holdout))
    is_a_guess = r2 is not None and models_r2 is not None and r2 <= 0 < models_r2
    return "is no closer than always guessing the mean" if is_a_guess else None


def _baselines(report: Report, metric: str) -> float | None:
    value = report.metrics.get(metric)
    return value.baseline.value if value and value.baseline else None


def bounded_metrics(report: Report) -> set[str | None]:
    """Those that the gate limits by a bound."""
    return {check.metric for check in (report.gate.checks if report.gate else []) if check.guarantee}


def scores_differ(report: Report, measurement: Measurement, of_disagreement: set[str]) -> Iterator[RaisedFinding]:
    """`of_disagreement` has the metrics that count the rows on which the two models differ."""
    correlation = measurement.sums.score_correlation
    limited = bounded_metrics(report)
    rests_on_disagreement = limited and limited <= of_disagreement
    if rests_on_disagreement and correlation is not None and correlation < _LEAST_SCORE_CORRELATION:
        yield found(
            FindingKind.scores_differ,
            f"The model's scores order the rows differently from the baseline's: Spearman's correlation is "
            f"{number(correlation)}. Their predictions can agree all the same, as they do where a class is rare, but "
            "they would not at another threshold. If this is an export, it does not compute what the original does.",
        )


def _p_value_ignores_groups(baseline: BaselineCount, holdout: Count, confidence: float) -> Iterator[RaisedFinding]:
    p_value = mcnemar(baseline.only_model_wrong, baseline.only_baseline_wrong)
    if independent_rows(holdout) < holdout.rows and p_value < 1 - confidence:
        yield found(
            FindingKind.p_value_ignores_groups,
            "McNemar's test takes the rows to be independent, so with groups the baseline's p_value is too small. "
            "The gate's checks do allow for them.",
        )
