import math

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from genscore.errors import GenscoreError
from genscore_schemas.options import GATE_LIMITS, Options
from tests.support.measurements import classified, decide, measured, paired, regressed, reported, scored, sliced

RANK = {"fail": 0, "inconclusive": 1, "pass": 2}
methods = st.sampled_from(["hoeffding", "exact"])
counts = st.integers(2, 3000).flatmap(lambda rows: st.tuples(st.just(rows), st.integers(0, rows)))
limits = st.floats(0.001, 0.999)


def check(measurement=None, **options):
    (only,) = decide(measurement or measured(), Options(**{"method": "hoeffding"} | options)).checks
    return only


def margin(rows, risk=0.05):
    return math.sqrt(math.log(1 / risk) / (2 * rows))


def exact_high(wrong, rows, risk=0.05):
    return stats.beta.isf(risk, wrong + 1, rows - wrong)


def with_everything(holdout=None):
    holdout = holdout or scored()
    slices = sliced("site", {"north": (200, 50), "south": (800, 150)})
    return measured(holdout, train=scored(1000, 50), overlap_rows=40, baseline=paired(holdout, 40, 20), slices=slices)


@pytest.mark.parametrize(
    ("options", "verdict"),
    [
        ({"max_error": 0.24}, "pass"),
        ({"max_error": 0.23}, "inconclusive"),
        ({"max_error": 0.23, "method": "exact"}, "pass"),
        ({"max_error": 0.24, "planned_uses": 20}, "inconclusive"),
        ({"max_error": 0.24, "confidence": 0.99}, "inconclusive"),
        ({"max_error": 0.17}, "inconclusive"),
        ({"max_error": 0.16}, "fail"),
        ({"min_accuracy": 0.76}, "pass"),
        ({"min_accuracy": 0.83}, "inconclusive"),
        ({"min_accuracy": 0.84}, "fail"),
        ({"min_recall": 0.74}, "pass"),
        ({"min_recall": 0.76}, "inconclusive"),
        ({"min_recall": 0.87}, "fail"),
        ({"max_slice_error": 0.34}, "pass"),
        ({"max_slice_error": 0.33}, "inconclusive"),
        ({"max_slice_error": 0.15}, "fail"),
        ({"max_gap": 0.19}, "pass"),
        ({"max_gap": 0.18}, "inconclusive"),
        ({"max_gap": 0.11}, "fail"),
        ({"max_error_increase": 0.1}, "pass"),
        ({"max_error_increase": 0.05}, "inconclusive"),
        ({"max_error_increase": 0.05, "method": "exact"}, "pass"),
        ({"max_error_increase": -0.06}, "fail"),
        ({"max_error_increase": -0.01, "method": "exact"}, "fail"),
        ({"min_g": 266}, "pass"),
        ({"min_g": 267}, "fail"),
        ({"max_mec": 3}, "pass"),
        ({"max_mec": 0}, "fail"),
        ({"max_overlap": 0.04}, "pass"),
        ({"max_overlap": 0}, "fail"),
        ({"max_error": 0.24, "max_mec": 3}, "pass"),
        ({"max_error": 0.23, "max_mec": 3}, "inconclusive"),
        ({"max_error": 0.23, "max_mec": 2}, "fail"),
    ],
    ids=str,
)
def test_verdicts(options, verdict):
    assert decide(with_everything(), Options(slice_by=["site"], **{"method": "hoeffding"} | options)).verdict == verdict


@pytest.mark.parametrize(
    ("name", "value", "hoeffding", "exact"),
    [
        ("max_error", 0.2, 0.238702, exact_high(200, 1000)),
        ("min_accuracy", 0.8, 0.761298, 1 - exact_high(200, 1000)),
        ("min_recall", 0.8, 0.8 - margin(500), 1 - exact_high(100, 500)),
        ("max_slice_error", 0.25, 0.25 + margin(200), exact_high(50, 200)),
        ("max_gap", 0.15, 0.188702, exact_high(200, 1000) - 0.05),
        ("max_error_increase", 0.02, 0.02 + math.sqrt(2 * math.log(20) / 1000), 0.033327),
    ],
)
def test_bounds(name, value, hoeffding, exact):
    for method, bound in (("hoeffding", hoeffding), ("exact", exact)):
        result = check(with_everything(), slice_by=["site"], method=method, **{name: 0.5})
        assert (result.value, result.bound) == pytest.approx((value, bound), abs=1e-6)


def test_every_gate_option_is_checked_and_none_gives_no_gate():
    for name in GATE_LIMITS:
        assert (
            check(with_everything(), slice_by=["site"], **{name: 1 if name in ("max_mec", "max_bytes") else 0.5}).name
            == name
        )
    assert decide(measured(), Options(method="exact", planned_uses=3)) is None


@pytest.mark.parametrize("name", ["min_recall", "max_slice_error", "max_gap", "max_overlap", "max_error_increase"])
def test_a_check_with_nothing_to_check_is_refused(name):
    tolerance = {} if name == "min_recall" else {"tolerance": 1}
    with pytest.raises(GenscoreError, match=name) as refusal:
        check(measured(regressed()), slice_by=["site"], **{name: 0.5}, **tolerance)
    assert refusal.value.problem.code == "invalid_request"


def test_no_g_fails_even_a_limit_of_zero():
    result = check(measured(mec_bits=0), min_g=0)
    assert (result.verdict, result.value) == ("fail", None)


def test_planned_uses_share_the_risk():
    assert check(max_error=0.5, planned_uses=20).bound == pytest.approx(0.2 + margin(1000, 0.05 / 20))


def test_groups_widen_every_bound_and_multiply_the_rows_needed():
    holdout = scored(group_size=10)
    slices = sliced("site", {"north": (1000, 200)}, group_size=10)
    grouped = measured(holdout, baseline=paired(holdout, 40, 20), slices=slices)
    assert check(grouped, min_recall=0.5).bound == pytest.approx(0.8 - margin(50))
    assert check(grouped, slice_by=["site"], max_slice_error=0.5).bound == pytest.approx(0.2 + margin(100))
    assert check(grouped, max_error_increase=0.5).bound == pytest.approx(0.02 + 2 * margin(100))
    result = check(grouped, max_error=0.3)
    assert (result.verdict, result.rows_needed) == ("inconclusive", math.ceil(10 * math.log(20) / (2 * 0.1**2)))
    assert "among 100 groups; the same result would pass on a holdout of 1,498 rows in 150 groups" in result.message
    assert (result.guarantee, check(max_error=0.3).guarantee) == ("approximate", "strict")


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ({}, "hoeffding"),
        ({"max_error": 0.3}, "exact"),
        ({"max_error": 0.3, "method": "hoeffding"}, "hoeffding"),
        ({"max_error": 0.3, "group": "patient"}, "hoeffding"),
    ],
    ids=str,
)
def test_a_gate_is_exact_unless_rows_are_grouped(options, method):
    report = reported(**options)
    assert (report.method, report.holdout) == (method, reported().holdout)
    for each in report.gate.checks if report.gate else []:
        assert each.bound == pytest.approx(exact_high(200, 1000) if method == "exact" else 0.2 + margin(1000))


@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_the_slice_that_is_named_is_the_one_that_needs_the_rows(method):
    """The small slice has the worse bound, but the large one is so near the limit that it needs far more rows."""
    slices = {"small": (10, 0), "near": (990, 190)}
    both, alone = (
        check(measured(slices=sliced("site", each)), slice_by=["site"], max_slice_error=0.2, method=method)
        for each in (slices, {"near": slices["near"]})
    )
    assert (both.slice_value, both.rows_needed) == ("near", alone.rows_needed)
    assert f"{both.rows_needed:,} rows, {math.ceil(0.99 * both.rows_needed):,} of them in that slice" in both.message


@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_a_perfect_class_of_two_rows_holds_the_gate_up(method):
    holdout = classified({"common": (998, 10), "rare": (2, 0), "absent": (0, 0)})
    result = check(measured(holdout), min_recall=0.9, method=method)
    # Without a mistake, the exact bound clears 0.9 once 0.9 ** rows falls to the risk.
    class_rows = math.log(0.05) / math.log(0.9) if method == "exact" else math.log(20) / (2 * 0.1**2)
    assert (result.verdict, result.value, result.rows_needed) == ("inconclusive", 1, math.ceil(500 * class_rows))
    assert "class 'rare' (2 rows)" in result.message


def test_failing_one_of_many_takes_stronger_evidence():
    def verdict(others):
        slices = sliced("site", {"bad": (100, 33)} | {str(index): (100, 0) for index in range(others)})
        return check(measured(slices=slices), slice_by=["site"], max_slice_error=0.2).verdict

    assert 0.33 - margin(100) > 0.2 > 0.33 - margin(100, 0.05 / 2)
    assert (verdict(0), verdict(1)) == ("fail", "inconclusive")


@pytest.mark.parametrize(("wrong", "verdict"), [(500, "fail"), (210, "inconclusive")])
def test_a_slice_past_the_limit_is_named_before_one_that_is_only_small(wrong, verdict):
    slices = sliced("site", {"tiny": (1, 0), "bad": (999, wrong)})
    result = check(measured(slices=slices), slice_by=["site"], max_slice_error=0.2)
    assert (result.verdict, result.value, result.rows_needed) == (verdict, wrong / 999, None)
    assert "where 'site' is 'bad' (999 rows)" in result.message


@pytest.mark.parametrize("options", [{"max_error": 0.2}, {"min_accuracy": 0.8}, {"max_error": 0.2 + 1e-9}], ids=str)
@pytest.mark.parametrize("method", ["hoeffding", "exact"])
def test_a_value_on_the_limit_never_passes(options, method):
    result = check(method=method, **options)
    assert (result.verdict, result.rows_needed) == ("inconclusive", None)


@given(counts, limits, methods, st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_at_no_confidence_does_a_value_past_the_limit_pass(count, limit, method, confidence):
    result = check(measured(scored(*count)), max_error=limit, method=method, confidence=confidence)
    assert result.bound >= result.value
    assert (result.verdict == "pass") == (result.bound <= limit)


@given(counts, st.floats(0.5, 0.9999), st.data())
def test_exact_is_never_wider(count, confidence, data):
    rows, wrong = count
    assume(rows > 3)  # On fewer, the two exact bounds of the paired check can add up to more than Hoeffding's.
    holdout = scored(rows, wrong)
    baseline = paired(holdout, data.draw(st.integers(0, wrong)), data.draw(st.integers(0, rows - wrong)))
    for name in ("max_error", "max_error_increase"):
        exact, hoeffding = (
            check(measured(holdout, baseline=baseline), confidence=confidence, method=method, **{name: 0.5})
            for method in ("exact", "hoeffding")
        )
        assert exact.bound <= hoeffding.bound
        assert hoeffding.verdict in ("inconclusive", exact.verdict)


@given(counts, limits, methods)
def test_one_more_mistake_or_a_tighter_limit_never_helps(count, limit, method):
    rows, wrong = count
    assume(wrong < rows)

    def rank(wrong, limit):
        return RANK[check(measured(scored(rows, wrong)), max_error=limit, method=method).verdict]

    assert max(rank(wrong + 1, limit), rank(wrong, limit * 0.9)) <= rank(wrong, limit)


@given(counts, st.floats(0.002, 0.3))
def test_rows_needed_is_the_fewest_that_pass(count, room):
    rows, wrong = count
    error, limit = wrong / rows, wrong / rows + room
    assume(limit < 1)
    hoeffding, exact = (
        check(measured(scored(rows, wrong)), max_error=limit, method=method).rows_needed
        for method in ("hoeffding", "exact")
    )
    assert hoeffding == math.ceil(math.log(20) / (2 * room**2))
    assert exact_high(error * exact, exact) <= limit < exact_high(error * (exact - 1), exact - 1)
    assert check(measured(scored(exact, wrong * exact // rows)), max_error=limit, method="exact").verdict == "pass"


@given(st.lists(st.tuples(st.integers(20, 200), st.integers(0, 5)), min_size=2, max_size=6), methods)
def test_rows_needed_suffices_for_every_class(classes, method):
    def recall_check(times):
        holdout = classified({str(i): (rows * times, wrong * times) for i, (rows, wrong) in enumerate(classes)})
        return check(measured(holdout), min_recall=0.74, method=method)

    times = math.ceil(recall_check(1).rows_needed / sum(rows for rows, _ in classes))
    assert recall_check(times).verdict == "pass"
    assert times == 1 or recall_check(times - 1).verdict == "inconclusive"


def test_rows_needed_against_a_baseline():
    assert check(with_everything(), max_error_increase=0.05).rows_needed == math.ceil(2 * math.log(20) / 0.03**2)


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"max_error": 0.24}, "passes: the error is 20% and at worst 23.87%, 0.13 points inside the limit of 24%."),
        ({"min_accuracy": 0.9}, "fails: the accuracy is 80% and at best 83.87%, 6.1 points under the limit of 90%."),
        ({"max_error": 0.23}, "would pass on a holdout of 1,665 rows, and method=exact would pass it now."),
        ({"max_error": 0.17}, "so improve the model or choose another limit; method=exact would fail it now."),
        (
            {"max_error": 0.21},
            "over the limit of 21%, given the spread among 1,000 rows; the same result would pass on a holdout of "
            "14,979 rows, or on 4,555 with method=exact.",
        ),
        (
            {"max_error_increase": 0.1},
            "the error is 20%, 2 points worse than the baseline's 18%, and at worst 9.7 points worse, which is inside "
            "the limit of 10 points worse.",
        ),
        ({"max_mec": 2}, "fails: the capacity is 3 bits, which is 1 over the limit of 2."),
        ({"min_g": 400}, "133 under the limit of 400; even a perfect score on this holdout gives only 333.3."),
        ({"max_overlap": 0.03}, "holds 4% of the holdout (40 rows), 1 point over the limit of 3%."),
    ],
    ids=str,
)
def test_messages(options, ending):
    assert check(with_everything(), **options).message.endswith(ending)


def test_a_message_says_when_the_exact_method_needs_far_fewer_rows():
    rows = math.ceil(math.log(0.05) / math.log(0.999))
    message = check(measured(scored(899, 0)), max_error=0.001).message
    assert message.endswith(f"on a holdout of 1,497,867 rows, or on {rows:,} with method=exact.")


def test_a_message_stays_one_short_line_whatever_a_class_is_called():
    message = check(measured(classified({"a\nb" * 500: (5, 0), "c": (500, 0)})), min_recall=0.9).message
    assert "\n" not in message
    assert len(message) < 350
