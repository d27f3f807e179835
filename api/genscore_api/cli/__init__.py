"""The `genscore` command.

A subcommand imports what it runs only when it runs, so that --help stays quick.
"""

import traceback
from importlib import metadata
from typing import Annotated

import typer

from genscore.errors import GenscoreError
from genscore_api.cli import evaluate, policies, serve, studies, tokens, verify
from genscore_api.cli.flags import StrictCommand
from genscore_api.cli.status import ExitStatus, status_of_error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
for command in (
    evaluate.evaluate,
    verify.verify,
    evaluate.capacity,
    studies.rank,
    studies.randomize,
    serve.serve,
    serve.worker,
):
    app.command(cls=StrictCommand)(command)
app.add_typer(policies.app, name="policy")
app.add_typer(tokens.app, name="token")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"genscore {metadata.version('genscore')}")
        raise typer.Exit


@app.callback()
def _genscore(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Say how well an ONNX model generalizes."""


def main() -> None:
    try:
        app(prog_name="genscore")
    except GenscoreError as error:
        from genscore_api.cli.terminal import show_problem

        show_problem(error.problem)
        raise SystemExit(status_of_error(error)) from None
    except Exception:
        # Python's own status for a crash is 1, which would read as a verdict on the model.
        traceback.print_exc()
        raise SystemExit(ExitStatus.SERVICE_FAILURE) from None
