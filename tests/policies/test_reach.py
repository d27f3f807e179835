"""The limits that a holdout of so many rows can prove."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from genscore.policies.reach import out_of_reach
from genscore_schemas.options import Options


def named_limit(finding):
    return float(finding.message.removesuffix(".").rpartition(" ")[2])


@given(st.integers(1, 10**7), st.sampled_from([0.9, 0.95, 0.99]), st.sampled_from([None, 20]))
def test_a_perfect_model_proves_what_the_binomial_says(rows, confidence, uses):
    lowest_error = 1 - ((1 - confidence) / (uses or 1)) ** (1 / rows)

    def findings(**limit):
        return out_of_reach(Options(confidence=confidence, planned_uses=uses, **limit), rows, None)

    assert findings(max_error=lowest_error * (1 + 1e-6)) == []
    (on_error,) = findings(max_error=lowest_error * 0.99)
    assert lowest_error * (1 - 1e-6) <= named_limit(on_error) <= 1.11 * lowest_error
    (on_accuracy,) = findings(require=[f"accuracy>={1 - lowest_error * 0.99}"])
    assert named_limit(on_accuracy) == pytest.approx(1 - named_limit(on_error))


def test_hoeffdings_bound_needs_more_rows():
    (finding,) = out_of_reach(Options(min_accuracy=0.99, method="hoeffding"), 1000, None)
    assert named_limit(finding) == math.floor(1000 * (1 - math.sqrt(math.log(20) / 2000))) / 1000
    assert out_of_reach(Options(min_accuracy=0.99), 1000, None) == []
