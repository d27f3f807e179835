"""The form, the list, and an evaluation's page. Uploads go from the form's script to the API itself."""

from contextlib import ExitStack
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from genscore.jobs.evaluations import as_evaluation
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.project import Project
from genscore_api.running import TheProject
from genscore_api.web.fields import form_fields, title_of
from genscore_api.web.layout import page
from genscore_api.web.signing_in import PrivatePage
from genscore_schemas.evaluation import EvaluationQuery
from genscore_schemas.options import Options

router = APIRouter(route_class=PrivatePage)

_LATEST = EvaluationQuery(limit=5)
_EXAMPLE_FILES = {"model": "model.onnx", "holdout": "holdout.csv"}
_EXAMPLE_OPTIONS = Options(name="Handwritten digits (the example)", max_error=0.15)


@router.get("/")
def home(request: Request, project: TheProject) -> Response:
    return page(request, "home.html", fields=form_fields(), problem=None, **_listing(project, _LATEST))


@router.post("/example")
def try_the_example(project: TheProject) -> Response:
    with ExitStack() as uploads:
        sources = {}
        for role, name in _EXAMPLE_FILES.items():
            upload = uploads.enter_context(project.files.receive(name))
            upload.write([(files("genscore_example") / name).read_bytes()])
            sources[role] = [upload]
        job = project.submit(EVALUATION, sources, _EXAMPLE_OPTIONS)
    return RedirectResponse(f"/evaluations/{job.id}", 303)


@router.get("/evaluations")
def browse(request: Request, query: Annotated[EvaluationQuery, Query()], project: TheProject) -> Response:
    return page(request, "evaluations.html", query=query, **_listing(project, query))


@router.get("/evaluations/{id}")
def show(request: Request, id: str, project: TheProject) -> Response:
    """The progress, and then in the same place the report or the refusal."""
    job = project.evaluations.job(id)
    evaluation, name = as_evaluation(job), title_of(job)
    if evaluation.report:
        return page(request, "result.html", id=id, name=name, report=evaluation.report)
    if evaluation.problem:
        return again(request, id, project)
    return page(request, "progress.html", name=name, evaluation=evaluation)


@router.get("/evaluations/{id}/again")
def again(request: Request, id: str, project: TheProject) -> Response:
    job = project.evaluations.job(id)
    return page(request, "again.html", name=title_of(job), fields=form_fields(job), problem=job.problem)


@router.post("/evaluations/{id}/delete")
def delete(id: str, project: TheProject) -> Response:
    project.evaluations.delete(id)
    return RedirectResponse("/", 303)


def _listing(project: Project, query: EvaluationQuery) -> dict[str, Any]:
    """What list.html needs: each evaluation with its title, and the query string of the next page."""
    jobs, cursor = project.evaluations.jobs(query)
    older = urlencode(query.model_dump(exclude_defaults=True) | {"cursor": cursor}) if cursor else None
    return {"rows": [(title_of(job), as_evaluation(job)) for job in jobs], "older": older}
