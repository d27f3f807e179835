"""Studies over the evaluations that a service has stored."""

from dataclasses import replace

from genscore.errors import GenscoreError, blamed, marked
from genscore.jobs.evaluations import Evaluations, name_of
from genscore.studies import cross_validation as folds
from genscore.studies.ranking import contender, rank_holdout
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.options import Options
from genscore_schemas.report import Report
from genscore_schemas.studies import CrossValidation, CrossValidationRequest, HoldoutRanking, RankingQuery


def ranking(evaluations: Evaluations, holdout: str, query: RankingQuery) -> HoldoutRanking:
    contenders = []
    for job, brief in evaluations.scored_on(holdout):
        options = Options.model_validate(job.options)
        if options.labels_from:
            continue
        file_name = name_of(job.files["model"])
        images = job.files["images"][0].digest if "images" in job.files else None
        found = contender(job.id, brief, options, query.confidence, file_name, job.created_at, images)
        entry = found.entry.model_copy(update={"verdict": job.verdict})  # a revocation overrules the report's
        contenders.append(replace(found, entry=entry))
    return rank_holdout(holdout, contenders, query, evaluations.predictions)


def cross_validation(evaluations: Evaluations, request: CrossValidationRequest) -> CrossValidation:
    errors: list[float] = []
    by_holdout: dict[str, str] = {}
    by_task: dict[str, str] = {}
    for identifier in request.evaluations:
        report = _report(evaluations.get(identifier))
        if earlier := by_holdout.get(report.holdout.digest):
            raise _repeated(earlier, identifier)
        by_holdout[report.holdout.digest] = identifier
        by_task.setdefault(_task(report), identifier)
        errors.append(report.holdout.error)
    if len(by_task) > 1:
        first, second, *_ = (f"{identifier} is {task}" for task, identifier in by_task.items())
        detail = f"The folds mix tasks: {first}, but {second}."
        raise GenscoreError(
            "invalid_request", detail, f"Evaluate every fold with the same task and {blamed('tolerance')}."
        )
    return folds.cross_validation(errors, request.confidence, request.test_share)


def _report(evaluation: Evaluation) -> Report:
    report = evaluation.report
    if report and report.regression and report.regression.default_tolerance:
        detail = f"The evaluation {evaluation.id} had no tolerance, and each fold's default is another."
        raise GenscoreError("tolerance_required", detail, "Evaluate every fold with the same tolerance.")
    if report and report.labels_from:
        detail = f"The evaluation {evaluation.id} had no true labels, so it has no error to average."
        raise GenscoreError("invalid_request", detail, "Evaluate every fold on its labels, without labels_from.")
    if report:
        return report
    if evaluation.problem:
        detail = f"The evaluation {evaluation.id} failed: {marked(evaluation.problem, 'detail')}"
        raise GenscoreError("invalid_request", detail, "Evaluate that fold again: leaving it out would bias the mean.")
    detail = f"The evaluation {evaluation.id} has not finished: it is {evaluation.status}."
    raise GenscoreError("invalid_request", detail, "Wait until it has succeeded.")


def _task(report: Report) -> str:
    if report.regression and report.regression.quantiles:
        return f"regression of the quantiles {report.regression.quantiles}"
    return f"regression with tolerance {report.regression.tolerance}" if report.regression else report.task


def _repeated(first: str, second: str) -> GenscoreError:
    if first == second:
        detail = f"The evaluation {first} is given twice, and with it the same holdout."
    else:
        detail = f"The evaluations {first} and {second} have the same holdout."
    hint = "Give one evaluation for each fold. To compare models on one holdout, ask for its ranking."
    return GenscoreError("invalid_request", detail, hint)
