"""Findings from setting the holdout beside the training set, the validation set and the baseline."""

from collections.abc import Iterator

from genscore.contract.measurement import Count, Measurement
from genscore.report.findings import Remark, info, warning
from genscore.report.generalization import above_chance
from genscore.statistics.comparisons import exceeds
from genscore.statistics.estimates import Rate, error, independent_rows
from genscore.wording import counted, number, percent
from genscore_schemas.report import Baseline, Report, Train

_MEMORIZED_ACCURACY = 0.99


def find(report: Report, measurement: Measurement) -> Iterator[Remark]:
    holdout = measurement.holdout
    if report.train and measurement.train:
        yield from _memorized_training_set(report, report.train)
        yield from _train_worse_than_holdout(measurement.train, holdout, report.confidence)
        yield from _room_to_memorize(report, report.train, measurement.input_width)
    if measurement.validation:
        yield from _validation_better_than_holdout(measurement.validation, holdout, report.confidence)
    if report.baseline:
        yield from _doubtful_baseline(report, report.baseline, measurement)
        yield from _p_value_ignores_groups(report.baseline, holdout, report.confidence)


def _memorized_training_set(report: Report, train: Train) -> Iterator[Remark]:
    accuracy = train.correct / train.rows
    # No model is above chance on a holdout of one class.
    guessing = report.generalization.above_chance is False and report.holdout.majority_share != 1
    if guessing and accuracy >= _MEMORIZED_ACCURACY:
        yield warning(
            "memorized_training_set",
            "the model seems to have memorized its training set",
            f"The model is right on {percent(accuracy)} of its training set, but not clearly better than a guess on "
            "the holdout. It seems to have memorized those rows rather than learned a rule: try a smaller model or "
            "more data, and check that the training labels belong to their rows.",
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
    # In regression a bit of capacity stands for one row.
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


def _doubtful_baseline(report: Report, baseline: Baseline, measurement: Measurement) -> Iterator[Remark]:
    holdout = measurement.holdout
    score = Count(rows=holdout.rows, correct=baseline.correct, effective_rows=holdout.effective_rows)
    if baseline.digest == report.model.digest:
        yield warning(
            "baseline_is_model",
            "the baseline is the same file as the model",
            "The baseline is the same file as the model, so comparing them shows nothing. "
            "Send the model that is in production as baseline.",
        )
    elif (
        holdout.classes
        and report.generalization.above_chance
        and not above_chance(score, holdout.classes, report.confidence)
    ):
        yield warning(
            "baseline_not_above_chance",
            "the baseline is no better than a guess, so beating it proves little",
            f"The baseline is right on {percent(1 - baseline.error)} of the holdout, which is not clearly better than "
            "a guess, so beating it proves little. It may expect other columns, classes or scaling than the model.",
        )


def _p_value_ignores_groups(baseline: Baseline, holdout: Count, confidence: float) -> Iterator[Remark]:
    if independent_rows(holdout) < holdout.rows and baseline.p_value < 1 - confidence:
        yield warning(
            "p_value_ignores_groups",
            "the difference from the baseline is less certain than its p-value says",
            "McNemar's test takes the rows to be independent, so with groups the baseline's p_value is too small. "
            "The max_error_increase check does allow for them.",
        )


def _grouped_like(other: Count, holdout: Count) -> Rate:
    """Groups are counted only in the holdout, so another set is taken to have groups of the same size."""
    return Rate(error(other), other.rows * independent_rows(holdout) / holdout.rows)
