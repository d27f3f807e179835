"""`genscore token create`, `list` and `revoke`, which an operator runs against a service."""

from typing import Annotated

import typer
from pydantic import ValidationError

from genscore.errors import invalid_value, quoted
from genscore_api.cli.flags import THIS_MACHINE, Json, Service, StrictCommand, Token
from genscore_schemas.teams import DEFAULT_PROJECT, NewToken, TokenPage, TokenRequest

app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Create, list and revoke the tokens of a service's projects."
)

_FIELDS = TokenRequest.model_fields


@app.command(cls=StrictCommand)
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help=_FIELDS["name"].description)],
    role: Annotated[str, typer.Option(metavar="submitter|reader|writer|admin", help=_FIELDS["role"].description)],
    project: Annotated[str, typer.Option(metavar="NAME", help=_FIELDS["project"].description)] = DEFAULT_PROJECT,
    server: Service = THIS_MACHINE,
    token: Token = None,
    json: Json = False,
) -> None:
    """Make a token, and print its secret."""
    from genscore_api.cli import terminal
    from genscore_client import Client

    try:
        request = TokenRequest.model_validate({"name": name, "project": project, "role": role})
    except ValidationError as error:
        first = error.errors()[0]
        field = str(first["loc"][0])
        raise invalid_value(field, first, f"Correct {field}. {_FIELDS[field].description}") from None
    with Client(server, token, project="") as client:
        made = client.connection.post_once("/v1/tokens", request, NewToken)
    if json:
        terminal.show_json(made)
    else:
        typer.echo(made.token)
    note = f"Made the {made.role} token {quoted(made.name)} for {quoted(made.project)}, with the id {made.id}."
    typer.echo(f"{note} Its secret cannot be shown again.", err=True)


@app.command("list", cls=StrictCommand)
def list_tokens(server: Service = THIS_MACHINE, token: Token = None, json: Json = False) -> None:
    """List the tokens, without their secrets."""
    from genscore_api.cli import terminal
    from genscore_client import Client

    with Client(server, token, project="") as client:
        page = client.connection.get("/v1/tokens", TokenPage)
    if json:
        terminal.show_json(page)
    else:
        terminal.show_tokens(page.items)


@app.command(cls=StrictCommand)
def revoke(
    identifier: Annotated[str, typer.Argument(metavar="ID", help="The token's id, as `genscore token list` shows it.")],
    server: Service = THIS_MACHINE,
    token: Token = None,
) -> None:
    """End a token at once, and its browser sessions too."""
    from genscore_client import Client
    from genscore_client.connection import path_segment

    with Client(server, token, project="") as client:
        client.connection.delete(f"/v1/tokens/{path_segment(identifier)}")
    typer.echo(f"Revoked the token {quoted(identifier)}.", err=True)
