"""What an admin decides, and what is left to a pipeline."""

from collections.abc import Collection, Mapping
from typing import Any, Self

from pydantic import ValidationError

from genscore.errors import GenscoreError, blamed, invalid_value
from genscore.files import ROLES, File, json_digest, model_digest
from genscore.options import parse_options, require_a_check
from genscore.policies.champions import OwnOptions, comparisons, without_comparisons
from genscore_schemas.base import Digest, Schema
from genscore_schemas.options import BASELINE_OPTIONS, OPTIONS, Options
from genscore_schemas.policy import PolicySettings, PolicyVersion

PIPELINE_ROLES = ("model", "train")
_LABELS = ("name", "tags")
# A model could answer by a row's place in a batch that holds the whole sorted file.
PIPELINE_OPTIONS = (*(name for name in BASELINE_OPTIONS if name != "batch_size"), "device", *_LABELS)
DECIDED_BY_EVERY_POLICY = {*ROLES, *OPTIONS, *PolicySettings.model_fields} - {*PIPELINE_ROLES, *PIPELINE_OPTIONS}


class Terms(Schema):
    """What an evaluation keeps of the policy that accepted it, which may change while it waits."""

    policy: PolicyVersion
    options: dict[str, Any]
    """The policy's own."""
    promotes: bool
    champion: int | None
    """The number of its reign."""
    entry: Digest
    """Of all that the pipeline sent and that can change the verdict."""

    @property
    def uncompared(self) -> dict[str, float]:
        """The limits of the checks that lack their champion."""
        options = Options.model_validate(self.options)
        return comparisons(options) if self.champion is None and not options.baseline_column else {}


class Rules(PolicySettings):
    """All of a policy but its name and its champion."""

    files: dict[str, File]
    """By role."""
    options: dict[str, Any]

    @classmethod
    def parse(cls, values: Mapping[str, object], files: Mapping[str, File], has_champion: bool) -> Self:
        """`values` are an evaluation's options and the policy's settings."""
        settings = _settings(values)
        roles = [*files, "train", *(["baseline"] if has_champion else [])]  # each pipeline may bring its own train
        options = parse_options({name: values[name] for name in values if name not in dict(settings)}, roles)
        require_a_check(options)
        if options.baseline_column and settings.promote == "on_pass":
            detail = f"{blamed('promote')} is on_pass, but {blamed('baseline_column')} takes a champion's place."
            raise GenscoreError("invalid_request", detail, "Leave one of them out.")
        if options.labels_from and settings.promote == "on_pass":
            detail = f"{blamed('promote')} is on_pass, so under {blamed('labels_from')} copies of copies would drift."
            raise GenscoreError("invalid_request", detail, "Leave promote out: the original then stays the champion.")
        return cls(files=dict(files), options=options.model_dump(mode="json", exclude_unset=True), **dict(settings))

    @property
    def digest(self) -> str:
        """Deployments pin it, so it must never change."""
        files = {role: file.digest for role, file in self.files.items()}
        return json_digest(files, self.options, self.promote, self.mlflow_model)

    @property
    def holdout(self) -> str:
        return self.files["holdout"].digest

    @property
    def parsed(self) -> Options:
        return Options.model_validate(self.options)

    def judges(self, mlflow_model: str) -> bool:
        """Some of MLflow's databases ignore case."""
        return self.mlflow_model is not None and self.mlflow_model.casefold() == mlflow_model.casefold()

    def options_for(self, sent: Mapping[str, object], roles: Collection[str], champion: OwnOptions | None) -> Options:
        """Those of a gate, to which a pipeline has `sent` these options and the files of these `roles`."""
        self._refuse_what_it_decides(sent, roles)
        policy = self.parsed
        if policy.labels_from and not champion and not policy.baseline_column:
            detail = "The policy takes its champion's answers as the labels, and has no champion."
            raise GenscoreError("conflict", detail, "An admin must make the original model its baseline.")
        values = {**self.options, **sent}
        if champion:
            values["baseline_options"] = champion.under(self.options, self.holdout)
        if policy.tags and "tags" in sent:
            values["tags"] = list(dict.fromkeys([*policy.tags, *parse_options({"tags": sent["tags"]}).tags]))
        options = parse_options(values, [*roles, *self.files, *([] if policy.baseline_column else ["baseline"])])
        return options if champion or policy.baseline_column else without_comparisons(options)

    def _refuse_what_it_decides(self, sent: Mapping[str, object], roles: Collection[str]) -> None:
        decided = {*self.options, *self.files} - {*_LABELS}
        for name in (*roles, *sent):
            if name in decided or name not in (*PIPELINE_ROLES, *PIPELINE_OPTIONS):
                raise decided_by_policy(name)


def decided_by_policy(name: str) -> GenscoreError:
    return GenscoreError(
        "invalid_request",
        f"{blamed(name)} is for the policy to decide, and a pipeline cannot send it.",
        "Leave it out. An admin changes a policy with PUT /v1/policies/NAME.",
    )


def entry_digest(files: Mapping[str, list[File]], options: Options) -> str:
    """Of a pipeline's own files, and of the options that it may have sent, without its name and tags."""
    chosen = options.model_dump(mode="json", include={*PIPELINE_OPTIONS} - {*_LABELS}, exclude_defaults=True)
    return json_digest({role: model_digest(group) for role, group in files.items()}, chosen)


def _settings(values: Mapping[str, object]) -> PolicySettings:
    try:
        return PolicySettings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise invalid_value(name, first, f"Correct {name}. {PolicySettings.model_fields[name].description}") from None
