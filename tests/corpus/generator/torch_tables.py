"""Cases from torch on tables."""

import numpy as np
from generator.data import cancer, concrete, digits, wine
from generator.facts import torch_facts
from generator.networks import LEGACY, Squeeze, Standardise, export_legacy, fit, mlp, predict
from generator.writing import builder, finish_table, run
from torch import nn


@builder
def torch_binary():
    table, widths = cancer(), [30, 8, 1]
    x_train, x = table.x("train", np.float32), table.x(dtype=np.float32)
    logit = fit(
        nn.Sequential(Standardise(x_train), mlp(widths)),
        [x_train],
        table.y("train").astype(np.float32)[:, None],
        15,
        nn.functional.binary_cross_entropy_with_logits,
    )
    sigmoid = nn.Sequential(logit, nn.Sigmoid(), Squeeze()).eval()
    for name, description, model, cut, extra in [
        ("torch_binary_logit", "One logit per row, shape [N, 1]: the cut is 0.", logit, 0, {}),
        (
            "torch_binary_sigmoid",
            "One probability per row, shape [N]: the cut is 0.5.",
            sigmoid,
            0.5,
            {"same_capacity_as": "torch_binary_logit"},
        ),
    ]:
        path = export_legacy(name, model, x)
        finish_table(
            path,
            description,
            table,
            ".csv",
            exporter=LEGACY,
            source=predict(model, x).ravel() > cut,
            runtime=run(path, x).ravel() > cut,
            facts=torch_facts(logit, "mlp", widths=widths),
            **extra,
        )


@builder
def torch_regressor():
    table, widths = concrete(), [8, 32, 16, 1]
    x_train, x = table.x("train", np.float32), table.x(dtype=np.float32)
    model = fit(
        nn.Sequential(Standardise(x_train), mlp(widths)),
        [x_train],
        table.y("train").astype(np.float32)[:, None],
        150,
        nn.functional.mse_loss,
        1e-2,
    )
    path = export_legacy("torch_regressor", model, x)
    finish_table(
        path,
        "Regression MLP; its graph looks just like a single-logit classifier.",
        table,
        ".csv",
        {"tolerance": 5},
        exporter=LEGACY,
        source=predict(model, x).ravel(),
        runtime=run(path, x).ravel(),
        facts=torch_facts(model, "mlp", widths=widths),
    )


@builder
def torch_labels_from_one():
    table, widths = wine(), [13, 8, 3]
    x_train, x = table.x("train", np.float32), table.x(dtype=np.float32)
    model = fit(nn.Sequential(Standardise(x_train), mlp(widths)), [x_train], table.y("train") - 1, 60)
    path = export_legacy("torch_labels_from_one", model, x)
    finish_table(
        path,
        "The model's outputs 0..2 stand for the labels 1..3.",
        table,
        ".csv",
        {"classes": [1, 2, 3]},
        exporter=LEGACY,
        source=predict(model, x).argmax(1) + 1,
        runtime=run(path, x).argmax(1) + 1,
        facts=torch_facts(model, "mlp", widths=widths),
    )


@builder
def torch_tied():
    table, shared = digits(), nn.Linear(24, 24)
    x = table.x(dtype=np.float32)
    model = nn.Sequential(nn.Linear(64, 24), nn.ReLU(), *[shared, nn.ReLU()] * 3, nn.Linear(24, 10))
    fit(model, [table.x("train", np.float32)], table.y("train"), 30)
    path = export_legacy("torch_tied_weights", model, x)
    finish_table(
        path,
        "One 24x24 layer applied three times: its weights count once.",
        table,
        ".csv",
        exporter=LEGACY,
        source=predict(model, x).argmax(1),
        runtime=run(path, x).argmax(1),
        facts=torch_facts(model, "mlp", widths=[64, 24, 24, 24, 24, 10], tied_layers=[1, 2, 3]),
    )
