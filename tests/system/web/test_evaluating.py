import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from genscore_schemas.options import Options
from tests.support.samples import sign_of, table
from tests.support.service import Service
from tests.system.web.steps import choose, evaluate, evaluation_on, field, headline

EXAMPLES = Path(__file__).resolve().parents[3] / "examples"
MARKUP = "<img src=x onerror=alert(1)>'\"</script>"


def test_upload_the_example_and_read_the_verdict(service, visit):
    page = visit(service).page
    page.get_by_label("Model", exact=True).set_input_files(EXAMPLES / "model.onnx")
    page.get_by_label("Holdout", exact=True).set_input_files(EXAMPLES / "holdout.csv")
    evaluate(page, max_error="0.15")
    headline(page).to_have_text("Gate passed")
    expect(page.get_by_text("model.onnx on holdout.csv")).to_be_visible()

    links = page.locator(".toolbar a").evaluate_all("links => links.map(link => link.href)")
    assert len(links) == 10
    assert {link: service.http.get(link).status_code for link in links} == dict.fromkeys(links, 200)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert re.fullmatch(r"model-onnx-on-holdout-csv-[\d-]{17}-predictions\.csv", download.value.suggested_filename)
    predictions, holdout = (path.read_text().splitlines() for path in (download.value.path(), EXAMPLES / "holdout.csv"))
    assert len(predictions) == len(holdout)
    assert {"source", "score"} < set(predictions[0].split(","))

    page.goto(next(link for link in links if link.endswith("report.html")))
    expect(page.locator(".verdict")).to_have_css("border-radius", "12px")  # the policy lets the style through


def test_each_line_of_require_is_a_check(service, visit):
    page = visit(service).page
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(1000, range(10))))
    evaluate(page, require="accuracy>=0.9\n\n recall[1]>=0.8\n")
    checks = evaluation_on(page, service)["report"]["gate"]["checks"]
    assert {check["name"]: check["verdict"] for check in checks} == {"accuracy>=0.9": "pass", "recall[1]>=0.8": "pass"}
    page.get_by_role("link", name="Evaluate again").click()
    expect(field(page, "require")).to_have_value("accuracy>=0.9\nrecall[1]>=0.8")


@pytest.mark.parametrize("scripts", [True, False], ids=["with scripts", "without scripts"])
def test_try_the_example_by_keyboard(service, visit, scripts):
    page = visit(service, java_script_enabled=scripts).page
    page.get_by_role("link", name="API").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    headline(page).to_have_text("Gate passed")


def test_the_form_offers_every_option_and_asks_for_the_files(service, visit):
    page = visit(service).page
    names = page.locator(".field [name]").evaluate_all("controls => controls.map(control => control.name)")
    assert sorted(names) == sorted(Options.model_fields)
    evaluate(page)
    expect(page.get_by_role("alert")).to_contain_text("There is no model and no holdout yet.")


def test_a_mistyped_limit_is_refused_at_its_field_before_the_upload(service, visit):
    tab = visit(service)
    page = tab.page
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(1000, range(200))))
    evaluate(page, min_recall="10%")
    expect(page.get_by_role("alert")).to_contain_text("min_recall takes a number that is above 0 and below 1")
    expect(field(page, "min_recall")).to_be_focused()
    assert f"{service.url}/evaluations" not in tab.requests
    evaluate(page, min_recall="0.9")
    headline(page).to_have_text("Gate failed")
    assert "422" in tab.errors.pop()


def test_a_failed_evaluation_is_corrected_without_its_files(service, visit):
    page = visit(service).page
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(1000, range(10), note=str)))
    evaluate(page, max_error="0.1")
    expect(page.get_by_role("alert")).to_contain_text("ignore")
    page.reload()
    expect(field(page, "ignore")).to_have_attribute("data-mentioned", "")
    page.get_by_role("link", name="Go to ignore").click()
    expect(field(page, "ignore")).to_be_focused()
    evaluate(page, ignore="note")
    headline(page).to_have_text("Gate passed")


def test_evaluating_again_changes_no_file_and_no_option(service, visit):
    options = {
        "features": ["a", "b"],
        "tags": ["one, two", " [three]", "tab\t"],
        "max_error": 0.30000001,
        "max_error_increase": -1e-05,
        "min_g": 0,
        "method": "exact",
        "confidence": 0.9,
        "require": ["accuracy>=0.5", "recall[1]>=0.25"],
        "strict": True,
        "find_slices": False,
        "baseline_options": {"features": ["b", "a"]},
    }
    files = {"model": sign_of(0), "holdout": table(200, [3]), "train": table(50, start=900), "baseline": sign_of(1)}
    first = service.evaluation(**files, options=json.dumps(options))
    page = visit(service, f"/evaluations/{first['id']}/again").page
    evaluate(page)
    second = evaluation_on(page, service)
    assert second["id"] != first["id"]
    assert second["tags"] == options["tags"]
    trail = service.http.get("/v1/audit").json()["items"]
    asked = {entry["evaluation"]: entry["options"] for entry in trail}
    assert asked[second["id"]] == asked[first["id"]]
    assert second["report"] | {"runtime": None} == first["report"] | {"runtime": None}


def test_users_text_stays_text(service, visit):
    page = visit(service).page
    choose(page, "Model", (MARKUP, sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(10)))
    expect(page.locator(".drop li").first).to_contain_text(MARKUP)
    evaluate(page, name=MARKUP, tags=MARKUP, label=MARKUP)
    expect(page.get_by_role("alert")).to_contain_text("<img src=x")
    expect(field(page, "name")).to_have_value(MARKUP)
    expect(page.locator(".drop li").first).to_contain_text("<img src=x")
    assert page.locator("img").count() == 0
    evaluate(page, label="", classes=f"0, {MARKUP}")
    expect(page.locator(".toolbar")).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
    page.goto("/evaluations")
    expect(page.locator(".evaluations a").first).to_have_text(MARKUP)
    assert page.locator("img").count() == 0
    page.get_by_role("link", name="History").first.click()
    headline(page).to_have_text(MARKUP)
    assert page.locator("img").count() == 0


def test_an_upload_locks_the_form_warns_before_leaving_and_can_be_cancelled(service, visit):
    before = service.http.get("/v1/evaluations").json()["total"]
    page = visit(service).page
    slow = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 100_000}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", slow)
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", bytes(10 * 2**20)))
    evaluate(page, max_error="0.5")
    expect(page.locator("#upload")).to_contain_text(re.compile("[KM]B of 10 MB"))
    for control in (field(page, "max_error"), field(page, "Model"), page.get_by_label("Remove holdout.csv")):
        expect(control).to_be_disabled()

    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.type), dialog.dismiss()))
    page.get_by_role("link", name="Evaluations").click(no_wait_after=True)
    page.get_by_role("button", name="Cancel").click()
    expect(field(page, "max_error")).to_be_enabled()
    expect(page.locator("#upload")).to_be_hidden()
    page.get_by_role("link", name="Evaluations").click()
    headline(page).to_have_text("Evaluations")
    assert questions == ["beforeunload"]
    assert service.http.get("/v1/evaluations").json()["total"] == before


@pytest.mark.parametrize("button", ["Evaluate", "Try the example"])
def test_clicking_again_and_again_makes_one_evaluation(service, visit, button):
    before = service.http.get("/v1/evaluations").json()["total"]
    page = visit(service).page
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(10)))
    late = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
    page.context.new_cdp_session(page).send("Network.emulateNetworkConditions", late)
    page.get_by_role("button", name=button).evaluate("button => { setInterval(() => button.click(), 30) }")
    evaluation_on(page, service)
    assert service.http.get("/v1/evaluations").json()["total"] == before + 1


def test_the_page_follows_an_evaluation_through_the_queue_and_an_outage_to_its_report(tmp_path, visit):
    with Service(tmp_path, slots=0) as service:
        tab = visit(service)
        page = tab.page
        page.get_by_role("button", name="Try the example").click()
        headline(page).to_have_text("Waiting in the queue")
        page.get_by_role("link", name="Stop and delete").click()
        page.get_by_role("button", name="Delete").click()
        page.get_by_role("link", name="Evaluate a model").click()
        page.get_by_role("button", name="Try the example").click()
        headline(page).to_have_text("Waiting in the queue")
        assert len(service.http.get("/v1/evaluations").json()["items"]) == 1

        service.kill()
        headline(page).to_have_text("The service does not answer")
        expect(page.get_by_label("Progress")).to_be_hidden()
        service.environment["GENSCORE_SLOTS"] = "1"
        service.start()
        headline(page).to_have_text("Gate passed")
        tab.errors[:] = [error for error in tab.errors if "net::ERR_" not in error]


@pytest.mark.parametrize(("options", "task"), [({"require": "mae<=500"}, ""), ({"task": "regression"}, "regression")])
def test_a_refilled_form_has_no_task_that_only_followed_from_a_condition(service, visit, options, task):
    first = service.evaluation(model=sign_of(0), holdout=table(10), **options)
    assert first["report"]["task"] == "regression"
    expect(field(visit(service, f"/evaluations/{first['id']}/again").page, "task")).to_have_value(task)
