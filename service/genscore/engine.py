"""The work that touches users' files, each piece run in a sandboxed child. The service and the library share it."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from genscore import sandbox
from genscore.contract.measurement import Measurement
from genscore.contract.plan import Stage
from genscore.contract.requests import (
    CapacityRequest,
    Copy,
    MeasureRequest,
    RandomizeRequest,
    Recipe,
    WeightFiles,
    WeightFilesRequest,
)
from genscore.files import EvaluationFiles, LocalFile
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import Options, TreeRule


def measure(files: EvaluationFiles, options: Options, predictions: Path, control: sandbox.Control) -> Measurement:
    """Score the model, and write the holdout's predictions to a new file at `predictions`."""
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


def capacity(model: Sequence[LocalFile], tree_rule: TreeRule, control: sandbox.Control) -> Capacity:
    return sandbox.run(
        "genscore.child.entry:capacity",
        CapacityRequest(model=list(model), tree_rule=tree_rule),
        Capacity,
        readable=[file.path for file in model],
        control=control,
    )


def weight_files(graph: LocalFile, control: sandbox.Control) -> list[str]:
    """Where a graph file says that its external weights are. The locations are the file's word, and unchecked."""
    request = WeightFilesRequest(graph=graph)
    return sandbox.run(
        "genscore.child.entry:weight_files", request, WeightFiles, readable=[graph.path], control=control
    ).locations


def randomize(dataset: LocalFile, recipe: Recipe, output: Path, control: sandbox.Control) -> Copy:
    """Write a randomized copy to a new file at `output`."""
    request = RandomizeRequest(dataset=dataset, recipe=recipe, output=output)
    return sandbox.run(
        "genscore.child.entry:randomize", request, Copy, readable=[dataset.path], writable=[output], control=control
    )
