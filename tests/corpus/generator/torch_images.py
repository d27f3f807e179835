"""Cases from torch on images and text."""

import numpy as np
import pandas as pd
import torch
from generator.data import SEED, mnist, tate, unit
from generator.facts import torch_facts
from generator.networks import (
    DYNAMO,
    LEGACY,
    Residual,
    RowReader,
    TextEncoder,
    conv_norm,
    export_dynamo,
    export_legacy,
    fit,
    mlp,
    predict,
)
from generator.writing import builder, finish, run
from torch import nn


def finish_mnist(path, description, model, x, facts, files=None, exporter=LEGACY, **rest):
    y = mnist()[3][: len(x)]
    finish(
        path,
        description,
        data_source="mnist",
        exporter=exporter,
        truth=y,
        facts=facts,
        files=files or {"holdout.npz": {"x": x, "y": y}},
        source=predict(model, x).argmax(1),
        runtime=run(path, x).argmax(1),
        **rest,
    )


def small_cnn():
    return nn.Sequential(
        nn.Conv2d(1, 8, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(400, 10),
        nn.LogSoftmax(1),
    )


@builder
def convolutional():
    train, test, y_train, y = mnist()
    x_train, x = ((unit(images)[:, None] - 0.1307) / 0.3081 for images in (train, test))
    model = fit(small_cnn(), [x_train], y_train, 4, nn.functional.nll_loss)
    facts = torch_facts(model, "cnn", input=[1, 28, 28])
    finish_mnist(
        export_legacy("cnn_nchw", model, x), "Channels-first CNN that emits log-probabilities.", model, x, facts
    )
    finish_mnist(
        export_legacy("cnn_png_folders", model, x),
        "The same CNN; the holdout is class folders of PNGs, to be fed as (pixel / divide_by - mean) / std.",
        model,
        x[:500],
        facts,
        {"holdout.zip": {"images": test[:500], "labels": y[:500]}},
        options={"divide_by": 255, "mean": [0.1307], "std": [0.3081]},
        same_capacity_as="cnn_nchw",
    )


@builder
def resnet():
    train, test, y_train, _ = mnist()
    x = unit(test)[:, None]
    model = nn.Sequential(
        *conv_norm(1, 12, 2),
        nn.ReLU(),
        Residual(12),
        *conv_norm(12, 24, 2),
        nn.ReLU(),
        Residual(24),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(24, 10),
    )
    fit(model, [unit(train)[:, None]], y_train, 5)
    channels = sum(m.num_features for m in model.modules() if isinstance(m, nn.BatchNorm2d))
    facts = torch_facts(model, "resnet", input=[1, 28, 28], batchnorm_channels=channels)
    finish_mnist(
        export_dynamo("resnet_bn_folded", model, x),
        "ResNet whose BatchNorm the exporter folds into Conv.",
        model,
        x,
        facts,
        exporter=DYNAMO,
    )
    finish_mnist(
        export_legacy("resnet_bn_kept", model, x, do_constant_folding=False),
        "The same ResNet with BatchNormalization nodes and their running statistics.",
        model,
        x,
        facts,
        same_capacity_as="resnet_bn_folded",
    )


@builder
def lstm():
    train, test, y_train, _ = mnist()
    model, x = fit(RowReader(), [unit(train)], y_train, 10, rate=1e-2), unit(test)
    finish_mnist(
        export_legacy("lstm", model, x),
        "LSTM that reads each digit row by row.",
        model,
        x,
        torch_facts(model, "lstm", steps=28, inputs=28, hidden=32, outputs=10),
    )


def tokenise(texts, words, length):
    """Token ids (0 pads, 1 is unknown) and their mask."""
    index = {word: number for number, word in enumerate(words, 2)}
    ids = np.zeros((len(texts), length), np.int64)
    for row, text in zip(ids, texts, strict=True):
        tokens = [index.get(word, 1) for word in text.lower().split()][:length]
        row[: len(tokens)] = tokens
    return ids, (ids > 0).astype(np.int64)


@builder
def transformer():
    table, length = tate(), 24
    counts = table.train.text.str.lower().str.split().explode().value_counts()
    words = sorted(counts.index[counts > 1])
    classes, y_train = np.unique(table.y("train"), return_inverse=True)
    model = TextEncoder(len(words) + 2, length, len(classes))
    fit(model, tokenise(table.train.text, words, length), y_train, 15)
    (ids, mask), y = tokenise(table.test.text, words, length), np.searchsorted(classes, table.y())
    path = export_dynamo("transformer_text", model, ids, mask, output_names=["logits"])
    rows = pd.DataFrame({"attention_mask": mask.tolist(), "input_ids": ids.tolist(), "label": y})
    finish(
        path,
        "One encoder block; two int64 inputs, held as lists in JSON lines, the mask first.",
        data_source="tate",
        exporter=DYNAMO,
        files={"holdout.jsonl": rows},
        truth=y,
        source=predict(model, ids, mask).argmax(1),
        runtime=run(path, ids, mask).argmax(1),
        facts=torch_facts(model, "transformer", blocks=1, width=32, heads=2, feed_forward=64),
    )


@builder
def randomization_test():
    """Zhang et al. 2017, 'Understanding deep learning requires rethinking generalization'."""
    train, test, y_train, y = mnist()
    x_train, x = (unit(images).reshape(-1, 784) for images in (train[:1000], test))
    true, widths = y_train[:1000], [784, 96, 10]
    shuffled = np.random.default_rng(SEED).permutation(true)
    for kind, labels, extra in [("true", true, {}), ("shuffled", shuffled, {"same_capacity_as": "zhang_true_labels"})]:
        torch.manual_seed(SEED)
        model = fit(mlp(widths), [x_train], labels, 120)
        fitted = int((predict(model, x_train).argmax(1) == labels).sum())
        assert fitted == len(labels), "the network must fit its training set perfectly"
        facts = {"train_rows": len(labels), "train_correct": fitted, **torch_facts(model, "mlp", widths=widths)}
        files = {"holdout.npz": {"x": x, "y": y}, "train.npz": {"x": x_train, "y": labels}}
        finish_mnist(
            export_legacy(f"zhang_{kind}_labels", model, x),
            f"Randomization test: fitted to 100% on {kind} labels; the holdout has true labels.",
            model,
            x,
            facts,
            files,
            **extra,
        )
