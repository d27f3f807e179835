import math

import pytest
from scipy import stats

from tests.support.browser import chromium, new_tab
from tests.support.samples import mlp, padded_sign, sign_of, table
from tests.support.service import digest_of, refusal


def ask(service, holdout, **query):
    return service.http.get(f"/v1/holdouts/{digest_of(holdout)}/ranking", params=query)


def evaluations(ranking):
    return [entry["evaluation"] for entry in ranking["entries"]]


@pytest.mark.parametrize(("small_wrong", "start"), [(range(30), 70_000), (range(20, 50), 71_000)])
def test_the_choice_rests_on_which_rows_are_wrong_not_on_how_many(service, small_wrong, start):
    holdout = table(200, range(20), small_wrong, start=start)
    small, large = (service.evaluation(model=each, holdout=holdout)["id"] for each in (sign_of(1), padded_sign(0, 4)))
    only_small, only_large = len(set(small_wrong) - set(range(20))), len(set(range(20)) - set(small_wrong))
    p_value = stats.binomtest(only_small, only_small + only_large).pvalue
    for confidence in (0.95, 1 - p_value * 1.01, 1 - p_value * 0.99):
        chosen = ask(service, holdout, confidence=confidence).json()["recommended"]
        assert chosen == (small if p_value > 1 - confidence else large)


def test_a_models_latest_evaluation_stands_for_it_until_it_is_deleted(service):
    holdout = table(100, range(10), start=72_000)
    old = service.evaluation(model=sign_of(0), holdout=holdout)["id"]
    new = service.evaluation(model=sign_of(0), holdout=holdout, train=holdout, name="again")["id"]
    assert service.post("/v1/evaluations", model=b"broken", holdout=holdout).status_code == 422
    (entry,) = ask(service, holdout).json()["entries"]
    assert (entry["evaluation"], entry["name"], entry["train_error"], entry["g"]) == (new, "again", 0.1, 30)
    assert "train_overlap" in entry["warnings"]
    service.http.delete(f"/v1/evaluations/{new}")
    assert evaluations(ask(service, holdout).json()) == [old]


def test_only_evaluations_on_the_same_terms_are_compared(service):
    holdout = table(60, start=73_000, other=lambda row: row // 30)
    ways = [{}, {"tree_rule": "depth"}, {"tolerance": 1}, {"tolerance": 2}, {"label": "OTHER"}]
    made = [service.evaluation(model=sign_of(0), holdout=holdout, features=["a", "b"], **way)["id"] for way in ways]
    latest = ask(service, holdout).json()
    assert (evaluations(latest), latest["left_out"]) == (made[4:], 4)
    assert latest["terms"] == {"label": "other", "task": "classification", "tolerance": None, "tree_rule": "leaves"}
    queries = [
        {"label": "label", "task": "classification", "tree_rule": "leaves"},
        {"tree_rule": "depth"},
        {"tolerance": 1},
        {"label": "label"},
    ]
    assert [evaluations(ask(service, holdout, **query).json()) for query in queries] == [[each] for each in made[:4]]
    assert "tolerance '2.0'" in refusal(ask(service, holdout, tolerance=3), "not_found", 404)
    refusal(ask(service, holdout, lable="other"), "invalid_request")


def test_intervals_have_the_rankings_confidence_and_respect_groups(service):
    holdout = table(400, range(100), start=74_000, patient=lambda row: row // 4)
    service.evaluation(model=sign_of(0), holdout=holdout, confidence=0.5, ignore="patient")
    service.evaluation(model=padded_sign(0, 2), holdout=holdout, confidence=0.99, group="patient")
    plain, grouped = (entry["error_interval"] for entry in ask(service, holdout, confidence=0.9).json()["entries"])
    assert plain["exact"]["high"] == pytest.approx(stats.binomtest(100, 400).proportion_ci(0.9).high)
    assert (grouped["hoeffding"]["epsilon"], grouped["exact"]) == (pytest.approx(math.sqrt(math.log(20) / 200)), None)


@pytest.mark.parametrize("digest", ["sha256:" + "0" * 64, "holdout.csv", "%00"])
@pytest.mark.parametrize("page", ["ranking", "ranking.html"])
def test_an_unknown_holdout_is_not_found(service, digest, page):
    refusal(service.http.get(f"/v1/holdouts/{digest}/{page}"), "not_found", 404)


def test_the_page_plots_the_ranking_and_leads_to_the_reports(service):
    holdout, name = table(500, range(20), range(150), start=75_000), "<script>alert(1)</script>"
    service.evaluation(model=sign_of(1), holdout=holdout, train=table(50, (), range(5)))
    service.evaluation(model=padded_sign(0, 2), holdout=holdout, train=table(50), name=name)
    service.evaluation(model=padded_sign(0, 20), holdout=holdout, name="w" * 200)
    service.evaluation(model=mlp([2, 30, 1]), holdout=holdout)
    with chromium() as browser, new_tab(browser, width=360) as tab:
        page = tab.page
        page.goto(f"{service.url}/v1/holdouts/{digest_of(holdout)}/ranking.html")
        assert page.inner_text("h1") == f"Occam's choice: {name}"

        def centres(kind):
            script = "all => all.map(each => [each.cx.baseVal.value, each.cy.baseVal.value])"
            return page.eval_on_selector_all(f".chart circle.{kind}", script)

        (three, nine), (eighty_one, _) = centres("dot"), centres("dominated")
        assert eighty_one[0] - nine[0] == pytest.approx(2 * (nine[0] - three[0]), abs=0.1)
        assert three[1] < nine[1] == eighty_one[1]
        assert centres("chosen") == [nine]
        assert (page.locator(".chart path.training").count(), page.locator(".chart .interval").count()) == (2, 4)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert (tab.errors, len(tab.requests)) == ([], 1)
        page.get_by_role("link", name=name).click()
        assert page.inner_text("h1") == "480 of 500 rows correct"
