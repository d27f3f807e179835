import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genscore
from tests.support import planted, samples


def test_uniform_errors_rarely_give_a_slice_and_a_planted_one_is_usually_found():
    """benchmarks/slices.py runs this at a size that gives the rates."""
    assert sum(bool(planted.nothing_weak(kind, seed)) for kind in planted.NOTHING_WEAK for seed in range(7)) <= 1
    assert sum(planted.is_found(where, seed) for where in planted.WEAK_SLICES for seed in range(5)) >= 18


DAYS = np.datetime_as_string(np.datetime64("2024-01-01") + np.arange(4000) % 365)
NUMBERS = np.linspace(-50, 50, 4000)


@pytest.mark.parametrize(
    ("cells", "weak", "description"),
    [
        (np.arange(4000) % 2.0, np.arange(4000) % 2 == 1, "c = 1"),
        (np.float32(np.arange(4000) % 3 / 10).astype(float), np.arange(4000) % 3 == 1, "c = 0.1"),
        (NUMBERS, NUMBERS >= 30, "c >= 30"),
        (NUMBERS, (NUMBERS >= -10) & (NUMBERS < 20), "c >= -10 and c < 20"),
        (np.where(NUMBERS < 0, np.nan, NUMBERS), NUMBERS < 0, "c is missing"),
        (np.where(NUMBERS < 0, "", "x"), NUMBERS < 0, "c is missing"),
        (np.where(NUMBERS < 0, "New York", "Oslo"), NUMBERS < 0, 'c = "New York"'),
        (DAYS, DAYS >= "2024-10-01", "c >= 2024-10-01"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_slice_is_described_as_a_filter(cells, weak, description):
    (found,) = planted.search({"c": cells, "constant": np.ones(4000), "key": np.arange(4000).astype(str)}, weak)[:1]
    assert (found.description, found.error) == (description, 1)


def test_two_weak_slices_are_each_reported_once_and_the_worst_first():
    random = np.random.default_rng(0)
    table = planted.customers(random)
    chance = np.select([table["store"] == "s3", table["region"] == "EU"], [0.9, 0.3], 0.05)
    found = planted.search(table, random.random(planted.ROWS) < chance)
    assert [weak.description for weak in found] == ["store = s3", "region = EU"]
    interval = stats.binomtest(round(found[0].error * found[0].rows), found[0].rows).proportion_ci()
    assert (found[0].low, found[0].high) == pytest.approx(tuple(interval))


def test_a_regressions_slices_are_ranked_by_absolute_error():
    random = np.random.default_rng(0)
    table = planted.customers(random)
    (found,) = planted.search(table, abs(random.normal(scale=np.where(table["region"] == "US", 3, 1))))
    assert found.description == "region = US"
    assert found.low < 3 * np.sqrt(2 / np.pi) < found.high < found.low + 0.3


def test_errors_that_groups_share_are_no_slice_but_a_weakness_of_many_groups_is():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(500, dtype=np.int32), 20)
    table = {"device": (groups // 2).astype(float), "site": np.where(groups % 3, "north", "south")}
    unlucky = (random.random(500) < 0.1)[groups]
    assert planted.search(table, unlucky)
    assert planted.search(table, unlucky, groups) == []
    weak = unlucky | ((table["site"] == "south") & (random.random(len(groups)) < 0.5))
    assert [found.description for found in planted.search(table, weak, groups)] == ["site = south"]


@pytest.mark.parametrize("losses", [np.zeros(4000, bool), np.ones(4000, bool), np.zeros(4000)])
def test_equal_losses_give_no_slice(losses):
    assert planted.search({"c": NUMBERS}, losses) == []


def test_an_evaluation_searches_every_column_but_the_label_and_the_id(tmp_path):
    """It is long enough to be sampled and read in several chunks, and only the last of them has text in `plan`."""
    rows = 150_000
    random = np.random.default_rng(0)
    a, plan = random.normal(size=rows), random.integers(3, size=rows).astype(str).astype(object)
    plan[-15_000:] = "trial"
    label = (a > 0) ^ (plan == "trial") ^ (random.random(rows) < 0.02)
    frame = pd.DataFrame({"key": range(rows), "a": a, "b": random.normal(size=rows), "plan": plan, "label": label * 1})
    frame.to_csv(tmp_path / "holdout.csv", index=False)
    options = {"features": ["a", "b"], "id": "key", "find_slices": True}
    (found,) = genscore.evaluate(samples.sign_of(0), tmp_path / "holdout.csv", **options).weak_slices
    assert (found.description, found.columns) == ("plan = trial", ["plan"])
    assert found.low < 0.98 < found.high
