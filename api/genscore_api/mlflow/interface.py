"""What genscore needs from a model registry. An adapter offers this, and a route that calls `gatekeeper.accept`."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol

from genscore.errors import GenscoreError
from genscore_schemas.base import Schema


class Version(Schema):
    """One version of a registered model."""

    model: str
    number: int
    workspace: str | None = None


class Listing(Schema):
    """What the registry says of a version and its model, at one moment."""

    created: int
    """Tells the version from a namesake: a model that is deleted and made again counts from 1 again."""
    tags: dict[str, str]
    model_tags: dict[str, str]
    aliases: dict[str, int]


@dataclass(frozen=True)
class Artifacts:
    graph: str
    """The path of the ONNX file."""
    read: Callable[[str], Generator[bytes]]
    """The content at a path. It raises `model_data_missing` if there is none."""


class VersionGoneError(Exception):
    """The version or its model was deleted, or never was."""


class FilesUnavailableError(GenscoreError):
    """The registry answers, but does not hand over a file. Unlike an outage, that may last for ever."""


class Registry(Protocol):
    """A registry that is down raises `unavailable`. Every method may be called again with the same arguments."""

    name: str

    def look_up(self, version: Version) -> Listing: ...

    def artifacts(self, version: Version) -> Artifacts: ...

    def set_alias(self, version: Version, alias: str) -> None: ...

    def set_tag(self, version: Version, key: str, value: str) -> None: ...

    def delete_tag(self, version: Version, key: str) -> None: ...
