"""G, and the two measures that tell when it flatters a model."""

import math
from collections.abc import Iterable

from genscore.contract.measurement import ClassCount, ClassCounts, Count, Points, Scoring
from genscore.statistics.estimates import LOW, Rate, error, independent_rows
from genscore.statistics.intervals import interval
from genscore.statistics.significance import agreement_greater, fisher_greater, is_beyond_chance
from genscore_schemas.options import Method
from genscore_schemas.report import Generalization, Reading, Report


def generalization(holdout: Scoring, points: Points, mec_bits: int, confidence: float) -> Generalization:
    """Correct points per bit of capacity. A model without capacity has no G."""
    g, g_information = g_measures(holdout, points, mec_bits)
    low = high = None
    if mec_bits > 0:
        accuracy = interval(Rate.right(distinct_count(points)), confidence, "hoeffding")
        ceiling = points.distinct / mec_bits
        low, high = accuracy.low * ceiling, accuracy.high * ceiling
    return Generalization(
        g=g,
        low=low,
        high=high,
        reading=_reading(points.correct, mec_bits),
        points=points.distinct,
        correct_points=points.correct,
        above_chance=above_chance(holdout, holdout.classes, confidence) if holdout.classes else None,
        g_information=g_information,
    )


def g_measures(scoring: Scoring, points: Points, mec_bits: int) -> tuple[float | None, float | None]:
    """G, and the bits of the labels that are explained per bit of capacity."""
    if mec_bits == 0:
        return None, None
    explained = _explained_bits(scoring, scoring.classes) * (points.distinct / mec_bits) if scoring.classes else None
    return points.correct / mec_bits, explained


def distinct_count(points: Points) -> Count:
    """The holdout as it would be with each repeated row counted once."""
    return Count(rows=points.distinct, correct=points.correct, effective_rows=points.effective)


def majority_share(counts: ClassCounts) -> float:
    """The accuracy of always guessing the commonest label."""
    rows = [each.rows for each in counts.classes]
    return max(rows) / sum(rows)


def above_chance(score: Count, counts: ClassCounts, confidence: float) -> bool:
    """Whether the accuracy clearly beats a guess, or else the predictions clearly follow the labels.

    The second test is for rare classes, where a useful model can be less accurate than always saying no.
    """
    method: Method = "exact" if score.effective_rows is None else "hoeffding"
    if Rate.right(score).bound(LOW, 1 - confidence, method) > majority_share(counts):
        return True
    present = [each for each in counts.classes if each.rows]
    if len(present) <= 2:  # the tests of the two classes are one and the same
        return any(_p_value_of_class(each, score) < 1 - confidence for each in present)
    # A net that has memorized random labels sends each cluster of rows to some class, now and then the right one.
    # So one class is not enough: the right rows must also be more than chance gives in all.
    labelled, predicted = [each.rows for each in counts.classes], [each.predicted for each in counts.classes]
    in_all = agreement_greater(score.correct, labelled, predicted) < 1 - confidence
    return in_all and any(_p_value_of_class(each, score) < (1 - confidence) / len(present) for each in present)


def ranks_above_chance(report: Report) -> bool:
    """Whether the scores clearly put the right class higher, whatever predictions are made of them."""
    auc = report.metrics.get("roc_auc")
    return auc is not None and is_beyond_chance(auc.value - 0.5, auc_noise(report), report.confidence)


def auc_noise(report: Report) -> float:
    """The standard deviation of the ROC AUC of scores that know nothing, after Mann and Whitney."""
    assert report.classification, "only a classifier has a ROC AUC"
    rows, known = independent_rows(report.holdout), len(report.interpretation.classes or ())
    shares = [each.rows / report.holdout.rows for each in report.classification.classes[: known or None] if each.rows]
    variance = sum((rows + 1) / (12 * rows**2 * share * (1 - share)) for share in shares)
    # It is a mean over the classes. Two classes' AUCs are one and the same, and more classes' are less alike.
    return math.sqrt(2 * variance) / len(shares)


def _p_value_of_class(count: ClassCount, score: Count) -> float:
    """Fisher's test of one class against the rest. Grouped rows count only for as many as they are worth."""
    worth = min(independent_rows(count) / count.rows, independent_rows(score) / score.rows)
    false_alarms = count.predicted - count.correct
    # Rounding goes against the model.
    hits, rejections = (math.floor(worth * rows) for rows in (count.correct, score.rows - count.rows - false_alarms))
    misses, false_alarms = (math.ceil(worth * rows) for rows in (count.rows - count.correct, false_alarms))
    return fisher_greater(hits, hits + misses, hits + false_alarms, hits + misses + false_alarms + rejections)


def label_entropy(counts: ClassCounts) -> float:
    """Bits per row."""
    total = sum(each.rows for each in counts.classes)
    return _entropy(each.rows / total for each in counts.classes)


def _explained_bits(holdout: Count, counts: ClassCounts) -> float:
    """By Fano's inequality, the predictions carry at least this many bits of each label."""
    if holdout.correct / holdout.rows <= majority_share(counts):
        return 0.0
    wrong = error(holdout)
    classes = sum(1 for each in counts.classes if each.rows or each.predicted)
    return max(0.0, label_entropy(counts) - _entropy((wrong, 1 - wrong)) - wrong * math.log2(classes - 1))


def _entropy(shares: Iterable[float]) -> float:
    return math.fsum(share * math.log2(1 / share) for share in shares if share > 0)


def _reading(correct_points: int, mec_bits: int) -> Reading:
    if mec_bits == 0:
        return "unknown"
    if correct_points == mec_bits:
        return "memorizing"
    return "generalizing" if correct_points > mec_bits else "needs_more_data"
