"""Raw sentences of mixed length through MiniLM, against the usual loop: python -m benchmarks.text [ROWS]

It needs huggingface_hub to download Xenova/all-MiniLM-L6-v2, and gives it a random head of two classes.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.csv
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from tokenizers import Tokenizer

import genscore
from genscore.sandbox import cpu_name, usable_cores

MODEL = "Xenova/all-MiniLM-L6-v2"
ROUNDS = 2
BATCH = 32
MAX_LENGTH = 512


def export(folder):
    """The encoder, with a dense layer on its first token."""
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json"):
        shutil.copy(hf_hub_download(MODEL, name), folder)
    model = onnx.load(hf_hub_download(MODEL, "onnx/model.onnx"))
    graph, head = model.graph, np.random.default_rng(0).standard_normal((384, 2), "f4")
    graph.initializer.extend([numpy_helper.from_array(head, "head"), numpy_helper.from_array(np.array(0), "first")])
    graph.node.append(helper.make_node("Gather", [graph.output.pop().name, "first"], ["first_token"], axis=1))
    graph.node.append(helper.make_node("MatMul", ["first_token", "head"], ["logits"]))
    graph.output.append(helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["batch_size", 2]))
    onnx.save(model, folder / "model.onnx")


def sentences(folder, rows):
    """Random words. As in reviews, most rows are short and a few are long: 20 words at the median."""
    vocabulary = Tokenizer.from_file(str(folder / "tokenizer.json")).get_vocab()
    words, random = sorted(filter(str.isalpha, vocabulary), key=vocabulary.get)[1000:6000], np.random.default_rng(0)
    lengths = random.lognormal(np.log(20), 0.8, rows).clip(2, 400).astype(int)
    return [" ".join(random.choice(words, length)) for length in lengths]


def usual_batches(folder, texts):
    """The output and the mask of batches in the file's order, each padded to its longest row, on all cores."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_LENGTH)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    for start in range(0, len(texts), BATCH):
        encodings = tokenizer.encode_batch(texts[start : start + BATCH])
        inputs = {name: np.array([getattr(each, field) for each in encodings]) for name, field in fields.items()}
        yield session.run(None, inputs)[0], inputs["attention_mask"]


def usual_loop(folder, texts):
    return np.concatenate([logits.argmax(axis=1) for logits, _ in usual_batches(folder, texts)])


def timed(work):
    started = time.perf_counter()
    return work(), time.perf_counter() - started


def main(rows=1024):
    with tempfile.TemporaryDirectory() as scratch:
        folder, holdout = Path(scratch) / "export", Path(scratch) / "holdout.csv"
        folder.mkdir()
        export(folder)
        texts, ours, theirs = sentences(folder, rows), [], []
        for _ in range(ROUNDS):
            labels, seconds = timed(lambda: usual_loop(folder, texts))
            theirs.append(seconds)
            pyarrow.csv.write_csv(pa.table({"text": texts, "label": labels}), holdout)
            report, seconds = timed(lambda: genscore.evaluate(folder, holdout))
            ours.append(seconds)
    mine, usual = statistics.mean(ours), statistics.mean(theirs)
    print(f"{rows:,} sentences on {usable_cores()} cores of {cpu_name()}; {report.holdout.correct:,} answers agree.")
    print(f"genscore {mine:.1f} s, the usual loop {usual:.1f} s: {usual / mine:.1f} times as fast.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
