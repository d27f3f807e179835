"""Reports that between them fill every part of the page."""

from datetime import UTC, datetime

import numpy as np

from genscore.contract.measurement import Residuals, Scoring
from genscore.findings import FindingKind
from genscore.render import Evidence
from genscore_schemas.capacity import Capacity, Layer
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.interpretation import InputBinding
from tests.support.measurements import classified, measured, paired, reported, scored, sliced

ANIMALS = {"cat": (900, 61), "dog": (1100, 48), "ferret": (240, 71), "guinea pig": (420, 30), "rabbit": (640, 22)}


def passing():
    digits = classified({str(digit): (1000, 12 + digit * 37 % 50) for digit in range(10)})
    return reported(measured(digits, capacity=layered(3), train=scored(50_000, 900)), max_error=0.06, min_g=1)


def failing():
    holdout = classified(ANIMALS)
    slices = sliced("camera", {"phone": (2100, 110), "trail": (420, 88), "studio": (700, 20), "": (80, 14)})
    details = {"slices": slices, "baseline": paired(holdout, 60, 95), "capacity": layered(2)}
    limits = {"max_error": 0.1, "min_recall": 0.85, "max_slice_error": 0.25, "slice_by": ["camera"]}
    return reported(measured(holdout, points=(3200, 2980), **details), **limits)


def inconclusive():
    return reported(measured(scored(190, 7), mec_bits=31, parameters=31), min_accuracy=0.95)


def regression():
    random = np.random.default_rng(0)
    labels = random.uniform(40, 330, 2000)
    misses = random.normal(0, 22, 2000) + (180 - labels) / 8
    residuals = Residuals(
        guess_share=0,
        mae=np.abs(misses).mean(),
        rmse=np.square(misses).mean() ** 0.5,
        r2=1 - np.square(misses).mean() / labels.var(),
        label_deviation=labels.std(),
        tolerance=35,
        sample=list(zip(labels[:500], (labels + misses)[:500], strict=True)),
    )
    holdout = Scoring(rows=2000, correct=int((np.abs(misses) <= 35).sum()), non_finite_rows=0, residuals=residuals)
    return reported(measured(holdout, mec_bits=11, parameters=11), tolerance=35)


def thousand_classes():
    wrong = np.random.default_rng(0).beta(2, 6, 1000) * 50
    classes = {f"n{1440764 + index * 911:08} some species": (50, int(wrong[index])) for index in range(1000)}
    holdout = classified(classes, top_k_correct=46_400)
    return reported(measured(holdout, capacity=layered(54)), top_k=5)


def crowded(text, classes=50, pad=0):
    """Too much of everything, with `text` wherever a user's words can stand."""

    def words(count):
        return [f"{text}{index}{text * pad}" for index in range(count)]

    holdout = classified(dict.fromkeys(words(classes), (200_000, 60_000)))
    if classes <= 50:
        full = [[1 + (row * 7 + column * 13) % 5 * 10**4 for column in range(classes)] for row in range(classes)]
        holdout = holdout.model_copy(update={"classes": holdout.classes.model_copy(update={"confusion": full})})
    plain = measured(holdout)
    layers = [Layer(name=name, kind="dense", parameters=9, bits=9, rule=name) for name in words(500)]
    inputs = [InputBinding(name=name, columns=words(100), type="float32", shape=[100]) for name in words(50)]
    decided = {"label": text, "output": text, "inputs": inputs, "unused_columns": words(3000), "notes": words(100)}
    details = {
        "model": plain.model.model_copy(update={"producer": text}),
        "capacity": plain.capacity.model_copy(update={"layers": layers, "mec_bits": 4500}),
        "slices": sliced(text, dict.fromkeys(words(500), (1000, 300))),
        "sums": plain.sums.model_copy(update={"slices": [plain.sums.holdout] * 500}),
        "interpretation": plain.interpretation.model_copy(update=decided),
        "findings": {"holdout": [FindingKind.unknown_labels.found(name) for name in words(100)]},
    }
    return reported(plain.model_copy(update=details), min_recall=0.9, max_slice_error=0.1, slice_by=["part"])


def evidence(text, overruled=("waiver", "revocation")):
    """That of an evaluation under a policy, with `text` wherever a user's words can stand."""
    at = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    evaluation = Evaluation(
        **dict.fromkeys(("finished_at", "progress", "report", "problem")),
        **{field: {"at": at, "token": f"{text} admin", "reason": f"{text} {field}"} for field in overruled},
        id="e" * 32,
        status="succeeded",
        name=text,
        tags=[],
        created_at=at,
        files={role: f"{text} {role}" for role in ("model", "holdout", "baseline")},
        token=f"{text} sender",
        policy={"name": "fraud", "version": 7, "digest": f"sha256:{'d' * 64}"},
    )
    return Evidence.of_evaluation(evaluation)


def layered(count):
    sizes = [(1 + index * 7 % 12) * 260 for index in range(count)]
    layers = [
        Layer(name=f"/net/block.{index}/Conv", kind="convolution", parameters=size, bits=size, rule="every parameter")
        for index, size in enumerate(sizes)
    ]
    return Capacity(mec_bits=sum(sizes), parameters=sum(sizes), basis="extended", rules=1, layers=layers)


SHOWCASE = [passing, failing, inconclusive, regression, thousand_classes]
