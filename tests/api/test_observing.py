import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from tests.support.samples import sign_of, table
from tests.support.service import eventually


def test_the_log_leads_from_a_request_to_its_evaluation(service):
    response = service.post("/v1/evaluations", {"X-Request-Id": "build-7"}, model=sign_of(0), holdout=table(4))
    assert response.headers["x-request-id"] == "build-7"
    (accepted,) = service.logged("Job accepted", request_id="build-7")
    assert accepted["evaluation_id"] == response.json()["id"]
    eventually(lambda: service.logged("Job succeeded", evaluation_id=accepted["evaluation_id"]))
    eventually(lambda: service.logged("Request", request_id="build-7", status=201))
    assert "deadline" in service.logged("Sandbox ready")[0]["guards"]


def metric(service, name, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(sample.value for sample in samples if sample.name == name and sample.labels.items() >= labels.items())


def test_metrics_count_requests_by_route_and_jobs_by_status(service):
    def counts():
        requests = metric(service, "genscore_requests_total", route="/v1/evaluations/{id}", status="404")
        return requests, metric(service, "genscore_jobs", status="succeeded")

    requests, jobs = counts()
    service.http.get("/v1/evaluations/unknown")
    service.evaluation(model=sign_of(0), holdout=table(4))
    assert counts() == (requests + 1, jobs + 1)
    assert metric(service, "genscore_slots") >= 1


def test_the_server_loads_no_parser_of_models_or_datasets():
    script = "import sys, genscore_api.server; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert {"onnx", "onnxruntime", "genscore.child.datasets", "pandas", "dbos"} & set(loaded) == {"dbos"}
