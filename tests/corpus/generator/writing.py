"""Write a case: its data files, and a case.json with the answers."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from generator.data import CREDITS
from generator.facts import capacity
from PIL import Image

CASES = Path(os.environ.get("CORPUS_FOLDER") or Path(__file__).resolve().parents[1] / "cases")
RUNTIME = f"onnxruntime {ort.__version__}"
BUILDERS = []


def builder(function):
    BUILDERS.append(function)
    return function


def new_case(name):
    """Empty the case's folder and return the path for its model."""
    shutil.rmtree(CASES / name, ignore_errors=True)
    (CASES / name).mkdir(parents=True)
    return CASES / name / "model.onnx"


def write_pngs(path, data):
    with zipfile.ZipFile(path, "w") as archive:
        for index, (image, label) in enumerate(zip(data["images"], data["labels"], strict=True)):
            png = io.BytesIO()
            Image.fromarray(image).save(png, "PNG")
            archive.writestr(zipfile.ZipInfo(f"holdout/{label}/{index:04d}.png"), png.getvalue())


WRITERS = {
    ".csv": lambda path, frame: frame.to_csv(path, index=False),
    ".parquet": lambda path, frame: frame.to_parquet(path),
    ".xlsx": lambda path, frame: frame.to_excel(path, index=False),
    ".jsonl": lambda path, frame: frame.to_json(path, orient="records", lines=True),
    ".npz": lambda path, arrays: np.savez_compressed(path, **arrays),
    ".zip": write_pngs,
}


def score(predicted, truth, tolerance):
    if tolerance is None:
        return {"task": "classification", "rows": len(truth), "correct": int((predicted == truth).sum())}
    error = np.abs(predicted.astype(np.float64) - truth)
    return {
        "task": "regression",
        "rows": len(truth),
        "correct": int((error <= tolerance).sum()),
        "mae": round(float(error.mean()), 6),
        "rmse": round(float(np.sqrt((error**2).mean())), 6),
    }


def rows_differing(source, runtime, truth, tolerance):
    if tolerance is None:
        return int((source != runtime).sum())
    return int(((np.abs(source - truth) <= tolerance) != (np.abs(runtime - truth) <= tolerance)).sum())


def finish(
    path,
    description,
    *,
    data_source,
    exporter,
    files,
    truth,
    source,
    runtime,
    facts,
    options=None,
    allowance=0,
    **extra,
):
    """Write the data files and case.json beside an exported model."""
    for name, data in files.items():
        WRITERS[Path(name).suffix](path.parent / name, data)
    tolerance = (options or {}).get("tolerance")
    differing = rows_differing(source, runtime, truth, tolerance)
    slack = differing + allowance
    case = {
        "description": description,
        "data_source": CREDITS[data_source],
        "exporter": exporter,
        "model": sorted(file.name for file in path.parent.glob("model.onnx*")),
        **{Path(name).stem: name for name in files},
        "options": options or {},
        **extra,
        "expected": {
            **score(source, truth, tolerance),
            **({"slack": slack} if slack else {}),
            "mec_bits": capacity(facts["architecture"]),
            **facts,
        },
        "cross_check": {"runtime": RUNTIME, **score(runtime, truth, tolerance), "rows_differing": differing},
    }
    text = json.dumps(case, indent=2, ensure_ascii=False)
    (path.parent / "case.json").write_text(text + "\n", encoding="utf-8")
    print(f"{path.parent.name:32} {case['expected']['correct']}/{len(truth)}, {differing} differ in onnxruntime")


def finish_table(path, description, table, suffix, options=None, holdout=None, **rest):
    files = {f"holdout{suffix}": table.test if holdout is None else holdout}
    finish(
        path,
        description,
        data_source=table.source,
        files=files,
        truth=table.y(),
        options={**table.options(), **(options or {})},
        **rest,
    )


def run(path, *arrays):
    """The first output of the model, with the arrays fed to its inputs in order."""
    settings = ort.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    session = ort.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    return np.asarray(session.run(None, {i.name: a for i, a in zip(session.get_inputs(), arrays, strict=True)})[0])


def run_padded(path, x, batch):
    padded = np.concatenate([x, np.repeat(x[-1:], -len(x) % batch, axis=0)])
    return np.concatenate([run(path, chunk) for chunk in np.split(padded, len(padded) // batch)])[: len(x)]


def save_sorted(model, path):
    """Save with the opset list in a fixed order; the converters emit it in hash order."""
    model.opset_import.sort(key=lambda opset: opset.domain)
    onnx.save(model, path)
