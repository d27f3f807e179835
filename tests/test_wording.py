import pytest

from genscore.wording import number, percent


@pytest.mark.parametrize(
    ("share", "text"),
    [(0, "0%"), (1, "100%"), (0.8, "80%"), (0.2387, "23.9%"), (-0.02, "-2%"), (0.99996, "99.996%"), (1e-6, "0.0001%")],
)
def test_a_percentage_is_none_or_all_only_when_the_share_is(share, text):
    assert percent(share) == text


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (100, "100"), (266.67, "267"), (1205258, "1,205,258"), (0.00041493, "0.000415"), (-1e300, "-1e+300")],
)
def test_numbers_keep_three_digits(value, text):
    assert number(value) == text
