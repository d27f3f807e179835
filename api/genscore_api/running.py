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
    return Project(await _service(request), caller.project, caller.token)


TheService = Annotated[Service, Depends(_service)]
TheProject = Annotated[Project, Depends(_project)]


async def submit(
    request: Request, project: Project, kind: str, form: Form, parse: Parse, key: str | None = None
) -> Job:
    """Read the form, validate its options with `parse`, and accept the job under that idempotency key."""
    is_small = 0 < declared_bytes(request) < 4 * MB
    if not is_small:  # for a small request, asking first costs more than it could save
        await asyncio.to_thread(project.check_room, key)
    async with form.read(request, project) as filled:
        return await asyncio.to_thread(project.submit, kind, filled.files, parse(filled), key)


async def succeeded(request: Request, project: Project, job: Job) -> Job:
    """Wait for the job, and raise its problem if it fails. A client that hangs up ends the wait, but not the job."""
    waiting, hang_up = asyncio.create_task(project.finished(job)), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([waiting, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if not waiting.done():
            raise ClientDisconnect
    finally:
        waiting.cancel()
        hang_up.cancel()
    job = waiting.result()
    if job.problem:
        raise GenscoreError.from_problem(job.problem)
    return job


@asynccontextmanager
async def one_off(request: Request, project: Project, kind: str, form: Form, parse: Parse) -> AsyncIterator[Job]:
    """Run a job that only this request will ask about. Its record and its output go when the block ends."""
    job = await submit(request, project, kind, form, parse)
    try:
        yield await succeeded(request, project, job)
    finally:
        with suppress(GenscoreError):
            await asyncio.to_thread(project.discard, job)
