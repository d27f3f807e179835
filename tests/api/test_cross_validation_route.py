import math

import pytest
from scipy import stats

from tests.support.samples import sign_of, table
from tests.support.service import Service, located, refusal

ROUTE = "/v1/cross-validation"
WRONG = [20, 30, 25]


@pytest.fixture(scope="module")
def folds(service):
    holdouts = [table(100, range(wrong), start=80_000) for wrong in WRONG]
    return [service.evaluation(model=sign_of(0), holdout=holdout)["id"] for holdout in holdouts]


def refused(service, *evaluations, **more):
    return refusal(service.http.post(ROUTE, json={"evaluations": evaluations, **more}), "invalid_request")


@pytest.mark.parametrize(("more", "test_per_train"), [({}, 1 / 2), ({"test_share": 0.1, "confidence": 0.8}, 1 / 9)])
def test_the_corrected_t_interval(service, folds, more, test_per_train):
    result = service.http.post(ROUTE, json={"evaluations": folds, **more}).json()
    std_error = 0.05 * math.sqrt(1 / 3 + test_per_train)
    low, high = stats.t.interval(more.get("confidence", 0.95), 2, 0.25, std_error)
    assert (result["folds"], result["mean_error"], result["std_error"]) == pytest.approx((3, 0.25, std_error))
    assert result["interval"] == pytest.approx({"low": low, "high": high})


def test_a_fold_counts_once(service, folds):
    other_model = service.evaluation(model=sign_of(1), holdout=table(100, range(WRONG[0]), start=80_000))["id"]
    assert "same holdout" in refused(service, *folds, other_model)
    assert "given twice" in refused(service, *folds, folds[1])


def test_tasks_and_tolerances_do_not_mix(service, folds):
    loose, strict = (service.evaluation(model=sign_of(0), holdout=table(n), tolerance=n)["id"] for n in (9, 8))
    assert "mix tasks" in refused(service, *folds, loose)
    assert "tolerance 8" in refused(service, loose, strict)


def test_a_failed_or_unknown_evaluation_is_refused(service, folds):
    failed = located(service.post("/v1/evaluations", model=b"broken", holdout=table(4)))
    assert f"{failed} failed" in refused(service, *folds, failed)
    refusal(service.http.post(ROUTE, json={"evaluations": [*folds, "0" * 32]}), "not_found", 404)


def test_an_unfinished_evaluation_is_refused(tmp_path):
    with Service(tmp_path, slots=0) as service:
        queued = [service.accepted(model=sign_of(0), holdout=table(rows)) for rows in (4, 5)]
        assert "has not finished" in refused(service, *queued)


def test_a_faulty_request_is_refused(service, folds):
    assert "at least 2" in refused(service, folds[0])
    assert "'test_size' is not known" in refused(service, *folds, test_size=0.2)
    assert "test_share" in refused(service, *folds, test_share=20)
    for body in (b"", b"\xff", b"[]", b'{"evaluations": ["\\ud800", "a"]}'):
        refusal(service.http.post(ROUTE, content=body), "invalid_request")
    refusal(service.http.post(ROUTE, params={"confidence": 0.99}, json={"evaluations": folds}), "invalid_request")
    refusal(service.http.post(ROUTE, content=iter([b" " * 2**20, b"{}"])), "limit_exceeded", 413)
