"""`genscore.evaluate` and `genscore.capacity`, and the work behind them that the command line shares."""

from pathlib import Path
from tempfile import TemporaryDirectory

from genscore import evaluation, render, sandbox
from genscore.files import EvaluationFiles
from genscore.local import machine, notebook, outputs
from genscore.local.outputs import Location
from genscore.local.request import Request, gathered, given, keyword_options
from genscore.local.saving import Data, Model
from genscore.options import parse_options
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import TreeRule
from genscore_schemas.report import Report


def evaluate(
    model: Model,
    holdout: Data,
    *,
    train: Data | None = None,
    validation: Data | None = None,
    baseline: Model | None = None,
    images: Location | None = None,
    predictions: Location | None = None,
    **options: object,
) -> notebook.Report:
    """Score an ONNX model on a labelled holdout, and say how well it generalizes.

    A model is a path, a Hugging Face folder or an `onnx.ModelProto`. Data is a path, a folder of pictures, a data
    frame, a dict of arrays or an `(X, y)` pair. `images` is the zip or folder that a table's paths lead into.
    `predictions` is a .csv or .parquet file to write, with a line for each row of the holdout.

    Bad input raises `GenscoreError`. A gate that does not pass raises nothing: read `report.gate.verdict`.
    """
    sources = given(model=model, holdout=holdout, train=train, validation=validation, baseline=baseline, images=images)
    parsed = keyword_options(options, sources)
    path = outputs.predictions_path(predictions)
    sandbox.warm_up()
    with gathered(sources, parsed) as request:
        outputs.prepare([path], inputs=request.paths)
        evidence = render.Evidence.of_files(parsed.name, request.local_files())
        return notebook.Report.of(evaluate_here(request, path, machine.control()), evidence)


def capacity(model: Model, *, tree_rule: TreeRule = "leaves") -> Capacity:
    """Count an ONNX model's Memory Equivalent Capacity, layer by layer. It needs no data."""
    with gathered({"model": model}, parse_options({"tree_rule": tree_rule})) as request:
        return capacity_here(request, machine.control())


def evaluate_here(request: Request, predictions: Path | None, control: sandbox.Control) -> Report:
    """Nothing is kept between calls, so every report counts one use of its holdout."""
    files = EvaluationFiles.by_role(request.local_files())
    with TemporaryDirectory(prefix="genscore-") as folder:
        scored = Path(folder, "predictions")
        report = evaluation.evaluate(files, request.options, scored, control)
        if predictions and outputs.is_csv(predictions):
            outputs.write(predictions, render.predictions_csv(scored, full=True))
        elif predictions:
            outputs.write(predictions, render.predictions_parquet(scored))
        return report


def capacity_here(request: Request, control: sandbox.Control) -> Capacity:
    return evaluation.capacity(request.local_files()["model"], request.options.tree_rule, control)
