"""Classifiers and regressors, with scikit-learn's value of each metric."""

import numpy as np
import onnx
import torch
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn import metrics

from tests.cases.generator.training import fit, network
from tests.cases.generator.writing import counted, export, save_table, write


def binary_data(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 5)).round(3).astype("f")
    return x, (random.random(rows) < expit(2 * x[:, 0] + x[:, 1] * x[:, 2] - x[:, 3] + shift)).astype(int)


def binary_metrics(y, predicted, score, probabilities=True, weight=None):
    w = {"sample_weight": weight}
    found = {
        "accuracy": metrics.accuracy_score(y, predicted, **w),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, predicted, **w),
        "precision": metrics.precision_score(y, predicted, **w),
        "recall": metrics.recall_score(y, predicted, **w),
        "f1": metrics.f1_score(y, predicted, **w),
        "roc_auc": metrics.roc_auc_score(y, score, **w),
        "average_precision": metrics.average_precision_score(y, score, **w),
    }
    if not probabilities:
        return {**found, "log_loss": None, "brier": None}
    return {
        **found,
        "log_loss": metrics.log_loss(y, np.clip(score, 1e-7, 1 - 1e-7), **w),
        "brier": metrics.brier_score_loss(y, score, **w),
    }


def binary_case(
    folder, description, estimator, convert=None, names=(0, 1), positive=1, shift=0.0, weighted=False, seed=0
):
    x, y = binary_data(9000, seed, shift)
    names, fit, held = np.array(names), slice(0, 1000 if shift == 0 else 5000), slice(5000, None)
    estimator.fit(x[fit], names[y[fit]])
    onnx.save(convert(estimator) if convert else to_onnx(estimator, x[:1]), folder / "model.onnx")
    x, labels, wanted = x[held], names[y[held]], names[positive]
    column, probabilities = list(estimator.classes_).index(wanted), hasattr(estimator, "predict_proba")
    # The export computes in float32, which decides which scores tie.
    score = (
        estimator.predict_proba(x)[:, column].round(6)
        if probabilities
        else estimator.decision_function(x) * (1 if column else -1)
    )
    weight = np.random.default_rng(seed).lognormal(size=len(x)).round(2) if weighted else None
    save_table(folder, x, label=labels, **({"amount": weight} if weighted else {}))
    options = {**({"weight": "amount"} if weighted else {}), **({} if wanted == 1 else {"positive_class": str(wanted)})}
    predicted = estimator.predict(x)
    expected = binary_metrics(labels == wanted, predicted == wanted, score, probabilities, weight)
    write(folder, description, "holdout.parquet", counted(predicted == labels, metrics=expected), options)


def lightgbm_rare(folder, weighted=False):
    import lightgbm
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    binary_case(
        folder,
        "LightGBM with about 2% positives" + (", weighted by a column." if weighted else "."),
        lightgbm.LGBMClassifier(n_estimators=30, num_leaves=8, verbose=-1, n_jobs=1),
        lambda model: onnxmltools.convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, 5]))]),
        shift=-6,
        weighted=weighted,
    )


def lightgbm_weighted(folder):
    lightgbm_rare(folder, weighted=True)


def forest_named_classes(folder):
    from sklearn.ensemble import RandomForestClassifier

    binary_case(
        folder,
        "A forest with ZipMap and many tied scores. The positive class sorts first.",
        RandomForestClassifier(7, max_depth=3, random_state=0),
        names=("ok", "fraud"),
        shift=-2,
    )


def svc_margins(folder):
    from sklearn.svm import SVC

    binary_case(folder, "A binary SVC has margins and no probabilities; its larger score names the wrong class.", SVC())


def torch_logits(folder, classes=4, last=None):
    x = torch.randn(3000, 5)
    y = (x @ torch.randn(5, classes) + 0.7 * torch.randn(3000, classes)).argmax(1)
    module = fit(network(5, 8, classes), x[:1000], y[:1000], torch.nn.CrossEntropyLoss())
    export(torch.nn.Sequential(module, last or torch.nn.Identity()), {"x": x[:2]}, folder)
    p, y = softmax(module(x[1000:]).detach().double().numpy(), axis=1), y[1000:].numpy()
    save_table(folder, x[1000:].numpy(), label=y)
    expected = {
        "log_loss": metrics.log_loss(y, p),
        "macro_f1": metrics.f1_score(y, p.argmax(1), average="macro"),
        "roc_auc": metrics.roc_auc_score(y, p, multi_class="ovr"),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, p.argmax(1)),
    }
    write(
        folder,
        f"{classes} classes; the last layer is {type(last or torch.nn.Identity()).__name__}.",
        "holdout.parquet",
        counted(p.argmax(1) == y, metrics=expected),
    )


def regression_metrics(y, predicted):
    return {
        "mae": metrics.mean_absolute_error(y, predicted),
        "rmse": float(np.sqrt(np.mean((y - predicted) ** 2))),
        "r2": metrics.r2_score(y, predicted),
        "wape": float(np.abs(y - predicted).sum() / np.abs(y).sum()),
    }


def regressor_without_tolerance(folder, seed=0):
    from sklearn.ensemble import GradientBoostingRegressor

    x, _ = binary_data(3000, seed)
    y = 50 + 9 * x[:, 0] + 4 * x[:, 1] * x[:, 2] + 3 * np.random.default_rng(seed + 1).standard_t(5, 3000)
    estimator = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(x[:1000], y[:1000])
    onnx.save(to_onnx(estimator, x[:1]), folder / "model.onnx")
    save_table(folder, x[1000:], label=y[1000:])
    write(
        folder,
        "A regressor, scored without a tolerance.",
        "holdout.parquet",
        {"rows": 2000, "metrics": regression_metrics(y[1000:], estimator.predict(x[1000:]))},
        {"task": "regression"},
    )


MAKERS = [
    lightgbm_rare,
    lightgbm_weighted,
    forest_named_classes,
    svc_margins,
    torch_logits,
    regressor_without_tolerance,
]
