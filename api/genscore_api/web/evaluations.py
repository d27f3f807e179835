"""The form, the list, and an evaluation's page. Uploads go from the form's script to the API itself."""

from contextlib import ExitStack
from importlib.resources import files
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from genscore.jobs.evaluations import as_evaluation
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.service import Service
from genscore_api.running import TheService
from genscore_api.web.fields import form_fields, title_of
from genscore_api.web.layout import page
from genscore_api.web.signing_in import PrivatePage
from genscore_schemas.evaluation import Evaluation, EvaluationQuery
from genscore_schemas.options import Options

router = APIRouter(route_class=PrivatePage)

_LATEST = 5
_EXAMPLE_FILES = {"model": "model.onnx", "holdout": "holdout.csv"}
_EXAMPLE_OPTIONS = Options(name="Handwritten digits (the example)", max_error=0.15)


@router.get("/")
def home(request: Request, service: TheService) -> Response:
    rows, older = _listing(service, EvaluationQuery(limit=_LATEST))
    return page(request, "home.html", fields=form_fields(), problem=None, rows=rows, older=older)


@router.post("/example")
def try_the_example(service: TheService) -> Response:
    with ExitStack() as uploads:
        sources = {}
        for role, name in _EXAMPLE_FILES.items():
            upload = uploads.enter_context(service.store.files.receive(name))
            upload.write([(files("genscore_example") / name).read_bytes()])
            sources[role] = [upload]
        job = service.intake.submit(EVALUATION, sources, _EXAMPLE_OPTIONS)
    return RedirectResponse(f"/evaluations/{job.id}", 303)


@router.get("/evaluations")
def browse(request: Request, query: Annotated[EvaluationQuery, Query()], service: TheService) -> Response:
    rows, older = _listing(service, query)
    return page(request, "evaluations.html", query=query, rows=rows, older=older)


@router.get("/evaluations/{id}")
def show(request: Request, id: str, service: TheService) -> Response:
    """The progress, and then in the same place the report or the refusal."""
    job = service.evaluations.job(id)
    evaluation, name = as_evaluation(job), title_of(job)
    if evaluation.report:
        return page(request, "result.html", id=id, name=name, report=evaluation.report)
    if evaluation.problem:
        return page(request, "again.html", name=name, fields=form_fields(job), problem=evaluation.problem)
    return page(request, "progress.html", name=name, evaluation=evaluation)


@router.get("/evaluations/{id}/again")
def again(request: Request, id: str, service: TheService) -> Response:
    job = service.evaluations.job(id)
    return page(request, "again.html", name=title_of(job), fields=form_fields(job), problem=job.problem)


@router.post("/evaluations/{id}/delete")
def delete(id: str, service: TheService) -> Response:
    service.evaluations.delete(id)
    return RedirectResponse("/", 303)


def _listing(service: Service, query: EvaluationQuery) -> tuple[list[tuple[str, Evaluation]], str | None]:
    """Each evaluation with its title, and the query string of the next page."""
    found = service.evaluations.page(query)
    jobs = (service.store.jobs.get(evaluation.id) for evaluation in found.items)
    older = urlencode(query.model_dump(exclude_defaults=True) | {"cursor": found.next}) if found.next else None
    return [(title_of(job), as_evaluation(job)) for job in jobs if job], older
