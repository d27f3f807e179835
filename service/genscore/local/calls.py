"""`genscore.evaluate` and `genscore.capacity`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from genscore import engine, sandbox
from genscore.errors import GenscoreError
from genscore.files import EvaluationFiles, LocalFile
from genscore.local import machine
from genscore.local.keywords import Keywords
from genscore.local.notebook import Report
from genscore.local.saving import Data, Model, data_path, model_path
from genscore.options import parse_options
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import TreeRule

_ORDERED_OPTIONS = ("features", "classes", "mean", "std")


def evaluate(
    model: Model,
    holdout: Data,
    *,
    train: Data | None = None,
    validation: Data | None = None,
    baseline: Model | None = None,
    **options: Unpack[Keywords],
) -> Report:
    """Score an ONNX model on a labelled holdout, and say how well it generalizes.

    A model is a path or an `onnx.ModelProto`. Data is a path, a data frame, a dict of arrays or an `(X, y)` pair.

    Bad input raises `GenscoreError`. A gate that does not pass raises nothing: read `report.gate.verdict`.
    """
    others = {role: data for role, data in (("train", train), ("validation", validation)) if data is not None}
    datasets = {"holdout": holdout, **others}
    values = {name: _plain(name, value) for name, value in options.items()}
    if all(isinstance(data, tuple) for data in datasets.values()):
        values.setdefault("label", "label")  # so that a feature called "y" or "class" is no rival
    parsed = parse_options(values, [*datasets, *([] if baseline is None else ["baseline"])])
    sandbox.warm_up()
    with TemporaryDirectory(prefix="genscore-") as folder:
        data_files = {
            role: machine.dataset_file(data_path(data, Path(folder, role), parsed.label or "label"), role)
            for role, data in datasets.items()
        }
        files = EvaluationFiles(
            model=_model_files(model, Path(folder, "model")),
            baseline=[] if baseline is None else _model_files(baseline, Path(folder, "baseline")),
            **data_files,
        )
        return Report.of(machine.evaluate(files, parsed, machine.control()), parsed.name)


def capacity(model: Model, *, tree_rule: TreeRule = "leaves") -> Capacity:
    """Count an ONNX model's Memory Equivalent Capacity, layer by layer. It needs no data."""
    options = parse_options({"tree_rule": tree_rule})
    with TemporaryDirectory(prefix="genscore-") as folder:
        files = _model_files(model, Path(folder, "model"))
        return engine.capacity(files, options.tree_rule, machine.control())


def _model_files(model: Model, scratch: Path) -> list[LocalFile]:
    return machine.model_files(model_path(model, scratch), scratch.name, machine.control())


def _plain(name: str, value: object) -> object:
    """Options often come straight from numpy or pandas, as in `classes=classifier.classes_`."""
    if name in _ORDERED_OPTIONS and isinstance(value, set | frozenset):
        raise GenscoreError("invalid_request", f"{name} is a set, which has no order.", "Pass a list.")
    if hasattr(value, "tolist"):
        return value.tolist()
    return [_plain(name, item) for item in value] if isinstance(value, list | tuple) else value
