"""The requests about policies that the client and the command line share."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx

from genscore.errors import GenscoreError, NotFoundError, quoted
from genscore.files import File, model_digest
from genscore.local.request import Request, gathered, keyword_options
from genscore.policies.rules import DECIDED_BY_EVERY_POLICY, decided_by_policy
from genscore.policies.subjects import difference
from genscore_client import uploads
from genscore_client.connection import Connection
from genscore_schemas.attestation import Attestation, Statement
from genscore_schemas.evaluation import Evaluation, GateProblem
from genscore_schemas.options import Options
from genscore_schemas.policy import Policy, PolicySettings
from genscore_schemas.teams import PROJECT_NAME


def route(policy: str) -> str:
    if not PROJECT_NAME.fullmatch(policy):
        hint = "A policy's name has a letter or digit, then up to 62 letters, digits, dots, hyphens and underscores."
        raise GenscoreError("invalid_request", f"{quoted(policy)} cannot be the name of a policy.", hint)
    return f"/v1/policies/{policy}"


def store(connection: Connection, policy: str, sources: Mapping[str, Any], values: Mapping[str, object]) -> Policy:
    """`values` are an evaluation's options and the policy's settings."""
    address = route(policy)
    settings = {name: value for name, value in values.items() if name in PolicySettings.model_fields}
    # Each pipeline may bring a training set, and the policy may have a champion already. The service checks that.
    elsewhere = {"train": sources["holdout"]} | ({} if "baseline_column" in values else {"baseline": None})
    options = keyword_options({name: values[name] for name in values if name not in settings}, {**elsewhere, **sources})
    fields = {name: str(value) for name, value in settings.items() if value is not None}
    fields["options"] = options.model_dump_json(exclude_unset=True)
    with gathered(sources, options) as request:
        return connection.read(uploads.send(connection, "PUT", address, request.files, fields, {}), Policy)


def pipeline_options(sources: Mapping[str, Any], values: Mapping[str, object]) -> Options:
    """What every policy decides is refused here, before any upload. The service refuses what this one has set."""
    for name in (*sources, *values):
        if name in DECIDED_BY_EVERY_POLICY:
            raise decided_by_policy(name)
    return keyword_options(values, {**sources, "holdout": None})


def ask_gate(connection: Connection, policy: str, request: Request, idempotency_key: str) -> Evaluation:
    """The evaluation, whatever its verdict. But a report that passed a model since revoked is never returned."""
    fields = {"options": request.options.model_dump_json(exclude_unset=True)}
    headers = {"Idempotency-Key": idempotency_key}
    response = uploads.send(connection, "POST", f"{route(policy)}/gate", request.files, fields, headers)
    evaluation = _evaluation_in(connection, response)
    gate = evaluation.report and evaluation.report.gate
    if not gate or not evaluation.policy or evaluation.policy.name != policy:
        raise connection.unexpected("did not judge the model by that policy")
    if gate.verdict == "pass" and evaluation.revocation:
        detail = f"An admin has revoked this model under the policy {quoted(policy)}: {evaluation.revocation.reason!r}."
        raise GenscoreError("revoked", detail, "Do not ship this model.")
    return evaluation


def attestation_of(connection: Connection, policy: str, files: Sequence[File] | str) -> Attestation:
    """The newest one of the model with these files, the graph first, or with this digest."""
    if isinstance(files, str):
        return connection.get(f"{route(policy)}/attestation", Attestation, {"model": files})
    try:
        attestation = attestation_of(connection, policy, model_digest(files))
    except NotFoundError:
        if len(files) == 1:
            raise
        # The digest of several files covers their names, and the graph may have been judged under another.
        attestation = attestation_of(connection, policy, files[0].digest)
    try:
        statement = Statement.model_validate_json(b64decode(attestation.dsse_envelope.payload))
    except ValueError:
        raise connection.unexpected("sent an attestation that this version of genscore cannot read") from None
    if different := difference(statement.subject, files):
        detail = f"The policy {quoted(policy)} has an attestation of this graph, but with other files. {different}"
        raise GenscoreError("not_found", detail, "Send the model, as it is now, through the policy's gate.")
    return attestation


def _evaluation_in(connection: Connection, response: httpx.Response) -> Evaluation:
    if response.status_code == httpx.codes.PRECONDITION_FAILED:
        with suppress(ValueError):
            return GateProblem.model_validate_json(response.content).evaluation
    return connection.read(response, Evaluation)
