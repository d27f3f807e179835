"""The script that people write: `script.py MODEL CSV` prints the number of correct rows."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
import pandas as pd
from sklearn.metrics import accuracy_score

table = pd.read_csv(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
(scores,) = session.run(None, {"x": table.drop(columns="label").to_numpy("float32")})
print(round(accuracy_score(table["label"], scores.argmax(axis=1)) * len(table)))
