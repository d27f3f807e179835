"""One evaluation. The service, the command line, the ranking and the library all call this.

    plan  ->  score  ->  summarise  ->  report

The first three steps parse what a user sent, so they run in a sandboxed child (`child/entry.py`).
"""

from pathlib import Path
from typing import get_args

from genscore import sandbox
from genscore.contract.history import History
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Stage
from genscore.contract.requests import MeasureRequest
from genscore.files import EvaluationFiles
from genscore_schemas.options import Options
from genscore_schemas.report import Report


def evaluate(
    files: EvaluationFiles,
    options: Options,
    predictions: Path,
    control: sandbox.Control,
    history: History | None = None,
) -> Report:
    return report(measure(files, options, predictions, control), options, history)


def measure(files: EvaluationFiles, options: Options, predictions: Path, control: sandbox.Control) -> Measurement:
    """Plan, score and summarise, and write the holdout's predictions to a new file at `predictions`."""
    scored_rows = {stage: Path(f"{predictions}.{stage}") for stage in get_args(Stage) if getattr(files, stage)}
    try:
        return sandbox.run(
            "genscore.child.entry:measure",
            MeasureRequest(files=files, options=options, scored_rows=scored_rows, predictions=predictions),
            Measurement,
            readable=[file.path for file in files.all()],
            writable=[predictions, *scored_rows.values()],
            control=control,
        )
    finally:
        for path in scored_rows.values():
            path.unlink(missing_ok=True)


def report(measurement: Measurement, options: Options, history: History | None) -> Report:
    from genscore.report.report import build_report  # SciPy takes a while to load, and only this step needs it

    return build_report(measurement, options, history)
