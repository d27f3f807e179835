"""The report's sections."""

import math
from collections.abc import Iterator

from genscore.contract.history import History
from genscore.contract.measurement import (
    BaselineCount,
    ClassCounts,
    Count,
    Measurement,
    PartSums,
    Residuals,
    Scoring,
    SliceCount,
    Sums,
)
from genscore.findings import FindingKind
from genscore.report import (
    agreement_findings,
    baseline_findings,
    bias_findings,
    chance_findings,
    comparison_findings,
    holdout_findings,
    score_findings,
)
from genscore.report.findings import RaisedFinding, found, found_in
from genscore.report.gate import Checked
from genscore.report.generalization import g_measures, generalization, label_entropy, majority_share
from genscore.report.long_text import with_bounded_text
from genscore.report.metric_values import curves_of, metrics_of
from genscore.report.summary import summarize
from genscore.statistics.estimates import error, occam_bound
from genscore.statistics.intervals import error_interval
from genscore.statistics.significance import mcnemar
from genscore.tasks import TASKS
from genscore_schemas.gate import Gate
from genscore_schemas.metrics import TrainBound
from genscore_schemas.options import Options
from genscore_schemas.report import (
    Baseline,
    BaselineColumn,
    Classification,
    ClassScore,
    Comparison,
    Holdout,
    Regression,
    Report,
    Slice,
    TopK,
    Train,
    Validation,
)

# Stands for a guess where there is no commonest label.
_ERROR_OF_A_COIN = 0.5


def build_report(measurement: Measurement, options: Options, history: History | None = None) -> Report:
    """The whole report. `history` is what a service remembers of this holdout and this baseline.

    Raises `invalid_request` for a gate check that the measurement cannot answer.
    """
    history = history or History()
    checked = Checked(measurement, options, history.standing)
    figures = _figures(measurement, options, history.uses, checked.gate())
    raised = [*holdout_findings.find(figures, measurement, options, checked.need_copies)]
    if measurement.labels_from:
        raised += agreement_findings.find(figures, measurement, options, history)
    else:
        raised += score_findings.find(figures, measurement)
        raised += bias_findings.find(figures, measurement)
        raised += comparison_findings.find(figures, measurement)
        raised += baseline_findings.find(figures, measurement, options, history)
    raised += chance_findings.find(figures, measurement, options)
    raised += _seen_by_the_child(measurement)
    raised.sort(key=lambda each: each.finding.severity != "warning")
    findings = [each.finding for each in raised]
    report = figures.model_copy(update={"findings": findings, "gate": checked.gate(raised)})
    return with_bounded_text(report.model_copy(update={"summary": summarize(report, raised)}))


def _seen_by_the_child(measurement: Measurement) -> Iterator[RaisedFinding]:
    for stage, findings in measurement.findings.items():
        for finding in dict.fromkeys(findings):
            yield found_in(stage, FindingKind[finding.code], finding.message)
    for finding in measurement.capacity.findings:
        yield found(FindingKind[finding.code], finding.message)


def _figures(measurement: Measurement, options: Options, uses: int, gate: Gate | None) -> Report:
    """The report without its findings and summary, which are drawn from it."""
    holdout, confidence = measurement.holdout, options.confidence
    sums = measurement.sums
    baseline = _baseline(measurement.baseline) if measurement.baseline else None
    bits_for_g = 0 if measurement.labels_from else measurement.capacity.mec_bits  # G counts rows that are truly right
    return Report(
        summary="",
        task=measurement.task,
        confidence=confidence,
        method=options.bound_method,
        labels_from=measurement.labels_from,
        model=measurement.model,
        capacity=measurement.capacity,
        holdout=_holdout(measurement, confidence, 0 if measurement.labels_from else uses),
        metrics=metrics_of(sums.holdout, options),
        weight=options.weight,
        mean_over=options.mean_over,
        generalization=generalization(holdout, measurement.points, bits_for_g, confidence),
        classification=_classification(holdout.classes, sums, options) if holdout.classes else None,
        regression=_regression(holdout.residuals, options) if holdout.residuals else None,
        answers=sums.answers,
        targets=sums.targets,
        train=_train(measurement.train, measurement, options) if measurement.train else None,
        shift=measurement.shift,
        validation=_validation(measurement.validation, holdout) if measurement.validation else None,
        baseline=baseline if isinstance(baseline, Baseline) else None,
        baseline_column=baseline if isinstance(baseline, BaselineColumn) else None,
        slices=[_slice(*pair, options) for pair in zip(measurement.slices, sums.slices, strict=True)] or None,
        weak_slices=measurement.weak_slices,
        mistakes=measurement.mistakes,
        gate=gate,
        interpretation=measurement.interpretation,
        findings=[],
        runtime=measurement.runtime,
    )


def _holdout(measurement: Measurement, confidence: float, uses: int) -> Holdout:
    holdout = measurement.holdout
    return Holdout(
        digest=measurement.holdout_digest,
        rows=holdout.rows,
        correct=holdout.correct,
        error=error(holdout),
        accuracy=holdout.correct / holdout.rows,
        majority_share=majority_share(holdout.classes) if holdout.classes else None,
        uses=uses,
        effective_rows=holdout.effective_rows,
        error_interval=error_interval(holdout, confidence),
    )


def _classification(counts: ClassCounts, sums: Sums, options: Options) -> Classification:
    rows, k = sum(each.rows for each in counts.classes), options.top_k
    classes = [
        ClassScore(**dict(each), recall=_ratio(each.correct, each.rows), precision=_ratio(each.correct, each.predicted))
        for each in counts.classes
    ]
    recalls = [each.recall for each in classes if each.recall is not None]
    top_k = None
    if k is not None and counts.top_k_correct is not None:
        top_k = TopK(k=k, rows=rows, correct=counts.top_k_correct, error=(rows - counts.top_k_correct) / rows)
    return Classification(
        classes=classes,
        confusion=counts.confusion,
        most_confused=counts.most_confused,
        balanced_accuracy=math.fsum(recalls) / len(recalls),
        top_k=top_k,
        positive_class=sums.positive_class,
        curves=curves_of(sums, options),
    )


def _regression(residuals: Residuals, options: Options) -> Regression:
    return Regression(**dict(residuals), default_tolerance=options.tolerance is None and not options.quantiles)


def _validation(other: Count, holdout: Count) -> Validation:
    return Validation(rows=other.rows, correct=other.correct, error=error(other), gap=error(holdout) - error(other))


def _train(train: Scoring, measurement: Measurement, options: Options) -> Train:
    assert measurement.overlap_rows is not None, "the overlap is counted whenever there is a training set"
    assert measurement.train_points
    g, g_information = g_measures(train, measurement.train_points, measurement.capacity.mec_bits)
    return Train(
        **dict(_validation(train, measurement.holdout)),
        overlap_rows=measurement.overlap_rows,
        label_bits=train.rows * label_entropy(train.classes) if train.classes else None,
        bound=_training_bound(train, measurement, options),
        g=g,
        g_information=g_information,
    )


def _training_bound(train: Scoring, measurement: Measurement, options: Options) -> TrainBound | None:
    """Occam's bound, where the rows are independent and it promises more than a guess would."""
    # A tolerance that was taken from the labels is not fixed before the rows are seen, as the bound needs it to be.
    tolerance_from_labels = (
        TASKS[measurement.task].needs_tolerance and options.tolerance is None and not options.quantiles
    )
    bits = measurement.description_bits
    if bits is None or options.group is not None or tolerance_from_labels:
        return None
    high = occam_bound(train.rows, error(train), bits, 1 - options.confidence)
    error_of_guess = 1 - majority_share(train.classes) if train.classes else _ERROR_OF_A_COIN
    return TrainBound(bits=bits, high=high) if high < error_of_guess else None


def _baseline(baseline: BaselineCount) -> Baseline | BaselineColumn:
    comparison = Comparison(
        correct=baseline.scoring.correct,
        error=error(baseline.scoring),
        only_model_wrong=baseline.only_model_wrong,
        only_baseline_wrong=baseline.only_baseline_wrong,
        p_value=mcnemar(baseline.only_model_wrong, baseline.only_baseline_wrong),
        changed=baseline.changed,
    )
    if baseline.column is not None:
        return BaselineColumn(**dict(comparison), column=baseline.column)
    return Baseline(
        **dict(comparison), digest=baseline.digest, mec_bits=baseline.mec_bits, weight_types=baseline.weight_types
    )


def _slice(count: SliceCount, sums: PartSums, options: Options) -> Slice:
    return Slice(
        **dict(count),
        error=error(count),
        error_interval=error_interval(count, options.confidence),
        metrics=metrics_of(sums, options),
    )


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
