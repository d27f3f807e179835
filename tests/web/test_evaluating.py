import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from genscore_schemas.options import Options
from tests.support.corpus import case
from tests.support.samples import sign_of, table
from tests.support.service import Service, Worker, correct

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
MARKUP = "<img src=x onerror=alert(1)>'\"</script>"


def choose(page, role, name, content):
    page.get_by_label(role, exact=True).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def evaluate(page, **options):
    for name, text in options.items():
        field = page.get_by_label(name, exact=True)
        if not field.is_visible():
            page.locator("details", has=field).locator("summary").click()
        field.fill(text)
    page.get_by_role("button", name="Evaluate").click()


def headline(page):
    return expect(page.get_by_role("heading", level=1))


def evaluation_on(page, service):
    expect(page.locator(".verdict")).to_be_visible()
    return service.http.get(f"/v1/evaluations/{page.url.rpartition('/')[2]}").json()


def test_upload_the_example_and_read_the_verdict(service, visit):
    page = visit(service).page
    page.get_by_label("Model", exact=True).set_input_files(EXAMPLES / "model.onnx")
    page.get_by_label("Holdout", exact=True).set_input_files(EXAMPLES / "holdout.csv")
    evaluate(page, max_error="0.15")
    headline(page).to_have_text("Gate passed")
    expect(page.get_by_text("model.onnx on holdout.csv")).to_be_visible()

    links = page.locator(".toolbar a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) == 7
    assert {link: service.http.get(link).status_code for link in links} == dict.fromkeys(links, 200)
    with page.expect_download() as download:
        page.get_by_role("link", name="Predictions").click()
    lines = (path.read_text().splitlines() for path in (download.value.path(), EXAMPLES / "holdout.csv"))
    assert len(set(map(len, lines))) == 1

    page.goto(next(link for link in links if link.endswith("report.html")))
    expect(page.locator(".verdict")).to_have_css("border-radius", "12px")  # the policy lets the style through


@pytest.mark.parametrize("scripts", [True, False], ids=["with scripts", "without scripts"])
def test_try_the_example_by_keyboard(service, visit, scripts):
    page = visit(service, java_script_enabled=scripts).page
    page.get_by_role("link", name="API").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    headline(page).to_have_text("Gate passed")


def test_dropped_files(service, visit):
    page = visit(service).page
    transfer = """([name, bytes]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(bytes)], name));
        return transfer;
    }"""
    for role, content in {"Model": sign_of(0), "Holdout": table(100, range(10))}.items():
        dropped = {"dataTransfer": page.evaluate_handle(transfer, [role, list(content)])}
        page.get_by_label(role, exact=True).dispatch_event("drop", dropped)
    evaluate(page)
    assert correct(evaluation_on(page, service)) == 90


def test_the_form_offers_every_option_and_asks_for_the_files(service, visit):
    page = visit(service).page
    names = page.locator(".field [name]").evaluate_all("controls => controls.map(control => control.name)")
    assert sorted(names) == sorted(Options.model_fields)
    evaluate(page)
    expect(page.get_by_role("alert")).to_contain_text("There is no model and no holdout yet.")


def test_a_mistyped_limit_is_refused_and_corrected_with_the_same_files(service, visit):
    tab = visit(service)
    page = tab.page
    choose(page, "Model", "model.onnx", sign_of(0))
    choose(page, "Holdout", "holdout.csv", table(1000, range(200)))
    evaluate(page, max_error="10%")
    expect(page.get_by_role("alert")).to_contain_text("max_error is '10%'")
    expect(page.get_by_role("alert")).to_be_focused()
    evaluate(page, max_error="0.1")
    headline(page).to_have_text("Gate failed")
    assert "422" in tab.errors.pop()


def test_a_failed_evaluation_is_corrected_without_its_files(service, visit):
    page = visit(service).page
    choose(page, "Model", "model.onnx", sign_of(0))
    choose(page, "Holdout", "holdout.csv", table(1000, range(10), note=str))
    evaluate(page, max_error="0.1")
    expect(page.get_by_role("alert")).to_contain_text("ignore")
    page.reload()
    expect(page.get_by_label("ignore", exact=True)).to_be_visible()
    expect(page.get_by_label("ignore", exact=True)).to_have_attribute("data-mentioned", "")
    evaluate(page, ignore="note")
    headline(page).to_have_text("Gate passed")


def test_a_forgotten_weight_file_is_added_and_then_stays_with_its_model(service, visit):
    sample, page = case("mlp_dynamo"), visit(service).page
    graph, weights = sample.model
    page.get_by_label("Model", exact=True).set_input_files(graph)
    page.get_by_label("Holdout", exact=True).set_input_files(sample.holdout)
    evaluate(page)
    expect(page.get_by_role("alert")).to_contain_text(weights.name)
    page.get_by_label("Model", exact=True).set_input_files(weights)
    evaluate(page)
    assert correct(evaluation_on(page, service)) == sample.expected["correct"]

    page.get_by_role("link", name="Evaluate again").click()
    expect(page.locator(".drop li span")).to_have_text(["model.onnx and 1 weight file", "holdout.csv"])
    choose(page, "Model", "next.onnx", sign_of(0))
    page.get_by_role("button", name="Remove holdout.csv").click()
    expect(page.locator(".drop li span")).to_have_text(["next.onnx"])


def test_evaluating_again_changes_no_file_and_no_option(service, visit):
    options = {
        "features": ["a", "b"],
        "tags": ["one, two", " [three]", "tab\t"],
        "max_error": 0.30000001,
        "max_error_increase": -1e-05,
        "min_g": 0,
        "method": "exact",
        "confidence": 0.9,
    }
    files = {"model": sign_of(0), "holdout": table(200, [3]), "train": table(50, start=900), "baseline": sign_of(1)}
    first = service.evaluation(**files, options=json.dumps(options))
    page = visit(service, f"/evaluations/{first['id']}/again").page
    evaluate(page)
    second = evaluation_on(page, service)
    assert second["id"] != first["id"]
    assert second["tags"] == options["tags"]
    assert second["report"] | {"runtime": None} == first["report"] | {"runtime": None}


def test_users_text_stays_text(service, visit):
    page = visit(service).page
    choose(page, "Model", MARKUP, sign_of(0))
    choose(page, "Holdout", "holdout.csv", table(10))
    expect(page.locator(".drop li").first).to_contain_text(MARKUP)
    evaluate(page, name=MARKUP, tags=MARKUP, label=MARKUP)
    expect(page.get_by_role("alert")).to_contain_text("<img src=x")
    expect(page.get_by_label("name", exact=True)).to_have_value(MARKUP)
    expect(page.locator(".drop li").first).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0
    evaluate(page, label="", classes=f"0, {MARKUP}")
    expect(page.locator(".toolbar")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    page.goto("/evaluations")
    expect(page.locator(".evaluations a").first).to_have_text(MARKUP)
    assert page.locator("img").count() == 0


def test_an_upload_shows_its_progress_and_can_be_cancelled(service, visit):
    page = visit(service).page
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 100_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    choose(page, "Model", "model.onnx", sign_of(0))
    choose(page, "Holdout", "holdout.csv", bytes(10 * 2**20))
    evaluate(page)
    expect(page.locator("#upload")).to_contain_text(re.compile("[KM]B of 10 MB"))
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("button", name="Evaluate")).to_be_enabled()
    expect(page.locator("#upload")).to_be_hidden()


def test_the_page_follows_an_evaluation_from_the_queue_to_its_report(tmp_path, visit):
    with Service(tmp_path, slots=0) as service:
        page = visit(service).page
        page.get_by_role("button", name="Try the example").click()
        headline(page).to_have_text("Waiting in the queue")
        page.get_by_role("button", name="Stop and delete").click()
        page.get_by_role("button", name="Try the example").click()
        headline(page).to_have_text("Waiting in the queue")
        assert len(service.http.get("/v1/evaluations").json()["items"]) == 1
        with Worker(tmp_path / "worker", data_dir=service.data):
            headline(page).to_have_text("Gate passed")
