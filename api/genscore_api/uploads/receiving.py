"""Stream a request's body to disk, within the size limits and without blocking the event loop."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, suppress

from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from genscore.errors import GenscoreError, quoted
from genscore.jobs.project import Project
from genscore.settings import MB
from genscore.storage.uploads import Chunk, Upload
from genscore_api.uploads.budget import Budget, Share

LONGEST_SILENCE_SECONDS = 300
MOST_SMALL_BODY_MB = 1
"""Of JSON, and of a URL-encoded form, which can take eighty times its size to decode."""

_BATCH_BYTES = 2 * MB
_BATCHES = Budget(32 * MB)
"""Past it, each chunk is written as it comes, which is slower."""
_TEXTS = Budget(128 * MB)
_USUAL_TEXT_BYTES = 2**16
"""A request with no more text than this is taken even when large ones have spent the budget."""


def too_large(detail: str, hint: str) -> GenscoreError:
    return GenscoreError("limit_exceeded", detail, hint, status=413)


def declared_bytes(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


def body_with_files(request: Request, project: Project, text_mb: int = 0) -> AsyncIterator[bytes]:
    """`text_mb` is the most that the body may hold beside its files."""
    most_mb, quota_mb = project.settings.max_upload_mb, project.settings.project_mb
    if quota_mb is None or most_mb <= quota_mb + text_mb:
        hint = "Store each file with POST /v1/files and send the digests, or raise GENSCORE_MAX_UPLOAD_MB."
        return _body(request, most_mb, _past_the_limit(most_mb, hint))
    refusal = too_large(
        f"The project {quoted(project.name)} may store {quota_mb:,} MB of files, and this request alone is larger.",
        "Send a digest for each file that the project holds, or raise GENSCORE_PROJECT_MB.",
    )
    return _body(request, quota_mb + text_mb, refusal)


async def whole_body(request: Request, hint: str, most_mb: float = MOST_SMALL_BODY_MB) -> bytes:
    body = bytearray()
    with HeldText() as held:
        async for chunk in _body(request, most_mb, _past_the_limit(most_mb, hint)):
            held.add(len(chunk))
            body += chunk
    return bytes(body)


def _past_the_limit(most_mb: float, hint: str) -> GenscoreError:
    return too_large(f"The request is larger than the limit of {most_mb:,} MB.", hint)


async def _body(request: Request, most_mb: float, refusal: GenscoreError) -> AsyncIterator[bytes]:
    """Unlike Starlette's stream, it keeps no chunk while it waits for the next."""
    if declared_bytes(request) > most_mb * MB:
        raise refusal
    received, has_more = 0, True
    while has_more:
        message = await _next_message(request)
        received += len(message["body"])
        if received > most_mb * MB:
            raise refusal
        has_more = message["more_body"]
        yield message.pop("body")


async def _next_message(request: Request) -> Message:
    """Wait for more of the body, but not for ever: a client may vanish without closing its connection."""
    try:
        async with asyncio.timeout(LONGEST_SILENCE_SECONDS):
            message = await request.receive()
    except TimeoutError:
        raise GenscoreError(
            "invalid_request", f"The upload stood still for {LONGEST_SILENCE_SECONDS} seconds.", "Send it again."
        ) from None
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    return message


class HeldText(Share):
    """What a request keeps in memory until its body has ended."""

    def __init__(self) -> None:
        super().__init__(_TEXTS)

    def add(self, size: int) -> None:
        super().add(size)
        if self.budget.is_spent and self.held_bytes > _USUAL_TEXT_BYTES:
            raise GenscoreError("busy", "The service is receiving too many large forms at once.", "Try again shortly.")


class Receiver(AbstractAsyncContextManager["Receiver", None]):
    """A request's uploads. One batch is written by a thread while the next arrives. Leaving removes what is left."""

    def __init__(self, receive: Callable[[str], Upload]) -> None:
        self.text = HeldText()
        self._receive = receive
        self._uploads = ExitStack()
        self._batch: defaultdict[Upload, list[Chunk]] = defaultdict(list)
        self._batched = Share(_BATCHES)
        self._writing: asyncio.Future[None] | None = None

    async def __aexit__(self, *_: object) -> None:
        self.text.give_back()
        self._batched.give_back()
        with suppress(GenscoreError):
            await self._written()
        await asyncio.to_thread(self._uploads.close)

    def begin(self, name: str) -> Upload:
        upload = self._uploads.enter_context(self._receive(name))
        self.add(upload, b"")
        return upload

    def add(self, upload: Upload, chunk: Chunk) -> None:
        self._batch[upload].append(chunk)
        self._batched.add(len(chunk))

    async def read(self, body: AsyncIterator[bytes], take: Callable[[bytes], object]) -> None:
        """Give each chunk to `take`, which adds it to the uploads. Returns once they are written."""
        async for chunk in body:
            take(chunk)
            del chunk  # or a stalled upload would keep it
            if self._batched.held_bytes >= _BATCH_BYTES or _BATCHES.is_spent:
                await self._hand_over()
        await self._hand_over()
        await self._written()

    async def _hand_over(self) -> None:
        """Start writing the batch, and wait first if the disk is the slower side."""
        await self._written()
        batched = self._batched
        self._writing = asyncio.get_running_loop().run_in_executor(None, _write, self._batch)
        self._writing.add_done_callback(lambda _: batched.give_back())
        self._batch, self._batched = defaultdict(list), Share(_BATCHES)

    async def _written(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)


def _write(batch: dict[Upload, list[Chunk]]) -> None:
    for upload, chunks in batch.items():
        upload.write(chunks)
