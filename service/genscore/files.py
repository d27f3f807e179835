"""The files of a request, known by their content."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from genscore_schemas.base import Digest, Schema

DIGEST = re.compile("sha256:[0-9a-f]{64}")
MODEL_ROLES = ("model", "baseline")
"""The roles that may hold several files."""
COMPANION_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "preprocessor_config.json")
"""The files of a Hugging Face folder that say how its model is fed and read."""


class File(Schema):
    name: str
    """What the client called it: for messages, and for a model to find its weight files by."""
    digest: Digest
    bytes: int


class LocalFile(File):
    path: Path
    """Where this machine holds it. It never appears in a message."""


class EvaluationFiles(Schema):
    """A model is its graph file, its weight files and its companion files, in any order."""

    model: list[LocalFile]
    holdout: LocalFile
    train: LocalFile | None = None
    validation: LocalFile | None = None
    baseline: list[LocalFile] = []
    images: LocalFile | None = None
    """A zip of the pictures that the datasets name by their paths."""

    @classmethod
    def by_role(cls, groups: Mapping[str, Sequence[object]]) -> Self:
        return cls.model_validate({role: group if role in MODEL_ROLES else group[0] for role, group in groups.items()})

    def all(self) -> list[LocalFile]:
        files = (*self.model, self.holdout, self.train, self.validation, *self.baseline, self.images)
        return [file for file in files if file]

    def paths(self) -> list[Path]:
        return [file.path for file in self.all()]


def local_file(path: Path, name: str | None = None) -> LocalFile:
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return LocalFile(name=name or path.name, digest=f"sha256:{digest}", bytes=path.stat().st_size, path=path.resolve())


def manifest(files: Sequence[File]) -> bytes:
    """The list of a model's files, spelled the same whatever their order. Stored digests depend on these bytes."""
    entries = [{"name": file.name, "digest": file.digest, "bytes": file.bytes} for file in files]
    return json.dumps({"genscore_model": sorted(entries, key=lambda entry: entry["name"])}).encode()


def model_digest(files: Sequence[File]) -> str:
    """A single file's own digest; for several, the digest of their manifest."""
    return files[0].digest if len(files) == 1 else f"sha256:{hashlib.sha256(manifest(files)).hexdigest()}"
