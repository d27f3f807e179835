"""Which columns differ between the training set and the holdout."""

import numpy as np
import pandas as pd
import pytest

import genscore
from genscore import render
from tests.support.samples import sign_of
from tests.support.scoring import codes, csv, graph, node, npz, passing_on, score

IGNORES_ITS_TEXT = graph(
    [node("Identity", ["a"], ["y"])], {"a": ("f4", ["N", 1]), "city": (str, ["N", 1])}, {"y": ("f4", ["N", 1])}
)


def psi(before, after):
    before, after = (np.maximum(np.divide(each, np.sum(each)), 1e-4) for each in (before, after))
    return float(np.sum((after - before) * np.log(after / before)))


def columns(seed, rows=4000):
    a, b = np.random.default_rng(seed).normal(size=(2, rows))
    return {"a": a, "b": b, "label": (a > 0) * 1}


def shift(train, holdout, model=None, **options):
    report = score(model or sign_of(0), csv(**holdout), train=csv(**train), **options)
    return {each.column: each.psi for each in report.shift}


def test_numbers_are_cut_at_the_training_deciles_and_missing_ones_have_a_bin():
    train, holdout = columns(1), columns(2)
    holdout["b"] = np.where(np.arange(4000) % 20 == 0, np.nan, holdout["b"] + 0.5)
    edges = [-np.inf, *np.quantile(train["b"], np.arange(1, 10) / 10), np.inf]
    counts = (
        [*np.histogram(each[~np.isnan(each)], edges)[0], np.isnan(each).sum()] for each in (train["b"], holdout["b"])
    )
    assert shift(train, holdout) == {"b": pytest.approx(psi(*counts), rel=0.01)}


def test_unseen_categories_share_a_bin_and_the_label_counts_however_it_is_spelled():
    a = columns(1)["a"]
    train = {"a": a, "city": ["Oslo", "Rome"] * 2000, "label": [0, 1] * 2000}
    holdout = {
        "a": a + 1e-3,
        "city": ["Oslo", "Rome", "Bern", "Riga"] * 1000,
        "label": ["0.0", "1.0", "1.0", "1.0"] * 1000,
    }
    found = shift(train, holdout, IGNORES_ITS_TEXT)
    assert list(found.items()) == [
        ("city", pytest.approx(psi([1, 1, 0], [1, 1, 2]))),
        ("label", pytest.approx(psi([1, 1], [1, 3]))),
    ]


def test_a_flag_and_a_regressions_label():
    train, holdout = columns(1), columns(2)
    train["b"], holdout["b"] = (np.arange(4000) % 50 > 0) * 1, (np.arange(4000) % 5 > 0) * 1
    train["label"], holdout["label"] = train["a"], holdout["a"] * 9
    found = shift(train, holdout, task="regression")
    assert (list(found), found["b"]) == (["label", "b"], pytest.approx(psi([1, 49], [1, 4])))


def test_chance_free_text_and_unused_columns_are_no_shift():
    assert [shift(columns(seed, 60), columns(seed + 9, 40)) for seed in range(4)] == [{}] * 4
    train, holdout = (
        {
            "a": columns(seed)["a"],
            "city": np.random.default_rng(seed).integers(9000, size=4000),
            "year": [seed] * 4000,
            "label": [0, 1] * 2000,
        }
        for seed in (1, 2)
    )
    for each in (train, holdout):
        each["city"] = [f"no. {number}" for number in each["city"]]
    assert shift(train, holdout, IGNORES_ITS_TEXT, ignore="year") == {}


def test_a_long_sorted_file_is_sampled_throughout(tmp_path):
    pd.DataFrame(columns(1, 600_000)).sort_values("b").to_parquet(tmp_path / "train.parquet", row_group_size=3000)
    holdout = columns(2)
    holdout["a"] = holdout["a"] * 3
    report = genscore.evaluate(sign_of(0), pd.DataFrame(holdout), train=tmp_path / "train.parquet")
    assert [each.column for each in report.shift] == ["a"]


def test_arrays_have_none():
    arrays = [npz(x=np.random.default_rng(seed).normal(size=(50, 2)), y=np.arange(50) % 2) for seed in (1, 2)]
    assert score(passing_on(2), arrays[0], train=arrays[1]).shift is None


@pytest.mark.parametrize("moved", [0, 2])
def test_a_gap_is_called_overfitting_only_where_nothing_has_shifted(moved):
    train, holdout = columns(1), columns(2)
    holdout["label"] ^= np.random.default_rng(3).random(4000) < 0.2
    holdout["b"] += moved
    report = score(sign_of(0), csv(**holdout), train=csv(**train))
    assert codes(report) & {"overfit", "shifted"} == {"shifted" if moved else "overfit"}
    assert ("overfit" in render.html(report), "has shifted in 'b'" in report.summary) == (not moved, bool(moved))


def test_new_base_rates_are_no_excuse_for_a_gap_that_remains_at_the_same_rates():
    def rows(start, positive_share, wrong_share):
        label, wrong = np.random.default_rng(start).random((2, 2000)) < [[positive_share], [wrong_share]]
        return csv(a=np.where(label ^ wrong, 1, -1), b=start + np.arange(2000), label=label * 1)

    report = score(sign_of(0), rows(5000, 0.7, 0.3), train=rows(0, 0.2, 0.01))
    assert [each.column for each in report.shift] == ["b", "label", "a"]
    assert "new base rates alone do not explain the gap" in report.summary
