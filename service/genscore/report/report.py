"""The report's sections."""

import math

from genscore.contract.history import History
from genscore.contract.measurement import BaselineCount, ClassCounts, Count, Measurement, Residuals, Scoring, SliceCount
from genscore.report import baseline_findings, comparison_findings, holdout_findings, score_findings
from genscore.report.findings import from_child
from genscore.report.gate import decide
from genscore.report.generalization import generalization, label_entropy, majority_share
from genscore.report.long_text import with_bounded_text
from genscore.report.summary import summarize
from genscore.statistics.comparisons import mcnemar
from genscore.statistics.estimates import error
from genscore.statistics.intervals import error_interval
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


def build_report(measurement: Measurement, options: Options, history: History | None = None) -> Report:
    """The whole report. `history` is what a service remembers of this holdout and this baseline.

    Raises `invalid_request` for a gate check that the measurement cannot answer.
    """
    history = history or History()
    figures = _figures(measurement, options, history)
    remarks = [
        *holdout_findings.find(figures, measurement, options),
        *score_findings.find(figures, measurement),
        *comparison_findings.find(figures, measurement),
        *baseline_findings.find(figures, measurement, options, history),
        *map(from_child, dict.fromkeys([*measurement.findings, *measurement.capacity.findings])),
    ]
    remarks.sort(key=lambda remark: remark.finding.severity != "warning")
    findings = [remark.finding for remark in remarks]
    report = figures.model_copy(update={"findings": findings})
    return with_bounded_text(report.model_copy(update={"summary": summarize(report, remarks, options.method)}))


def _figures(measurement: Measurement, options: Options, history: History) -> Report:
    """The report without its findings and summary, which are drawn from it."""
    holdout, confidence = measurement.holdout, options.confidence
    baseline = _baseline(measurement.baseline) if measurement.baseline else None
    return Report(
        summary="",
        task=measurement.task,
        confidence=confidence,
        method=options.method,
        model=measurement.model,
        capacity=measurement.capacity,
        holdout=_holdout(measurement, confidence, history.uses),
        generalization=generalization(holdout, measurement.points, measurement.capacity.mec_bits, confidence),
        classification=_classification(holdout.classes, holdout.rows, options.top_k) if holdout.classes else None,
        regression=_regression(holdout.residuals, holdout.rows, options.tolerance) if holdout.residuals else None,
        train=_train(measurement.train, holdout, measurement.overlap_rows) if measurement.train else None,
        validation=_validation(measurement.validation, holdout) if measurement.validation else None,
        baseline=baseline if isinstance(baseline, Baseline) else None,
        baseline_column=baseline if isinstance(baseline, BaselineColumn) else None,
        slices=[_slice(each, confidence) for each in measurement.slices] or None,
        weak_slices=measurement.weak_slices,
        mistakes=measurement.mistakes,
        gate=decide(measurement, options),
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


def _classification(counts: ClassCounts, rows: int, k: int | None) -> Classification:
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
    )


def _regression(residuals: Residuals, rows: int, tolerance: float | None) -> Regression:
    mean_square = _ratio(residuals.squared_error, rows)
    unexplained = _ratio(residuals.squared_error, residuals.label_spread)
    return Regression(
        tolerance=residuals.tolerance if tolerance is None else tolerance,
        default_tolerance=tolerance is None,
        mae=_ratio(residuals.absolute_error, rows),
        rmse=None if mean_square is None else math.sqrt(mean_square),
        r2=None if unexplained is None else 1 - unexplained,
        sample=residuals.sample,
    )


def _validation(other: Count, holdout: Count) -> Validation:
    return Validation(rows=other.rows, correct=other.correct, error=error(other), gap=error(holdout) - error(other))


def _train(train: Scoring, holdout: Count, overlap_rows: int | None) -> Train:
    assert overlap_rows is not None, "the overlap is counted whenever there is a training set"
    return Train(
        **dict(_validation(train, holdout)),
        overlap_rows=overlap_rows,
        label_bits=train.rows * label_entropy(train.classes) if train.classes else None,
    )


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
    return Baseline(**dict(comparison), digest=baseline.digest, mec_bits=baseline.mec_bits)


def _slice(count: SliceCount, confidence: float) -> Slice:
    return Slice(**dict(count), error=error(count), error_interval=error_interval(count, confidence))


def _ratio(part: float | None, whole: float | None) -> float | None:
    """None wherever the quotient is not a number that JSON can hold."""
    if part is None or not whole or not math.isfinite(part / whole):
        return None
    return part / whole
