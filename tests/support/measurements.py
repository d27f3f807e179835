"""Measurements and reports built from plain counts, without a model or a dataset."""

from genscore.contract.history import History
from genscore.contract.measurement import (
    BaselineCount,
    ClassCount,
    ClassCounts,
    Measurement,
    PartSums,
    Points,
    Residuals,
    Scoring,
    SliceCount,
    Sums,
)
from genscore.report.gate import Checked
from genscore.report.report import build_report
from genscore_schemas.capacity import Capacity, Layer
from genscore_schemas.finding import Finding
from genscore_schemas.interpretation import InputBinding, Interpretation
from genscore_schemas.options import Options
from genscore_schemas.report import Mistake, ModelInfo, Runtime

MODEL, HOLDOUT, BASELINE = (f"sha256:{digit * 64}" for digit in "abc")
_NO_METRICS = PartSums(rows=0, metrics={})


def classified(classes, *, group_size=None, unknown=(), non_finite=0, top_k_correct=None):
    """A classifier's scoring from `{label: (rows, wrong)}`. A wrong row is taken for the next known class."""
    labels = list(classes)
    known = [label for label in labels if label not in unknown]
    taken_for = {label: known[(place + 1) % len(known)] for place, label in enumerate(labels)}
    cells = {(label, taken_for[label]): wrong for label, (_, wrong) in classes.items() if wrong}
    mistakes = [Mistake(label=label, prediction=other, rows=rows) for (label, other), rows in cells.items()]
    cells |= {(label, label): rows - wrong for label, (rows, wrong) in classes.items()}
    predicted = dict.fromkeys(labels, 0)
    for (_, prediction), rows in cells.items():
        predicted[prediction] += rows
    counts = ClassCounts(
        classes=[
            ClassCount(label=label, predicted=predicted[label], **_count(rows, wrong, group_size))
            for label, (rows, wrong) in classes.items()
        ],
        confusion=[[cells.get((a, b), 0) for b in labels] for a in labels] if len(labels) <= 50 else None,
        most_confused=sorted(mistakes, key=lambda mistake: -mistake.rows)[:20],
        top_k_correct=top_k_correct,
        unknown_labels=list(unknown),
    )
    rows, wrong = map(sum, zip(*classes.values(), strict=True))
    return Scoring(**_count(rows, wrong, group_size), non_finite_rows=non_finite, classes=counts)


def scored(rows=1000, wrong=200, **details):
    """A scoring on two classes that share the rows and the mistakes evenly."""
    return classified({"no": (rows - rows // 2, wrong - wrong // 2), "yes": (rows // 2, wrong // 2)}, **details)


def regressed(rows=1000, wrong=200, *, absolute=500.0, squared=400.0, spread=4000.0, non_finite=0):
    """A regressor's scoring. Its report needs the option `tolerance`."""
    sample = [(row / 10, row / 10 + (-1) ** row / 2) for row in range(min(rows, 500))]
    mae, rmse = (None, None) if absolute is None else (absolute / rows, (squared / rows) ** 0.5)
    r2 = 1 - squared / spread if rmse is not None and spread else None
    figures = {"mae": mae, "rmse": rmse, "r2": r2, "label_deviation": ((spread or 0) / rows) ** 0.5}
    residuals = Residuals(**figures, tolerance=0, guess_share=0, sample=sample)
    return Scoring(rows=rows, correct=rows - wrong, non_finite_rows=non_finite, residuals=residuals)


def sliced(column, values, *, group_size=None):
    """Slices from `{value: (rows, wrong)}`."""
    return [SliceCount(column=column, value=value, **_count(*pair, group_size)) for value, pair in values.items()]


def paired(holdout, only_model_wrong, only_baseline_wrong, *, digest=BASELINE, **details):
    """A baseline that differs on those rows from the model that scored `holdout`."""
    wrong = holdout.rows - holdout.correct - only_model_wrong + only_baseline_wrong
    return BaselineCount(
        digest=digest,
        mec_bits=9,
        scoring=scored(holdout.rows, wrong, **details),
        only_model_wrong=only_model_wrong,
        only_baseline_wrong=only_baseline_wrong,
        changed=0,
    )


def measured(holdout=None, *, mec_bits=3, parameters=3, estimated=False, points=None, **fields):
    """A measurement; by default 1,000 distinct rows, 200 of them wrong.

    `points` is (distinct, correct). Other keywords set the measurement's own fields, such as `train` or `slices`.
    """
    holdout = holdout or scored()
    distinct, correct = points or (holdout.rows, holdout.correct)
    effective = holdout.effective_rows and min(distinct, holdout.effective_rows)
    defaults = {
        "task": "regression" if holdout.residuals else "classification",
        "model": ModelInfo(digest=MODEL, bytes=2048, producer="pytorch 2.9", opset=18),
        "capacity": _capacity(mec_bits, parameters, estimated),
        "input_width": 2,
        "holdout_digest": HOLDOUT,
        **dict.fromkeys(["rows_digest", "reading", "trial"], HOLDOUT),
        "sketches": [],
        "sums": Sums(holdout=_NO_METRICS, slices=[_NO_METRICS] * len(fields.get("slices", ()))),
        "holdout": holdout,
        "points": Points(distinct=distinct, correct=correct, effective=effective),
        "train_points": (train := fields.get("train")) and Points(distinct=train.rows, correct=train.correct),
        "overlap_rows": 0 if fields.get("train") else None,
        "overlap_by_class": [fields.get("overlap_rows") or 0] if holdout.classes else [],
        "interpretation": _interpretation(holdout.classes),
        "runtime": Runtime(versions={"genscore": "1.0.0"}, cpu="x86_64", threads=2, seconds=0.25),
    }
    return Measurement(**defaults | fields)


def reported(measurement=None, *, uses=1, baseline_uses=(), **options):
    """The report on a measurement, under those options."""
    measurement = measurement or measured()
    if (residuals := measurement.holdout.residuals) and "tolerance" in options:  # which the child counted with
        residuals = residuals.model_copy(update={"tolerance": options["tolerance"]})
        holdout = measurement.holdout.model_copy(update={"residuals": residuals})
        measurement = measurement.model_copy(update={"holdout": holdout})
    return build_report(measurement, Options(**options), History(uses=uses, baseline=baseline_uses))


def decide(measurement, options):
    """The gate as the figures alone decide it, before any warning."""
    return Checked(measurement, options).gate()


def _count(rows, wrong, group_size):
    effective_rows = max(1, rows / group_size) if group_size and rows else None
    return {"rows": rows, "correct": rows - wrong, "effective_rows": effective_rows}


def _capacity(bits, parameters, estimated):
    finding = Finding(code="capacity_estimated", severity="warning", message="No rule covers the layer 'dense'.")
    return Capacity(
        mec_bits=bits,
        parameters=parameters,
        basis="estimated" if estimated else "published",
        rules=1,
        layers=[Layer(name="dense", kind="dense", parameters=parameters, bits=bits, rule="one bit per parameter")],
        findings=[finding] if estimated else [],
    )


def _interpretation(counts):
    return Interpretation(
        format="csv",
        label="label",
        inputs=[InputBinding(name="x", columns=["a", "b"], type="float32", shape=[2])],
        unused_columns=[],
        output="y",
        prediction="the class with the highest score" if counts else "the value itself",
        threshold=None,
        classes=counts and [each.label for each in counts.classes if each.label not in counts.unknown_labels],
        batch_size=4096,
        notes=[],
    )
