"""Makes the cases in metrics/, hub/ and answers/. The data is synthetic; each answer is the source framework's.

Needs scikit-learn, skl2onnx, lightgbm, onnxmltools, torch, transformers, pandas, pyarrow and Pillow.
"""

import io
import json
import os
import re
import sys
import zipfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import pandas as pd
import torch
import transformers
from PIL import Image
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn import metrics
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

WORDS = re.findall(
    r"\w+",
    """good bad slow quick plot acting dull moving never always film scene music loud quiet naïve café great awful
    not very quite story ending long short warm cold clever silly cast light dark""",
)


def write(folder, description, holdout, expected, options=None, **files):
    models_ = sorted(
        p.name for p in folder.iterdir() if p.name == "model.onnx" or (p.suffix == ".json" and p.name != "case.json")
    )
    facts = {
        "description": description,
        "data_source": "synthetic",
        "model": models_,
        "holdout": holdout,
        **files,
        "options": options or {},
        "expected": expected,
    }
    (folder / "case.json").write_text(json.dumps(facts, indent=2, default=float) + "\n")


def export(module, inputs, folder, axes=None, name="model.onnx"):
    axes = {key: axes or {0: "batch"} for key in inputs}
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        folder / name,
        input_names=list(inputs),
        output_names=["logits"],
        dynamic_axes={**axes, "logits": {0: "batch"}},
        dynamo=False,
    )


def binary_data(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 5)).round(3).astype("f")
    return x, (random.random(rows) < expit(2 * x[:, 0] + x[:, 1] * x[:, 2] - x[:, 3] + shift)).astype(int)


def save_table(folder, x, **columns):
    pd.DataFrame(x).add_prefix("f").assign(**columns).to_parquet(folder / "holdout.parquet", index=False)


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


def counted(right, **more):
    return {"rows": len(right), "correct": int(np.sum(right)), **more}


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


def fit(module, x, y, loss, steps=150):
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(steps):
        optimiser.zero_grad()
        loss(module(x), y).backward()
        optimiser.step()
    return module.eval()


def network(*widths):
    return torch.nn.Sequential(torch.nn.Linear(*widths[:2]), torch.nn.Tanh(), torch.nn.Linear(*widths[1:]))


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


def sentences(count, seed, longest=40):
    random = np.random.default_rng(seed)
    return [
        " ".join(random.choice(WORDS, random.integers(2, longest))).capitalize() + random.choice([".", "!", ", no?"])
        for _ in range(count)
    ]


def word_pieces():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    tokenizer.train_from_iterator(sentences(200, 0), trainers.WordPieceTrainer(vocab_size=130, special_tokens=specials))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token="[PAD]",
        unk_token="[UNK]",
        model_max_length=32,
        model_input_names=["input_ids", "attention_mask", "token_type_ids"],
    )


class Logits(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=False))).logits


def clear_rows(logits, margin):
    """The label is the framework's own prediction, so any slip in the preparation shows. Near ties are left out."""
    top = logits.topk(2).values
    return (top[:, 0] - top[:, 1] > margin).numpy(), logits.argmax(1).numpy()


def text_case(folder, description, tokenizer, config, pairs=False):
    model = transformers.AutoModelForSequenceClassification.from_config(config, attn_implementation="eager").eval()
    table = pd.DataFrame(
        {"premise": sentences(300, 1, 20), "hypothesis": sentences(300, 2, 20)}
        if pairs
        else {"sentence": sentences(300, 1)}
    )
    tokenizer.save_pretrained(folder)
    config.save_pretrained(folder)
    batch = dict(tokenizer(*(list(table[c]) for c in table), padding=True, truncation=True, return_tensors="pt"))
    head = [module for module in model.modules() if isinstance(module, torch.nn.Linear)][-1]
    with torch.no_grad():
        head.bias -= model(**batch).logits.mean(0)
        keep, predicted = clear_rows(model(**batch).logits, 0.01)
    export(
        Logits(model, list(batch)),
        {key: value[:4] for key, value in batch.items()},
        folder,
        {0: "batch", 1: "sequence"},
    )
    options = {"text": list(table)} if pairs else {}
    table.assign(label=[config.id2label[i] for i in predicted])[keep].to_csv(folder / "holdout.csv", index=False)
    write(folder, description, "holdout.csv", counted(np.ones(keep.sum())), options)


SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "initializer_range": 0.4,
}


def bert_sentences(folder, pairs=False):
    names = dict(enumerate(["neutral", "positive", "negative"]))
    config = transformers.BertConfig(vocab_size=130, max_position_embeddings=32, id2label=names, **SMALL)
    text_case(
        folder,
        f"BERT on raw {'pairs of ' * pairs}sentences, some over its 32 positions; names from id2label.",
        word_pieces(),
        config,
        pairs,
    )


def bert_pairs(folder):
    bert_sentences(folder, pairs=True)


def pictures(count):
    random = np.random.default_rng(3)
    sizes = random.integers(34, 60, (count, 2))
    return [
        Image.fromarray(random.integers(0, 2, (h // 3, w // 3, 3), dtype="u1") * 255).resize((w, h), Image.NEAREST)
        for h, w in sizes
    ]


def png(picture):
    picture.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def image_case(folder, description, processor, container):
    images, names = pictures(150), ["tench", "crane", "goldfish", "bee", "ant"]
    processor.save_pretrained(folder)
    transformers.PretrainedConfig(id2label=dict(enumerate(names))).save_pretrained(folder)
    x = torch.as_tensor(np.array(processor(images)["pixel_values"]))
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(x[0].numel(), 5))
    export(module, {"pixel_values": x[:2]}, folder)
    with torch.no_grad():
        keep, predicted = clear_rows(module(x), 0.03 * float(module(x).std()))
    rows = [(f"img_{i}.png", png(images[i]), names[predicted[i]]) for i in np.flatnonzero(keep)]
    table, files = pd.DataFrame(rows, columns=["file", "image", "label"]), {}
    if container == "parquet":
        table.assign(image=[{"bytes": data, "path": name} for name, data, _ in rows])[["image", "label"]].to_parquet(
            folder / (holdout := "holdout.parquet")
        )
    else:
        with zipfile.ZipFile(folder / (holdout := "holdout.zip"), "w") as archive:
            for name, data, label in rows:
                archive.writestr(f"{label}/{name}" if container == "folders" else f"test/{name}", data)
            if container == "table":
                listing = table.rename(columns={"file": "file_name"})[["file_name", "label"]]
                archive.writestr("test/metadata.csv", listing.sample(frac=1, random_state=0).to_csv(index=False))
    write(folder, description, holdout, counted(np.ones(len(rows))), **files)


def vit_parquet(folder):
    image_case(
        folder,
        "ViT's processor stretches to a square. Pictures are in a Parquet column.",
        transformers.ViTImageProcessor(size={"height": 24, "width": 24}),
        "parquet",
    )


def convnext_folders(folder):
    image_case(
        folder,
        "ConvNext's processor, as ResNet-50 uses it: bicubic, crop_pct. Class folders, named by id2label.",
        transformers.ConvNextImageProcessor(size={"shortest_edge": 24}, crop_pct=0.875, resample=3),
        "folders",
    )


def vit_listed_files(folder):
    image_case(
        folder,
        "A zip whose metadata.csv lists each file and its label, in another order.",
        transformers.ViTImageProcessor(size={"height": 20, "width": 28}),
        "table",
    )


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


CASES = {
    "metrics": [
        lightgbm_rare,
        lightgbm_weighted,
        forest_named_classes,
        svc_margins,
        torch_logits,
        regressor_without_tolerance,
    ],
    "hub": [bert_sentences, bert_pairs, vit_parquet, convnext_folders, vit_listed_files],
    "answers": [multilabel_columns, several_targets, token_labels, segmentation],
}


def make(root, cases, seed=0):
    torch.set_num_threads(1)
    for topic, makers in cases.items():
        for maker in makers:
            if len(sys.argv) < 2 or maker.__name__ in sys.argv:
                (folder := root / topic / maker.__name__).mkdir(parents=True, exist_ok=True)
                torch.manual_seed(seed)
                maker(folder)


if __name__ == "__main__":
    make(Path(__file__).parent, CASES)
