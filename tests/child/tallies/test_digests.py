"""The digests that a service stores. If one changes, every stored count of uses or idempotency key is lost.

The values are those that release 1.1.0 computed, by their first 16 digits.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from genscore import evaluation, sandbox
from genscore.files import EvaluationFiles, local_file
from genscore.options import parse_options
from tests.support.formats import TABLE_WRITERS
from tests.support.scoring import csv, npz, passing_on

TESTS = Path(__file__).parents[2]
COLUMNS = {"a": [0.5, -1.25, 3], "b": [2, 0.1, 7], "label": [1, 0, 0]}
TABLE = csv(**COLUMNS)
MODEL_FILE = TESTS / "corpus/cases/sk_ridge/model.onnx"
NUMBERS = {
    "csv": TABLE,
    "parquet": TABLE_WRITERS["parquet"](pd.DataFrame(COLUMNS)),
    "npz": npz(X=[[0.5, 2], [-1.25, 0.1], [3, 7]], y=[1, 0, 0]),
}
# The digests of the rows, of the reading and of the trial.
OF_NUMBERS = [
    ("csv", {}, "db35d8ec88418f56 feb5836df57da950 f7efc73ccd42383d"),
    ("parquet", {}, "db35d8ec88418f56 feb5836df57da950 f7efc73ccd42383d"),
    ("npz", {}, "db35d8ec88418f56 53887c50f5444997 f7efc73ccd42383d"),
    ("csv", {"features": ["b", "a"]}, "526664aa4aaafb0e 6d83178ae851cf52 02070f1c6a5aa243"),
    ("csv", {"classes": [1, 0], "output": "y"}, "db35d8ec88418f56 d40077ffd474b468 3c540dced50c2825"),
    ("csv", {"batch_size": 2, "max_error": 0.5}, "db35d8ec88418f56 feb5836df57da950 f7efc73ccd42383d"),
    ("npz", {"divide_by": 2, "mean": [1, 0], "std": [4]}, "c431460c00434f02 d1b92d4dc36cef9f 85559a996113f5d2"),
]
OF_EXPORTS = [
    ("corpus/cases/sk_pipeline_penguins", {}, "fb9647fdebc97e48 ee486eddec99400a d43cfd7e4947ea4c"),
    ("corpus/cases/sk_logreg_string_labels", {}, "6d342dafd1c2049d e6adcfa9d969eb30 54d8e1f809044d19"),
    ("corpus/cases/sk_tfidf_text", {}, "a8555cd70772af7f 4417ae2042d904b6 94def91b2dd9225b"),
    ("corpus/cases/torch_binary_logit", {"threshold": 0.25}, "1dd04dc5bac117ff 38e8f272b1dd24c7 fed68f7187eeefa3"),
    ("corpus/cases/sk_ridge", {}, "660dcf00f53dcbd8 afdcf9bfdf247a01 76d7da1d90d391e8"),
    ("corpus/cases/transformer_text", {}, "e89a24c4084b0e7f bb222562b5bd3d85 548db99bce6eac91"),
    ("corpus/cases/cnn_png_folders", {}, "b2d477a773470153 065b21b8f3b71c48 2347d97a4e5e8ff4"),
    (
        "cases/field/stretch_resize",
        {"size": [8, 8], "interpolation": "nearest", "channels": "bgr"},
        "9ea1a6c2162df01a 757830d3867ddcd7 07d189cc4413e945",
    ),
    (
        "cases/field/stretch_resize",
        {"resize": 8, "crop": 8, "interpolation": "nearest"},
        "1d20b6fef6ea29f2 1a264f6dd279681d f0a9d0106601b43f",
    ),
    ("cases/field/flat_colour_rows", {"layout": "channels_last"}, "b25c345c6a7569dc 9d88bff22537cb21 d0f7e7e4b73f27ab"),
    ("cases/hub/vit_parquet", {}, "f5c3301f0ba979e7 ce77f9671d76eaaf a099c5f557a9f3d9"),
    ("cases/hub/bert_sentences", {}, "6951ad39fcf6f7cb 79f23e2ae732d88f b6c460292e434ebf"),
    ("cases/hub/bert_pairs", {"max_length": 8}, "f843ef4356d12a5f d87d332ca4005cb7 9fe397d0ab428db9"),
    ("cases/answers/token_labels", {}, "ba8d5f5e691eb545 88d97fa7e3fa0f56 6bd25ccaa6717fa2"),
    ("cases/answers/segmentation", {}, "48ad61a6f3512b18 03bd978fb66a6ef6 153642cbe4619631"),
    ("cases/answers/multilabel_columns", {}, "000a5b03503438b7 5ab80dec7b28a1f9 ec38f910e03adfea"),
    ("cases/answers/several_targets", {}, "8f67c8327b79935f 14eaed720ec7f8ca 4f11ed8c7527a8e5"),
]
OF_REQUESTS = [
    ({}, "274f22a4b50a715c"),
    ({"confidence": 0.95, "header": True}, "274f22a4b50a715c"),
    ({"features": ["b", "a"], "divide_by": 2, "classes": [1, 0]}, "c04454edf6630da5"),
    ({"max_error": 0.5, "require": ["accuracy>=0.1"], "slice_by": ["a"], "name": "été"}, "c2bd2bb2c2078154"),
    ({"baseline": MODEL_FILE, "baseline_options": '{"features": ["b", "a"]}', "train": TABLE}, "21ec7d98611972fd"),
]


def digests(model, holdout, options, scratch):
    files = EvaluationFiles(model=[local_file(path) for path in model], holdout=local_file(holdout))
    measured = evaluation.start(files, parse_options(options), scratch / "predictions", sandbox.Control(), None).outcome
    found = (measured.rows_digest, measured.reading, measured.trial)
    return " ".join(digest.partition("sha256:")[2][:16] for digest in found)


@pytest.mark.parametrize(("form", "options", "expected"), OF_NUMBERS)
def test_numbers(tmp_path, form, options, expected):
    (tmp_path / "model").write_bytes(passing_on(2))
    (tmp_path / "holdout").write_bytes(NUMBERS[form])
    assert digests([tmp_path / "model"], tmp_path / "holdout", options, tmp_path) == expected


@pytest.mark.parametrize(("case", "options", "expected"), OF_EXPORTS)
def test_real_exports(tmp_path, case, options, expected):
    folder = TESTS / case
    facts = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    model = [folder / name for name in facts["model"]]
    assert digests(model, folder / facts["holdout"], facts["options"] | options, tmp_path) == expected


@pytest.mark.parametrize(("fields", "expected"), OF_REQUESTS)
def test_the_request_behind_an_idempotency_key(service, fields, expected):
    identifier = service.accepted(model=MODEL_FILE, holdout=TABLE, **fields)
    with closing(sqlite3.connect(service.data / "genscore.sqlite")) as database:
        (fingerprint,) = database.execute("SELECT fingerprint FROM jobs WHERE id = ?", [identifier]).fetchone()
    assert fingerprint[:16] == expected
