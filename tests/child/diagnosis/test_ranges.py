import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genscore.child.datasets import Categories
from genscore.child.diagnosis.ranges import cut_into_ranges
from genscore.errors import GenscoreError


def cut(cells):
    """Each row's slice, and the slices in their order."""
    values, codes = np.unique(np.array(cells, str), return_inverse=True)
    result = cut_into_ranges("c", Categories(codes, values.tolist()))
    return [result.values[code] for code in result.codes], list(result.values)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), power=st.integers(-9, 18), zeros=st.sampled_from([0, 300, 20_000]))
def test_every_number_lies_in_the_range_that_its_slice_names(seed, power, zeros):
    numbers = [*np.random.default_rng(seed).standard_t(2, size=400) * 10.0**power, *[0.0] * zeros, np.inf]
    slices, names = cut([repr(float(number)) for number in numbers])
    assert 4 <= len(names) <= 10
    assert set(slices) == set(names)
    for number, name in set(zip(numbers, slices, strict=True)):
        low, high = re.fullmatch(r"(?:>= )?(?:([^ <]+)(?: to )?)?(?:< (\S+))?", name).groups()
        assert float(low or "-inf") <= number
        assert high is None or number < float(high)


def test_cuts_are_round_and_missing_cells_are_one_slice():
    slices, names = cut([*range(1000), "", "NA"])
    assert names == ["< 280", "280 to < 500", "500 to < 780", ">= 780", ""]
    assert slices[-2:] == ["", ""]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize(("days", "period"), [(400, "%Y-%m"), (2000, "%Y")])
def test_dates_are_cut_into_months_or_years(form, days, period):
    dates = pd.date_range("2021-11-20", periods=days)
    slices, names = cut([*dates.strftime(form), ""])
    assert slices == [*dates.strftime(period), ""]
    assert names == [*sorted(set(dates.strftime(period))), ""]


@pytest.mark.parametrize(
    "cells",
    [
        [f"patient {number}" for number in range(300)],
        [*range(300), "many"],
        pd.date_range("2024-03-01", periods=300, freq="min").strftime("%d/%m/%Y %H:%M"),
    ],
    ids=["ids", "a word among numbers", "day or month first"],
)
def test_other_columns_are_refused(cells):
    with pytest.raises(GenscoreError, match="more than 250 distinct values"):
        cut(cells)
