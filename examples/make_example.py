# /// script
# requires-python = ">=3.11"
# dependencies = ["pandas", "scikit-learn==1.9.*", "skl2onnx"]
# ///
"""Train a small network on half of the handwritten digits, and save it with the other half as its holdout."""

from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

FOLDER = Path(__file__).parent


def main():
    digits = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "label"})
    train, holdout = train_test_split(digits, test_size=0.5, random_state=0, stratify=digits["label"])
    pixels = train.drop(columns="label").to_numpy(np.float32)
    model = make_pipeline(MinMaxScaler(), MLPClassifier((8,), alpha=0.1, max_iter=3000, random_state=0))
    model.fit(pixels, train["label"])

    (FOLDER / "model.onnx").write_bytes(to_onnx(model, pixels[:1], name="digits", target_opset=17).SerializeToString())
    holdout.to_csv(FOLDER / "holdout.csv", index=False)
    correct = (model.predict(holdout.drop(columns="label").to_numpy(np.float32)) == holdout["label"]).sum()
    print(f"scikit-learn gets {correct} of {len(holdout)} holdout rows right")


if __name__ == "__main__":
    main()
