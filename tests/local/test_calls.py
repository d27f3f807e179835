import pickle
import shutil
import tempfile
from html import unescape

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import genscore
from genscore_schemas.report import Report
from tests.support import samples
from tests.support.corpus import case

MODEL = samples.sign_of(0)
X = np.array([[-1, 9], [2, 9], [-3, 9], [4, 9], [5, 9]], np.float32)
Y = np.array([0, 1, 0, 1, 0])  # the model misses only the last row
COLUMNS = {"a": X[:, 0], "b": X[:, 1]}
NAMES = np.array(["no", "yes"], object)


def refusal(*arguments, **options):
    with pytest.raises(genscore.GenscoreError) as raised:
        genscore.evaluate(*arguments, **options)
    return raised.value.problem


@pytest.mark.parametrize(
    "holdout",
    [
        pytest.param((X, Y), id="arrays"),
        pytest.param((X.tolist(), Y.tolist()), id="lists"),
        pytest.param((np.asfortranarray(X), Y[:, None]), id="column-major"),
        pytest.param((X.astype(object), Y.astype(object)), id="objects"),
        pytest.param((sparse.csr_matrix(X), Y), id="sparse"),
        pytest.param(({"x": X}, Y), id="named inputs"),
        pytest.param({"X": X, "y": Y}, id="dict"),
        pytest.param(pd.DataFrame({**COLUMNS, "label": Y}, pd.Index([9, 3, 7, 1, 0], name="id")), id="pandas"),
        pytest.param(pl.DataFrame({**COLUMNS, "label": Y}), id="polars"),
        pytest.param(pa.table({**COLUMNS, "label": Y}), id="pyarrow"),
        pytest.param((pd.DataFrame(X), pd.Series(Y, [4, 0, 1, 2, 3])), id="paired by position"),
        pytest.param((pd.DataFrame(X, columns=["x", "y"]), pd.DataFrame(Y)), id="a feature called y"),
        pytest.param((pl.DataFrame(COLUMNS), pl.Series(Y)), id="polars pair"),
    ],
)
def test_every_shape_of_data_gives_the_same_count(holdout):
    result = genscore.evaluate(MODEL, holdout).holdout
    assert (result.rows, result.correct) == (5, 4)


@pytest.mark.parametrize(
    "holdout",
    [
        (X, NAMES[Y]),
        (X, pd.Series(NAMES[Y], dtype="category")),
        (pd.DataFrame(X), pd.Series(NAMES[Y])),
        pl.DataFrame({**COLUMNS, "label": pl.Series(list(NAMES[Y]), dtype=pl.Categorical)}),
    ],
)
def test_labels_may_be_names(holdout):
    assert genscore.evaluate(MODEL, holdout, classes=NAMES).holdout.correct == 4


def test_a_masked_value_is_missing_and_not_what_lies_under_the_mask():
    masked = np.ma.masked_equal(X, 2)
    assert genscore.evaluate(MODEL, (masked, Y)).holdout.correct == 3


def test_the_other_files_may_be_in_memory_too():
    report = genscore.evaluate(
        onnx.load_from_string(MODEL),
        (X, Y),
        train=(X[:2], Y[:2]),
        validation=pd.DataFrame({**COLUMNS, "target": 1 - Y}),
        baseline=samples.sign_of(1),
        max_overlap=np.float32(0.25),
    )
    assert (report.train.overlap_rows, report.validation.correct, report.baseline.correct) == (2, 1, 2)
    assert report.gate.verdict == "fail"


def test_weight_files_are_found_beside_the_model():
    dynamo = case("mlp_dynamo")
    assert genscore.evaluate(dynamo.model[0], str(dynamo.holdout)).holdout.correct == dynamo.expected["correct"]
    assert genscore.capacity(dynamo.model[0]).mec_bits == dynamo.expected["mec_bits"]


def test_a_cache_may_link_the_graph_and_its_weights_elsewhere(tmp_path):
    dynamo = case("mlp_dynamo")
    for file in dynamo.model:
        (tmp_path / file.name).symlink_to(file)
    assert genscore.capacity(tmp_path / dynamo.model[0].name).mec_bits == dynamo.expected["mec_bits"]


def test_a_missing_weight_file_is_named(tmp_path):
    graph, weights = case("mlp_dynamo").model
    problem = refusal(shutil.copy(graph, tmp_path), (X, Y))
    assert problem.code == "model_data_missing"
    assert weights.name in problem.detail


@pytest.mark.parametrize("location", ["../private", "{outside}", "link"])
def test_a_graph_cannot_name_a_file_outside_its_folder(tmp_path, location):
    outside, folder = tmp_path / "private", tmp_path / "model"
    outside.write_bytes(bytes(8))
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    model = onnx.load_from_string(MODEL)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location.format(outside=outside))
    model.graph.initializer[0].ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    assert "leads out of the model's folder" in refusal(folder / "model.onnx", (X, Y)).detail


@pytest.mark.parametrize(
    ("model", "holdout", "options", "code", "words"),
    [
        ("absent.onnx", (X, Y), {}, "model_unreadable", "No such file"),
        (".", (X, Y), {}, "model_unreadable", "is a folder"),
        (MODEL, None, {}, "dataset_unreadable", "NoneType"),
        (MODEL, (X, Y), {"images": [X]}, "invalid_request", "not a path"),
        (MODEL, (X, X), {"labels": ["p", "q", "r"]}, "dataset_unreadable", "3 names"),
        (MODEL, (X, pd.DataFrame(COLUMNS)), {"labels": ["a", "c"]}, "dataset_unreadable", "no column 'c'"),
        (object(), (X, Y), {}, "model_unreadable", "not an ONNX model"),
        (MODEL, "absent.csv", {}, "dataset_unreadable", "absent.csv"),
        (MODEL, X, {}, "dataset_unreadable", "(X, y)"),
        (MODEL, (X, None), {}, "dataset_unreadable", "not an array"),
        (MODEL, ([[1, 2], 3], [0, 1]), {}, "dataset_unreadable", "holdout"),
        (MODEL, (pd.DataFrame(X), Y[:3]), {}, "dataset_unreadable", "5 rows"),
        (MODEL, pd.DataFrame({"a": [1, "x"], "b": 1, "label": 0}), {}, "dataset_unreadable", "column a"),
        (MODEL, (X, ["no", None, "no", "yes", "no"]), {"classes": NAMES}, "label_missing", "label"),
        (MODEL, (X, ["no", np.nan, "no", "yes", "no"]), {"classes": NAMES}, "label_missing", "label"),
        (MODEL, (pd.DataFrame({"a": X[:, 0], "label": Y}), Y), {}, "invalid_request", "Drop it"),
        (MODEL, (X, Y), {"max_eror": 0.1}, "invalid_request", "max_error"),
        (MODEL, (X, Y), {"max_error": None}, "invalid_request", "empty"),
        (MODEL, (X, Y), {"max_gap": 0.1}, "invalid_request", "train"),
        (MODEL, (X, Y), {"classes": {"no", "yes"}}, "invalid_request", "no order"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(model, holdout, options, code, words):
    problem = refusal(model, holdout, **options)
    assert problem.code == code
    assert words in f"{problem.detail} {problem.hint}"


def test_the_time_limit_is_the_services(monkeypatch):
    monkeypatch.setenv("GENSCORE_JOB_SECONDS", "1")
    assert refusal(samples.endless(), (X, Y)).code == "limit_exceeded"


@pytest.mark.parametrize(("name", "value"), [("MLFLOW_URL", "http://127.0.0.1:1"), ("TOKENS", "short")])
def test_the_services_other_settings_are_not_read(monkeypatch, name, value):
    monkeypatch.setenv(f"GENSCORE_{name}", value)
    assert (genscore.capacity(MODEL).mec_bits, genscore.evaluate(MODEL, (X, Y)).holdout.correct) == (3, 4)


def test_predictions_are_written(tmp_path):
    genscore.evaluate(MODEL, (X, Y), predictions=tmp_path / "rows.parquet")
    assert pd.read_parquet(tmp_path / "rows.parquet")["correct"].tolist() == [True, True, True, True, False]


def test_a_baselines_options_may_come_from_pandas():
    frame = pd.DataFrame(COLUMNS)
    report = genscore.evaluate(MODEL, (frame, Y), baseline=MODEL, baseline_options={"features": frame.columns[::-1]})
    assert (report.holdout.correct, report.baseline.correct) == (4, 2)


def test_nothing_is_left_on_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    genscore.evaluate(MODEL, (X, Y))
    refusal(MODEL, (X[:, [0, 1, 1]], Y))
    assert list(tmp_path.iterdir()) == []


def test_the_report_is_the_schemas_and_shows_itself():
    report = genscore.evaluate(MODEL, (X, Y), max_mec=3, name="<b>mine")
    assert Report.model_validate_json(report.model_dump_json()) == report == pickle.loads(pickle.dumps(report))
    assert repr(report).startswith("<Report: error 20% on 5 rows, MEC 3, G 1.33, gate pass")
    assert str(report) == report.summary
    frame = report._repr_html_()
    assert frame.count("<") == 2, "nothing but the frame's own tags reaches the notebook"
    assert "Gate passed · &lt;b&gt;mine" in unescape(frame)
