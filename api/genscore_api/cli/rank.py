"""`genscore rank`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from genscore_api.cli.flags import Json, option_flags, read_options
from genscore_schemas.options import GATE_OPTIONS, Options

# A ranking has no verdict, and a gate option that is accepted but ignored would look like a pass.
_NOT_FOR_A_RANKING = (*GATE_OPTIONS, "method", "planned_uses", "name", "tags")


@option_flags([name for name in Options.model_fields if name not in _NOT_FOR_A_RANKING])
def rank(
    holdout: Annotated[Path, typer.Argument(metavar="HOLDOUT", help="Labelled data that no model has seen.")],
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="The ONNX files to compare.")],
    train: Annotated[Path | None, typer.Option(metavar="FILE", help="The training set of all the models.")] = None,
    json: Json = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the ranking as a web page.")] = None,
    **flags: str | list[str] | None,
) -> None:
    """Rank models by capacity and error.

    It chooses the smallest that the holdout cannot tell from the best.
    """
    from genscore import sandbox

    options = read_options(flags)
    sandbox.warm_up()

    from genscore.files import EvaluationFiles
    from genscore.local import machine
    from genscore.local.ranking import ranking
    from genscore.render import ranking as pages
    from genscore_api.cli import outputs, progress, terminal

    with progress.progress_bar() as show:
        control = sandbox.Control(machine.limits(), on_progress=partial(progress.show_stage, show))
        data = {
            role: machine.dataset_file(path, role) for role, path in (("holdout", holdout), ("train", train)) if path
        }
        files = {
            _name(path): EvaluationFiles.model_validate({"model": machine.model_files(path, "model", control), **data})
            for path in models
        }
        outputs.prepare([html] if html else [], inputs=[file.path for each in files.values() for file in each.all()])
        result = ranking(files, options, control)
    if html:
        outputs.write(html, pages.html(result))
    if json:
        terminal.show_json(result)
    else:
        terminal.show_ranking(result)


def _name(path: Path) -> str:
    """A file's name need not be UTF-8, which JSON must be."""
    return str(path).encode(errors="backslashreplace").decode()
