"""Findings on the holdout: whether it is as large, fresh and complete as the figures assume."""

from collections.abc import Iterator

from genscore.contract.measurement import Measurement
from genscore.errors import listed, quoted
from genscore.report.findings import Remark, info, warning
from genscore.report.gate import passed_on_repeats
from genscore.statistics.estimates import independent_rows
from genscore.wording import counted, percent
from genscore_schemas.options import Options
from genscore_schemas.report import Report

# Honest data repeats now and then. Below this share, repeats narrow an interval by under 3% of its width.
_NOTABLE_REPEATS = 0.05
_LOWEST_USUAL_CONFIDENCE = 0.8


def find(report: Report, measurement: Measurement, options: Options) -> Iterator[Remark]:
    yield from _low_confidence(report)
    yield from _duplicate_rows(report, measurement, options)
    yield from _train_overlap(report)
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
    rows, points = report.holdout.rows, report.generalization.points
    if points == rows:
        return
    distinct = f"only {points:,} of the {rows:,} holdout rows {'is' if points == 1 else 'are'} distinct"
    message = (
        f"{distinct.capitalize()}. G counts each once, but the intervals and the gate count every row, which is right "
        "only if the repeats arose by chance. If they are copies, remove them or name their source with group."
    )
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


def _train_overlap(report: Report) -> Iterator[Remark]:
    if not report.train or not report.train.overlap_rows:
        return
    share = report.train.overlap_rows / report.holdout.rows
    yield warning(
        "train_overlap",
        f"{percent(share)} of the holdout is also in the training set, which may flatter the model",
        f"The training set holds the input of {counted(report.train.overlap_rows, 'holdout row')} ({percent(share)}). "
        "A model can get those right from memory, so the error may be too low and G too high. "
        "Remove them from the holdout, unless new data repeats old inputs just as often.",
    )


def _holdout_reused(report: Report, options: Options) -> Iterator[Remark]:
    uses, planned = report.holdout.uses, options.planned_uses
    if planned is not None and uses > planned:
        yield warning(
            "holdout_reused",
            f"this holdout has now judged {uses:,} models, with only {planned:,} planned",
            f"{uses:,} models have been scored on this holdout, but planned_uses is {planned:,}. Each further model "
            "is another chance of a lucky pass, so the stated confidence no longer holds. Collect a fresh holdout.",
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
        yield warning(
            "missing_classes",
            lack + unchecked,
            f"{lack.capitalize()}{unchecked}: {listed(absent)}. The report says nothing of how well it finds them.",
        )


def _too_small_for_g(report: Report) -> Iterator[Remark]:
    points, bits = report.generalization.points, report.capacity.mec_bits
    if points <= bits:
        yield info(
            "holdout_too_small_for_g",
            f"With {counted(points, 'distinct row')} against {counted(bits, 'bit')} of capacity, G cannot exceed 1 "
            "even for a perfect model. Judge it by the error and its interval, which do not depend on capacity.",
        )
