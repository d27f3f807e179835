"""`genscore evaluate` and `genscore capacity`, which run here or on a service."""

import os
from pathlib import Path
from typing import Annotated

import typer

from genscore import sandbox
from genscore.errors import GenscoreError
from genscore.local import outputs
from genscore_api.cli.flags import (
    Images,
    Json,
    Model,
    OptionsFile,
    Project,
    Server,
    Token,
    given_options,
    option_flags,
    read_options,
)
from genscore_api.cli.status import status_of_report
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import Options


@option_flags(Options.model_fields)
def evaluate(
    model: Model,
    holdout: Annotated[
        str | None,
        typer.Argument(metavar="[HOLDOUT]", help="Labelled data that the model has not seen. A policy has its own."),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="NAME", help="Gate it by this policy, at --server or else GENSCORE_URL.")
    ] = None,
    train: Annotated[str | None, typer.Option(metavar="FILE", help="The model's training set.")] = None,
    validation: Annotated[str | None, typer.Option(metavar="FILE", help="The set that it was tuned on.")] = None,
    baseline: Annotated[str | None, typer.Option(metavar="MODEL", help="The model in production.")] = None,
    images: Images = None,
    options_file: OptionsFile = None,
    server: Server = None,
    token: Token = None,
    project: Project = None,
    json: Json = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the report as a web page.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as Markdown.")] = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the gate's checks as JUnit XML.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each row's prediction to a .csv or .parquet file.")
    ] = None,
    **flags: str | list[str] | bool | None,
) -> None:
    """Score a model on a holdout, and gate it if asked.

    Exit status: 0 done or passed, 1 gate not passed, 2 bad input, 3 service failure.
    """
    others = {"holdout": holdout, "train": train, "validation": validation, "baseline": baseline, "images": images}
    sources = {"model": model} | {role: source for role, source in others.items() if source}
    if policy:
        from genscore_client.policies import pipeline_options

        server = server or _server_of_policies()
        options = pipeline_options(sources, given_options(flags, options_file))
    elif holdout:
        _get_ready(server, project)
        options = read_options(flags, options_file, sources)
    else:
        raise GenscoreError("invalid_request", "HOLDOUT is missing.", "Give it after the model, or give --policy.")
    predictions = outputs.predictions_path(predictions)

    from genscore import render
    from genscore.local import calls, machine
    from genscore.local.request import gathered
    from genscore_api.cli import terminal

    link = None
    with terminal.ProgressBar() as bar, gathered(sources, options) as request:
        outputs.prepare([html, markdown, junit, predictions], inputs=[*request.paths, options_file])
        if server:
            from genscore_client.client import Client, evaluate_request, gate_request

            with Client(server, token, project=project, on_progress=bar.show) as client:
                if policy:
                    evaluation = gate_request(client, policy, request, predictions)
                else:
                    evaluation = evaluate_request(client, request, predictions)
            assert evaluation.report
            report, link = evaluation.report, f"{client.connection.address}/v1/evaluations/{evaluation.id}/report.html"
            evidence = render.Evidence.of_evaluation(evaluation)
        else:
            report = calls.evaluate_here(request, predictions, machine.control(bar.show_stage))
            evidence = render.Evidence.of_files(options.name, request.local_files())
    for path, renderer in ((html, render.html), (markdown, render.markdown), (junit, render.junit)):
        if path:
            outputs.write(path, [renderer(report, evidence).encode()])
    if json:
        terminal.show_json(report)
        terminal.show_failed_checks(report)
    else:
        terminal.show_report(report, evidence, link)
    raise typer.Exit(status_of_report(report))


@option_flags(["tree_rule"])
def capacity(
    model: Model,
    server: Server = None,
    token: Token = None,
    project: Project = None,
    json: Json = False,
    **flags: str | None,
) -> None:
    """Count a model's Memory Equivalent Capacity, layer by layer."""
    options = read_options(flags)
    _get_ready(server, project)

    from genscore.local import calls, machine
    from genscore.local.request import gathered
    from genscore_api.cli import terminal

    with terminal.ProgressBar() as bar, gathered({"model": model}, options) as request:
        if server:
            from genscore_client import Client, uploads

            with Client(server, token, project=project, on_progress=bar.show) as client:
                fields = {"tree_rule": options.tree_rule}
                response = uploads.send(client.connection, "POST", "/v1/capacity", request.files, fields, {})
                counted = client.connection.read(response, Capacity)
        else:
            counted = calls.capacity_here(request, machine.control(bar.show_stage))
    if json:
        terminal.show_json(counted)
    else:
        terminal.show_capacity(counted)


def _server_of_policies() -> str:
    if server := os.environ.get("GENSCORE_URL"):
        return server
    detail = "--policy names a policy of a service, and there is no --server."
    raise GenscoreError("invalid_request", detail, "Add --server, or set GENSCORE_URL.")


def _get_ready(server: str | None, project: str | None) -> None:
    if server:
        return
    if project:
        detail = "--project names a project of a service, and there is no --server."
        raise GenscoreError("invalid_request", detail, "Add --server, or leave --project out.")
    sandbox.warm_up()  # it loads onnxruntime in another process while this one goes on importing
