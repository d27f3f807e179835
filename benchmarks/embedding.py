"""MiniLM as a ranker by cosine, against the usual loop: python -m benchmarks.embedding [QUERIES]

It needs huggingface_hub to download Xenova/all-MiniLM-L6-v2.
"""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import pyarrow as pa
from huggingface_hub import hf_hub_download
from pyarrow import parquet
from sklearn.metrics import ndcg_score

import genscore
from benchmarks.text import MODEL, ROUNDS, sentences, timed, usual_batches
from genscore.sandbox import cpu_name, usable_cores

CANDIDATES = 10


def usual_ndcg(folder, table):
    """Each column is embedded as it stands, so a question is embedded with each of its candidates."""
    vectors = []
    for column in ("question", "passage"):
        batches = usual_batches(folder, table[column])
        summed = np.concatenate([(tokens * mask[:, :, None].astype("f4")).sum(axis=1) for tokens, mask in batches])
        vectors.append(summed / np.linalg.norm(summed, axis=1, keepdims=True))
    cosines = (vectors[0] * vectors[1]).sum(axis=1)
    return ndcg_score(table["label"].reshape(-1, CANDIDATES), cosines.reshape(-1, CANDIDATES))


def main(queries=64):
    with tempfile.TemporaryDirectory() as scratch:
        folder, holdout = Path(scratch), Path(scratch) / "holdout.parquet"
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx"):
            shutil.copy(hf_hub_download(MODEL, name), folder)
        passages = sentences(folder, queries * CANDIDATES)
        questions = [" ".join(passage.split()[:8]) for passage in passages[::CANDIDATES]]
        table = {
            "question": np.repeat(questions, CANDIDATES).tolist(),
            "passage": passages,
            "label": (np.arange(len(passages)) % CANDIDATES < 2) * 1,
        }
        parquet.write_table(pa.table(table), holdout)
        options, ours, theirs = {"query": "question", "text": ["question", "passage"], "pooling": "mean"}, [], []
        for _ in range(ROUNDS):
            expected, seconds = timed(lambda: usual_ndcg(folder, table))
            theirs.append(seconds)
            report, seconds = timed(lambda: genscore.evaluate(folder, holdout, **options))
            ours.append(seconds)
            np.testing.assert_allclose(report.metrics["ndcg@10"].value, expected, rtol=1e-5)
    mine, usual = statistics.mean(ours), statistics.mean(theirs)
    print(f"{queries:,} queries of {CANDIDATES} passages on {usable_cores()} cores of {cpu_name()}.")
    print(f"genscore {mine:.1f} s, the usual loop {usual:.1f} s: {usual / mine:.1f} times as fast.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
