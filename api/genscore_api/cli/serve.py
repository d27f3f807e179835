"""`genscore serve` and `genscore worker`."""

from typing import Annotated

import typer


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond this machine although GENSCORE_TOKENS is not set.")
    ] = False,
) -> None:
    """Run the service: the HTTP API, the web page and a worker."""
    from genscore_api import server

    server.serve(host, port, allow_anonymous)


def worker() -> None:
    """Run jobs from a shared database, without serving HTTP."""
    from genscore_api import server

    server.work()
