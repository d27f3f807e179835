"""Findings from setting the holdout beside the training set and the validation set."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from genscore.contract.measurement import ClassCounts, Count, Measurement, Scoring
from genscore.errors import listed
from genscore.findings import FindingKind
from genscore.report.findings import RaisedFinding, found
from genscore.report.generalization import majority_share, ranks_above_chance
from genscore.report.score_findings import lead_lost_to_groups
from genscore.statistics.estimates import Rate, error, independent_rows
from genscore.statistics.significance import exceeds, is_beyond_chance, mae_noise
from genscore.wording import counted, number, percent
from genscore_schemas.report import Report, Train

# A model has fitted its training set if it makes this share of a guess's mistakes there, or less.
_FITTED = 0.02
# A gap is overfitting from 5 points, or, where a class is rare, from a tenth of a guess's error.
_NOTABLE_GAP = 0.05
_NOTABLE_SHARE_OF_GUESS = 0.1
# For a regressor without a tolerance, from this many times the training set's MAE.
_NOTABLE_RATIO = 1.25
# A column's population stability index, if all its holdout values lie beyond the training set's, is 8.3.
_INDEX_WITHOUT_OVERLAP = 8


class _Gap(NamedTuple):
    """Two sets' figures in words, of which the first is worse beyond chance."""

    title: str
    worse: str
    better: str


def find(report: Report, measurement: Measurement) -> Iterator[RaisedFinding]:
    holdout = measurement.holdout
    if report.train and measurement.train:
        if report.shift:
            yield from _shifted(report, measurement.train, holdout)
        else:
            yield from _memorized_training_set(report, measurement.train)
            yield from _overfit(report, measurement.train, holdout)
        yield from _train_worse_than_holdout(report, measurement.train, holdout)
        yield from _room_to_memorize(report, report.train, measurement.input_width)
        yield from _training_bound(report.train)
    if measurement.validation:
        yield from _validation_better_than_holdout(report, measurement.validation, holdout)


def _memorized_training_set(report: Report, train: Scoring) -> Iterator[RaisedFinding]:
    # No model is above chance on a holdout of one class.
    guessing = report.generalization.above_chance is False and report.holdout.majority_share != 1
    if not guessing or train.classes is None or ranks_above_chance(report) or lead_lost_to_groups(report):
        return
    # Where one class is rare, always saying no is 99% right without having memorized anything.
    error_of_guess = 1 - majority_share(train.classes)
    if error_of_guess > 0 and train.rows - train.correct <= _FITTED * error_of_guess * train.rows:
        yield found(
            FindingKind.memorized_training_set,
            f"The model is right on {percent(1 - error(train))} of its training set, but not clearly better than a "
            "guess on the holdout. It seems to have memorized those rows rather than learned a rule: try a smaller "
            "model or more training data, and check that the training labels belong to their rows.",
        )


def _overfit(report: Report, train: Scoring, holdout: Scoring) -> Iterator[RaisedFinding]:
    gap = _gap(report, worse=holdout, better=train)
    if gap and _is_notable(report, train, holdout):
        yield found(
            FindingKind.overfit,
            f"The {gap.title} is {gap.better} on the training set but {gap.worse} on the holdout. Unless the two come "
            "from different sources, the model has fitted accidents of its training rows. The holdout's figures "
            "still stand; more training data or a smaller model may improve them.",
            cause=f"the model overfits ({gap.better} {gap.title} in training, {gap.worse} on the holdout)",
        )


def _shifted(report: Report, train: Scoring, holdout: Scoring) -> Iterator[RaisedFinding]:
    gap = _gap(report, worse=holdout, better=train)
    if gap and _is_notable(report, train, holdout):
        columns = listed([each.column for each in report.shift or ()], most=3)
        figures = f"{gap.better} {gap.title} in training, {gap.worse} here"
        rest = (
            ", but new base rates alone do not explain the gap or rule out overfitting"
            if _is_of_base_rates(report)
            else ""
        )
        yield found(
            FindingKind.shifted,
            f"The {gap.title} is {gap.better} on the training set but {gap.worse} on the holdout, and the two differ "
            f"in {columns} (see shift){rest}. If the holdout is like the data to come, train on such data.",
            cause=f"the data has shifted in {columns} ({figures}){rest}",
        )


def _is_of_base_rates(report: Report) -> bool:
    """New base rates cannot shift any column further than they shift the label. A counter always differs."""
    overlapping = [each.column for each in report.shift or () if each.psi < _INDEX_WITHOUT_OVERLAP]
    return report.classification is not None and overlapping[:1] == [report.interpretation.label]


def _is_notable(report: Report, train: Scoring, holdout: Scoring) -> bool:
    if _counts_mean_little(report):
        return _absolute_error(report, holdout)[0] >= _NOTABLE_RATIO * _absolute_error(report, train)[0]
    trained = _wrong(report, train)
    if train.classes and holdout.classes:
        rebalanced = _at_base_rates_of(holdout.classes, train.classes)
        trained = Rate(rebalanced.share, rebalanced.rows * trained.rows / train.rows)
    error_of_guess = 1 - (report.holdout.majority_share or 0)
    is_large = error(holdout) - trained.share >= min(_NOTABLE_GAP, _NOTABLE_SHARE_OF_GUESS * error_of_guess)
    return is_large and exceeds(Rate.wrong(holdout), trained, report.confidence)


def _at_base_rates_of(holdout: ClassCounts, train: ClassCounts) -> Rate:
    """The training error, had each class its share of the holdout. More rows of a hard class are no overfitting."""
    rows = sum(each.rows for each in holdout.classes)
    trained = {each.label: each for each in train.classes if each.rows}
    shares = [(each.rows / rows, trained.get(each.label, each)) for each in holdout.classes if each.rows]
    effective_rows = 1 / sum(share**2 / each.rows for share, each in shares)
    return Rate(sum(share * error(each) for share, each in shares), effective_rows)


def _training_bound(train: Train) -> Iterator[RaisedFinding]:
    if train.bound:
        yield found(
            FindingKind.training_bound,
            f"The model is small enough, {counted(train.bound.bits, 'bit')} when compressed, that its training error "
            f"alone bounds its true error at {percent(train.bound.high)}. That assumes independent training rows of "
            "the kind that it will meet: not resampled, augmented, or given features computed from labels.",
        )


def _train_worse_than_holdout(report: Report, train: Scoring, holdout: Scoring) -> Iterator[RaisedFinding]:
    if gap := _gap(report, worse=train, better=holdout):
        yield found(
            FindingKind.train_worse_than_holdout,
            f"The {gap.title} is {gap.worse} on the training set but {gap.better} on the holdout, which is more than "
            "chance explains and makes max_gap easy to pass. Unless the training rows were augmented or rebalanced, "
            "the two files may be swapped, or the holdout may be easier than real data.",
        )


def _room_to_memorize(report: Report, train: Train, input_width: int) -> Iterator[RaisedFinding]:
    bits, parameters = report.capacity.mec_bits, report.capacity.parameters
    # Unless a row has one class, a bit of capacity stands for one row.
    table_bits = train.rows if train.label_bits is None else train.label_bits
    if bits > table_bits:
        yield found(
            FindingKind.capacity_exceeds_training_set,
            f"The capacity, {counted(bits, 'bit')}, exceeds the {number(table_bits)} that a lookup table of the "
            "training labels takes. A low training error therefore proves nothing, and a smaller model may do as well.",
        )
    enough = 2 * train.rows + input_width
    if parameters > enough:
        yield found(
            FindingKind.parameters_exceed_training_set,
            f"The model has {parameters:,} parameters. With {enough:,} (twice the training rows, plus the inputs) a "
            "two-layer ReLU network can fit any labels, so only the holdout shows what it has learned.",
        )


def _validation_better_than_holdout(report: Report, validation: Scoring, holdout: Scoring) -> Iterator[RaisedFinding]:
    if gap := _gap(report, worse=holdout, better=validation):
        yield found(
            FindingKind.validation_better_than_holdout,
            f"The {gap.title} is {gap.better} on the validation set but {gap.worse} on the holdout, which is more "
            "than chance explains. The model was probably tuned to the validation set, or the two come from different "
            "sources. Quote the holdout's figure.",
        )


def _gap(report: Report, worse: Scoring, better: Scoring) -> _Gap | None:
    if not _counts_mean_little(report):
        is_clear = exceeds(_wrong(report, worse), _wrong(report, better), report.confidence)
        return _Gap("error", percent(error(worse), 2), percent(error(better), 2)) if is_clear else None
    (higher, noise), (lower, other_noise) = _absolute_error(report, worse), _absolute_error(report, better)
    is_clear = is_beyond_chance(higher - lower, math.hypot(noise, other_noise), report.confidence)
    return _Gap("MAE", number(higher), number(lower)) if is_clear else None


def _counts_mean_little(report: Report) -> bool:
    """Whether rows count as right within a tolerance that nobody set."""
    return report.regression is not None and report.regression.default_tolerance


def _wrong(report: Report, count: Count) -> Rate:
    return Rate(error(count), _independent_rows(report, count))


def _absolute_error(report: Report, scoring: Scoring) -> tuple[float, float]:
    """The MAE and its standard error. They are NaN, which no test takes for a gap, if a prediction is not finite."""
    residuals = scoring.residuals
    if residuals is None or residuals.mae is None or residuals.rmse is None:
        return math.nan, math.nan
    return residuals.mae, mae_noise(residuals.mae, residuals.rmse, _independent_rows(report, scoring))


def _independent_rows(report: Report, count: Count) -> float:
    """Groups are counted only in the holdout, so another set is taken to have groups of the same size."""
    return count.rows * independent_rows(report.holdout) / report.holdout.rows
