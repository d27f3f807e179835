"""Studies over the evaluations that a service has stored."""

from genscore.errors import GenscoreError, quoted
from genscore.jobs.evaluations import Evaluations
from genscore.studies import cross_validation as folds
from genscore.studies.ranking import contender, rank
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.report import Report
from genscore_schemas.studies import CrossValidation, CrossValidationRequest, HoldoutRanking, RankingQuery, Terms

_MOST_TERMS_LISTED = 5


def ranking(evaluations: Evaluations, holdout: str, query: RankingQuery) -> HoldoutRanking:
    """Rank the holdout's models, on the terms of the latest evaluation that fits the query."""
    contenders = [contender(*scored, query.confidence) for scored in evaluations.scored_on(holdout)]
    if not contenders:
        raise GenscoreError(
            "not_found",
            f"No model has been scored on the holdout {quoted(holdout)}.",
            "Evaluate one on it first. A report has its holdout's digest under holdout.digest.",
        )
    known = list(dict.fromkeys(each.terms for each in contenders))
    wanted = query.model_dump(include=set(Terms.model_fields), exclude_none=True)
    terms = next((each for each in known if wanted.items() <= dict(each).items()), None)
    if terms is None:
        raise GenscoreError(
            "not_found",
            f"No model has been scored on this holdout with {_spelled(wanted)}.",
            f"Ask for {'; or '.join(_spelled(dict(each)) for each in known[:_MOST_TERMS_LISTED])}.",
        )
    return rank(contenders, terms, evaluations.predictions, query.confidence)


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
        raise GenscoreError("invalid_request", detail, "Evaluate every fold with the same task and tolerance.")
    return folds.cross_validation(errors, request.confidence, request.test_share)


def _spelled(terms: dict[str, object]) -> str:
    return ", ".join(f"{name} {quoted(value)}" for name, value in terms.items() if value is not None)


def _report(evaluation: Evaluation) -> Report:
    if evaluation.report:
        return evaluation.report
    if evaluation.problem:
        detail = f"The evaluation {evaluation.id} failed: {evaluation.problem.detail}"
        raise GenscoreError("invalid_request", detail, "Evaluate that fold again: leaving it out would bias the mean.")
    detail = f"The evaluation {evaluation.id} has not finished: it is {evaluation.status}."
    raise GenscoreError("invalid_request", detail, "Wait until it has succeeded.")


def _task(report: Report) -> str:
    return f"regression with tolerance {report.regression.tolerance}" if report.regression else report.task


def _repeated(first: str, second: str) -> GenscoreError:
    if first == second:
        detail = f"The evaluation {first} is given twice, and with it the same holdout."
    else:
        detail = f"The evaluations {first} and {second} have the same holdout."
    hint = "Give one evaluation for each fold. To compare models on one holdout, ask for its ranking."
    return GenscoreError("invalid_request", detail, hint)
