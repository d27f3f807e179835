"""Swagger UI's form at /docs."""

import pytest
from playwright.sync_api import expect

from tests.support.samples import sign_of, table
from tests.support.service import correct


class GateForm:
    def __init__(self, page):
        self.page, self.gate = page, page.locator("#operations-Evaluations-gate")
        self.gate.get_by_text("/v1/gate").first.click()
        self.gate.get_by_role("button", name="Try it out").click()

    def field(self, name):
        return self.gate.locator(f"tr[data-property-name={name}]")

    def choose(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.field(name).locator("input[type=file]").set_input_files(file)

    def choose_files(self):
        self.choose("model", sign_of(0))
        self.choose("holdout", table(100, range(10)))

    def type(self, name, text):
        self.field(name).locator("input[type=text]").last.fill(text)
        self.page.wait_for_timeout(1000)  # Swagger UI takes in typed text only after a pause

    def execute(self):
        with self.page.expect_response("**/v1/gate") as answer:
            self.gate.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200, answer.value.text()
        return answer.value.json()


@pytest.fixture
def form(service, visit):
    return GateForm(visit(service, "/docs").page)


def test_only_the_fields_that_were_filled_are_sent_and_none_overrides_the_options(form):
    form.choose_files()
    form.choose("options", b'{"max_error": 0.5, "method": "exact", "confidence": 0.99}')
    for tag in ("one", "two"):
        form.field("tags").get_by_role("button", name="Add").click()
        form.type("tags", tag)
    evaluation = form.execute()
    assert (correct(evaluation), evaluation["tags"]) == (90, ["one", "two"])
    assert (evaluation["report"]["gate"]["method"], evaluation["report"]["confidence"]) == ("exact", 0.99)


def test_reset_empties_the_form(form):
    form.choose_files()
    form.type("label", "absent")
    form.gate.get_by_role("button", name="Reset").click()
    expect(form.field("label").locator("input")).to_have_value("")
    values = form.gate.locator("tr[data-property-name] :is(input, select, textarea)")
    assert set(values.evaluate_all("controls => controls.map(control => control.value)")) == {""}
    form.choose_files()
    form.type("max_error", "0.5")
    assert correct(form.execute()) == 90


def test_the_parquet_file_is_downloaded_whole(service, visit):
    identifier = service.evaluation(model=sign_of(0), holdout=table(300, range(10)))["id"]
    page = visit(service, "/docs").page
    route = page.locator(".opblock", has_text="predictions.parquet")
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Try it out").click()
    route.get_by_placeholder("id", exact=True).fill(identifier)
    page.wait_for_timeout(1000)  # Swagger UI takes in typed text only after a pause
    route.get_by_role("button", name="Execute").click()
    with page.expect_download() as download:
        route.get_by_role("link", name="Download file").click()
    sent = service.http.get(f"/v1/evaluations/{identifier}/predictions.parquet")
    assert download.value.path().read_bytes() == sent.content
