"""A form works only in the project that its page is headed with, whatever a second tab has switched to."""

import pytest
from playwright.sync_api import expect

from tests.support.samples import sign_of, table
from tests.support.service import OPERATOR, OPERATOR_SECRET, Service, digest_of, located
from tests.system.web.steps import choose, evaluate, field, headline, listed_files

PROJECTS = ("default", "fraud")
REFUSAL = "This page is for the project 'default', but the browser has since switched to 'fraud'"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("projects"), tokens=OPERATOR_SECRET) as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def fraud_token(guarded):
    request = {"name": "analyst", "project": "fraud", "role": "admin"}
    return guarded.http.post("/v1/tokens", json=request, headers=OPERATOR).json()["token"]


@pytest.fixture
def made(guarded):
    return located(guarded.post("/v1/evaluations", OPERATOR, model=sign_of(0), holdout=table(10)))


def inside(project):
    return OPERATOR | {"Genscore-Project": project}


def totals(service):
    return [service.http.get("/v1/evaluations", headers=inside(project)).json()["total"] for project in PROJECTS]


def sign_in(page, token=OPERATOR_SECRET):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def switch_in_a_second_tab(page, project):
    with page.context.new_page() as second:
        second.goto("/project")
        second.get_by_role("button", name=project).click()
        expect(second.get_by_role("link", name=f"Project: {project}")).to_be_visible()


def test_the_form_is_refused_stays_filled_and_works_after_switching_back(guarded, visit):
    tab, (default, fraud) = visit(guarded), totals(guarded)
    page, holdout = tab.page, table(12)
    sign_in(page)
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", holdout))
    switch_in_a_second_tab(page, "fraud")
    evaluate(page, name="churn")
    expect(page.get_by_role("alert")).to_contain_text(REFUSAL)
    assert "409" in tab.errors.pop()
    listed_files(page).to_have_text(["model.onnx", "holdout.csv"])
    expect(field(page, "name")).to_have_value("churn")
    assert totals(guarded) == [default, fraud]

    switch_in_a_second_tab(page, "default")
    evaluate(page)
    headline(page).to_have_text("12 of 12 rows correct")
    assert totals(guarded) == [default + 1, fraud]


def test_evaluating_again_is_refused_after_signing_in_to_another_project(guarded, made, fraud_token, visit):
    tab, before = visit(guarded, f"/evaluations/{made}/again"), totals(guarded)
    sign_in(tab.page)
    with tab.page.context.new_page() as second:
        second.goto("/")
        second.get_by_role("button", name="Sign out").click()
        sign_in(second, fraud_token)
    evaluate(tab.page)
    expect(tab.page.get_by_role("alert")).to_contain_text(REFUSAL)
    assert ("409" in tab.errors.pop(), totals(guarded)) == (True, before)


@pytest.mark.parametrize(("path", "button"), [("/", "Try the example"), ("/evaluations/{}/delete", "Delete")])
def test_the_forms_that_need_no_script_are_refused_without_one(guarded, made, visit, path, button):
    tab, before = visit(guarded, path.format(made), java_script_enabled=False), totals(guarded)
    sign_in(tab.page)
    switch_in_a_second_tab(tab.page, "fraud")
    with tab.page.expect_response(lambda response: response.request.method == "POST") as answer:
        tab.page.get_by_role("button", name=button).click()
    expect(tab.page.get_by_text(REFUSAL)).to_be_visible()
    assert (answer.value.status, totals(guarded)) == (409, before)
    tab.errors[:] = [error for error in tab.errors if "409" not in error]


def test_a_switch_between_the_check_and_the_upload_stores_no_file(guarded):
    holdout, headers = table(14), inside("fraud") | {"Genscore-Page-Project": "default"}
    answer = guarded.post("/evaluations", headers, model=sign_of(0), holdout=holdout)
    assert (answer.status_code, REFUSAL in answer.json()["detail"]) == (409, True)
    assert not list(guarded.data.rglob(digest_of(holdout).removeprefix("sha256:")))
