"""The command hands every view what it knows beside the report."""

from pathlib import Path

from tests.support.service import digest_of

VIEWS = {"--html": "report.html", "--markdown": "report.md", "--junit": "report.xml"}


def views_of(genscore, *flags):
    run = genscore("evaluate", "model.onnx", "holdout.csv", *flags, *(word for pair in VIEWS.items() for word in pair))
    assert run.status == 0, run.err
    return [run.out, *(Path(name).read_text() for name in VIEWS.values())]


def test_every_view_names_the_files(genscore):
    for view in views_of(genscore):
        for name in ("model.onnx", "holdout.csv"):
            assert name in view
            assert digest_of(Path(name).read_bytes()) in view


def test_on_a_service_every_view_names_the_evaluation(genscore, service):
    views = views_of(genscore, "--server", service.url, "--name", "with evidence")
    (made,) = service.http.get("/v1/evaluations", params={"name": "with evidence"}).json()["items"]
    for view in views:
        assert made["id"] in view.partition("Report: http")[0]
        assert f"sent by {made['token']}" in view
