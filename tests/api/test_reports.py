import csv
import io
from xml.etree import ElementTree

import pytest
from pyarrow import parquet

from tests.support.samples import sign_of, table
from tests.support.service import Service, refusal

MEDIA_TYPES = {
    "report.html": "text/html",
    "report.md": "text/markdown",
    "report.xml": "application/xml",
    "predictions.csv": "text/csv",
    "predictions.parquet": "application/vnd.apache.parquet",
}


@pytest.fixture(scope="module")
def read(service):
    """Fetches a file of an evaluation that fails max_error, passes min_g, and has its first 200 rows wrong."""
    made = service.evaluation(model=sign_of(0), holdout=table(1000, range(200)), max_error=0.1, min_g=1, name="churn")
    return lambda file: service.http.get(f"/v1/evaluations/{made['id']}/{file}")


@pytest.mark.parametrize(("file", "media_type"), MEDIA_TYPES.items())
def test_each_file_has_the_media_type_that_the_api_document_promises(service, read, file, media_type):
    documented = service.http.get("/openapi.json").json()["paths"][f"/v1/evaluations/{{id}}/{file}"]["get"]
    assert list(documented["responses"]["200"]["content"]) == [media_type]
    assert read(file).headers["content-type"].partition(";")[0] == media_type


@pytest.mark.parametrize("file", ["report.html", "report.md"])
def test_a_document_has_the_name_and_the_verdict(read, file):
    text = read(file).text
    assert "churn" in text
    assert "Gate failed" in text


def test_the_page_may_load_and_run_nothing(read):
    policy = read("report.html").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; style-src 'sha256-")
    assert "script-src" not in policy


def test_junit_has_a_case_for_each_check(read):
    cases = ElementTree.fromstring(read("report.xml").content).iter("testcase")
    assert {case.get("name"): case.find("failure") is None for case in cases} == {"max_error": False, "min_g": True}


def test_predictions_stream_in_the_holdouts_order(service):
    rows, wrong = 70_000, {0, 65_536, 69_999}
    made = service.evaluation(model=sign_of(0), holdout=table(rows, wrong))
    response = service.http.get(f"/v1/evaluations/{made['id']}/predictions.csv")
    assert response.headers["transfer-encoding"] == "chunked"
    assert list(csv.reader(response.text.splitlines())) == [
        ["row", "label", "prediction", "correct"],
        *([str(i + 1), str(i % 2), str((i + (i in wrong)) % 2), str(i not in wrong).lower()] for i in range(rows)),
    ]


def test_predictions_can_be_full_and_keep_only_the_wrong_rows(read):
    wrong = list(csv.DictReader(read("predictions.csv?full=true&correct=false").text.splitlines()))
    assert [(line["row"], line["source"]) for line in wrong] == [(str(row + 1), str(row + 2)) for row in range(200)]
    assert len(read("predictions.csv?correct=true").text.splitlines()) == 1 + 800
    whole, right = (
        parquet.read_table(io.BytesIO(read(f"predictions.parquet{query}").content)) for query in ("", "?correct=true")
    )
    assert (whole.column_names, whole.num_rows, right.num_rows) == (list(wrong[0]), 1000, 800)


@pytest.mark.parametrize("query", ["csv?full=maybe", "csv?correct=", "csv?corect=false", "parquet?correct=2"])
def test_a_mistaken_query_of_predictions_is_refused_by_name(read, query):
    assert query.partition("?")[2].partition("=")[0] in refusal(read(f"predictions.{query}"), "invalid_request")


def test_no_cache_may_keep_an_answer(service, read):
    answers = [*map(read, MEDIA_TYPES), service.http.get("/v1/evaluations"), service.http.get("/v1/evaluations/none")]
    assert {answer.headers["cache-control"] for answer in answers} == {"no-store"}


def test_a_failed_evaluation_gives_its_cause(service):
    failed = service.finished(service.accepted(model=sign_of(0), holdout=table(10), label="absent"))
    for file in MEDIA_TYPES:
        words = refusal(service.http.get(f"/v1/evaluations/{failed['id']}/{file}"), "label_not_found")
        assert "has no report" in words
        assert "'absent'" in words


def test_an_unfinished_evaluation_says_when_to_ask_again_and_a_deleted_one_is_gone(tmp_path):
    with Service(tmp_path, slots=0) as service:
        address = f"/v1/evaluations/{service.accepted(model=sign_of(0), holdout=table(10))}"
        for file in MEDIA_TYPES:
            response = service.http.get(f"{address}/{file}")
            assert "still queued" in refusal(response, "busy", 429)
            assert int(response.headers["retry-after"]) > 0
        service.http.delete(address)
        for file in MEDIA_TYPES:
            refusal(service.http.get(f"{address}/{file}"), "not_found", 404)


def test_lost_predictions_are_a_problem_and_not_an_empty_file(service):
    made = service.evaluation(model=sign_of(0), holdout=table(10))
    (stored,) = service.data.glob(f"outputs/{made['id']}*")
    stored.unlink()
    refusal(service.http.get(f"/v1/evaluations/{made['id']}/predictions.csv"), "not_found", 404)
