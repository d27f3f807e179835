"""One evaluation, from files to counts. It parses what users sent, so it runs only in the sandboxed child."""

import platform
import time
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx.parser
import pyarrow

from genscore.child import mec
from genscore.child.datasets import open_dataset
from genscore.child.explanation import findings, interpretation
from genscore.child.graph import loading
from genscore.child.randomization import randomize as randomize  # the sandbox preloads one module for all its work
from genscore.child.runtime.model import open_model
from genscore.child.runtime.streams import Workers
from genscore.child.scorer import Scorer
from genscore.child.stages import Stages
from genscore.child.tallies.overlap import OverlapTally
from genscore.child.tallies.points import PointTally
from genscore.child.tallies.predictions import PredictionsWriter
from genscore.contract.measurement import Measurement
from genscore.contract.requests import CapacityRequest, MeasureRequest, WeightFiles, WeightFilesRequest
from genscore.files import model_digest
from genscore.sandbox import cpu_name, usable_cores
from genscore_schemas.capacity import Capacity
from genscore_schemas.evaluation import Progress
from genscore_schemas.report import ModelInfo, Runtime

OnProgress = Callable[[Progress], None]

_VERSIONS = {
    "python": platform.python_version(),
    **{package: version(package) for package in ("genscore", "onnxruntime", "onnx", "numpy", "pyarrow")},
}
_SMALL_MODEL = """
<ir_version: 9, opset_import: ["": 17]>
small (float[N, 2] x) => (float[N, 1] y) <float[2, 1] w = {1, 2}> { z = MatMul(x, w)  y = Relu(z) }
"""


def warm_up() -> None:
    """The fork server calls this once, so that no child pays for onnxruntime's first session or a lazy import."""
    loaded = loading.LoadedModel(onnx.parser.parse_model(_SMALL_MODEL), Path(), producer="", opset=17)
    mec.count(loaded, "leaves")
    (scores,) = open_model(loaded).session.run(["y"], {"x": np.ones((1, 2), np.float32)})
    np.unique(scores)


def measure(request: MeasureRequest, progress: OnProgress) -> Measurement:
    started, files, options = time.perf_counter(), request.files, request.options
    progress(Progress(stage="model", rows=0, share=None))
    pyarrow.set_cpu_count(usable_cores())
    loaded = loading.load_model(files.model)
    model, counted = open_model(loaded), mec.count(loaded, options.tree_rule)
    points, overlap = PointTally(), OverlapTally()

    with Workers(usable_cores()) as workers:
        stages = Stages(workers, progress)
        with open_dataset(files.holdout, options, "holdout") as dataset:
            scorer = Scorer(model, dataset, options, workers)
            with closing(PredictionsWriter(request.predictions, scorer.classes)) as predictions:
                folds = [points.add, predictions.add, *([overlap.add_holdout] if files.train else [])]
                holdout = stages.count("holdout", scorer, folds)
        distinct = points.result(holdout.groups, workers)
        train = files.train and stages.score("train", files.train, model, scorer, [overlap.add_train])
        validation = files.validation and stages.score("validation", files.validation, model, scorer)
        baseline = stages.compare(files.baseline, files.holdout, options, holdout) if files.baseline else None

    size = sum(file.bytes for file in files.model)
    return Measurement(
        model=ModelInfo(digest=model_digest(files.model), bytes=size, producer=loaded.producer, opset=loaded.opset),
        capacity=counted,
        input_width=sum(feed.width for feed in scorer.feeds),
        holdout_digest=files.holdout.digest,
        holdout=holdout.scoring(),
        points=distinct,
        slices=holdout.slices(),
        train=train,
        overlap_rows=overlap.rows if train else None,
        validation=validation,
        baseline=baseline,
        interpretation=interpretation(scorer, stages.notes),
        findings=[*model.findings, *dataset.findings, *findings(scorer), *stages.findings],
        runtime=Runtime(
            versions=_VERSIONS, cpu=cpu_name(), threads=workers.threads, seconds=time.perf_counter() - started
        ),
    )


def capacity(request: CapacityRequest, progress: OnProgress) -> Capacity:
    return mec.count(loading.load_model(request.model), request.tree_rule)


def weight_files(request: WeightFilesRequest, progress: OnProgress) -> WeightFiles:
    return WeightFiles(locations=loading.weight_files(request.graph.path))
