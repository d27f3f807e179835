"""The work that touches users' files, each piece run in a sandboxed child. The service and the library share it."""

from collections.abc import Sequence
from pathlib import Path

from genscore import sandbox
from genscore.files import EvaluationFiles, LocalFile
from genscore.measurement import Measurement
from genscore_schemas.base import Schema
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import Options, TreeRule


class MeasureRequest(Schema):
    files: EvaluationFiles
    options: Options
    predictions: Path


class CapacityRequest(Schema):
    model: list[LocalFile]
    tree_rule: TreeRule


class WeightFilesRequest(Schema):
    graph: LocalFile


class WeightFiles(Schema):
    locations: list[str]


def measure(files: EvaluationFiles, options: Options, predictions: Path, control: sandbox.Control) -> Measurement:
    """Score the model, and write the holdout's predictions to a new file at `predictions`."""
    return sandbox.run(
        "genscore.pipeline:measure",
        MeasureRequest(files=files, options=options, predictions=predictions),
        Measurement,
        readable=[file.path for file in files.all()],
        writable=[predictions],
        control=control,
    )


def capacity(model: Sequence[LocalFile], tree_rule: TreeRule, control: sandbox.Control) -> Capacity:
    return sandbox.run(
        "genscore.pipeline:capacity",
        CapacityRequest(model=list(model), tree_rule=tree_rule),
        Capacity,
        readable=[file.path for file in model],
        control=control,
    )


def weight_files(graph: LocalFile, control: sandbox.Control) -> list[str]:
    """Where a graph file says that its external weights are. The locations are the file's word, and unchecked."""
    request = WeightFilesRequest(graph=graph)
    return sandbox.run(
        "genscore.pipeline:weight_files", request, WeightFiles, readable=[graph.path], control=control
    ).locations
