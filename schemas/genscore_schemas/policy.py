"""Policies: the holdout, the limits and the champion that an admin has chosen for a project's pipelines."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, StringConstraints

from genscore_schemas.base import Digest, Schema
from genscore_schemas.finding import Finding
from genscore_schemas.options import GATE_LIMITS
from genscore_schemas.teams import PROJECT_NAME

PolicyName = Annotated[str, Field(pattern=f"^{PROJECT_NAME.pattern}$")]
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]


class PolicySettings(Schema):
    """What a policy holds beside an evaluation's files and options."""

    promote: Literal["manual", "on_pass"] = "manual"
    """Whether an admin chooses the champion, or each pass becomes it."""
    mlflow_model: _Text | None = Field(None, max_length=256)
    """The registered model whose new versions the MLflow hook judges by this policy."""


class PolicyVersion(Schema):
    """One version of a policy."""

    name: str
    version: int
    digest: Digest
    """Of its files, its options, `promote` and `mlflow_model`. It does not change with the champion."""


class Champion(Schema):
    """The model that is a policy's baseline."""

    digest: Digest
    file: str
    evaluation: str | None
    """The one in which it passed; null if it was stored with the policy."""


class Policy(PolicySettings, PolicyVersion):
    """What a model must pass."""

    limits: list[str]
    """The checks, such as `max_error 0.1` and `roc_auc>=0.9`."""
    options: dict[str, Any]
    """All that the policy sets."""
    holdout: Digest
    images: Digest | None
    files: dict[str, str]
    """Each part's file name."""
    champion: Champion | None
    """For an earlier version, the last that it had."""
    findings: list[Finding]
    """The limits that this holdout cannot prove."""
    created_at: datetime
    token: str | None
    """The name of the token that stored this version."""

    @property
    def other_options(self) -> dict[str, Any]:
        """Those that are no limits."""
        return {name: value for name, value in self.options.items() if name not in ("require", *GATE_LIMITS)}


class PolicyPage(Schema):
    """A project's policies, by name."""

    items: list[Policy]


class Promotion(Schema):
    """Which model becomes the champion."""

    model_config = ConfigDict(extra="forbid")

    evaluation: str = Field(max_length=200)
    """The id of an evaluation that passed this policy, or was waived."""


class Reason(Schema):
    """Why an admin overrules a gate."""

    model_config = ConfigDict(extra="forbid")

    reason: _Text = Field(max_length=1000)
    """Say why, in up to 1,000 characters. The audit trail keeps it."""


class Overruling(Schema):
    """A waiver or a revocation."""

    at: datetime
    token: str | None
    """The name of the admin's token."""
    reason: str
