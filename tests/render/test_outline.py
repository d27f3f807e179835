"""Every field of a report is in some section, and every section in each view that goes as deep."""

import inspect
import pkgutil
from functools import cache
from importlib import import_module
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from pydantic import BaseModel

import genscore
from genscore import render
from genscore.render import sections
from genscore.render.blocks import Depth, Section, Table
from genscore.render.text import markdown_text
from genscore.tasks import TASKS
from genscore_api.cli import terminal
from genscore_schemas.metrics import TrainBound
from genscore_schemas.options import Task
from genscore_schemas.report import Report, Shift
from tests.local.test_several_answers import identity
from tests.render.test_metrics import FRAUD, LOGIT, evaluated
from tests.support import showcase
from tests.support.detectors import coco, coco_zip, exactly, yolo
from tests.support.measurements import MODEL, measured, reported, scored
from tests.support.scoring import score

PETS = [[(0, 9, 9, 20, 20)], [(1, 9, 9, 20, 20)]]
NOT_SHOWN = {
    "is for programs": "Report.schema_version Generalization.reading WeakSlice.columns Capacity.rules",
    "is in a finding or a check's reason": (
        "Capacity.findings Regression.default_tolerance Check.message Check.rows_needed Check.stopped_by "
        "Check.higher_is_better"
    ),
    "repeats what is shown": (
        "Gate.method Regression.mae Regression.rmse Regression.r2 Validation.gap HoeffdingInterval.epsilon "
        "Comparison.correct AnswerScore.predicted AnswerScore.correct"
    ),
    "is a step towards a figure that is shown": (
        "Train.label_bits TrainBound.bits Holdout.effective_rows Layer.parameters Layer.leaves Layer.depth"
    ),
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Between them, they have a value in every field."""
    folder, x = tmp_path_factory.mktemp("outline"), np.random.default_rng(0).normal(size=(60, 2)).astype(np.float32)
    files = {"baseline": folder / "model.onnx", "train": folder / "holdout.csv", "validation": folder / "holdout.csv"}
    conditions = ["f1>=baseline-0.1", "recall[0]>=0.5 in each slice"]
    rare = evaluated(folder, "Sigmoid", LOGIT, FRAUD, method="exact", find_slices=True, require=conditions, **files)
    keyed = pd.DataFrame(x, columns=["a", "b"]).assign(key=range(60), old=1)
    rare = rare.model_copy(
        update={"weight": "amount", "train": rare.train.model_copy(update={"bound": TrainBound(bits=9, high=0.1)})}
    )
    rare = rare.model_copy(update={"model": rare.model.model_copy(update={"graph": MODEL})})
    return [
        showcase.failing(),
        rare,
        genscore.evaluate(identity(2), (keyed, np.arange(60) % 2), id="key", baseline_column="old"),
        genscore.evaluate(identity(2), (x, x > 0.2), task="multilabel", mean_over=["0", "1"]),
        genscore.evaluate(identity(2), keyed[["a", "b", "old"]], labels_from="baseline", baseline_column="old"),
        genscore.evaluate(identity(2), (x, x + 1), task="regression"),
        genscore.evaluate(identity(2), (x, x[:, 0] / 2), quantiles=[0.1, 0.9]),
        score(yolo(exactly(PETS)), coco_zip(coco(PETS))),
        reported(measured(train=scored(), shift=[Shift(column="a", psi=0.3)])),
        reported(measured(scored(top_k_correct=900), mec_bits=2000), top_k=2),
    ]


def schemas_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation
        for field in annotation.model_fields.values():
            yield from schemas_in(field.annotation)
    for argument in get_args(annotation):
        yield from schemas_in(argument)


@cache
def name_of(schema, field):
    """After the class that declares it."""
    return next(f"{each.__name__}.{field}" for each in schema.__mro__ if field in inspect.get_annotations(each))


def changed(value, name):
    """`value`, with something else wherever it has the field of that name."""
    if isinstance(value, BaseModel):
        annotations = {field: info.annotation for field, info in type(value).model_fields.items()}
        update = {
            field: other(each, annotations[field]) if name_of(type(value), field) == name else changed(each, name)
            for field, each in value
        }
        return value.model_copy(update=update)
    if isinstance(value, list):
        return [changed(each, name) for each in value]
    if isinstance(value, dict):
        return {key: changed(each, name) for key, each in value.items()}
    return value


def other(value, annotation):
    choices = [each for part in (annotation, *get_args(annotation)) for each in get_args(part) if isinstance(each, str)]
    match value:
        case str() if choices:
            return next((each for each in choices if each != value), None)
        case "error" | "accuracy" | "recall" | "f1":  # a check's metric must stay one
            return "brier"
        case str():
            return f"other {value}"
        case bool():
            return not value
        case int():
            return value * 7 + 1
        case float():
            return value / 2 + 0.001
        case list():
            return [*value, "other"] if annotation == list[str] else value[1:]
        case BaseModel():
            fields = type(value).model_fields
            return value.model_copy(update={field: other(each, fields[field].annotation) for field, each in value})
        case dict():
            return {}
    return value


def test_a_change_in_any_field_shows_in_some_section(reports):
    pages = [render.html(report) for report in reports]

    def is_shown(name):
        others = ((changed(report, name), report, page) for report, page in zip(reports, pages, strict=True))
        return any(new != report and render.html(new) != page for new, report, page in others)

    fields = {name_of(schema, field) for schema in schemas_in(Report) for field in schema.model_fields}
    assert {name for name in fields if not is_shown(name)} == set(" ".join(NOT_SHOWN.values()).split())


def test_every_function_that_makes_a_section_is_listed():
    modules = [import_module(each.name) for each in pkgutil.iter_modules(sections.__path__, f"{sections.__name__}.")]
    makers = {
        function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if not name.startswith("_") and function.__annotations__.get("return") in (Section, Section | None)
    }
    assert makers == {*sections.SECTIONS, sections.record.overruled, sections.record.identities}


def test_every_task_has_its_row():
    assert set(TASKS) == set(get_args(Task))


@pytest.mark.parametrize(
    ("depth", "views"),
    [(Depth.GLANCE, 3), (Depth.SUMMARY, 3), (Depth.DETAIL, 2), (Depth.PAGE, 1)],
)
def test_a_new_section_is_text_in_each_view_that_goes_as_deep(monkeypatch, capsys, depth, views):
    texts = [f"[b]<i>*{letter}*" for letter in "abcdef"]
    title, lead, heading, cell, name, caption = texts
    section = Section(title, lead, [Table([heading], [[cell]], title=name, caption=caption)], depth)
    monkeypatch.setattr(sections, "SECTIONS", (*sections.SECTIONS, lambda report: section))
    report = reported()
    terminal.show_report(report, render.Evidence(), None)
    shown = {escape: render.html(report), markdown_text: render.markdown(report), str: capsys.readouterr().out}
    found = [sum(spell(text) in view for text in texts) for spell, view in shown.items()]
    assert found == [len(texts)] * views + [0] * (3 - views)
