"""One evaluation. The service, the command line, the ranking and the library all call this."""

from collections.abc import Callable
from pathlib import Path

from genscore import engine, sandbox
from genscore.contract.measurement import Measurement
from genscore.files import EvaluationFiles
from genscore_schemas.options import Options
from genscore_schemas.report import Report


def evaluate(
    files: EvaluationFiles,
    options: Options,
    predictions: Path,
    control: sandbox.Control,
    count_uses: Callable[[Measurement], int] = lambda _: 1,
) -> Report:
    """Score the model, and write the holdout's predictions to a new file at `predictions`.

    `count_uses` says how often the holdout has been used, this time included.
    """
    from genscore.report import build_report  # SciPy takes a while to load, and only this step needs it

    measurement = engine.measure(files, options, predictions, control)
    return build_report(measurement, options, count_uses(measurement))
