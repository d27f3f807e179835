# /// script
# requires-python = ">=3.11"
# dependencies = ["genscore", "scikit-learn==1.9.*", "skl2onnx", "threadpoolctl"]
#
# [tool.uv.sources]
# genscore = { path = "..", editable = true }
# ///
"""Start with a bit of capacity for each training row, shrink the network, and let `genscore rank` choose.

The data is the UCI Optical Recognition of Handwritten Digits set by E. Alpaydin and C. Kaynak (CC BY 4.0), as
scikit-learn ships it.
"""

import math
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

FOLDER = Path(sys.argv[1] if sys.argv[1:] else "build/shrink")


def widths(rows, inputs, classes):
    """Hidden units, down from the fewest whose MEC reaches `rows`.

    Each adds its weights and its bias, and one bit that it passes to the last layer.
    """
    return range(math.ceil((rows - classes) / (inputs + 2)), 0, -1)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)  # the smallest networks cannot fit the data, as intended
    threadpool_limits(1)  # on matrices this small, more threads only wait for each other
    FOLDER.mkdir(parents=True, exist_ok=True)
    pixels, digits = load_digits(return_X_y=True)
    x, x_holdout, y, y_holdout = train_test_split(
        (pixels / 16).astype(np.float32), digits, test_size=0.5, random_state=0, stratify=digits
    )
    np.savez(FOLDER / "train.npz", X=x, y=y)
    np.savez(FOLDER / "holdout.npz", X=x_holdout, y=y_holdout)

    models = {width: f"64-{width}-10.onnx" for width in widths(*x.shape, classes=10)}
    for width, name in models.items():
        network = MLPClassifier((width,), activation="tanh", solver="lbfgs", alpha=0.3, max_iter=500, random_state=0)
        (FOLDER / name).write_bytes(to_onnx(network.fit(x, y), x[:1], name=name, target_opset=17).SerializeToString())
        print(f"{name}: scikit-learn's holdout error is {1 - network.score(x_holdout, y_holdout):.1%}", flush=True)

    command = ["genscore", "rank", "holdout.npz", *models.values(), "--train", "train.npz", "--html", "ranking.html"]
    subprocess.run(command, cwd=FOLDER, check=True)
    print(f"\nThe plot is in {FOLDER / 'ranking.html'}")


if __name__ == "__main__":
    main()
