"""The form, and what its script sends: first the options alone, and then the options with the files."""

import asyncio
from contextlib import ExitStack
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from genscore.errors import GenscoreError
from genscore.files import COMPANION_FILES, File
from genscore.gate.conditions import task_asked_for
from genscore.jobs.kinds import EVALUATION
from genscore.jobs.project import Project
from genscore.storage.jobs import Job
from genscore_api.routes.evaluations import FORM, IdempotencyKey
from genscore_api.running import TheProject, submit
from genscore_api.uploads.forms import Filled
from genscore_api.web.fields import form_fields
from genscore_api.web.refusals import MistakeError, refusal_of, typed_options
from genscore_api.web.signing_in import PrivatePage, posted_fields, refuse_another_project
from genscore_schemas.options import Options

router = APIRouter(route_class=PrivatePage)

_EXAMPLE_FILES = {"model": "model.onnx", "holdout": "holdout.csv"}
_EXAMPLE_OPTIONS = Options(name="Handwritten digits (the example)", max_error=0.15)


def form(project: Project, earlier: Job | None = None) -> dict[str, object]:
    """What form.html needs: empty, or filled in from an earlier evaluation."""
    groups = earlier.files if earlier else {}
    return {
        "fields": form_fields(_as_asked(earlier.options) if earlier else {}),
        "stored": {role: [_stored(project, file) for file in group] for role, group in groups.items()},
        "companions": sorted(COMPANION_FILES),
        "refusal": refusal_of(earlier.problem) if earlier and earlier.problem else None,
    }


@router.post("/check")
async def check(request: Request, project: TheProject) -> Response:
    """Find a mistake before the files are uploaded. A file's field is there to say that it will come."""
    typed = await posted_fields(request)
    roles = [role for role in FORM.files if typed.pop(role, None)]
    try:
        refuse_another_project(request)
        await asyncio.to_thread(typed_options, typed, roles)
        await asyncio.to_thread(project.check_room)
    except (MistakeError, GenscoreError) as error:
        return _refused(error)
    return Response(status_code=204)


@router.post("/evaluations")
async def evaluate(request: Request, project: TheProject, idempotency_key: IdempotencyKey = None) -> Response:
    try:
        refuse_another_project(request)
        job = await submit(request, project, EVALUATION, FORM, _options, idempotency_key)
    except (MistakeError, GenscoreError) as error:
        return _refused(error)
    return _accepted(job)


@router.post("/sent")
def sent(project: TheProject, idempotency_key: IdempotencyKey = None) -> Response:
    """Whether an upload that was cancelled, or that broke off, had arrived whole."""
    job = project.earlier(idempotency_key)
    return _accepted(job) if job else Response(status_code=204)


@router.post("/example")
def try_the_example(request: Request, project: TheProject) -> Response:
    refuse_another_project(request)
    with ExitStack() as uploads:
        sources = {}
        for role, name in _EXAMPLE_FILES.items():
            upload = uploads.enter_context(project.files.receive(name))
            upload.write([(files("genscore_example") / name).read_bytes()])
            sources[role] = [upload]
        job = project.submit(EVALUATION, sources, _EXAMPLE_OPTIONS)
    return RedirectResponse(f"/evaluations/{job.id}", 303)


def _as_asked(options: dict[str, Any]) -> dict[str, Any]:
    """Without a task that only follows from the conditions: in the form it would outlast them."""
    implied = task_asked_for(options.get("require", []))
    return {name: value for name, value in options.items() if (name, value) != ("task", implied)}


def _options(filled: Filled) -> Options:
    return typed_options(filled.values, filled.files)


def _accepted(job: Job) -> Response:
    return Response(status_code=202, headers={"Location": f"/evaluations/{job.id}"})


def _refused(error: MistakeError | GenscoreError) -> Response:
    if isinstance(error, MistakeError):
        return JSONResponse(asdict(error.refusal), 422)
    return JSONResponse(asdict(refusal_of(error.problem)), error.problem.status)


def _stored(project: Project, file: File) -> dict[str, object]:
    """A file of an earlier evaluation, in the shape in which the script keeps a chosen one."""
    return {"name": file.name, "size": file.bytes, "digest": file.digest, "gone": not project.files.holds(file.digest)}
