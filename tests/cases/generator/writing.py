"""Write a case's model, holdout and case.json."""

import json

import numpy as np
import pandas as pd
import torch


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


def save_table(folder, x, **columns):
    pd.DataFrame(x).add_prefix("f").assign(**columns).to_parquet(folder / "holdout.parquet", index=False)


def counted(right, **more):
    return {"rows": len(right), "correct": int(np.sum(right)), **more}
