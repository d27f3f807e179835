"""Findings on the baseline: whether beating it proves anything."""

from collections.abc import Iterable, Iterator
from typing import Any

from genscore.contract.history import History, Use
from genscore.contract.measurement import BaselineCount, Count, Measurement, Scoring
from genscore.report.findings import Remark, warning
from genscore.report.generalization import above_chance
from genscore.statistics.comparisons import exceeds, mcnemar
from genscore.statistics.estimates import Rate, independent_rows
from genscore.wording import joined, percent
from genscore_schemas.options import BASELINE_OPTIONS, FEEDING_OPTIONS, Options
from genscore_schemas.report import Report


def find(report: Report, measurement: Measurement, options: Options, history: History) -> Iterator[Remark]:
    baseline = measurement.baseline
    if baseline:
        yield from _shares_options(baseline, options, history)
        yield from _doubtful_baseline(report, baseline, measurement)
        yield from _p_value_ignores_groups(baseline, measurement.holdout, report.confidence)


def known_to_do_better(measurement: Measurement, options: Options, history: History) -> str | None:
    """A clause that says so, if the baseline has done clearly better on this holdout when it was fed otherwise.

    With `baseline_options`, the request has said how production feeds it, and that stands.
    """
    baseline = measurement.baseline
    if baseline is None or options.baseline_options is not None:
        return None
    now = baseline.scoring
    for use in sorted(history.baseline, key=lambda use: -use.correct):
        comparable = use.same_rows and use.options.get("tolerance") == options.tolerance
        differing = _differing(use, options, (*FEEDING_OPTIONS, "ignore"))
        if not comparable or not differing or _read_alike(use, baseline, options):
            continue
        if exceeds(Rate(1 - now.correct / now.rows, now.rows), Rate(1 - use.correct / use.rows, use.rows), 0.95):
            return (
                f"the baseline got {use.correct:,} of these rows right with other values of {joined(differing)}, "
                f"and gets {now.correct:,} now"
            )
    return None


def _shares_options(baseline: BaselineCount, options: Options, history: History) -> Iterator[Remark]:
    if not baseline.inherited or any(_read_alike(use, baseline, options) for use in history.baseline):
        return
    names = joined(baseline.inherited)
    yield warning(
        "baseline_shares_options",
        f"the baseline was given the model's {names}, which may not be its own",
        f"The baseline was given the model's {names}. If it was built for others, it looks worse than it is and is "
        "too easy to beat. Send its own as baseline_options, even if they are the same.",
    )


def _read_alike(use: Use, baseline: BaselineCount, options: Options) -> bool:
    """Whether that earlier evaluation fed and read the baseline as this one does."""
    if use.reading and baseline.reading:
        return use.reading == baseline.reading
    return not _differing(use, options, [name for name in BASELINE_OPTIONS if name != "batch_size"])


def _differing(use: Use, options: Options, names: Iterable[str]) -> list[str]:
    given: dict[str, Any] = options.model_dump(mode="json")
    return [name for name in names if use.options.get(name, Options.model_fields[name].default) != given[name]]


def _doubtful_baseline(report: Report, baseline: BaselineCount, measurement: Measurement) -> Iterator[Remark]:
    scoring = baseline.scoring
    score = Count(rows=scoring.rows, correct=scoring.correct, effective_rows=measurement.holdout.effective_rows)
    # The same file with options of its own, such as another threshold, is a real comparison.
    if baseline.digest == report.model.digest and not baseline.changed:
        yield warning(
            "baseline_is_model",
            "the baseline is the same file as the model",
            "The baseline is the same file as the model, so comparing them shows nothing. "
            "Send the model that is in production as baseline.",
        )
    elif _only_the_model_beats_a_guess(report, scoring, score):
        cause = "It may expect other columns, classes or scaling than the model: give those as baseline_options."
        if baseline.column is not None:
            cause = "Check that baseline_column names its predictions, in the order of the rows."
        right = percent(score.correct / score.rows)
        fact = f"is right on {right} of the holdout, which is not clearly better than a guess"
        if scoring.residuals:
            fact = "is no closer than always guessing the mean"
        yield warning(
            "baseline_not_above_chance",
            "the baseline is no better than a guess, so beating it proves little",
            f"The baseline {fact}, so beating it proves little. {cause}",
        )


def _only_the_model_beats_a_guess(report: Report, baseline: Scoring, score: Count) -> bool:
    if baseline.classes:
        return bool(report.generalization.above_chance) and not above_chance(score, baseline.classes, report.confidence)
    residuals, model_r2 = baseline.residuals, report.regression.r2 if report.regression else None
    if residuals is None or residuals.squared_error is None or residuals.label_spread is None or model_r2 is None:
        return False
    return model_r2 > 0 and residuals.squared_error >= residuals.label_spread


def _p_value_ignores_groups(baseline: BaselineCount, holdout: Count, confidence: float) -> Iterator[Remark]:
    p_value = mcnemar(baseline.only_model_wrong, baseline.only_baseline_wrong)
    if independent_rows(holdout) < holdout.rows and p_value < 1 - confidence:
        yield warning(
            "p_value_ignores_groups",
            "the difference from the baseline is less certain than its p-value says",
            "McNemar's test takes the rows to be independent, so with groups the baseline's p_value is too small. "
            "The gate's checks do allow for them.",
        )
