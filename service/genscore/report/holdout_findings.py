"""Findings on the holdout: whether it is as large, fresh and complete as the figures assume."""

from collections.abc import Iterator, Sequence

from genscore.contract.measurement import Measurement
from genscore.errors import listed, quoted
from genscore.findings import NO_CHECKS, Checks, FindingKind
from genscore.report.findings import RaisedFinding, found, harmless
from genscore.statistics.estimates import independent_rows
from genscore.tasks import TASKS
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.options import Options
from genscore_schemas.report import Report

# Honest data repeats now and then. Below this share, repeats narrow an interval by under 3% of its width.
_NOTABLE_REPEATS = 0.05
_NOTABLE_OVERLAP = 0.01
_LOWEST_USUAL_CONFIDENCE = 0.8
_ADVICE_ON_ID = "If they are different cases that look alike, name the column that tells them apart with id."
_MANY_CLASSES = 100
"""Of so many, it is ordinary for a holdout to have only some."""


def find(
    report: Report, measurement: Measurement, options: Options, need_copies: Sequence[str]
) -> Iterator[RaisedFinding]:
    """`need_copies` has the checks that pass only because repeated rows count."""
    yield from _low_confidence(report)
    yield from _duplicate_rows(measurement, options, need_copies)
    yield from _errors_in_runs(measurement)
    yield from _train_overlap(measurement, options)
    if report.labels_from:
        return
    yield from _holdout_reused(report, options)
    yield from _absent_classes(report, options)
    yield from _too_small_for_g(report)


def _low_confidence(report: Report) -> Iterator[RaisedFinding]:
    if report.confidence < _LOWEST_USUAL_CONFIDENCE:
        yield found(
            FindingKind.low_confidence,
            f"The confidence is {percent(report.confidence)}, so an interval may miss, or a check pass wrongly, "
            f"{percent(1 - report.confidence)} of the time. For a 5% risk, set confidence to 0.95.",
            cause=f"the confidence is set to only {percent(report.confidence)}",
        )


def _duplicate_rows(measurement: Measurement, options: Options, need_copies: Sequence[str]) -> Iterator[RaisedFinding]:
    rows, points = measurement.holdout.rows, measurement.distinct_rows.distinct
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
    if need_copies:
        consequence = f"{', '.join(need_copies)} would not pass on those alone"
        yield found(FindingKind.duplicate_rows, f"{message} Note that {consequence}.", f"{distinct}, and {consequence}")
    elif points <= (1 - _NOTABLE_REPEATS) * independent_rows(measurement.holdout):  # groups may have taken them out
        yield found(FindingKind.duplicate_rows, message, f"{distinct}, so it may look larger than it is")
    else:
        yield harmless(FindingKind.duplicate_rows, message)


def _errors_in_runs(measurement: Measurement) -> Iterator[RaisedFinding]:
    runs = measurement.runs
    if runs:
        yield found(
            FindingKind.errors_in_runs,
            f"One error follows another {counted(runs.neighbours, 'time')}, where chance would give about "
            f"{number(runs.expected)}. Neighbouring rows seem to be related, as the hours of a day or the frames of a "
            "recording are, and then the intervals are too narrow. Name what they share with group.",
        )


def _train_overlap(measurement: Measurement, options: Options) -> Iterator[RaisedFinding]:
    holdout, rows = measurement.holdout, measurement.overlap_rows
    if not rows:
        return
    share = rows / holdout.rows
    extent, largest_share = f"{percent(share)} of the holdout", share
    if holdout.classes and share < _NOTABLE_OVERLAP:  # all of a rare class can leak, and hardly show in the whole
        pairs = zip(measurement.overlap_by_class, holdout.classes.classes, strict=False)
        largest_share, label = max((leaked / each.rows, each.label) for leaked, each in pairs if leaked)
        if largest_share >= _NOTABLE_OVERLAP:
            extent = f"{percent(largest_share)} of the holdout's class {quoted(label)}"
    is_allowed = options.max_overlap is not None and share <= options.max_overlap
    held = "input" if options.id is None else quoted(options.id)
    advice = "Remove them from the holdout."
    if options.id is None:
        advice = f"Remove them from the holdout, unless new data repeats old inputs just as often. {_ADVICE_ON_ID}"
    yield found(
        FindingKind.train_overlap,
        f"The training set holds the {held} of {counted(rows, 'holdout row')} ({extent}). "
        f"A model can get those right from memory, so the error may be too low and G too high. {advice}",
        cause=f"{extent} is also in the training set, which may flatter the model",
        stops=Checks.BOUNDED if largest_share >= _NOTABLE_OVERLAP and not is_allowed else NO_CHECKS,
    )


def _holdout_reused(report: Report, options: Options) -> Iterator[RaisedFinding]:
    uses, planned = report.holdout.uses, options.planned_uses
    if planned is not None and uses > planned:
        yield found(
            FindingKind.holdout_reused,
            f"{uses:,} models, or ways of reading one, have been scored on this holdout, but planned_uses is "
            f"{planned:,}. Each is another chance of a lucky pass, so the stated confidence no longer holds. "
            "Collect a fresh holdout.",
            cause=f"this holdout has now been used {uses:,} times, with only {planned:,} planned",
        )


def _absent_classes(report: Report, options: Options) -> Iterator[RaisedFinding]:
    if not report.classification:
        return
    present = [each.label for each in report.classification.classes if each.rows]
    absent = [each.label for each in report.classification.classes if not each.rows]
    if len(present) == 1:
        yield found(
            FindingKind.single_class,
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
            yield harmless(FindingKind.missing_classes, message)
        else:
            yield found(FindingKind.missing_classes, message, cause=lack + unchecked)


def _too_small_for_g(report: Report) -> Iterator[RaisedFinding]:
    points, bits = report.generalization.points, report.capacity.mec_bits
    if points <= bits:
        distinct = counted(points, f"distinct holdout {TASKS[report.task].unit}")
        yield found(
            FindingKind.holdout_too_small_for_g,
            f"With {distinct} against {counted(bits, 'bit')} of capacity, G cannot "
            "exceed 1 even for a perfect model. Judge it by its metrics, which do not depend on capacity.",
        )
