"""The functions that a sandboxed child is asked to run. The sandbox preloads this one module for all of them."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnx.parser
import pyarrow

from genscore.child import mec
from genscore.child.graph import loading
from genscore.child.plan import Planner, blamed_on
from genscore.child.randomization import randomize as randomize
from genscore.child.runtime.model import open_model
from genscore.child.runtime.streams import Workers
from genscore.child.score import score
from genscore.child.scored_rows import ScoredRows
from genscore.child.summarise import summarise
from genscore.contract.measurement import Measurement
from genscore.contract.requests import CapacityRequest, MeasureRequest, WeightFiles, WeightFilesRequest
from genscore.sandbox import usable_cores
from genscore_schemas.capacity import Capacity
from genscore_schemas.evaluation import Progress

OnProgress = Callable[[Progress], None]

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
    """Plan, score and summarise."""
    started = time.perf_counter()
    progress(Progress(stage="model", rows=0, share=None))
    pyarrow.set_cpu_count(usable_cores())
    with ExitStack() as open_files, Workers(usable_cores()) as workers:
        plans, scorers = Planner(workers, open_files).plan(request.files, request.options)
        for stage, scorer in scorers.items():
            with blamed_on(stage):
                for rows_done, share in score(scorer, request.scored_rows[stage], workers):
                    progress(Progress(stage=stage, rows=rows_done, share=share))
        rows = {stage: ScoredRows([request.scored_rows[stage]]) for stage in scorers}
        return summarise(plans, rows, request.predictions, workers, started)


def capacity(request: CapacityRequest, progress: OnProgress) -> Capacity:
    return mec.count(loading.load_model(request.model), request.tree_rule)


def weight_files(request: WeightFilesRequest, progress: OnProgress) -> WeightFiles:
    return WeightFiles(locations=loading.weight_files(request.graph.path))
