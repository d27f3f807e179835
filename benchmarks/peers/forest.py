"""`forest.py PARQUET FOLDER` fits 50 trees of depth 8, and exports them with and without ZipMap."""

import sys
from pathlib import Path

import pandas as pd
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier

table = pd.read_parquet(sys.argv[1]).head(20_000)
forest = RandomForestClassifier(50, max_depth=8, random_state=0)
forest.fit(table.drop(columns="label").to_numpy("float32"), table["label"])
for name, zipmap in (("forest", True), ("bare_forest", False)):
    model = to_onnx(forest, initial_types=[("x", FloatTensorType([None, 20]))], options={"zipmap": zipmap})
    (Path(sys.argv[2]) / f"{name}.onnx").write_bytes(model.SerializeToString())
