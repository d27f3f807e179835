"""A baseline that may have been fed in a way that is not its own."""

import pytest

from genscore.contract.history import Use
from tests.support.measurements import measured, paired, reported, scored

THIS_WAY, ANOTHER_WAY = (f"sha256:{digit * 64}" for digit in "de")
OPTIONS = {"features": ["a", "noise"], "max_error_increase": 0}


def report_after(*uses, inherited=("features",), **options):
    """The model gets 900 of 1,000 rows right, and the baseline, as it is fed here, 700."""
    holdout = scored(1000, 100)
    baseline = paired(holdout, 10, 210).model_copy(update={"reading": THIS_WAY, "inherited": list(inherited)})
    return reported(measured(holdout, baseline=baseline), baseline_uses=uses, **OPTIONS | options)


def use(reading, correct=970, same_rows=True, **options):
    return Use(reading=reading, options=options, same_rows=same_rows, rows=1000, correct=correct)


@pytest.mark.parametrize(
    ("uses", "warned"),
    [
        ([], True),
        ([use(ANOTHER_WAY, 700, features=["a", "b"])], True),
        ([use(THIS_WAY, same_rows=False)], False),
        ([use(None, 700, features=["a", "noise"], max_error=0.5)], False),
        ([use(None, 700, features=["a", "noise"], threshold=0.3)], True),
    ],
    ids=["never seen", "seen otherwise", "seen so", "seen so by 1.0.0", "seen otherwise by 1.0.0"],
)
def test_inherited_options_are_a_warning_until_the_baseline_has_been_scored_that_way(uses, warned):
    messages = [each.message for each in report_after(*uses).findings if each.code == "baseline_shares_options"]
    assert ["model's features" in message and "baseline_options" in message for message in messages] == [True] * warned


def test_the_same_file_read_in_another_way_is_a_real_baseline():
    holdout = scored()
    baseline = paired(holdout, 5, 9, digest=measured().model.digest).model_copy(update={"changed": 14})
    assert reported(measured(holdout, baseline=baseline)).findings == []


@pytest.mark.parametrize(
    ("uses", "options", "verdict"),
    [
        ([use(ANOTHER_WAY, features=["a", "b"])], {}, "inconclusive"),
        ([use(ANOTHER_WAY, mean=[0.5])], {"features": None, "inherited": ()}, "inconclusive"),
        ([use(THIS_WAY, 700, features=["a", "noise"]), use(None, features=["a", "b"])], {}, "inconclusive"),
        ([use(ANOTHER_WAY, 710, features=["a", "b"])], {}, "pass"),
        ([use(ANOTHER_WAY, same_rows=False, features=["a", "b"])], {}, "pass"),
        ([use(ANOTHER_WAY, features=["a", "noise"], threshold=0.3)], {}, "pass"),
        ([use(ANOTHER_WAY, features=["a", "b"])], {"baseline_options": {"features": ["a", "noise"]}}, "pass"),
    ],
    ids=["columns", "pixels", "by 1.0.0", "no better", "other rows", "only another threshold", "said how"],
)
def test_a_baseline_that_did_better_when_fed_otherwise_is_not_beaten(uses, options, verdict):
    (check,) = report_after(*uses, accept=["baseline_shares_options"], **options).gate.checks
    assert check.verdict == verdict
    assert ("970" in check.message and "baseline_options" in check.message) == (verdict != "pass")
