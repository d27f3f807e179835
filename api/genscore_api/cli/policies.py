"""`genscore policy` and its subcommands, which run against a service."""

from json import dumps
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import BaseModel

from genscore.errors import quoted
from genscore_api.cli.flags import (
    THIS_MACHINE,
    Images,
    Json,
    Model,
    OptionsFile,
    Project,
    Service,
    StrictCommand,
    Token,
    given_options,
    option_flags,
)
from genscore_api.cli.lines import facts, say
from genscore_schemas.options import Options
from genscore_schemas.policy import Policy, PolicyPage, PolicySettings

if TYPE_CHECKING:
    from genscore_client import Client

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Manage a service's policies and their verdicts.")

_Name = Annotated[str, typer.Argument(metavar="NAME", help="The policy's name.")]
_Evaluation = Annotated[str, typer.Argument(metavar="EVALUATION", help="The id of an evaluation under the policy.")]
_Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. The audit trail keeps it.")]
_SETTINGS = PolicySettings.model_fields


@app.command(cls=StrictCommand)
@option_flags(Options.model_fields)
def store(
    policy: _Name,
    holdout: Annotated[str, typer.Argument(metavar="HOLDOUT", help="The labelled data that models are judged on.")],
    train: Annotated[str | None, typer.Option(metavar="FILE", help="The training set of every model.")] = None,
    validation: Annotated[str | None, typer.Option(metavar="FILE", help="The set that they are tuned on.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="MODEL", help="A new champion.")] = None,
    images: Images = None,
    promote: Annotated[
        str | None, typer.Option(metavar="manual|on_pass", help=_SETTINGS["promote"].description)
    ] = None,
    mlflow_model: Annotated[
        str | None, typer.Option(metavar="NAME", help=_SETTINGS["mlflow_model"].description)
    ] = None,
    options_file: OptionsFile = None,
    server: Service = THIS_MACHINE,
    token: Token = None,
    project: Project = None,
    json: Json = False,
    **flags: str | list[str] | bool | None,
) -> None:
    """Store a policy, or replace all of it but its champion."""
    from genscore.local.request import given
    from genscore_api.cli import terminal
    from genscore_client import Client, policies

    sources = given(holdout=holdout, train=train, validation=validation, baseline=baseline, images=images)
    values = given_options({**flags, "promote": promote, "mlflow_model": mlflow_model}, options_file)
    with terminal.ProgressBar() as bar, Client(server, token, project=project, on_progress=bar.show) as client:
        stored = policies.store(client.connection, policy, sources, values)
    _show(stored, json)


@app.command(cls=StrictCommand)
def show(
    policy: _Name,
    version: Annotated[int | None, typer.Option(metavar="INTEGER", help="An earlier version.")] = None,
    server: Service = THIS_MACHINE,
    token: Token = None,
    project: Project = None,
    json: Json = False,
) -> None:
    """Show a policy's digest, holdout, limits and champion."""
    with _client(server, token, project) as client:
        _show(client.policy(policy, version), json)


@app.command("list", cls=StrictCommand)
def list_policies(
    server: Service = THIS_MACHINE, token: Token = None, project: Project = None, json: Json = False
) -> None:
    """List the project's policies."""
    with _client(server, token, project) as client:
        policies = client.policies()
    if json:
        _show_json(PolicyPage(items=policies))
    elif policies:
        say(*(f"{each.name}, version {each.version}: {', '.join(each.limits)}" for each in policies))
    else:
        say("The project has no policies.")


@app.command(cls=StrictCommand)
def delete(policy: _Name, server: Service = THIS_MACHINE, token: Token = None, project: Project = None) -> None:
    """Delete a policy. Its evaluations and attestations stay."""
    with _client(server, token, project) as client:
        client.delete_policy(policy)
    say(f"Deleted the policy {quoted(policy)}.", err=True)


@app.command(cls=StrictCommand)
def promote(
    policy: _Name,
    evaluation: _Evaluation,
    server: Service = THIS_MACHINE,
    token: Token = None,
    project: Project = None,
) -> None:
    """Make a model that passed, or was waived, the champion."""
    with _client(server, token, project) as client:
        _show(client.promote(policy, evaluation), json=False)


@app.command(cls=StrictCommand)
def waive(
    evaluation: _Evaluation,
    reason: _Reason,
    server: Service = THIS_MACHINE,
    token: Token = None,
    project: Project = None,
) -> None:
    """Give an inconclusive gate an attestation, marked as waived."""
    with _client(server, token, project) as client:
        client.waive(evaluation, reason)
    say(f"Waived the gate of {quoted(evaluation)}.", err=True)


@app.command(cls=StrictCommand)
def revoke(
    evaluation: _Evaluation,
    reason: _Reason,
    server: Service = THIS_MACHINE,
    token: Token = None,
    project: Project = None,
) -> None:
    """Withdraw a model's attestations under its policy, for good."""
    with _client(server, token, project) as client:
        client.revoke(evaluation, reason)
    say(f"Revoked the model of {quoted(evaluation)}. An attestation that was saved still verifies offline.", err=True)


@app.command(cls=StrictCommand)
def attestation(
    policy: _Name, model: Model, server: Service = THIS_MACHINE, token: Token = None, project: Project = None
) -> None:
    """Print a model's newest signed verdict under a policy."""
    with _client(server, token, project) as client:
        _show_json(client.attestation_of_model(policy, model))


@app.command(cls=StrictCommand)
def key(server: Service = THIS_MACHINE, token: Token = None, project: Project = None) -> None:
    """Print the public key that verifies the service's verdicts."""
    with _client(server, token, project) as client:
        say(*client.signing_key().splitlines())


def _client(server: str, token: str | None, project: str | None) -> "Client":
    from genscore_client import Client

    return Client(server, token, project=project)


def _show_json(result: BaseModel) -> None:
    from genscore_api.cli import terminal

    terminal.show_json(result)


def _show(policy: Policy, json: bool) -> None:
    if json:
        _show_json(policy)
    else:
        say(f"The policy {quoted(policy.name)}, version {policy.version}", *facts(_facts_of(policy)))
    say(*(f"Warning ({finding.code}): {finding.message}" for finding in policy.findings), err=True)


def _facts_of(policy: Policy) -> dict[str, str]:
    champion, others = policy.champion, policy.other_options
    return {
        "Digest": policy.digest,
        **{role.capitalize(): name for role, name in policy.files.items()},
        "Holdout": f"{policy.files['holdout']}, {policy.holdout}",
        "Limits": ", ".join(policy.limits),
        "Options": dumps(others, ensure_ascii=False) if others else "",
        "Champion": f"{champion.file}, {champion.digest}" if champion else "none",
        "Promote": policy.promote,
        "MLflow model": policy.mlflow_model or "",
    }
