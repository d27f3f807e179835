# /// script
# requires-python = ">=3.11"
# dependencies = ["genscore", "matplotlib", "scikit-learn==1.9.*", "skl2onnx", "threadpoolctl"]
#
# [tool.uv.sources]
# genscore = { path = "..", editable = true }
# ///
"""Zhang et al.'s experiment in small: train one network on ever more random labels, and watch both its errors.

The data is the UCI Optical Recognition of Handwritten Digits set by E. Alpaydin and C. Kaynak (CC BY 4.0), as
scikit-learn ships it.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import genscore

FOLDER = Path(sys.argv[1] if sys.argv[1:] else "build/random_labels")
SHARES = (0, 0.2, 0.4, 0.6, 0.8, 1)


def retrained(original, share, holdout):
    """The report of a network that has learned a copy of `original` with that share of random labels."""
    copy = FOLDER / f"train-{share}.npz"
    subprocess.run(["genscore", "randomize", original, copy, "--share", str(share)], check=True)
    with np.load(copy) as data:
        network = MLPClassifier((64,), solver="lbfgs", alpha=0, max_iter=2000, random_state=0).fit(data["X"], data["y"])
        return genscore.evaluate(to_onnx(network, data["X"][:1], target_opset=17), holdout, train=copy)


def plot(reports, path):
    figure = Figure(figsize=(7.5, 4), dpi=130, layout="constrained")
    title = f"One network, with a MEC of {reports[0].capacity.mec_bits:,} bits"
    axes = figure.add_subplot(title=title, xlabel="training rows with a random label", ylabel="error", ylim=(-0.03, 1))
    intervals = [report.holdout.error_interval.hoeffding for report in reports]
    low, high = [each.low for each in intervals], [each.high for each in intervals]
    axes.axhline(1 - reports[0].holdout.majority_share, color="grey", linestyle="--", label="guessing")
    axes.fill_between(SHARES, low, high, color="#2d5fb8", alpha=0.2, linewidth=0, label="95% Hoeffding interval")
    axes.plot(SHARES, [report.holdout.error for report in reports], "o-", color="#2d5fb8", label="holdout")
    axes.plot(SHARES, [report.train.error for report in reports], "D-", color="#b9500f", label="training set")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, 0.86))
    figure.savefig(path)


def main():
    threadpool_limits(1)  # on matrices this small, more threads only wait for each other
    FOLDER.mkdir(parents=True, exist_ok=True)
    pixels, digits = load_digits(return_X_y=True)
    parts = train_test_split((pixels / 16).astype(np.float32), digits, test_size=0.5, random_state=0, stratify=digits)
    train, holdout = parts[0::2], parts[1::2]
    np.savez(FOLDER / "train.npz", X=train[0], y=train[1])

    reports = [retrained(FOLDER / "train.npz", share, tuple(holdout)) for share in SHARES]
    print("\nRandom labels  MEC, bits  Training error  Holdout error      G  Warnings")
    for share, report in zip(SHARES, reports, strict=True):
        warnings = ", ".join(finding.code for finding in report.findings if finding.severity == "warning")
        errors = f"{report.train.error:14.1%}  {report.holdout.error:13.1%}"
        print(f"{share:13.0%}  {report.capacity.mec_bits:9,}  {errors}  {report.generalization.g:5.3f}  {warnings}")
    plot(reports, FOLDER / "random-labels.png")
    print(f"\nThe plot is in {FOLDER / 'random-labels.png'}")


if __name__ == "__main__":
    main()
