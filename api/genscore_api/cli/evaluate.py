"""`genscore evaluate` and `genscore capacity`, which run here or on a service."""

from pathlib import Path
from typing import Annotated

import typer

from genscore import sandbox
from genscore_api.cli import outputs
from genscore_api.cli.flags import Json, Model, Server, Token, option_flags, read_options
from genscore_schemas.options import Options


@option_flags(Options.model_fields)
def evaluate(
    model: Model,
    holdout: Annotated[str, typer.Argument(metavar="HOLDOUT", help="Labelled data that the model has not seen.")],
    train: Annotated[str | None, typer.Option(metavar="FILE", help="The model's training set.")] = None,
    validation: Annotated[str | None, typer.Option(metavar="FILE", help="The set that it was tuned on.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="FILE", help="The model in production.")] = None,
    options_file: Annotated[
        Path | None, typer.Option("--options", metavar="FILE", help="Options as a JSON object. A flag wins over it.")
    ] = None,
    server: Server = None,
    token: Token = None,
    json: Json = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as a web page.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as Markdown.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the gate's checks as JUnit XML.")] = None,
    **flags: str | list[str] | None,
) -> None:
    """Score a model on a holdout, and gate it if asked.

    Exit status: 0 done or passed, 1 gate not passed, 2 bad input, 3 service failure.
    """
    given = {"model": model, "holdout": holdout, "train": train, "validation": validation, "baseline": baseline}
    arguments = {role: argument for role, argument in given.items() if argument}
    options = read_options(flags, options_file, arguments)
    sandbox.warm_up()  # it loads onnxruntime in another process while this one goes on importing

    from genscore import render
    from genscore_api.cli import runners, terminal

    renderers = [(html, render.html), (markdown, render.markdown), (junit, render.junit)]
    documents = [(path, renderer) for path, renderer in renderers if path]
    with runners.runner(server, token) as runner:
        files = runner.find(arguments)
        outputs.prepare([path for path, _ in documents], inputs=[*runners.paths(files), options_file])
        report, link = runner.evaluate(files, options)
    for path, renderer in documents:
        outputs.write(path, renderer(report, options.name))
    if json:
        terminal.show_json(report)
        terminal.show_failed_checks(report)
    else:
        terminal.show_report(report, link)
    raise typer.Exit(outputs.status_of_report(report))


@option_flags(["tree_rule"])
def capacity(model: Model, server: Server = None, token: Token = None, json: Json = False, **flags: str | None) -> None:
    """Count a model's Memory Equivalent Capacity, layer by layer."""
    options = read_options(flags)
    sandbox.warm_up()

    from genscore_api.cli import runners, terminal

    with runners.runner(server, token) as runner:
        counted = runner.capacity(runner.find({"model": model}), options)
    if json:
        terminal.show_json(counted)
    else:
        terminal.show_capacity(counted)
