"""`genscore verify`, which a deployment runs."""

import json
import os
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from genscore.errors import GenscoreError, quoted
from genscore.files import COMPANION_FILES, DIGEST, LocalFile
from genscore.wording import percent
from genscore_api.cli.flags import Model, Token
from genscore_api.cli.lines import facts, say
from genscore_api.cli.status import ExitStatus
from genscore_schemas.attestation import Attestation

if TYPE_CHECKING:
    from genscore.policies.verifying import SignedVerdict


def verify(
    model: Model,
    policy: Annotated[str, typer.Option(metavar="NAME", help="The policy that it must have passed.")],
    key: Annotated[list[Path], typer.Option(metavar="FILE", help="The service's public key. Repeatable.")],
    attestation: Annotated[Path | None, typer.Option(metavar="FILE", help="The signed verdict.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Ask this service for it instead, which knows of revocations.")
    ] = None,
    token: Token = None,
    project: Annotated[
        str | None, typer.Option(envvar="GENSCORE_PROJECT", metavar="NAME", help="The project that has the policy.")
    ] = None,
    policy_digest: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Accept only the policy's version with this digest.")
    ] = None,
    max_age_days: Annotated[
        float | None, typer.Option(min=0, metavar="NUMBER", help="Accept no verdict that is older.")
    ] = None,
    allow_waived: Annotated[bool, typer.Option("--allow-waived", help="Accept a gate that an admin waived.")] = False,
) -> None:
    """Check that a model has passed a policy, by its signed verdict.

    Exit status: 0 verified, 1 not verified, 2 a wrong flag.
    """
    from genscore.policies.subjects import difference
    from genscore.policies.verifying import Demands, NotVerifiedError, read_attestation, read_key, verified

    if bool(attestation) == bool(server):
        hint = "Give --attestation FILE to work offline, or --server URL to look the model up."
        raise GenscoreError("invalid_request", "verify needs either --attestation or --server.", hint)
    demands = Demands(policy, project, policy_digest and _digest(policy_digest), max_age_days, allow_waived)
    try:
        keys = list(map(read_key, key))
        if attestation:
            verdict = verified(read_attestation(attestation), keys, demands)
            files = _files(Path(model), alone=len(verdict.statement.subject) == 1)
        else:
            bundle, files = _looked_up(Path(model), policy, str(server), token, project)
            verdict = verified(bundle, keys, demands)
        if different := difference(verdict.statement.subject, files):
            raise NotVerifiedError(different)
    except (NotVerifiedError, GenscoreError) as reason:
        say(f"Not verified. {reason}", err=True)
        raise typer.Exit(ExitStatus.NOT_PASSED) from None
    _show(verdict, files)


def _digest(text: str) -> str:
    digest = f"sha256:{text.removeprefix('sha256:')}"
    if not DIGEST.fullmatch(digest):
        hint = "Give the digest that `genscore policy show` prints: sha256: and 64 hexadecimal digits."
        raise GenscoreError("invalid_request", f"--policy-digest is {quoted(text)}, which is no digest.", hint)
    return digest


def _files(model: Path, *, alone: bool) -> list[LocalFile]:
    """A graph that was judged `alone` names no weight file, so no sandbox need start to parse it."""
    from genscore.local import machine

    companions = [folder / name for folder in model.absolute().parents[:2] for name in COMPANION_FILES]
    is_file = os.path.isfile(model)  # noqa: PTH113 - unlike Path.is_file, it never raises
    if alone and is_file and not any(map(os.path.lexists, companions)):
        return [machine.dataset_file(model, "model")]
    return machine.model_files(model, "model")


def _looked_up(
    model: Path, policy: str, server: str, token: str | None, project: str | None
) -> tuple[Attestation, list[LocalFile]]:
    from genscore_client import Client
    from genscore_client.policies import attestation_of

    with Client(server, token, project=project) as client:
        files = _files(model, alone=True)
        try:
            return attestation_of(client.connection, policy, files), files
        except GenscoreError as error:
            if error.problem.code not in ("not_found", "revoked"):
                raise
        files = _files(model, alone=False)  # that answer may have been about the same graph with other weights
        return attestation_of(client.connection, policy, files), files


def _show(verdict: "SignedVerdict", files: list[LocalFile]) -> None:
    said, predicate = verdict.circumstances, verdict.statement.predicate
    outcome = "passed" if predicate.result == "PASSED" else "was waived under"
    say(f"Verified: the model {outcome} the policy {quoted(said.name)} of the project {quoted(said.project)}.")
    named = {
        "Files": ", ".join(file.name for file in files),
        "Policy": f"version {said.version}, {verdict.policy_digest}",
        "Evaluation": f"{said.evaluation}, {said.time.astimezone(UTC):%F %R} UTC",
        "Confidence": percent(said.confidence),
        "Passed": ", ".join(predicate.passed_tests),
        "Not proven": ", ".join(predicate.warned_tests or []),
        "Waiver": f"by {said.waiver.token!r}: {said.waiver.reason!r}" if said.waiver else "",
    }
    say(*facts(named))
    if said.options:
        say(f"Production must feed and read it with these options: {json.dumps(said.options, ensure_ascii=False)}")
    else:
        say("It was fed and read without options, so production must use the defaults.")
