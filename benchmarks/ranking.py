"""100,000 queries of 10 candidates, against the same rows scored as a regression: `python -m benchmarks.ranking`."""

import os
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from sklearn.metrics import ndcg_score

from benchmarks import races, sides
from tests.support.scoring import graph, node
from tests.support.service import Service

QUERIES, CANDIDATES, FEATURES = 100_000, 10, 20


def race(service, folder, title, order):
    """A linear model, so that inference hides none of the ranking's own cost."""
    random = np.random.default_rng(0)
    x, weights = (random.standard_normal(shape, "f4") for shape in ((QUERIES * CANDIDATES, FEATURES), (FEATURES, 1)))
    merit = (x @ weights + 3 * random.standard_normal((len(x), 1))).reshape(QUERIES, CANDIDATES)
    relevance = (merit.argsort().argsort() - 6).clip(min=0)
    shapes = {"x": ("f4", ["N", FEATURES])}, {"y": ("f4", ["N", 1])}
    (model := folder / "model.onnx").write_bytes(graph([node("MatMul", ["x", "w"], ["y"])], *shapes, {"w": weights}))
    columns = {f"f{number}": column for number, column in enumerate(x.T)}
    columns |= {"query": np.arange(QUERIES).repeat(CANDIDATES), "label": relevance.ravel()}
    parquet.write_table(pa.table(columns).take(order), folder / "holdout.parquet")
    holdout = sides.store(service, folder / "holdout.parquet")
    expected = ndcg_score(relevance, (x @ weights).reshape(merit.shape), k=10, ignore_ties=True)

    def as_a_ranking():
        seconds, report = sides.post(service, model, holdout, "query=query")
        np.testing.assert_allclose(report["metrics"]["ndcg@10"]["value"], expected, rtol=races.ALLOWED_DISAGREEMENT)
        return (seconds,)

    def as_a_regression():
        return sides.post(service, model, holdout, "task=regression", "ignore=query")[:1]

    races.within(title, "The same rows as a regression", *races.medians(as_a_ranking, as_a_regression), target=1.5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as running:
        rows = np.arange(QUERIES * CANDIDATES)
        race(running, Path(scratch), "Each query's candidates together", rows)
        race(running, Path(scratch), "Shuffled", np.random.default_rng(0).permutation(rows))
