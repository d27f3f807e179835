"""`genscore rank` and `genscore randomize`, which run on this machine only."""

from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from genscore import evaluation, sandbox
from genscore.errors import prefixed, quoted
from genscore.files import EvaluationFiles
from genscore.local import outputs
from genscore_api.cli.flags import Images, Json, option_flags, read_options
from genscore_schemas.options import COPY_OPTIONS, OPTIONS, Options
from genscore_schemas.randomization import Randomization
from genscore_schemas.studies import HoldoutRanking, RankingQuery

# A ranking has no verdict, and a gate option that is accepted but ignored would look like a pass.
_RANKING_OPTIONS = [name for name, option in OPTIONS.items() if option.in_rankings and option.scope != "gate"]


@option_flags(_RANKING_OPTIONS)
def rank(
    holdout: Annotated[Path, typer.Argument(metavar="HOLDOUT", help="Labelled data that no model has seen.")],
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="The ONNX files or Hugging Face folders.")],
    train: Annotated[Path | None, typer.Option(metavar="FILE", help="The training set of all the models.")] = None,
    images: Images = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Rank by this metric, such as roc_auc or mae, instead of the error."),
    ] = None,
    json: Json = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the ranking as a web page.")] = None,
    **flags: str | list[str] | bool | None,
) -> None:
    """Rank models by capacity and error.

    It chooses the smallest that the holdout cannot tell from the best.
    """
    sandbox.warm_up()
    options = read_options(flags)

    from genscore.local import machine
    from genscore.local.request import gathered
    from genscore.render import ranking as pages
    from genscore_api.cli import terminal

    datasets = {role: path for role, path in {"holdout": holdout, "train": train, "images": images}.items() if path}
    with terminal.ProgressBar() as bar, gathered(datasets, options) as request:
        data = request.local_files()
        files = {
            _name(path): EvaluationFiles.by_role({"model": machine.model_files(path, "model"), **data})
            for path in models
        }
        outputs.prepare([html], inputs=[file.path for each in files.values() for file in each.all()])
        result = _ranked(files, options, machine.control(bar.show_stage), metric)
    if html:
        outputs.write(html, [pages.html(result).encode()])
    if json:
        terminal.show_json(result)
    else:
        terminal.show_ranking(result)


def _ranked(
    models: dict[str, EvaluationFiles], options: Options, control: sandbox.Control, metric: str | None
) -> HoldoutRanking:
    """Nothing is stored, so each model's name stands in the place of an evaluation's id."""
    from genscore.contract.history import History
    from genscore.studies.briefs import brief_of
    from genscore.studies.ranking import contender, rank_holdout

    contenders = []
    with TemporaryDirectory(prefix="genscore-") as folder:
        predictions = {name: Path(folder, str(number)) for number, name in enumerate(models)}
        for name, files in models.items():
            with prefixed(f"With the model {quoted(name)}: "):
                report = evaluation.evaluate(files, options, predictions[name], control, History(uses=len(models)))
            named = options.model_copy(update={"name": name})
            contenders.append(contender(name, brief_of(report), named, options.confidence))
        query = RankingQuery(confidence=options.confidence, metric=metric)
        return rank_holdout(report.holdout.digest, contenders, query, lambda name: nullcontext(predictions[name]))


def _name(path: Path) -> str:
    """A file's name need not be UTF-8, which JSON must be."""
    return str(path).encode(errors="backslashreplace").decode()


def _randomization_flag(name: str, metavar: str) -> Any:
    field = Randomization.model_fields[name]
    return typer.Option(f"--{name}", metavar=metavar, help=f"{field.description} Default: {field.default}.")


@option_flags(COPY_OPTIONS)
def randomize(
    dataset: Annotated[Path, typer.Argument(metavar="DATASET", help="The labelled data, usually a training set.")],
    copy: Annotated[Path, typer.Argument(metavar="COPY", help="The file to write: CSV for a table, otherwise npz.")],
    kind: Annotated[str | None, _randomization_flag("kind", "labels|shuffled_features|random_features")] = None,
    share: Annotated[str | None, _randomization_flag("share", "NUMBER")] = None,
    seed: Annotated[str | None, _randomization_flag("seed", "INTEGER")] = None,
    **flags: str | list[str] | None,
) -> None:
    """Write a copy of a dataset with random labels or features.

    Retrain on it to see whether a model can memorize.
    """
    sandbox.warm_up()

    from genscore.local import machine
    from genscore.randomization import parse_recipe
    from genscore.wording import counted
    from genscore_api.cli import terminal

    given = {"kind": kind, "share": share, "seed": seed, **flags}
    recipe = parse_recipe({name: value for name, value in given.items() if value is not None})
    original = machine.dataset_file(dataset, "dataset")
    outputs.prepare([copy], inputs=[dataset])
    # Made elsewhere first: a table that breaks off at a row's end would pass for a whole one.
    with terminal.ProgressBar() as bar, TemporaryDirectory(prefix="genscore-") as folder:
        control = machine.control(lambda at: bar.show(f"Reading the dataset: {at.rows:,} rows", at.share))
        made = evaluation.randomize(original, recipe, Path(folder, "copy"), control)
        with Path(folder, "copy").open("rb") as file:
            outputs.write(copy, outputs.chunks_of(file))
    typer.echo(f"Wrote {counted(made.rows, 'row')} to {quoted(copy)} as {made.format}.", err=True)
