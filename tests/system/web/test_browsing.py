import pytest
from playwright.sync_api import expect

from tests.support.samples import sign_of, table
from tests.support.service import digest_of
from tests.system.web.steps import headline, named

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
    expect(page.locator(".outcome").first).to_contain_text("20%")
    expect(page.locator(".limits")).to_have_text(["max_error 0.1", "max_error 0.5"])
    expect(page.locator("#count")).to_contain_text("5 evaluations found")
    expect(page.get_by_role("link", name="Older")).to_have_count(0)
    page.get_by_role("link", name="Newest").click()
    expect(states).to_have_count(3)
    page.locator(".evaluations a.open").last.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Gate inconclusive")


def test_a_score_with_warnings_is_not_listed_without_them(service, visit):
    guessing = table(1000, range(500))
    service.evaluation(model=sign_of(0), holdout=guessing)
    page = visit(service, f"/evaluations?holdout={digest_of(guessing)}").page
    expect(page.locator(".evaluations li").first).to_contain_text("warning")


def test_search_by_name_file_verdict_and_tag(service, visit, tmp_path):
    model = named(tmp_path, "Lapwing_March.onnx", sign_of(0))
    service.evaluation(model=model, holdout=table(1000, range(300)), max_error=0.1, tags=["by night"])
    service.evaluation(model=sign_of(0), holdout=table(1000), max_error=0.1, name="the lapwing")
    page = visit(service, "/evaluations").page
    titles = page.locator(".evaluations a.open")
    page.get_by_label("Name or file name").fill("LAPWING")
    page.keyboard.press("Enter")
    expect(titles).to_have_text(["the lapwing", "Lapwing_March.onnx on upload"])
    page.get_by_label("Verdict").select_option("fail")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#count")).to_contain_text("1 evaluation found")
    page.get_by_role("link", name="by night").click()
    expect(page.locator("#count")).to_contain_text("1 evaluation found with the tag by night")


def test_a_finished_evaluation_is_deleted_only_after_a_question(service, visit):
    made = service.evaluation(model=sign_of(0), holdout=table(10), name="to be deleted")["id"]
    page = visit(service, f"/evaluations/{made}").page
    page.get_by_role("link", name="Delete").click()
    headline(page).to_have_text("Delete this evaluation?")
    page.get_by_role("link", name="Keep it").click()
    expect(page.locator(".verdict")).to_be_visible()
    page.goto("/evaluations?q=to+be+deleted")
    page.get_by_role("link", name="Delete", exact=True).click()
    page.get_by_role("button", name="Delete").click()
    headline(page).to_have_text("Evaluations")
    assert service.http.get(f"/v1/evaluations/{made}").status_code == 404


def test_deleting_a_historys_last_version_leads_to_the_list(service, visit):
    for _ in range(2):
        service.evaluation(model=sign_of(0), holdout=table(10), name="short, lived *")
    page = visit(service, "/history?name=short,+lived+*").page
    for then in ("short, lived *", "Evaluations"):
        page.get_by_role("link", name="Delete", exact=True).first.click()
        page.get_by_role("button", name="Delete").click()
        headline(page).to_have_text(then)


def test_deleting_leads_to_no_other_site(service):
    made = service.evaluation(model=sign_of(0), holdout=table(10))["id"]
    address, query = f"/evaluations/{made}/delete", {"then": "//other.example"}
    assert "other.example" not in service.http.get(address, params=query).text
    assert service.http.post(address, params=query).headers["location"] == "/"


@pytest.mark.parametrize(
    ("query", "is_found"),
    [
        ({"q": "AVOCET caf\u00e9"}, True),
        ({"q": "stilt.onnx on cafe\u0301.csv"}, True),
        ({"q": "dusk wader"}, True),
        ({"q": "avocet dawn"}, False),
        ({"q": "avoc_t"}, False),
        ({"tag": "at dusk"}, True),
        ({"name": " wader avocet"}, True),
    ],
)
def test_the_search_takes_words_from_names_tags_and_titles(service, query, is_found):
    files = {"model": ("stilt.onnx", sign_of(0)), "holdout": ("cafe\u0301.csv", table(10))}
    made = service.evaluation(**files, name="wader\u00a0avocet ", tags="at dusk ")["id"]
    assert (f"/evaluations/{made}" in service.http.get("/evaluations", params=query).text) == is_found


def test_the_history_plots_each_version_against_its_limit(service, visit, tmp_path):
    for number, wrong in enumerate((300, 100, 10), start=1):
        model = named(tmp_path, f"v{number}.onnx", sign_of(0))
        last = service.evaluation(model=model, holdout=table(1000, range(wrong)), max_error=0.1, name="churn/eu & us")
    page = visit(service, f"/evaluations/{last['id']}").page
    page.get_by_role("link", name="History").click()
    expect(page.locator(".evaluations .state")).to_have_text(["pass", "inconclusive", "fail"])
    expect(page.get_by_text("scored on 3 different holdouts")).to_be_visible()

    def heights(selector, attribute):
        return [float(each.get_attribute(attribute).rstrip("%")) for each in page.locator(f".history {selector}").all()]

    values, limits = heights("a svg", "y"), heights(".limit", "y1")
    ends = list(zip(heights(".interval", "y1"), heights(".interval", "y2"), strict=True))
    assert values[1] == limits[0] == limits[1] == limits[2]
    assert (values[0] - values[1]) / (values[1] - values[2]) == pytest.approx(200 / 90, rel=0.01)
    assert [min(pair) < limits[0] < max(pair) for pair in ends] == [False, True, False]
    page.locator(".history a").first.click()
    headline(page).to_have_text("Gate failed")


def test_the_ranking_holds_the_model_that_led_to_it_and_leads_back_into_the_site(service, visit, tmp_path):
    holdout = named(tmp_path, "spring.csv", table(500, range(20), range(200), start=9000))
    ours = service.evaluation(model=named(tmp_path, "ours.onnx", sign_of(0)), holdout=holdout, tree_rule="depth")
    service.evaluation(model=named(tmp_path, "later.onnx", sign_of(1)), holdout=holdout)
    page = visit(service, f"/evaluations/{ours['id']}").page
    page.get_by_role("link", name="Ranking on this holdout").click()
    headline(page).to_contain_text("ours.onnx")
    expect(page.get_by_role("link", name="Evaluations", exact=True)).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="HTML").click()
    assert download.value.suggested_filename == "spring-csv-ranking.html"
    assert "ours.onnx" in download.value.path().read_text()
    page.locator("table").get_by_role("link", name="ours.onnx").click()
    expect(page.get_by_role("link", name="Evaluate again")).to_be_visible()


def test_no_page_is_wider_than_a_phone(service, visit, made):
    page = visit(service, width=320, color_scheme="dark").page
    own = [f"/evaluations/{made[-1]}/{action}" for action in ("again", "delete")]
    others = ["/", "/project", LIST, f"/history?name={'x' * 200}", f"/holdouts/{digest_of(HOLDOUT)}/ranking"]
    for path in (*others, *own, *(f"/evaluations/{each}" for each in made)):
        page.goto(path)
        page.locator("details").evaluate_all("groups => groups.forEach(group => group.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path


def test_a_missing_evaluation_is_a_page(service):
    response = service.http.get("/evaluations/<b>")
    assert (response.status_code, response.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert "There is no evaluation &#39;&lt;b&gt;&#39;" in response.text


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/evaluation", 404),
        ("/evaluations/", 404),
        ("/evaluations?limit=many", 422),
        ("/evaluations?verdikt=pass", 422),
        ("/history?name=nobody", 404),
        ("/holdouts/absent/ranking", 404),
        ("/example", 405),
        ("/v1/evaluations/absent/report.html", 404),
    ],
)
def test_a_browser_is_never_shown_a_problem_as_json(service, path, status):
    response = service.http.get(path, headers={"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"})
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert response.headers["cache-control"] == "no-store"
    assert 'href="/evaluations"' in response.text


def test_a_program_with_a_wrong_address_still_gets_json(service):
    assert service.http.post("/gate").json()["code"] == "not_found"


def test_the_policy_allows_only_what_it_names_by_hash(service):
    policy = dict(part.split(" ", 1) for part in service.http.get("/").headers["content-security-policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert all(source.startswith("'sha256-") for kind in ("script-src", "style-src") for source in policy[kind].split())


def test_the_pages_are_not_part_of_the_api(service):
    paths = service.http.get("/openapi.json").json()["paths"]
    assert {path for path in paths if not path.startswith("/v1/")} == {"/healthz", "/readyz", "/metrics"}
