import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from genscore.statistics.estimates import HIGH, LOW, occam_bound
from genscore.statistics.paired import Increase
from genscore.statistics.unconditional import p_value


def high(lost, gained, rows, risk=0.05):
    return Increase(lost / rows, gained / rows, rows).bound(HIGH, risk, "exact")


@pytest.mark.parametrize(
    ("lost", "gained", "rows", "bound"), [(40, 20, 1000, 0.03333), (100, 120, 5000, 0.00092), (0, 0, 400, 0.00751)]
)
def test_reference_values(lost, gained, rows, bound):
    assert high(lost, gained, rows) == pytest.approx(bound, abs=1e-5)
    assert Increase(gained / rows, lost / rows, rows).bound(LOW, 0.05, "exact") == -high(lost, gained, rows)


def tango(lost, gained, rows, increase):
    """The score statistic, with the likeliest share of gained rows found by search."""

    def unlikelihood(share):
        shares = [share + increase, share, 1 - 2 * share - increase]
        return -special.xlogy([lost, gained, rows - lost - gained], shares).sum()

    ends = max(0, -increase), (1 - increase) / 2
    share = optimize.minimize_scalar(unlikelihood, bounds=ends, options={"xatol": 1e-10}).x
    return (lost - gained - rows * increase) / math.sqrt(rows * (2 * share + increase * (1 - increase)))


@pytest.mark.parametrize(("lost", "gained", "increase"), [(3, 5, 0.13), (0, 9, -0.21), (6, 0, 0.52)])
def test_the_p_value_is_the_sum_over_all_outcomes(lost, gained, increase):
    outcomes = np.array([(b, c, 20 - b - c) for b in range(21) for c in range(21 - b)])
    scores = np.array([tango(b, c, 20, increase) for b, c, _ in outcomes])
    as_good = outcomes[scores <= tango(lost, gained, 20, increase) + 1e-6]
    low, top = stats.binomtest(lost + gained, 20).proportion_ci(0.999)
    chances = [
        stats.multinomial.pmf(as_good, 20, [(share + increase) / 2, (share - increase) / 2, 1 - share]).sum()
        for share in np.linspace(max(low, abs(increase)), top, 200)
    ]
    assert p_value(lost / 20, gained / 20, 20, increase, 0.001) == pytest.approx(max(chances) + 0.001, rel=2e-3)


@pytest.mark.parametrize("rows", [2, 16])
def test_no_truth_is_missed_more_often_than_the_risk(rows):
    outcomes = np.array([(b, c, rows - b - c) for b in range(rows + 1) for c in range(rows + 1 - b)])
    bounds = np.array([high(b, c, rows) for b, c, _ in outcomes.tolist()])
    worst = 0
    # A miss is likeliest where the truth lies just above one of the bounds.
    for increase in np.unique(bounds[bounds < 1]) + 1e-9:
        shares = np.linspace(abs(increase), 1, 25)
        chances = np.stack([(shares + increase) / 2, (shares - increase) / 2, 1 - shares], axis=1)
        missed = outcomes[bounds < increase][:, None]
        logs = special.gammaln(rows + 1) + (special.xlogy(missed, chances) - special.gammaln(missed + 1)).sum(axis=2)
        worst = max(worst, np.exp(logs).sum(axis=0).max())
    assert 0.02 < worst <= 0.05


def test_the_limit_for_many_rows_is_a_little_wider_than_the_sum():
    summed, limit = high(5000, 5000, 10**5), high(5001, 5001, 10**5)
    assert summed < limit < 1.02 * summed
    assert high(4 * 10**10, 2 * 10**10, 10**12) == pytest.approx(0.02 + 1.655 * math.sqrt(0.0596e-12), abs=1e-9)


def test_a_risk_below_rounding_error_keeps_a_valid_bound():
    separate = stats.beta.isf(0.5e-14, 41, 960) - stats.beta.ppf(0.5e-14, 20, 981)
    assert high(40, 20, 1000, 1e-14) == pytest.approx(separate)


@pytest.mark.parametrize(("rows", "error", "bits"), [(50_000, 0.1, 900), (1000, 0, 100)])
def test_occams_bound(rows, error, bits):
    bound = occam_bound(rows, error, bits, 0.05)
    divergence = special.rel_entr(error, bound) + special.rel_entr(1 - error, 1 - bound)
    assert bound > error
    assert rows * divergence == pytest.approx(bits * math.log(2) + math.log(20))
    assert occam_bound(rows, error, 10**9, 0.05) == 1
