"""Findings from setting the holdout beside the training set and the validation set."""

from collections.abc import Iterator

from genscore.contract.measurement import Count, Measurement, Scoring
from genscore.report.findings import Remark, info, warning
from genscore.report.generalization import majority_share
from genscore.report.score_findings import lead_lost_to_groups, ranks_above_chance
from genscore.statistics.comparisons import exceeds
from genscore.statistics.estimates import Rate, error, independent_rows
from genscore.wording import counted, number, percent
from genscore_schemas.report import Report, Train

# A model has fitted its training set if it makes this share of a guess's mistakes there, or less.
_FITTED = 0.02
# A gap is overfitting from 5 points, or, where a class is rare, from a tenth of a guess's error.
_NOTABLE_GAP = 0.05
_NOTABLE_SHARE_OF_GUESS = 0.1


def find(report: Report, measurement: Measurement) -> Iterator[Remark]:
    holdout = measurement.holdout
    if report.train and measurement.train:
        yield from _memorized_training_set(report, measurement.train)
        yield from _overfit(report, measurement.train, holdout)
        yield from _train_worse_than_holdout(measurement.train, holdout, report.confidence)
        yield from _room_to_memorize(report, report.train, measurement.input_width)
        yield from _training_bound(report.train)
    if measurement.validation:
        yield from _validation_better_than_holdout(measurement.validation, holdout, report.confidence)


def _memorized_training_set(report: Report, train: Scoring) -> Iterator[Remark]:
    # No model is above chance on a holdout of one class.
    guessing = report.generalization.above_chance is False and report.holdout.majority_share != 1
    if not guessing or train.classes is None or ranks_above_chance(report) or lead_lost_to_groups(report):
        return
    # Where one class is rare, always saying no is 99% right without having memorized anything.
    error_of_guess = 1 - majority_share(train.classes)
    if error_of_guess > 0 and train.rows - train.correct <= _FITTED * error_of_guess * train.rows:
        yield warning(
            "memorized_training_set",
            "the model seems to have memorized its training set",
            f"The model is right on {percent(1 - error(train))} of its training set, but not clearly better than a "
            "guess on the holdout. It seems to have memorized those rows rather than learned a rule: try a smaller "
            "model or more training data, and check that the training labels belong to their rows.",
        )


def _overfit(report: Report, train: Count, holdout: Count) -> Iterator[Remark]:
    error_of_guess = 1 - (report.holdout.majority_share or 0)
    notable = error(holdout) - error(train) >= min(_NOTABLE_GAP, _NOTABLE_SHARE_OF_GUESS * error_of_guess)
    if notable and exceeds(Rate.wrong(holdout), _grouped_like(train, holdout), report.confidence):
        yield info(
            "overfit",
            f"The error is {percent(error(train), 2)} on the training set but {percent(error(holdout), 2)} on the "
            "holdout. Unless the two come from different sources, the model has fitted accidents of its training "
            "rows. The holdout's figures still stand; more training data or a smaller model may improve them.",
        )


def _training_bound(train: Train) -> Iterator[Remark]:
    if train.bound:
        yield info(
            "training_bound",
            f"The model is small enough, {counted(train.bound.bits, 'bit')} when compressed, that its training error "
            f"alone bounds its true error at {percent(train.bound.high)}. That assumes independent training rows of "
            "the kind that it will meet: not resampled, augmented, or given features computed from labels.",
        )


def _train_worse_than_holdout(train: Count, holdout: Count, confidence: float) -> Iterator[Remark]:
    if exceeds(_grouped_like(train, holdout), Rate.wrong(holdout), confidence):
        yield warning(
            "train_worse_than_holdout",
            "the model does worse on its training set than on the holdout",
            f"The error is {percent(error(train))} on the training set but {percent(error(holdout))} on the holdout, "
            "which is more than chance explains and makes max_gap easy to pass. Unless the training rows were "
            "augmented or rebalanced, the two files may be swapped, or the holdout may be easier than real data.",
        )


def _room_to_memorize(report: Report, train: Train, input_width: int) -> Iterator[Remark]:
    bits, parameters = report.capacity.mec_bits, report.capacity.parameters
    # Unless a row has one class, a bit of capacity stands for one row.
    table_bits = train.rows if train.label_bits is None else train.label_bits
    if bits > table_bits:
        yield info(
            "capacity_exceeds_training_set",
            f"The capacity, {counted(bits, 'bit')}, exceeds the {number(table_bits)} that a lookup table of the "
            "training labels takes. A low training error therefore proves nothing, and a smaller model may do as well.",
        )
    enough = 2 * train.rows + input_width
    if parameters > enough:
        yield info(
            "parameters_exceed_training_set",
            f"The model has {parameters:,} parameters. With {enough:,} (twice the training rows, plus the inputs) a "
            "two-layer ReLU network can fit any labels, so only the holdout shows what it has learned.",
        )


def _validation_better_than_holdout(validation: Count, holdout: Count, confidence: float) -> Iterator[Remark]:
    if exceeds(Rate.wrong(holdout), _grouped_like(validation, holdout), confidence):
        yield warning(
            "validation_better_than_holdout",
            "the validation set makes the model look better than it is",
            f"The error is {percent(error(validation))} on the validation set but {percent(error(holdout))} on the "
            "holdout, which is more than chance explains. The model was probably tuned to the validation set, or the "
            "two come from different sources. Quote the holdout's figure.",
        )


def _grouped_like(other: Count, holdout: Count) -> Rate:
    """Groups are counted only in the holdout, so another set is taken to have groups of the same size."""
    return Rate(error(other), other.rows * independent_rows(holdout) / holdout.rows)
