"""From a weak slice to its rows, and each target's and tag's own prediction."""

import io

import numpy as np
import pandas as pd
import pytest

from genscore import render
from tests.support.samples import sign_of, table
from tests.support.scoring import codes, csv, npz, passing_on, score


def read(path, **query):
    return pd.read_csv(io.BytesIO(b"".join(render.predictions_csv(path, full=True, **query))))


DAYS = np.datetime64("2024-01-01") + np.arange(60_000) % 365
NUMBERS = np.arange(60_000) % 1000 / 10


def with_a_stray(cells, stray):
    """At a row that the search's sample lacks."""
    sampled = np.random.default_rng(0).choice(60_000, 50_000, replace=False, shuffle=False)
    row = np.setdiff1d(np.arange(60_000), sampled)[0]
    return np.where(np.arange(60_000) == row, stray, cells.astype(str)), row


@pytest.mark.parametrize(
    ("cells", "weak", "stray", "description"),
    [
        (NUMBERS, NUMBERS >= 80, "lots", "c >= 80"),
        (NUMBERS // 20, NUMBERS // 20 == 2, "2.5", "c = 2"),
        (np.where(NUMBERS < 20, "", NUMBERS), NUMBERS < 20, "lots", "c is missing"),
        (np.where(NUMBERS < 20, " APAC", "EU"), NUMBERS < 20, "apac", "c = APAC"),
        (
            pd.to_datetime(DAYS).strftime("%d/%m/%Y").to_numpy(),
            np.datetime64("2024-10-01") <= DAYS,
            "soon",
            "c >= 2024-10-01",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_weak_slices_rows_are_all_that_its_filter_matches(tmp_path, cells, weak, stray, description):
    (cells, row), random = with_a_stray(cells, stray), np.random.default_rng(0)
    wrong = random.random(60_000) < np.where(weak, 0.6, 0.05)
    a = random.normal(size=60_000) + 9 * random.choice([-1, 1], 60_000)
    holdout = csv(a=a, c=cells, label=((a > 0) ^ wrong) * 1)
    report = score(passing_on(1), holdout, tmp_path / "rows", ignore="c", find_slices=True)
    expected = np.setdiff1d(np.flatnonzero(weak), [row])
    assert (report.weak_slices[0].description, report.weak_slices[0].all_rows) == (description, len(expected))
    assert read(tmp_path / "rows", weak_slice=1)["row"].tolist() == (expected + 1).tolist()
    assert len(read(tmp_path / "rows", weak_slice=1, correct=False)) == wrong[expected].sum()
    assert f"where {description};" in report.summary


@pytest.mark.parametrize(
    ("holdout", "options", "words"),
    [
        (table(79), {}, "it needs 80 scored rows, and has 79"),
        (table(900, day=lambda row: row // 10), {"group": "day"}, "it needs 200 groups, and has 90"),
        (table(150), {"task": "regression"}, "it needs 200 rows of a regression"),
        (csv(a=[1] * 99, b=[2] * 99, label=[0, 1, 1] * 33), {}, "every column is constant"),
    ],
    ids=["rows", "groups", "regression", "columns"],
)
def test_a_search_that_could_not_run_says_why(holdout, options, words):
    report = score(sign_of(0), holdout, find_slices=True, **options)
    assert words in next(each.message for each in report.findings if each.code == "slices_not_searched")
    assert "found no slice" not in render.html(report)


def test_a_search_that_found_nothing_says_so():
    report = score(sign_of(0), table(80), find_slices=True)
    assert "slices_not_searched" not in codes(report)
    assert "found no slice" in render.html(report)


def test_each_target_has_its_label_and_its_prediction(tmp_path):
    holdout = csv(a=[1.5, 2.5], b=[-3, 4], mon=[1, 2], **{"=tue": [3, 4]})
    score(passing_on(2), holdout, tmp_path / "rows", labels=["mon", "=tue"], task="regression")
    found = read(tmp_path / "rows").filter(like=":").to_dict("list")
    assert found == {
        "label:mon": [1, 2],
        "prediction:mon": [1.5, 2.5],
        "label:=tue": [3, 4],
        "prediction:=tue": [-3, 4],
    }
    assert next(render.predictions_csv(tmp_path / "rows")) == b"row,correct,answer_share\n"


def test_each_tag_has_them_too_but_not_where_it_is_ignored(tmp_path):
    holdout = csv(a=[2, -1, 3], b=[1, 1, -1], cat=[1, 1, -100], dog=[1, 0, 0])
    score(passing_on(2), holdout, tmp_path / "rows", labels=["cat", "dog"], task="multilabel")
    found = read(tmp_path / "rows").filter(like=":").fillna(-1).to_dict("list")
    assert found == {
        "label:cat": [1, 1, -1],
        "prediction:cat": [1, 0, 1],
        "label:dog": [1, 0, 0],
        "prediction:dog": [1, 1, 0],
    }


@pytest.mark.parametrize(("tags", "columns"), [(1, 2), (100, 200), (101, 0)])
def test_up_to_100_tags(tmp_path, tags, columns):
    scores = np.random.default_rng(0).normal(size=(9, tags))
    score(passing_on(tags), npz(x=scores, y=scores > 0.5), tmp_path / "rows", task="multilabel")
    assert read(tmp_path / "rows").filter(like=":").shape == (9, columns)


def test_the_tags_of_a_long_file_stay_with_their_rows(tmp_path):
    scores = np.random.default_rng(0).normal(size=(140_000, 3))
    score(passing_on(3), npz(x=scores, y=scores > 0.5), tmp_path / "rows", task="multilabel")
    found = pd.read_parquet(io.BytesIO(b"".join(render.predictions_parquet(tmp_path / "rows"))))
    assert np.array_equal(found.filter(like="label:"), scores > 0.5)
    assert np.array_equal(found.filter(like="prediction:"), scores > 0)
