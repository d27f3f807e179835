"""However an evaluation is cut into shards, its report and its predictions are those of one pass."""

import io
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genscore import evaluation, sandbox
from genscore.contract.caches import CacheFolders
from genscore.contract.plan import Shard, Split
from genscore.contract.requests import ParseRequest
from genscore.files import EvaluationFiles, local_file
from genscore.options import parse_options
from tests.support.cases import CASES, case
from tests.support.scoring import graph, node, passing_on

CONTROL = sandbox.Control()
ROWS = 700
NEGATED = graph([node("Neg", ["x"], ["y"])], {"x": ("f4", ["N", 3])}, {"y": ("f4", ["N", 3])})


def table(form):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(ROWS, 3)).round(1), columns=list("abc"))
    frame["label"] = random.choice(["x", "y", "z", "Z ", "new"], ROWS)
    frame["site"], frame["amount"] = np.arange(ROWS) // 300, random.random(ROWS)
    frame["key"], frame["shop"] = [f"k{row}" for row in range(ROWS)], np.arange(ROWS) % 150
    content = io.BytesIO()
    options = {"orient": "records", "lines": True} if form == "json" else {"index": False}
    getattr(frame, f"to_{form}")(content, **options)
    return content.getvalue()


def request(name, folder):
    def saved(role, content):
        (folder / role).write_bytes(content)
        return local_file(folder / role)

    if "/" in name:
        fields, expected = case(CASES / name)
        fields |= expected.get("mended_by", {})
        model, holdout = list(map(local_file, fields.pop("model"))), local_file(fields.pop("holdout"))
        baseline = list(map(local_file, fields.pop("baseline", [])))
        files = EvaluationFiles(model=model, holdout=holdout, baseline=baseline)
        return files, parse_options(fields, ["baseline"] if baseline else [])
    holdout, model, baseline = saved("holdout", table(name)), saved("m", passing_on(3)), saved("b", NEGATED)
    files = EvaluationFiles(model=[model], holdout=holdout, train=holdout, baseline=[baseline])
    options = {"classes": list("xyz"), "slice_by": "site", "group": "shop", "weight": "amount", "id": "key", "top_k": 2}
    return files, parse_options(options, ["train", "baseline"])


def in_shards(files, options, cuts, folder):
    """A real block holds thousands of rows, so the plan's are made smaller here."""
    split = evaluation.start(files, options, folder / "unused", CONTROL, shard_seconds=1e-9).outcome
    assert isinstance(split, Split)
    shards, stages = [], {}
    for stage, plan in split.plans.stages.items():
        batching = plan.batching.model_copy(update={"block_rows": 16})
        stages[stage] = plan.model_copy(update={"batching": batching})
        starts = [0, *(16 * cut for cut in sorted(cuts))]
        shards += [
            Shard(stage=stage, start=a, stop=b, rows=0) for a, b in zip(starts, [*starts[1:], None], strict=True)
        ]
    plans = split.plans.model_copy(update={"stages": stages})
    scored = [(shard, folder / f"shard {number}") for number, shard in enumerate(shards)]
    for shard, path in scored:
        evaluation.score_shard(files, options, plans.stages[shard.stage], shard, path, CONTROL)
    return evaluation.report(evaluation.summarise(files, plans, scored, folder / "cut", CONTROL), options, None)


@pytest.mark.parametrize(
    "name",
    [
        *("csv", "parquet", "json", "excel"),
        *("folders/tag_lists", "folders/reduce_labels"),
        *("answers/segmentation", "answers/multilabel_columns", "metrics/regressor_without_tolerance"),
        *("field/numbered_folders", "field/one_class_zero_one", "field/nan_category"),
        *("folders/spark_folder", "folders/saved_to_disk"),
        *("ranking/lightgbm_ranker", "entities/conll_text", "fidelity/tagger", "fidelity/segmenter"),
    ],
)
@settings(max_examples=2, phases=["generate"])
@given(st.sets(st.integers(1, 50), min_size=1, max_size=2))
def test_any_cut_gives_the_result_of_one_pass(name, cuts):
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files, options = request(name, folder)
        whole, cut = (
            evaluation.evaluate(files, options, folder / "whole", CONTROL),
            in_shards(files, options, cuts, folder),
        )
        assert cut.model_dump(exclude={"runtime"}) == whole.model_dump(exclude={"runtime"})
        assert pq.read_table(folder / "cut").to_pylist() == pq.read_table(folder / "whole").to_pylist()


@pytest.mark.parametrize(
    "name",
    [
        *("csv", "json", "excel", "folders/tag_lists", "folders/spark_folder"),
        *("answers/multilabel_columns", "hub/bert_pairs", "field/nan_category"),
        *("ranking/cross_encoder", "entities/conll_text", "fidelity/classifier"),
    ],
)
def test_parsed_batches_give_the_result_of_the_file(name, tmp_path):
    files, options = request(name, tmp_path)
    caches = CacheFolders(parsed=tmp_path / "cache")
    caches.parsed.mkdir()

    def start(predictions):
        return evaluation.start(files, options, tmp_path / predictions, CONTROL, None, caches=caches)

    cold = start("cold")
    for plan in cold.unparsed:
        limits = {"most_bytes": 10**9, "most_seconds": 60}
        parsing = ParseRequest(files=files, plan=plan, folder=caches.parsed, output=tmp_path / "entry", **limits)
        parsing.output.rename(caches.parsed / evaluation.parse(parsing, CONTROL))
    warm = start("warm")
    assert (bool(cold.unparsed), warm.unparsed) == (True, [])
    assert warm.outcome.model_dump(exclude={"runtime"}) == cold.outcome.model_dump(exclude={"runtime"})
    assert (tmp_path / "warm").read_bytes() == (tmp_path / "cold").read_bytes()
