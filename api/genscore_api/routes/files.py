"""Store a file once, and name it by its digest from then on."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response

from genscore.errors import GenscoreError, quoted
from genscore.files import DIGEST
from genscore.jobs.project import Project
from genscore.storage.files import UploadOrDigest
from genscore.storage.uploads import Upload
from genscore_api import problems
from genscore_api.openapi import BINARY, form_body
from genscore_api.running import TheProject
from genscore_api.uploads.forms import Form, refuse_query
from genscore_api.uploads.multipart import MULTIPART
from genscore_api.uploads.receiving import Receiver, body_with_files
from genscore_schemas.base import PageQuery
from genscore_schemas.stored_file import FilePage, StoredFile

router = APIRouter(tags=["Files"])

FORM = Form(files={"file": "A dataset, a model or a weight file."}, required=("file",))
_BODY = form_body(FORM)
_BODY["requestBody"]["content"]["application/octet-stream"] = {"schema": BINARY}

DigestInPath = Annotated[str, Path(description="`sha256:` and 64 hexadecimal digits.")]


@router.post("/v1/files", status_code=201, responses=problems.documented(413), openapi_extra=_BODY)
async def store_file(request: Request, response: Response, project: TheProject) -> StoredFile:
    """Keep the part `file`, or else the whole body, until it is deleted."""
    if request.headers.get("content-type", "").lower().startswith(MULTIPART.decode()):
        async with FORM.read(request, project) as filled:
            stored = await _pin(filled.files["file"][0], project)
    else:
        refuse_query(request)
        async with Receiver(project.files.receive) as receiver:
            upload = receiver.begin("upload")
            await receiver.read(body_with_files(request, project), partial(receiver.add, upload))
            stored = await _pin(upload, project)
    response.headers["Location"] = f"/v1/files/{stored.digest}"
    return stored


@router.get("/v1/files")
def list_files(query: Annotated[PageQuery, Query()], project: TheProject) -> FilePage:
    """The project's stored files, newest first."""
    return project.files.page(query)


@router.head("/v1/files/{digest}", response_class=Response)
def has_file(digest: DigestInPath, project: TheProject) -> Response:
    """200 if the digest can stand in for an upload. `Content-Length` is the size of what it stands for."""
    files = project.files.describe(_checked(digest))
    return Response(headers={"Content-Length": str(sum(file.bytes for file in files))})


@router.delete("/v1/files/{digest}", status_code=204, responses=problems.documented(409, 429))
def delete_file(digest: DigestInPath, project: TheProject) -> None:
    """Remove the file; reports stay. The answer is 409 while a policy needs it, and 429 while an evaluation does."""
    project.files.delete(_checked(digest))


async def _pin(source: UploadOrDigest, project: Project) -> StoredFile:
    if not isinstance(source, Upload) or not source.bytes:
        detail = "The request holds no file, or an empty one."
        raise GenscoreError("invalid_request", detail, "Send one: curl -F file=@FILE.")
    file = await asyncio.to_thread(project.files.pin, source)
    return StoredFile(digest=file.digest, bytes=file.bytes)


def _checked(digest: str) -> str:
    if not DIGEST.fullmatch(digest):
        raise GenscoreError(
            "not_found", f"{quoted(digest)} is not a digest.", "Write sha256: and 64 lower-case hexadecimal digits."
        )
    return digest
