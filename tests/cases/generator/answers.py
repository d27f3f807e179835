"""Models with several answers for each row: tags, targets, tokens and pixels."""

import numpy as np
import torch
from sklearn import metrics

from tests.cases.generator.metrics import regression_metrics
from tests.cases.generator.training import fit, network
from tests.cases.generator.writing import counted, export, save_table, write


def multilabel_columns(folder, tags=("cat", "dog", "sofa"), as_array=False):
    x = torch.randn(1500, 5)
    y = (x @ torch.randn(5, len(tags)) + 0.7 * torch.randn(1500, len(tags)) > 0.5).float()
    module = fit(network(5, 8, len(tags)), x[:500], y[:500], torch.nn.BCEWithLogitsLoss())
    export(module if as_array else torch.nn.Sequential(module, torch.nn.Sigmoid()), {"x": x[:2]}, folder)
    predicted, x, y = (module(x[500:]) > 0).numpy(), x[500:].numpy(), y[500:].numpy().astype(int)
    if as_array:
        np.savez(folder / "holdout.npz", X=x, y=y)
    else:
        save_table(folder, x, **dict(zip(tags, y.T, strict=False)))
    expected = {
        "answer_accuracy": 1 - metrics.hamming_loss(y, predicted),
        **{f"{kind}_f1": metrics.f1_score(y, predicted, average=kind) for kind in ("micro", "macro")},
    }
    write(
        folder,
        "Independent tags.",
        "holdout.npz" if as_array else "holdout.parquet",
        counted((predicted == y).all(1), task="multilabel", metrics=expected),
        {"task": "multilabel"} if as_array else {"labels": list(tags)},
    )


def several_targets(folder, targets=3):
    x = torch.randn(1500, 5)
    y = x @ torch.randn(5, targets) * torch.arange(1, targets + 1) + 0.4 * torch.randn(1500, targets)
    module = fit(network(5, 16, targets), x[:500], y[:500], torch.nn.MSELoss(), 300)
    export(module, {"x": x[:2]}, folder)
    predicted, y, names = module(x[500:]).detach().numpy(), y[500:].numpy(), [f"day{i + 1}" for i in range(targets)]
    save_table(folder, x[500:].numpy(), **dict(zip(names, y.T, strict=False)))
    write(
        folder,
        "A forecast of several days.",
        "holdout.parquet",
        counted((abs(predicted - y) <= 1).all(1), task="regression", metrics=regression_metrics(y, predicted)),
        {"labels": names, "tolerance": 1},
    )


def per_position(folder, description, module, inputs, axis, ignore, lengths=None):
    with torch.no_grad():
        predicted = module(*inputs.values()).argmax(axis).numpy()
    random = np.random.default_rng(0)
    y = np.where(random.random(predicted.shape) < 0.03, random.integers(0, 4, predicted.shape), predicted)
    y[random.random(y.shape) < 0.1] = ignore
    if lengths is not None:
        y[np.arange(y.shape[1]) >= lengths[:, None]] = ignore
    np.savez_compressed(folder / "holdout.npz", **{key: value.numpy() for key, value in inputs.items()}, labels=y)
    export(module, {key: value[:2] for key, value in inputs.items()}, folder)
    seen, right = (y != ignore).reshape(len(y), -1), (predicted == y).reshape(len(y), -1)
    flat = y[y != ignore], predicted[y != ignore]
    expected = {
        "answer_accuracy": (right.sum(1) / seen.sum(1)).mean(),
        "macro_f1": metrics.f1_score(*flat, average="macro"),
        "mean_iou": metrics.jaccard_score(*flat, average="macro"),
    }
    write(
        folder,
        description,
        "holdout.npz",
        counted((right | ~seen).all(1), task="per_position", metrics=expected),
        {} if ignore == -100 else {"ignore_label": ignore},
    )


def token_labels(folder):
    module = torch.nn.Sequential(torch.nn.Embedding(50, 8), torch.nn.Linear(8, 4))
    per_position(
        folder,
        "A label for each token; -100 is left out.",
        module,
        {"input_ids": torch.randint(50, (300, 16))},
        -1,
        -100,
        np.random.default_rng(1).integers(6, 17, 300),
    )


def segmentation(folder, size=(6, 7)):
    per_position(
        folder,
        "A label for each pixel; 255 is left out.",
        torch.nn.Conv2d(3, 4, 3, padding=1),
        {"pixels": torch.randn(120, 3, *size).round(decimals=1)},
        1,
        255,
    )


MAKERS = [multilabel_columns, several_targets, token_labels, segmentation]
