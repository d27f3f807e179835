import io
import json
from concurrent.futures import ThreadPoolExecutor

import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.support.corpus import case
from tests.support.samples import endless, mlp, sign_of, table
from tests.support.service import ASYNC, correct, digest_of, eventually, located, refusal

SMALL = {"model": sign_of(0), "holdout": table(100, range(10))}
# 20% wrong, so Hoeffding's one-sided 95% bounds on the error are 0.1613 and 0.2387.
SCORED = {"model": sign_of(0), "holdout": table(1000, range(200))}


def test_a_waiting_request_gets_the_report_and_where_to_find_it_again(service):
    response = service.post("/v1/evaluations", **SMALL, name="nightly", tags=["a", "b"])
    evaluation = response.json()
    assert (response.status_code, correct(evaluation)) == (201, 90)
    assert (evaluation["name"], evaluation["tags"]) == ("nightly", ["a", "b"])
    assert service.http.get(response.headers["location"]).json() == evaluation


@pytest.mark.parametrize("lines", [["respond-async"], ["wait=5, Respond-Async"], ["handling=lenient", "respond-async"]])
def test_an_asynchronous_request_is_accepted_and_finishes_later(service, lines):
    response = service.post("/v1/evaluations", [("Prefer", line) for line in lines], **SMALL)
    assert (response.status_code, response.headers["retry-after"], response.json()["report"]) == (202, "1", None)
    assert correct(service.finished(located(response))) == 90


def test_a_failure_is_the_same_problem_waiting_or_not(service):
    fields = {"model": sign_of(0), "holdout": b"a,b,c\n1,2,3\n"}
    response = service.post("/v1/evaluations", **fields)
    refusal(response, "label_not_found")
    assert service.finished(service.accepted(**fields))["problem"] == response.json()


def test_deleting_stops_a_running_job_and_fails_the_gate_that_waits_for_it(service):
    with ThreadPoolExecutor() as client:
        gate = client.submit(service.post, "/v1/gate", model=endless(), holdout=table(2), max_error=0.9, name="endless")
        (running,) = eventually(lambda: [item for item in listed(service, name="endless")["items"] if item["progress"]])
        assert running["status"] == "running"
        assert service.http.delete(f"/v1/evaluations/{running['id']}").status_code == 204
        refusal(gate.result(), "not_found", 404)
    eventually(lambda: service.logged("Job stopped", evaluation_id=running["id"]))
    refusal(service.http.delete(f"/v1/evaluations/{running['id']}"), "not_found", 404)


def test_deleting_removes_the_predictions(service):
    identifier = service.evaluation(**SMALL)["id"]
    assert (service.data / "outputs" / identifier).exists()
    service.http.delete(f"/v1/evaluations/{identifier}")
    assert not (service.data / "outputs" / identifier).exists()


def listed(service, **query):
    return service.http.get("/v1/evaluations", params=query).json()


def test_pages_neither_skip_nor_repeat_when_the_list_changes(service):
    made = [service.evaluation(**SMALL, name="pages")["id"] for _ in range(4)]
    first = listed(service, name="pages", limit=2)
    service.evaluation(**SMALL, name="pages")
    service.http.delete(f"/v1/evaluations/{made[2]}")
    second = listed(service, name="pages", limit=2, cursor=first["next"])
    assert ([item["id"] for item in first["items"] + second["items"]], second["next"]) == (made[::-1], None)


def test_filters(service):
    holdout = table(10, start=9001)
    good = service.evaluation(model=sign_of(1), holdout=holdout)["id"]
    bad = service.finished(service.accepted(model=b"not a model", holdout=holdout))["id"]
    for query, wanted in [({}, [bad, good]), ({"status": "failed"}, [bad]), ({"model": digest_of(sign_of(1))}, [good])]:
        assert [item["id"] for item in listed(service, holdout=digest_of(holdout), **query)["items"]] == wanted


def test_the_list_is_searched_by_names_tags_and_verdicts(service, tmp_path):
    (model := tmp_path / "Größe_März.onnx").write_bytes(sign_of(0))
    failed = service.evaluation(**SCORED | {"model": model}, max_error=0.1, tags=["searched", "100%"])["id"]
    passed = service.evaluation(**SCORED, max_error=0.3, name="Ärger 50%", tags=["searched", "searched"])["id"]
    plain = service.evaluation(**SCORED, tags=["searched"])["id"]
    for query, wanted in [
        ({"q": ""}, [plain, passed, failed]),
        ({"q": "GRÖSSE_m"}, [failed]),
        ({"q": "äRGER"}, [passed]),
        ({"q": "%"}, [passed, failed]),
        ({"q": "50% SEARCHED"}, [passed]),
        ({"q": "r_e"}, []),
        ({"verdict": "fail"}, [failed]),
        ({"tag": "100%"}, [failed]),
        ({"tag": "search"}, []),
    ]:
        page = listed(service, **{"tag": "searched"} | query)
        assert ([item["id"] for item in page["items"]], page["total"]) == (wanted, len(wanted)), query
    assert listed(service, tag="searched", limit=1)["total"] == 3


def test_a_brief_list_has_the_headline_in_the_place_of_the_report(service):
    whole = service.evaluation(**SCORED, name="brief", max_error=0.24, max_mec=3)
    (brief,) = listed(service, name="brief", brief="true")["items"]
    assert brief == whole | {"report": None}
    assert (brief["verdict"], brief["limits"]) == ("pass", ["max_error 0.24", "max_mec 3"])
    figures = {name: brief["headline"][name] for name in ("value", "high", "limit", "rows", "mec_bits")}
    assert figures == pytest.approx(
        {"value": 0.2, "high": 0.22195, "limit": 0.24, "rows": 1000, "mec_bits": 3}, abs=1e-4
    )


def test_files_keep_the_names_that_their_own_request_gave(service, tmp_path):
    holdout = table(10, start=606)
    (first := tmp_path / "first.csv").write_bytes(holdout)
    made = service.evaluation(**case("mlp_dynamo").fields, train=case("mlp_dynamo").fields["holdout"])
    assert made["files"] == {"model": "model.onnx", "holdout": "holdout.csv", "train": "holdout.csv"}
    sent = [first, digest_of(holdout), f"{digest_of(holdout)}/data/second.csv"]
    made = [service.evaluation(model=sign_of(0), holdout=part)["id"] for part in sent]
    assert [service.finished(each)["files"]["holdout"] for each in made] == [
        "first.csv",
        "first.csv",
        "data/second.csv",
    ]


@pytest.mark.parametrize(
    "query",
    [
        {"cursor": "x"},
        {"limit": 0},
        {"name": "\0"},
        {"model": "abc"},
        {"nmae": "x"},
        {"q": "\0"},
        {"verdict": "passed"},
        {"brief": "maybe"},
    ],
)
def test_a_bad_query_is_refused_by_name(service, query):
    assert next(iter(query)) in refusal(service.http.get("/v1/evaluations", params=query), "invalid_request")


def test_retries_under_one_key_are_one_evaluation_even_at_once(service):
    key = {"Idempotency-Key": "at once"}
    with ThreadPoolExecutor(6) as clients:
        (identifier,) = set(clients.map(lambda _: service.evaluation(headers=key, **SMALL)["id"], range(6)))
    by_digest = {role: digest_of(content) for role, content in SMALL.items()}
    assert service.evaluation(headers=key, **by_digest)["id"] == identifier
    for change in ({"confidence": 0.9}, {"model": sign_of(1)}, {"train": table(4)}):
        assert "idempotency-key" in refusal(service.post("/v1/evaluations", key, **SMALL | change), "invalid_request")


def test_a_gate_passes_with_200_only(service):
    response = service.post("/v1/gate", ASYNC, **SCORED, max_error=0.24)
    assert (response.status_code, response.json()["report"]["gate"]["verdict"]) == (200, "pass")


@pytest.mark.parametrize(("limit", "code"), [(0.16, "gate_failed"), (0.21, "gate_inconclusive")])
def test_a_gate_that_does_not_pass_names_the_checks_in_one_line(service, limit, code):
    response = service.post("/v1/gate", ASYNC, **SCORED, max_error=limit, max_mec=3)
    refusal(response, code, 412)
    problem = response.json()
    assert ("max_error" in problem["detail"], "max_mec" in problem["detail"], "\n" in problem["detail"]) == (1, 0, 0)
    assert correct(problem["evaluation"]) == 800


def test_a_gate_needs_a_check(service):
    assert "max_error" in refusal(service.post("/v1/gate", **SCORED), "invalid_request")


def test_a_mistyped_address_is_no_redirect_that_curl_would_take_for_a_pass(service):
    mistyped = service.post("/v1/gate/", **SCORED, max_error=0.01)
    assert "did you mean '/v1/gate'?" in refusal(mistyped, "not_found", 404)
    refusal(service.http.get("/v1/gate"), "method_not_allowed", 405)


def test_uses_count_each_scored_model_once_and_never_fall(service):
    holdout = table(20, start=4242)
    models = [mlp([2, 2], seed) for seed in range(5)]
    refusal(service.post("/v1/evaluations", model=b"never scored", holdout=holdout), "model_unreadable")
    with ThreadPoolExecutor(5) as clients:
        made = list(clients.map(lambda model: service.evaluation(model=model, holdout=holdout), models))
    assert sorted(evaluation["report"]["holdout"]["uses"] for evaluation in made) == [1, 2, 3, 4, 5]
    for evaluation in made:
        service.http.delete(f"/v1/evaluations/{evaluation['id']}")
    assert service.http.delete(f"/v1/files/{digest_of(holdout)}").status_code == 204
    assert [service.report(model=model, holdout=holdout)["holdout"]["uses"] for model in (models[0], sign_of(0))] == [
        5,
        6,
    ]


def test_each_way_of_reading_is_a_use_and_another_format_is_no_fresh_holdout(service):
    text = table(50, range(5), start=31415)
    pyarrow.parquet.write_table(pyarrow.csv.read_csv(io.BytesIO(text)), buffer := io.BytesIO())
    parquet = buffer.getvalue()
    tries = [
        (text, {}, 1),
        (text, {"name": "again", "max_error": 0.5, "confidence": 0.9, "batch_size": 7}, 1),
        (parquet, {}, 1),
        (parquet, {"threshold": 5}, 2),
        (text, {"threshold": 5}, 2),
        (text, {"features": ["b", "a"]}, 3),
    ]
    counts = [
        service.report(model=sign_of(0), holdout=rows, **options)["holdout"]["uses"] for rows, options, _ in tries
    ]
    assert counts == [wanted for *_, wanted in tries]


def test_capacity_takes_the_tree_rule_and_leaves_no_evaluation(service):
    tree, newest = case("sk_decision_tree"), listed(service, limit=1)
    assert service.post("/v1/capacity", model=tree.model).json()["mec_bits"] == tree.expected["mec_bits"]
    by_depth = service.post("/v1/capacity", model=tree.model, options=json.dumps({"tree_rule": "depth"})).json()
    assert by_depth["mec_bits"] != tree.expected["mec_bits"]
    refusal(service.post("/v1/capacity", model=tree.model, max_mec=1), "invalid_request")
    refusal(service.post("/v1/capacity", model=b"not a model"), "model_unreadable")
    assert listed(service, limit=1) == newest


def test_folds_that_each_had_a_tolerance_of_their_own_are_not_averaged(service):
    folds = [service.evaluation(model=sign_of(0), holdout=table(rows), task="regression")["id"] for rows in (10, 11)]
    words = refusal(service.http.post("/v1/cross-validation", json={"evaluations": folds}), "tolerance_required")
    assert folds[0] in words


def test_the_calculators(service):
    bounds = service.http.get("/v1/bounds", params={"rows": 1000, "correct": 800, "min_accuracy": 0.7}).json()
    assert (bounds["error"], bounds["chance_below"]) == pytest.approx((0.2, 2.061e-9), rel=1e-3)
    assert service.http.get("/v1/sample-size", params={"epsilon": 0.05}).json() == {"rows": 738}
    for query in ({"epsilon": "nan"}, {"epsilon": 0.05, "confidense": 0.9}, {}):
        refusal(service.http.get("/v1/sample-size", params=query), "invalid_request")
