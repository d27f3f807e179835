"""What the fork server does once, so that no child pays for a lazy import, a pattern or a first session."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx.parser
import pyarrow

from genscore.child.datasets import DataOptions, open_dataset
from genscore.child.plan import Planner
from genscore.child.runtime.streams import Workers
from genscore.child.score import score
from genscore.child.scored_rows import ScoredRows
from genscore.child.summarise import Summariser
from genscore.files import EvaluationFiles, local_file
from genscore_schemas.options import Options

_MODEL = """
<ir_version: 9, opset_import: ["": 17]>
small (float[N, 2] x) => (float[N, 2] y) <float[2, 2] w = {1, 2, 4, 3}> { z = MatMul(x, w)  y = Relu(z) }
"""
_ROWS = 200


def warm_up() -> None:
    """Evaluate a small model of our own. The server forks afterwards, so this must leave no thread."""
    pyarrow.enable_signal_handlers(False)  # for which every child that parses a table would start a thread
    with TemporaryDirectory(prefix="genscore-") as name, ExitStack() as open_files, Workers(1) as workers:
        folder = Path(name)
        model, arrays, table = folder / "model", folder / "arrays.npz", folder / "table"
        onnx.save(onnx.parser.parse_model(_MODEL), model)
        random = np.random.default_rng(0)
        np.savez(arrays, x=random.normal(size=(_ROWS, 2)), y=random.integers(2, size=_ROWS))
        planner = Planner(EvaluationFiles(model=[local_file(model)], holdout=local_file(arrays)), workers, open_files)
        plans, scorers = planner.plan(Options())
        list(score(scorers["holdout"], folder / "rows", workers))
        Summariser(planner, plans, {"holdout": ScoredRows([folder / "rows"])}).summarise(folder / "predictions", 0)
        # A table is only opened, since pyarrow starts threads to parse one.
        table.write_text("a,b,label\n0.5,-1.25,1\n")
        open_files.enter_context(open_dataset(local_file(table), DataOptions.of(Options()), "holdout"))
