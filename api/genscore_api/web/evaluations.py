"""The pages that show evaluations: the first page, the list, an evaluation's own page, and its holdout's ranking."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import field_validator

from genscore.jobs import studies
from genscore.render import Evidence
from genscore.render import ranking as ranking_page
from genscore_api.access import authorized
from genscore_api.routes.files import DigestInPath
from genscore_api.running import TheProject
from genscore_api.web.layout import page
from genscore_api.web.refusals import refusal_of
from genscore_api.web.signing_in import PrivatePage, own_address, refuse_another_project
from genscore_api.web.submitting import form
from genscore_schemas.evaluation import EvaluationQuery
from genscore_schemas.studies import RankingQuery

router = APIRouter(route_class=PrivatePage)

_LATEST = EvaluationQuery(limit=5, brief=True)


class Search(EvaluationQuery):
    """The API's filters, as the search form sends them."""

    brief: bool = True

    @field_validator("q", "verdict", "tag", mode="before")
    @classmethod
    def _empty_is_no_filter(cls, text: str | None) -> str | None:
        return (text or "").strip() or None

    @property
    def filters(self) -> dict[str, str]:
        return self.model_dump(exclude_defaults=True, exclude={"cursor", "limit", "brief"})

    def at(self, cursor: str | None) -> str:
        """The query string of the page that starts at that cursor."""
        return urlencode(self.model_copy(update={"cursor": cursor}).model_dump(exclude_defaults=True))


@router.get("/")
def home(request: Request, project: TheProject) -> Response:
    if not authorized(request).may("writer"):
        return RedirectResponse("/evaluations", 303)
    return page(request, "home.html", found=project.evaluations.page(_LATEST), **form(project))


@router.get("/evaluations")
def browse(request: Request, search: Annotated[Search, Query()], project: TheProject) -> Response:
    return page(request, "evaluations.html", search=search, found=project.evaluations.page(search))


@router.get("/evaluations/{id}")
def show(request: Request, id: str, project: TheProject) -> Response:
    """The progress, and then in the same place the report or the refusal."""
    evaluation = project.evaluations.get(id)
    if evaluation.report:
        evidence = Evidence.of_evaluation(evaluation)
        return page(request, "result.html", evaluation=evaluation, report=evaluation.report, evidence=evidence)
    if evaluation.problem and project.is_submitter:  # the form is filled in from the job, which withholds nothing
        return page(request, "again.html", evaluation=evaluation, refusal=refusal_of(evaluation.problem))
    if evaluation.problem:
        return again(request, id, project)
    return page(request, "progress.html", evaluation=evaluation)


@router.get("/evaluations/{id}/again")
def again(request: Request, id: str, project: TheProject) -> Response:
    job = project.evaluations.job(id)
    return page(request, "again.html", evaluation=project.evaluations.shown([job])[0], **form(project, job))


@router.get("/evaluations/{id}/delete")
def ask_before_deleting(request: Request, id: str, project: TheProject, then: str | None = None) -> Response:
    """`then` is the list that the visitor has come from."""
    job = project.evaluations.job(id)
    files = dict.fromkeys(file for group in job.files.values() for file in group)
    return page(
        request,
        "delete.html",
        evaluation=project.evaluations.shown([job])[0],
        then=then and own_address(then),
        kept=[file for file in files if project.files.holds(file.digest)],
        keep_files_days=project.settings.keep_files_days,
    )


@router.post("/evaluations/{id}/delete")
def delete(request: Request, id: str, project: TheProject, then: str = "/evaluations") -> Response:
    refuse_another_project(request)
    name = project.evaluations.job(id).options.get("name")
    project.evaluations.delete(id)
    if then.startswith("/history") and not project.evaluations.page(EvaluationQuery(name=name, brief=True)).items:
        then = "/evaluations"  # that history has gone with it
    return RedirectResponse(own_address(then), 303)


@router.get("/holdouts/{digest}/ranking")
def ranking(
    request: Request, digest: DigestInPath, query: Annotated[RankingQuery, Query()], project: TheProject
) -> Response:
    ranked = studies.ranking(project.evaluations, digest, query)
    return page(
        request,
        "ranked.html",
        subject=project.evaluations.get(query.evaluation or ranked.entries[0].evaluation),
        query=query,
        **ranking_page.context(ranked, linked=True),
    )
