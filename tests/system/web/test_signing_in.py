import pytest
from playwright.sync_api import expect

from tests.support.browser import new_tab
from tests.support.samples import sign_of, table
from tests.support.service import Service, located, refusal
from tests.system.web.steps import choose, evaluate, field, headline

TOKEN = 'a-token;with"odd=signs\\+%20'
OPERATOR = {"Authorization": f"Bearer {TOKEN}"}
NAME = "confidential"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("guarded"), tokens=TOKEN) as running:
        yield running


@pytest.fixture(scope="module")
def made(guarded):
    return located(guarded.post("/v1/evaluations", OPERATOR, model=sign_of(0), holdout=table(10), name=NAME))


@pytest.fixture
def http(guarded):
    yield guarded.http
    guarded.http.cookies.clear()


def sign_in(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_sign_in_work_and_sign_out(guarded, made, visit):
    tab = visit(guarded, f"/evaluations/{made}")
    page = tab.page
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not one of this service's tokens")
    assert "401" in tab.errors.pop()
    sign_in(page)
    expect(page.get_by_text(NAME)).to_be_visible()
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict")

    page.get_by_role("link", name="Evaluate again").click()
    page.get_by_role("button", name="Evaluate").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("10 of 10 rows correct")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []
    page.go_back()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "a-token" not in (guarded.folder / "log").read_text()


def test_being_signed_out_keeps_the_form(guarded, visit):
    tab = visit(guarded)
    page = tab.page
    sign_in(page)
    choose(page, "Model", ("model.onnx", sign_of(0)))
    choose(page, "Holdout", ("holdout.csv", table(100)))
    page.context.clear_cookies()
    evaluate(page, max_error="0.2")
    expect(page.get_by_role("alert")).to_contain_text("You are signed out")
    assert "401" in tab.errors.pop()
    with page.context.expect_page() as other:
        page.get_by_role("link", name="Sign in in a new tab").click()
    sign_in(other.value)
    expect(other.value.get_by_role("button", name="Sign out")).to_be_visible()
    expect(field(page, "max_error")).to_have_value("0.2")
    evaluate(page)
    headline(page).to_have_text("Gate passed")


def new_token(service, project, role):
    request = {"name": f"the {role}", "project": project, "role": role}
    return service.http.post("/v1/tokens", json=request, headers=OPERATOR).json()


@pytest.mark.parametrize(
    ("role", "offered"),
    [("reader", set()), ("writer", {"New", "Evaluate again"}), ("admin", {"New", "Evaluate again", "Delete"})],
)
def test_a_role_is_offered_only_what_it_may_do(guarded, made, visit, role, offered):
    failed = located(guarded.post("/v1/evaluations", OPERATOR, model=sign_of(0), holdout=table(10), label="absent"))
    page = visit(guarded).page
    sign_in(page, new_token(guarded, "default", role)["token"])
    expect(page.get_by_text("Project: default")).to_be_visible()
    texts, forms = set(), 0
    for path in ("/", "/evaluations", f"/history?name={NAME}", f"/evaluations/{made}", f"/evaluations/{failed}"):
        page.goto(path)
        texts.update(page.locator("a, button").all_inner_texts())
        forms += page.locator("#evaluate").count()
    assert texts & {"New", "Evaluate again", "Delete", "Project: default"} == offered
    assert forms == (2 if offered else 0)


def test_revoking_a_token_ends_its_session(guarded, made, visit):
    token = new_token(guarded, "default", "reader")
    page = visit(guarded, f"/evaluations/{made}").page
    sign_in(page, token["token"])
    expect(page.get_by_text(NAME)).to_be_visible()
    guarded.http.delete(f"/v1/tokens/{token['id']}", headers=OPERATOR)
    page.reload()
    expect(page.get_by_text("The token that you signed in with no longer works")).to_be_visible()


def test_an_operator_chooses_a_project_and_works_in_it(guarded, made, visit):
    theirs = {"Authorization": f"Bearer {new_token(guarded, 'fraud', 'reader')['token']}"}
    page = visit(guarded).page
    sign_in(page)
    page.get_by_role("link", name="Project: default").click()
    page.get_by_role("button", name="fraud").click()
    expect(page.locator("#count")).to_have_text("0 evaluations.")
    page.get_by_role("link", name="New").click()
    page.get_by_role("button", name="Try the example").click()
    headline(page).to_have_text("Gate passed")
    assert guarded.http.get("/v1/evaluations", headers=theirs).json()["total"] == 1
    assert guarded.http.post("/project", data={"project": "default"}, headers=theirs).status_code == 403
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []


@pytest.mark.parametrize("path", ["/evaluations/{}", "/v1/evaluations/{}/report.html"])
def test_a_link_from_another_site_asks_for_the_token_only_once(guarded, made, browser, path):
    def follow_the_link():
        page.goto(f"http://localhost:{guarded.port}/healthz")  # to a browser, another site than 127.0.0.1
        page.evaluate("address => location.assign(address)", guarded.url + path.format(made))

    with new_tab(browser) as tab:
        page = tab.page
        follow_the_link()
        page.wait_for_selector("html:not(:has([http-equiv=refresh])) #token")
        sign_in(page)
        expect(page.get_by_text(NAME)).to_be_visible()
        follow_the_link()
        expect(page.get_by_text(NAME)).to_be_visible()


def test_nothing_is_shown_or_changed_before_signing_in(made, http):
    for path in ("/", "/evaluations", f"/evaluations/{made}", f"/evaluations/{made}/again", "/evaluations/absent"):
        response = http.get(path)
        assert (response.status_code, NAME in response.text, "<h1>Sign in" in response.text) == (200, False, True)
    assert {http.post(path).status_code for path in ("/example", f"/evaluations/{made}/delete")} == {401}
    refusal(http.get(f"/v1/evaluations/{made}/report.html"), "unauthorized", 401)


@pytest.mark.parametrize("path", ["/sign-in", "/sign-out", "/example", "/evaluations/{}/delete"])
def test_another_sites_form_is_refused(made, http, path):
    assert http.post("/sign-in", data={"token": TOKEN}).status_code == 303
    response = http.post(path.format(made), data={"token": TOKEN}, headers={"Origin": "http://other.example"})
    assert (response.status_code, "another site" in response.text) == (403, True)


@pytest.mark.parametrize("then", ["//other.example", "/\\other.example", "/\t/other.example", "https://other.example"])
def test_signing_in_leads_to_no_other_site(http, then):
    assert http.post("/sign-in", data={"token": TOKEN, "then": then}).headers["location"] == "/"
    assert http.get("/sign-in", params={"then": then}).headers["location"] == "/"


@pytest.mark.parametrize(("scheme", "secure"), [("http", False), ("https", True)])
def test_the_cookie_is_secure_behind_tls(guarded, http, scheme, secure):
    response = http.post("/sign-in", data={"token": TOKEN}, headers={"Origin": f"{scheme}://127.0.0.1:{guarded.port}"})
    assert ("; Secure" in response.headers["set-cookie"]) == secure


@pytest.mark.parametrize(
    ("body", "status"), [(b"", 401), (b"token=\xff%ff", 401), (bytes(2**20 + 1), 413)], ids=["empty", "bytes", "large"]
)
def test_a_body_that_is_no_sign_in_form(http, body, status):
    assert http.post("/sign-in", content=body).status_code == status
