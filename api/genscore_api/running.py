"""What routes ask for, and the steps that the routes which run a job share."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Annotated

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from genscore.errors import GenscoreError
from genscore.jobs.project import Project
from genscore.jobs.service import Service
from genscore.settings import MB
from genscore.storage.jobs import Job
from genscore_api.access import authorized
from genscore_api.uploads.forms import Filled, Form
from genscore_api.uploads.receiving import declared_bytes
from genscore_schemas.base import Schema

Parse = Callable[[Filled], Schema]


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _project(request: Request) -> Project:
    """The caller's project, if its role allows this request."""
    caller = authorized(request)
    return Project(await _service(request), caller.project, caller.token, caller.role == "submitter")


TheService = Annotated[Service, Depends(_service)]
TheProject = Annotated[Project, Depends(_project)]


async def submit(
    request: Request, project: Project, kind: str, form: Form, parse: Parse, key: str | None = None
) -> Job:
    """Read the form, validate its options with `parse`, and accept the job under that idempotency key."""
    if is_large(request):
        await asyncio.to_thread(project.check_room, key)
    async with form.read(request, project) as filled:
        return await asyncio.to_thread(lambda: project.submit(kind, filled.files, parse(filled), key))


def is_large(request: Request) -> bool:
    """Whether to look for a refusal before the body is read. For a small one, that costs more than it could save."""
    return not 0 < declared_bytes(request) < 4 * MB


async def finished(request: Request, project: Project, job: Job) -> Job:
    """Wait for the job. A client that hangs up ends the wait, but not the job."""
    waiting, hang_up = asyncio.create_task(project.finished(job)), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([waiting, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not waiting.done():
            raise ClientDisconnect
    finally:
        waiting.cancel()
        hang_up.cancel()
    return waiting.result()


@asynccontextmanager
async def one_off(request: Request, project: Project, job: Job) -> AsyncIterator[Job]:
    """Wait for a job that only this request will ask about, and raise its problem if it fails.

    Its record and its output go when the block ends.
    """
    try:
        job = await finished(request, project, job)
        if job.problem:
            raise GenscoreError.from_problem(job.problem)
        yield job
    finally:
        with suppress(GenscoreError):
            await asyncio.to_thread(project.discard, job)
