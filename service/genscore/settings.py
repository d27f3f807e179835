"""The service's settings, each read from the environment variable GENSCORE_<NAME>."""

import re
from pathlib import Path
from typing import Annotated, Self, TypeVar

from platformdirs import user_data_path
from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from genscore import sandbox
from genscore.errors import GenscoreError, reason_of
from genscore_schemas.teams import ProjectName

Loaded = TypeVar("Loaded", bound=BaseSettings)

MB = 2**20
_SHORTEST_TOKEN = 16
_JOBS_SHARE_OF_MEMORY = 0.8
_LEAST_JOB_MEMORY_MB = 1024


def _default_slots() -> int:
    """One job per core while each can have 2 GB; two on one core, so that a long job does not hold up all others."""
    return max(1, min(max(2, sandbox.usable_cores()), sandbox.usable_memory() // (2048 * MB)))


class JobLimits(BaseSettings):
    """The settings that the command line and the Python functions share with the service."""

    model_config = SettingsConfigDict(env_prefix="GENSCORE_", env_ignore_empty=True, frozen=True, allow_inf_nan=False)

    job_seconds: float = Field(3600, gt=0)
    job_memory_mb: int | None = Field(None, ge=1)


class Settings(JobLimits):
    """docs/settings.md says what each one means."""

    data_dir: Path = Field(default_factory=lambda: user_data_path("genscore"))
    database_url: SecretStr | None = None
    storage_url: str | None = None
    cache_mb: int = Field(10240, ge=0)
    keep_files_days: float | None = Field(None, gt=0, le=36500)
    keep_evaluations_days: float | None = Field(None, gt=0, le=36500)
    project_mb: int | None = Field(None, ge=1)

    tokens: Annotated[list[SecretStr], NoDecode] = []
    signing_key: Path | None = None
    max_upload_mb: int = Field(16384, ge=1)
    max_queued: int = Field(1000, ge=1)

    slots: int = Field(default_factory=_default_slots, ge=0)
    device: sandbox.Device = "cpu"
    shard_seconds: float = Field(20, gt=0)
    drain_seconds: float = Field(20, ge=0)
    without_guards: Annotated[list[sandbox.Guard], NoDecode] = []

    mlflow_url: HttpUrl | None = None
    mlflow_secret: SecretStr | None = None
    mlflow_token: SecretStr | None = None
    mlflow_project: ProjectName = "default"

    @property
    def limits(self) -> sandbox.Limits:
        share = int(sandbox.usable_memory() * _JOBS_SHARE_OF_MEMORY / MB / max(1, self.slots))
        return sandbox.Limits(self.job_seconds, self.job_memory_mb or max(_LEAST_JOB_MEMORY_MB, share))

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().resolve()

    @field_validator("tokens", mode="before")
    @classmethod
    def _split_tokens(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        tokens = [token.strip() for token in value.split(",") if token.strip()]
        if not tokens or any(len(token) < _SHORTEST_TOKEN or not token.isascii() for token in tokens):
            raise ValueError(f"each token needs {_SHORTEST_TOKEN} or more ASCII characters; try `openssl rand -hex 24`")
        return tokens

    @field_validator("without_guards", mode="before")
    @classmethod
    def _split_guards(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("database_url")
    @classmethod
    def _known_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("it must start with postgresql://; leave it unset for SQLite")
        return url

    @field_validator("storage_url")
    @classmethod
    def _known_storage(cls, url: str | None) -> str | None:
        if url and not url.startswith(("s3://", "file:///")):
            raise ValueError("it must be s3://bucket/prefix or file:///folder")
        return url

    @field_validator("mlflow_token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        """Otherwise every request would fail, with the token in its error."""
        if token and not re.fullmatch("[!-~]+", token.get_secret_value()):
            raise ValueError("it must be ASCII, with no spaces or line breaks")
        return token

    @model_validator(mode="after")
    def _refuse_half_a_hook(self) -> Self:
        if (self.mlflow_url is None) != (self.mlflow_secret is None):
            raise ValueError("GENSCORE_MLFLOW_URL and GENSCORE_MLFLOW_SECRET must be set together")
        return self


def load_settings() -> Settings:
    return _load(Settings)


def load_limits() -> sandbox.Limits:
    """A job's limits, with the machine's memory undivided. The service's other settings are not looked at."""
    limits = _load(JobLimits)
    return sandbox.Limits(limits.job_seconds, limits.job_memory_mb)


def _load(schema: type[Loaded]) -> Loaded:
    """Read the environment. A refusal never repeats a value, which may be a secret."""
    try:
        return schema()
    except ValidationError as error:
        first = error.errors()[0]
        name = f"GENSCORE_{first['loc'][0]}".upper() if first["loc"] else "A setting"
        detail = f"{name} is not valid: {reason_of(first)}."
        raise GenscoreError("invalid_request", detail, "See docs/settings.md.") from None
