"""An evaluation's report as a page, as Markdown and as JUnit; and its predictions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict, Field

from genscore import render
from genscore.errors import GenscoreError
from genscore.wording import counted
from genscore_api import problems
from genscore_api.pages import page_response
from genscore_api.running import TheProject
from genscore_schemas.base import Schema
from genscore_schemas.report import Report

router = APIRouter(
    prefix="/v1/evaluations/{id}",
    tags=["Reports"],
    default_response_class=Response,
    responses=problems.documented(429),
)

_HTML, _MARKDOWN, _XML, _CSV = "text/html", "text/markdown", "application/xml", "text/csv"
_PARQUET = "application/vnd.apache.parquet"


class _RowsQuery(Schema):
    model_config = ConfigDict(extra="forbid")

    correct: bool | None = None
    """`false` keeps only the wrong rows, and `true` only the right ones."""
    weak_slice: int | None = Field(None, ge=1)
    """Keep only the rows of one of the report's `weak_slices`. The first is 1."""


class _ColumnsQuery(_RowsQuery):
    full: bool = False
    """Add each row's source, id, score, baseline prediction and slices, and each of its targets or tags."""


def _result(id: str, project: TheProject) -> tuple[Report, render.Evidence]:
    """The report and its evidence. Without a report there is no 2xx, which a CI step would take for a finished gate."""
    evaluation = project.evaluations.get(id)
    if evaluation.report:
        return evaluation.report, render.Evidence.of_evaluation(evaluation)
    if problem := evaluation.problem:
        raise GenscoreError.from_problem(problem, "The evaluation failed, so it has no report. ")
    raise GenscoreError(
        "busy",
        f"The evaluation is still {evaluation.status}, so it has no report yet.",
        f"Ask again shortly. GET /v1/evaluations/{id} shows its progress.",
    )


def _check_weak_slice(number: int | None, report: Report) -> None:
    """A report of an earlier release has no `all_rows`, and its predictions do not say which rows are in a slice."""
    known = [each for each in report.weak_slices or [] if each.all_rows is not None]
    if number and number > len(known):
        raise GenscoreError(
            "invalid_request",
            f"weak_slice is {number}, but the rows are known of {counted(len(known), 'weak slice')}.",
            "They count from 1, in the order of weak_slices. An evaluation with find_slices=true looks for them.",
        )


def _predictions_file(id: str, project: TheProject) -> Iterator[Path]:
    """The Parquet file. As a dependency, it is kept until the last byte is sent or the client hangs up."""
    with project.evaluations.predictions(id) as path:
        yield path


def _answers(media_type: str, description: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {media_type: {"schema": {"type": "string"}}}}}


Result = Annotated[tuple[Report, render.Evidence], Depends(_result)]
PredictionsFile = Annotated[Path, Depends(_predictions_file)]


@router.get("/report.html", responses=_answers(_HTML, "The page."))
def report_page(result: Result) -> Response:
    """One self-contained page, which can be saved, sent and printed."""
    return page_response(render.html(*result))


@router.get("/report.md", responses=_answers(_MARKDOWN, "The summary."))
def report_markdown(result: Result) -> Response:
    """Markdown, for a CI summary or a pull request."""
    return Response(render.markdown(*result), media_type=_MARKDOWN)


@router.get("/report.xml", responses=_answers(_XML, "The test suite."))
def report_junit(result: Result) -> Response:
    """JUnit XML, with a test case for each gate check."""
    return Response(render.junit(*result), media_type=_XML)


@router.get("/predictions.csv", responses=_answers(_CSV, "A line for each row."))
def predictions(query: Annotated[_ColumnsQuery, Query()], result: Result, path: PredictionsFile) -> Response:
    """`row,label,prediction,correct`, in the holdout's order. Rows count from 1."""
    _check_weak_slice(query.weak_slice, result[0])
    lines = render.predictions_csv(path, query.full, query.correct, query.weak_slice)
    return StreamingResponse(lines, media_type=_CSV)


@router.get("/predictions.parquet", responses=_answers(_PARQUET, "The table."))
def predictions_parquet(query: Annotated[_RowsQuery, Query()], result: Result, path: PredictionsFile) -> Response:
    """The predictions with all their columns, as `predictions.csv?full=true` has them."""
    _check_weak_slice(query.weak_slice, result[0])
    table = render.predictions_parquet(path, query.correct, query.weak_slice)
    # Without the header Swagger UI saves it as text. A file name in it would overrule that of a page's link.
    return StreamingResponse(table, media_type=_PARQUET, headers={"Content-Disposition": "attachment"})
