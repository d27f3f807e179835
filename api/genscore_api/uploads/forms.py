"""What a route's form holds, and how its parts become files and options. Any doubt is a refusal."""

from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.requests import Request

from genscore.errors import GenscoreError, blamed, listed, quoted, suggestion
from genscore.files import DIGEST, MODEL_ROLES
from genscore.jobs.project import Project
from genscore.options import combined, json_options
from genscore.policies.rules import decided_by_policy
from genscore.storage.files import UploadOrDigest
from genscore.storage.uploads import Upload
from genscore_api.problems import invalid_input
from genscore_api.uploads.multipart import MOST_TEXT_MB, Part, file_name, read_parts
from genscore_api.uploads.receiving import Receiver, body_with_files, too_large, whole_body
from genscore_schemas.base import Schema
from genscore_schemas.options import LIST_OPTIONS

JSON_PART = "options"
MOST_ITEMS = 500_000
Body = TypeVar("Body", bound=Schema)


@dataclass(frozen=True)
class Filled:
    files: dict[str, list[UploadOrDigest]]
    values: dict[str, object]
    """The options, not yet validated: the JSON part's, combined with the fields."""


@dataclass(frozen=True)
class Form:
    files: Mapping[str, str]
    """Each file's role, with its description."""
    required: Collection[str]
    options: Mapping[str, dict[str, Any]] = field(default_factory=dict)
    """Each option's JSON schema."""
    left_to_a_policy: Collection[str] = ()
    """Files and options that are refused as such, rather than as unknown."""

    @asynccontextmanager
    async def read(self, request: Request, project: Project) -> AsyncIterator[Filled]:
        """Receive the form. A job or the file store must take its uploads before the block ends."""
        refuse_query(request)
        body = body_with_files(request, project, MOST_TEXT_MB)
        async with Receiver(project.files.receive) as receiver:
            parts = await read_parts(request.headers.get("content-type", ""), body, receiver, self._is_file)
            yield Filled(self._files(parts), self._values(parts))

    def _is_file(self, name: str) -> bool:
        self._require_known(name, [*self.files, *self.options, *([JSON_PART] if self.options else [])])
        return name in self.files

    def _require_known(self, name: str, known: Sequence[str]) -> None:
        if name in known:
            return
        if name in self.left_to_a_policy:
            raise decided_by_policy(name)
        detail = f"This route has no option or file {quoted(name)}."
        if name in self.files:
            detail = f"{name} is in the JSON options, but must be a part of its own."
        hint = suggestion(name.lower(), known).strip() or f"It takes {', '.join(known)}."
        raise GenscoreError("invalid_request", detail, hint)

    def _files(self, parts: Sequence[Part]) -> dict[str, list[UploadOrDigest]]:
        files = defaultdict(list)
        for part in parts:
            if part.name in self.files:
                files[part.name].append(_upload_or_digest(part))
        for role in self.required:
            if role not in files:
                raise GenscoreError("invalid_request", f"{blamed(role)} is missing.", f"Send it: curl -F {role}=@FILE.")
        for name, count in Counter(part.name for part in parts).items():
            if count > 1 and name not in MODEL_ROLES and name not in LIST_OPTIONS:
                detail = f"{quoted(name)} is given {count} times, but takes one value."
                raise GenscoreError("invalid_request", detail, "Give it once.")
        return dict(files)

    def _values(self, parts: Sequence[Part]) -> dict[str, object]:
        texts = defaultdict(list)
        for part in parts:
            if part.name not in self.files:
                texts[part.name].append(_text(part))
        _refuse_many_items(chain.from_iterable(texts.values()))
        from_json = _json_object(texts.pop(JSON_PART)[0]) if JSON_PART in texts else {}
        for name in from_json:
            self._require_known(name, list(self.options))
        return combined(from_json, {name: values if len(values) > 1 else values[0] for name, values in texts.items()})


async def read_json(request: Request, schema: type[Body], example: str) -> Body:
    """Read a small JSON body. FastAPI would read one of any size into memory."""
    hint = f"Send JSON such as {example}."
    refuse_query(request, hint)
    try:
        return schema.model_validate_json(await whole_body(request, hint))
    except ValidationError as error:
        first = error.errors()[0]
        for name, known in schema.model_fields.items():
            if first["loc"][:1] == (name,) and known.description:
                hint = f"Correct {name}. {known.description}"
        raise invalid_input("body", first["loc"], first, hint) from None


def refuse_query(request: Request, hint: str = "Send options as form fields: curl -F max_error=0.1.") -> None:
    """Refuse any query string, since an option that is silently ignored could turn a failure into a pass."""
    if request.query_params:
        detail = f"This route reads nothing from the query string, which holds {listed(list(request.query_params))}."
        raise GenscoreError("invalid_request", detail, hint)


def _upload_or_digest(part: Part) -> UploadOrDigest:
    if isinstance(part.content, Upload):
        return part.content
    text = part.content.decode(errors="replace").strip()
    if not text:
        raise GenscoreError(
            "invalid_request", f"{part.name} is empty.", "Send a file or leave it out. Is a CI variable unset?"
        )
    digest, slash, name = text.partition("/")
    if not DIGEST.fullmatch(digest):
        raise GenscoreError(
            "invalid_request",
            f"{part.name} is the text {quoted(text)}, which is neither a file nor a digest (sha256:<hex>).",
            f"To upload a file, put @ before its name: curl -F {part.name}=@FILE.",
        )
    return digest + slash + file_name(name)


def _text(part: Part) -> str:
    assert isinstance(part.content, bytearray)
    try:
        return part.content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise GenscoreError("invalid_request", f"{part.name} is not UTF-8 text.", "Encode it as UTF-8.") from None


def _refuse_many_items(texts: Iterable[str]) -> None:
    """Before any is parsed, since two bytes of JSON can take seventy of memory. An item follows one of these signs."""
    if sum(text.count(sign) for text in texts for sign in ",[{") > MOST_ITEMS:
        raise too_large(
            f"The form's lists have more than {MOST_ITEMS:,} items.",
            "Name only the columns that differ from the default: features, or else ignore.",
        )


def _json_object(text: str) -> dict[str, object]:
    hint = 'Send an object such as {"max_error": 0.1}. For a file, put @ before its name: curl -F options=@gate.json.'
    return json_options(text, f"options, which is {quoted(text)},", hint)
