"""Split a form's body into uploads and text fields."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from genscore.errors import GenscoreError
from genscore.settings import MB
from genscore.storage.uploads import Upload
from genscore_api.uploads.receiving import MOST_SMALL_BODY_MB, Receiver, too_large

MULTIPART = b"multipart/form-data"
MOST_PARTS = 50_000
MOST_FILES = 5_000
MOST_TEXT_MB = 8
_LONGEST_FILE_NAME = 500

IsFile = Callable[[str], bool]
"""Whether the part of that name is meant for a file. It may refuse the name, which ends the upload there."""


@dataclass
class Part:
    name: str
    content: Upload | bytearray


async def read_parts(content_type: str, body: AsyncIterator[bytes], receiver: Receiver, is_file: IsFile) -> list[Part]:
    kind, parameters = parse_options_header(content_type)
    reader = _Reader(receiver, is_file)
    try:
        if kind.lower() == MULTIPART and parameters.get(b"boundary"):
            await reader.read_multipart(body, parameters[b"boundary"])
        elif kind.lower() == b"application/x-www-form-urlencoded":
            await reader.read_urlencoded(body)
        else:
            raise _malformed("its Content-Type is not multipart/form-data with a boundary")
    except FormParserError as error:
        raise _malformed(str(error)) from None
    return reader.parts


def file_name(sent: str) -> str:
    """A file's name as it can be stored."""
    return sent.replace("\0", "")[:_LONGEST_FILE_NAME]


class _Reader:
    def __init__(self, receiver: Receiver, is_file: IsFile) -> None:
        self.parts: list[Part] = []
        self._receiver, self._is_file = receiver, is_file
        self._header_name, self._header_value = bytearray(), bytearray()
        self._disposition = b""
        self._files = self._file_bytes = 0
        self._complete = False

    async def read_multipart(self, body: AsyncIterator[bytes], boundary: bytes) -> None:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header_name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._header_value.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._end_headers,
                "on_part_data": lambda data, start, end: self._add(memoryview(data)[start:end]),
                "on_end": self._end,
            },
        )

        def take(chunk: bytes) -> None:
            """All but the files' content counts as text: the parts' headers too, and what surrounds the parts."""
            before = self._file_bytes
            parser.write(chunk)
            self._count_text(len(chunk) - (self._file_bytes - before))

        await self._receiver.read(body, take)
        if not self._complete:  # what was cut off may have been rows, or a gate option
            raise _malformed("it ends before its closing boundary")

    async def read_urlencoded(self, body: AsyncIterator[bytes]) -> None:
        """What clients send when every file is given by its digest."""
        text = bytearray()
        async for chunk in body:
            self._count_text(len(chunk))
            text += chunk
            if len(text) > MOST_SMALL_BODY_MB * MB:
                raise too_large(
                    f"The URL-encoded form is larger than the limit of {MOST_SMALL_BODY_MB} MB.",
                    "Send it as multipart/form-data, as curl -F does.",
                )
        for name, value in parse_qsl(text.decode("latin-1"), keep_blank_values=True, encoding="latin-1"):
            self._begin(name.encode("latin-1"), None)
            self.parts[-1].content = bytearray(value, "latin-1")

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = bytes(self._header_value)
        self._header_name.clear()
        self._header_value.clear()

    def _end_headers(self) -> None:
        _, parameters = parse_options_header(self._disposition)
        self._disposition = b""
        if b"name" not in parameters:
            raise _malformed("one of its parts has no name")
        self._begin(parameters[b"name"], parameters.get(b"filename"))

    def _begin(self, raw_name: bytes, raw_file_name: bytes | None) -> None:
        name = raw_name.decode(errors="replace")
        content: Upload | bytearray = bytearray()
        if self._is_file(name) and raw_file_name:
            self._files += 1
            content = self._receiver.begin(file_name(_unescaped(raw_file_name.decode(errors="replace"))))
        self.parts.append(Part(name, content))
        if len(self.parts) > MOST_PARTS or self._files > MOST_FILES:
            raise too_large(
                f"The form has more than {MOST_PARTS:,} parts or {MOST_FILES:,} files.",
                "Send a long list as one JSON array, and save a model's weights in one file.",
            )

    def _add(self, chunk: memoryview) -> None:
        content = self.parts[-1].content
        if isinstance(content, Upload):
            self._receiver.add(content, chunk)
            self._file_bytes += len(chunk)
        else:
            content += chunk

    def _count_text(self, size: int) -> None:
        self._receiver.text.add(size)
        if self._receiver.text.held_bytes > MOST_TEXT_MB * MB:
            raise too_large(
                f"The form's text fields hold more than {MOST_TEXT_MB} MB.",
                "Send each file as a file, with a file name: curl -F holdout=@holdout.csv.",
            )

    def _end(self) -> None:
        self._complete = True


def _unescaped(name: str) -> str:
    """Browsers and curl escape just these three in a file's name, and leave a percent sign as it is."""
    return name.replace("%22", '"').replace("%0D", "\r").replace("%0A", "\n")


def _malformed(reason: str) -> GenscoreError:
    return GenscoreError(
        "invalid_request",
        f"The body is not a whole form: {reason}.",
        "Let the HTTP client build the form and its Content-Type: curl -F model=@model.onnx.",
    )
