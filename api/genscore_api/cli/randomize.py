"""`genscore randomize`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from genscore import engine, recipes, sandbox
from genscore.errors import quoted
from genscore_api.cli.flags import option_flags
from genscore_schemas.randomization import Randomization


def _flag(name: str, metavar: str) -> Any:
    field = Randomization.model_fields[name]
    return typer.Option(f"--{name}", metavar=metavar, help=f"{field.description} Default: {field.default}.")


@option_flags(recipes.READING_OPTIONS)
def randomize(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="The labelled data, usually a training set.")],
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="The file to write: CSV for a table, otherwise npz.")],
    kind: Annotated[str | None, _flag("kind", "labels|shuffled_features|random_features")] = None,
    share: Annotated[str | None, _flag("share", "NUMBER")] = None,
    seed: Annotated[str | None, _flag("seed", "INTEGER")] = None,
    **flags: str | list[str] | None,
) -> None:
    """Write a copy of a dataset with random labels or features.

    Retrain on it to see whether a model can memorize.
    """
    given = {"kind": kind, "share": share, "seed": seed, **flags}
    recipe = recipes.parse_recipe({name: value for name, value in given.items() if value is not None})
    sandbox.warm_up()

    from genscore.local import machine
    from genscore.statistics.wording import counted
    from genscore_api.cli import outputs, progress

    original = machine.dataset_file(dataset, "dataset")
    outputs.prepare([copy], inputs=[dataset])
    # Made elsewhere first: a table that breaks off at a row's end would pass for a whole one.
    with progress.progress_bar() as show, TemporaryDirectory(prefix="genscore-") as folder:
        control = sandbox.Control(machine.limits(), lambda at: show(f"Reading the dataset: {at.rows:,} rows", at.share))
        made = engine.randomize(original, recipe, Path(folder, "copy"), control)
        outputs.copy(Path(folder, "copy"), copy)
    typer.echo(f"Wrote {counted(made.rows, 'row')} to {quoted(copy)} as {made.format}.", err=True)
