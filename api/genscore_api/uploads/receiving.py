"""Stream a request's body to disk, within the size limit and without blocking the event loop."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, suppress

from starlette.requests import Request

from genscore.errors import GenscoreError
from genscore.settings import MB
from genscore.storage.uploads import Chunk, Upload

_BATCH_BYTES = 2 * MB
_LONGEST_SILENCE_SECONDS = 300
_UPLOAD_HINT = "Store each file with POST /v1/files and send the digests, or raise GENSCORE_MAX_UPLOAD_MB."


def too_large(detail: str, hint: str) -> GenscoreError:
    return GenscoreError("limit_exceeded", detail, hint, status=413)


def declared_bytes(request: Request) -> int:
    return int(request.headers.get("content-length", 0))


async def body_of(request: Request, most_mb: int, hint: str = _UPLOAD_HINT) -> AsyncIterator[bytes]:
    refusal = too_large(f"The request is larger than the limit of {most_mb:,} MB.", hint)
    if declared_bytes(request) > most_mb * MB:
        raise refusal
    received, chunks = 0, request.stream()
    while chunk := await _next_chunk(chunks):
        received += len(chunk)
        if received > most_mb * MB:
            raise refusal
        yield chunk


async def whole_body(request: Request, most_mb: int, hint: str = _UPLOAD_HINT) -> bytes:
    return b"".join([chunk async for chunk in body_of(request, most_mb, hint)])


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    """Wait for more of the body, but not for ever: a client may vanish without closing its connection."""
    try:
        async with asyncio.timeout(_LONGEST_SILENCE_SECONDS):
            return await anext(chunks, b"")
    except TimeoutError:
        raise GenscoreError(
            "invalid_request", f"The upload stood still for {_LONGEST_SILENCE_SECONDS} seconds.", "Send it again."
        ) from None


class Receiver(AbstractAsyncContextManager["Receiver", None]):
    """A request's uploads. One batch is written by a thread while the next arrives. Leaving removes what is left."""

    def __init__(self, receive: Callable[[str], Upload]) -> None:
        self._receive = receive
        self._uploads = ExitStack()
        self._batch: defaultdict[Upload, list[Chunk]] = defaultdict(list)
        self._batch_bytes = 0
        self._writing: asyncio.Future[None] | None = None

    async def __aexit__(self, *_: object) -> None:
        with suppress(GenscoreError):
            await self._written()
        await asyncio.to_thread(self._uploads.close)

    def begin(self, name: str) -> Upload:
        upload = self._uploads.enter_context(self._receive(name))
        self.add(upload, b"")
        return upload

    def add(self, upload: Upload, chunk: Chunk) -> None:
        self._batch[upload].append(chunk)
        self._batch_bytes += len(chunk)

    async def keep_up(self) -> None:
        """Start writing a batch once it is full, and wait if the disk is the slower side. Call it after each chunk."""
        if self._batch_bytes >= _BATCH_BYTES:
            await self._hand_over()

    async def finish(self) -> None:
        await self._hand_over()
        await self._written()

    async def _hand_over(self) -> None:
        await self._written()
        self._writing = asyncio.get_running_loop().run_in_executor(None, _write, self._batch)
        self._batch, self._batch_bytes = defaultdict(list), 0

    async def _written(self) -> None:
        if self._writing:
            await asyncio.shield(self._writing)


def _write(batch: dict[Upload, list[Chunk]]) -> None:
    for upload, chunks in batch.items():
        upload.write(chunks)
