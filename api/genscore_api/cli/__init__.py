"""The `genscore` command."""

import typer

from genscore.errors import GenscoreError
from genscore_api.cli import serve, worker

app = typer.Typer(help="Say how well an ONNX model generalizes.", add_completion=False, no_args_is_help=True)
app.command()(serve.serve)
app.command()(worker.worker)


def main() -> None:
    try:
        app()
    except GenscoreError as error:
        typer.echo(f"{error.problem.detail}\n{error.problem.hint}", err=True)
        raise SystemExit(2) from None
