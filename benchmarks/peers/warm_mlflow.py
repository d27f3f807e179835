"""MLflow's best case: warm, and given ready predictions.

`warm_mlflow.py MODEL PARQUET` answers each line on standard input with "seconds correct-rows".
"""

import os
import sys
import time
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_MODEL_CATALOG_URI="")

import mlflow
import onnxruntime
import pandas as pd

table = pd.read_parquet(sys.argv[2])
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
table["prediction"] = session.run(None, {"x": table.drop(columns="label").to_numpy("float32")})[0].argmax(axis=1)
table = table[["label", "prediction"]]  # MLflow would spend most of its time inferring the features' schema
os.chdir(Path(sys.argv[2]).parent)
mlflow.set_tracking_uri("sqlite:///mlflow.db")

for _ in sys.stdin:
    started = time.perf_counter()
    result = mlflow.models.evaluate(data=table, targets="label", predictions="prediction", model_type="classifier")
    print(time.perf_counter() - started, round(result.metrics["accuracy_score"] * len(table)), flush=True)
