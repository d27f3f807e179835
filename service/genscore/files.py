"""The files of a request, known by their content."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated, Self

from genscore_schemas.base import Digest, Schema

DIGEST = re.compile("sha256:[0-9a-f]{64}")
POOLING_CONFIG = "1_Pooling/config.json"
COMPANION_FILES = (
    *("config.json", "tokenizer.json", "tokenizer_config.json", "preprocessor_config.json"),
    *("modules.json", "sentence_bert_config.json", POOLING_CONFIG),
)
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
    """The table of file roles. A model is its graph file, its weight files and its companion files, in any order."""

    model: Annotated[list[LocalFile], "model"]
    """The ONNX file. Repeat the part for each weight or companion file. A digest can replace any file."""
    holdout: Annotated[LocalFile, "dataset"]
    """Labelled rows that the model was not trained on."""
    train: Annotated[LocalFile | None, "dataset"] = None
    """The training set, for the gap and the overlap."""
    validation: Annotated[LocalFile | None, "dataset"] = None
    """The validation set, for the gap."""
    baseline: Annotated[list[LocalFile], "model"] = []
    """The model in production, to compare with on the same rows."""
    images: LocalFile | None = None
    """A zip of the pictures whose paths a table gives."""

    @classmethod
    def by_role(cls, groups: Mapping[str, Sequence[object]]) -> Self:
        return cls.model_validate({role: group if role in MODEL_ROLES else group[0] for role, group in groups.items()})

    def all(self) -> list[LocalFile]:
        groups = (held if role in MODEL_ROLES else [held] for role, held in self)
        return [file for group in groups for file in group if file]

    def paths(self) -> list[Path]:
        return [file.path for file in self.all()]


ROLES = EvaluationFiles.model_fields
REQUIRED_ROLES = [role for role, field in ROLES.items() if field.is_required()]
MODEL_ROLES = [role for role, field in ROLES.items() if "model" in field.metadata]
"""They may hold several files."""
DATASET_ROLES = [role for role, field in ROLES.items() if "dataset" in field.metadata]


def as_path(name: str) -> PurePosixPath:
    """A name that a client or a graph gives a file, with either kind of slash."""
    return PurePosixPath(name.replace("\\", "/"))


def companion_name(path: str) -> str | None:
    """Which of the companion files it is, in whatever folder."""
    parts = PureWindowsPath(path).parts
    return next((name for name in ("/".join(parts[-2:]), *parts[-1:]) if name in COMPANION_FILES), None)


def local_file(path: Path, name: str | None = None) -> LocalFile:
    with path.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    return LocalFile(name=name or path.name, digest=f"sha256:{digest}", bytes=path.stat().st_size, path=path.resolve())


def json_digest(*parts: object) -> str:
    """Stored digests depend on these bytes."""
    return f"sha256:{hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()}"


def manifest(files: Sequence[File]) -> bytes:
    """The list of a model's files, spelled the same whatever their order. Stored digests depend on these bytes."""
    entries = [{"name": file.name, "digest": file.digest, "bytes": file.bytes} for file in files]
    return json.dumps({"genscore_model": sorted(entries, key=lambda entry: entry["name"])}).encode()


def model_digest(files: Sequence[File]) -> str:
    """A single file's own digest; for several, the digest of their manifest."""
    return files[0].digest if len(files) == 1 else f"sha256:{hashlib.sha256(manifest(files)).hexdigest()}"
