import pytest
from playwright.sync_api import expect

from tests.support.samples import sign_of, table
from tests.support.service import digest_of

HOLDOUT = table(1000, range(200), start=7000)
LIST = f"/evaluations?holdout={digest_of(HOLDOUT)}"


@pytest.fixture(scope="module")
def made(service):
    """Oldest first."""
    options = [{"max_error": 0.5}, {"max_error": 0.1}, {"max_error": 0.21}, {"label": "absent"}, {"name": "x" * 200}]
    return [service.finished(service.accepted(model=sign_of(0), holdout=HOLDOUT, **each))["id"] for each in options]


def test_paging_keeps_the_filter_and_shows_each_evaluation_once(service, visit, made):
    page = visit(service, f"{LIST}&limit=3").page
    states = page.locator(".evaluations .state")
    expect(states).to_have_text(["no gate", "not scored", "inconclusive"])
    page.get_by_role("link", name="Older").click()
    expect(states).to_have_text(["fail", "pass"])
    expect(page.locator(".outcome").first).to_contain_text("error 20%")
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    page.get_by_role("link", name="Newest").click()
    expect(states).to_have_count(3)
    page.locator(".evaluations a").last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Gate inconclusive")


def test_a_score_with_warnings_is_not_listed_without_them(service, visit):
    guessing = table(1000, range(500))
    service.evaluation(model=sign_of(0), holdout=guessing)
    page = visit(service, f"/evaluations?holdout={digest_of(guessing)}").page
    expect(page.locator(".evaluations li").first).to_contain_text("warning")


def test_no_page_is_wider_than_a_phone(service, visit, made):
    page = visit(service, width=320, color_scheme="dark").page
    for path in ("/", LIST, f"/evaluations/{made[-1]}/again", *(f"/evaluations/{each}" for each in made)):
        page.goto(path)
        page.locator("details").evaluate_all("groups => groups.forEach(group => group.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path


def test_a_missing_evaluation_is_a_page(service):
    response = service.http.get("/evaluations/<b>")
    assert (response.status_code, response.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert "There is no evaluation &#39;&lt;b&gt;&#39;" in response.text


def test_the_policy_allows_only_what_it_names_by_hash(service):
    policy = dict(part.split(" ", 1) for part in service.http.get("/").headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert all(source.startswith("'sha256-") for kind in ("script-src", "style-src") for source in policy[kind].split())


def test_the_pages_are_not_part_of_the_api(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    assert {path for path in paths if not path.startswith("/v1/")} == {"/healthz", "/readyz", "/metrics"}
