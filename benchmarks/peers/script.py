"""The script that people write: `script.py MODEL CSV` prints its correct rows and three metrics."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
import pandas as pd
from scipy.special import softmax
from sklearn.metrics import accuracy_score, average_precision_score, log_loss, roc_auc_score

table = pd.read_csv(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
(scores,) = session.run(None, {"x": table.drop(columns="label").to_numpy("float32")})
labels, chances = table["label"], softmax(scores, axis=1)[:, 1]
print(round(accuracy_score(labels, scores.argmax(axis=1)) * len(table)))
print(*(metric(labels, chances) for metric in (roc_auc_score, average_precision_score, log_loss)))
