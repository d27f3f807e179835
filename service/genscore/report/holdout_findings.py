"""Findings on the holdout: whether it is as large, fresh and complete as the figures assume."""

from collections.abc import Iterator

from genscore.contract.measurement import Measurement
from genscore.errors import listed, quoted
from genscore.report.findings import Remark, info, warning
from genscore.report.gate import passed_on_repeats
from genscore.statistics.estimates import independent_rows
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.options import Options
from genscore_schemas.report import Report

# Honest data repeats now and then. Below this share, repeats narrow an interval by under 3% of its width.
_NOTABLE_REPEATS = 0.05
_LOWEST_USUAL_CONFIDENCE = 0.8
_ADVICE_ON_ID = "If they are different cases that look alike, name the column that tells them apart with id."
_MANY_CLASSES = 100
"""Of so many, it is ordinary for a holdout to have only some."""


def find(report: Report, measurement: Measurement, options: Options) -> Iterator[Remark]:
    yield from _low_confidence(report)
    yield from _duplicate_rows(report, measurement, options)
    yield from _errors_in_runs(measurement)
    yield from _train_overlap(report, options)
    yield from _holdout_reused(report, options)
    yield from _absent_classes(report, options)
    yield from _too_small_for_g(report)


def _low_confidence(report: Report) -> Iterator[Remark]:
    if report.confidence < _LOWEST_USUAL_CONFIDENCE:
        yield warning(
            "low_confidence",
            f"the confidence is set to only {percent(report.confidence)}",
            f"The confidence is {percent(report.confidence)}, so an interval may miss, or a check pass wrongly, "
            f"{percent(1 - report.confidence)} of the time. For a 5% risk, set confidence to 0.95.",
        )


def _duplicate_rows(report: Report, measurement: Measurement, options: Options) -> Iterator[Remark]:
    rows, points = report.holdout.rows, measurement.distinct_rows.distinct
    if points == rows:
        return
    what = "holdout rows" if options.id is None else f"values of {quoted(options.id)}"
    distinct = f"only {points:,} of the {rows:,} {what} {'is' if points == 1 else 'are'} distinct"
    message = (
        f"{capitalized(distinct)}. The intervals and the gate count every row, which is right only if the repeats "
        "arose by chance. If they are copies, remove them or name their source with group."
    )
    if options.id is None:
        message += f" {_ADVICE_ON_ID}"
    # Groups may already have taken the repeats out of the bounds.
    counted_rows = independent_rows(measurement.holdout)
    doubtful = passed_on_repeats(report.gate, measurement, options) if report.gate and points < counted_rows else []
    if doubtful:
        consequence = f"{', '.join(doubtful)} might not pass on those alone"
        yield warning("duplicate_rows", f"{distinct}, and {consequence}", f"{message} Note that {consequence}.")
    elif points <= (1 - _NOTABLE_REPEATS) * counted_rows:
        yield warning("duplicate_rows", f"{distinct}, so it may look larger than it is", message)
    else:
        yield info("duplicate_rows", message)


def _errors_in_runs(measurement: Measurement) -> Iterator[Remark]:
    runs = measurement.runs
    if runs:
        yield warning(
            "errors_in_runs",
            "wrong rows come in runs, so the rows are not independent and the intervals are too narrow",
            f"A wrong row follows another of its class {counted(runs.neighbours, 'time')}, where chance would give "
            f"about {number(runs.expected)}. Neighbouring rows seem to be related, as overlapping windows or frames "
            "of one recording are, and then the intervals are too narrow. Name their source with group.",
        )


def _train_overlap(report: Report, options: Options) -> Iterator[Remark]:
    if not report.train or not report.train.overlap_rows:
        return
    share = report.train.overlap_rows / report.holdout.rows
    held = "input" if options.id is None else quoted(options.id)
    advice = "Remove them from the holdout."
    if options.id is None:
        advice = f"Remove them from the holdout, unless new data repeats old inputs just as often. {_ADVICE_ON_ID}"
    yield warning(
        "train_overlap",
        f"{percent(share)} of the holdout is also in the training set, which may flatter the model",
        f"The training set holds the {held} of {counted(report.train.overlap_rows, 'holdout row')} ({percent(share)}). "
        f"A model can get those right from memory, so the error may be too low and G too high. {advice}",
    )


def _holdout_reused(report: Report, options: Options) -> Iterator[Remark]:
    uses, planned = report.holdout.uses, options.planned_uses
    if planned is not None and uses > planned:
        yield warning(
            "holdout_reused",
            f"this holdout has now been used {uses:,} times, with only {planned:,} planned",
            f"{uses:,} models, or ways of reading one, have been scored on this holdout, but planned_uses is "
            f"{planned:,}. Each is another chance of a lucky pass, so the stated confidence no longer holds. "
            "Collect a fresh holdout.",
        )


def _absent_classes(report: Report, options: Options) -> Iterator[Remark]:
    if not report.classification:
        return
    present = [each.label for each in report.classification.classes if each.rows]
    absent = [each.label for each in report.classification.classes if not each.rows]
    if len(present) == 1:
        yield warning(
            "single_class",
            "every holdout row has the same label",
            f"Every holdout row has the label {quoted(present[0])}, so a model that always says so would be perfect. "
            "Check that label names the right column, and that the holdout is not the top of a sorted file.",
        )
    elif absent:
        lack = f"the holdout has no rows of {counted(len(absent), 'class', 'classes')} of the model"
        unchecked = ", which min_recall therefore did not check" if options.min_recall is not None else ""
        message = (
            f"{lack.capitalize()}{unchecked}: {listed(absent)}. The report says nothing of how well it finds them."
        )
        if len(report.classification.classes) >= _MANY_CLASSES and not unchecked:
            yield info("missing_classes", message)
        else:
            yield warning("missing_classes", lack + unchecked, message)


def _too_small_for_g(report: Report) -> Iterator[Remark]:
    points, bits = report.generalization.points, report.capacity.mec_bits
    if points <= bits:
        yield info(
            "holdout_too_small_for_g",
            f"With {counted(points, 'distinct holdout row')} against {counted(bits, 'bit')} of capacity, G cannot "
            "exceed 1 even for a perfect model. Judge it by its metrics, which do not depend on capacity.",
        )
