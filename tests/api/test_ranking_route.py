import io
import math
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from scipy import stats
from sklearn import metrics

from tests.support.browser import chromium, new_tab
from tests.support.samples import mlp, model, padded_sign, sign_of, table
from tests.support.scoring import graph, node, npz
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


@pytest.mark.parametrize("lost", [0, 1], ids=["the small model's", "the best model's"])
def test_a_model_whose_predictions_are_missing_is_compared_by_the_interval(service, lost):
    """Ten rows to none is clear when paired, but 15% is within Hoeffding's 9.6 points of 10%."""
    holdout = table(200, range(20), range(30), start=77_000 + 1000 * lost)
    made = [service.evaluation(model=each, holdout=holdout)["id"] for each in (sign_of(1), padded_sign(0, 4))]
    before = ask(service, holdout).json()
    (file,) = service.data.rglob(f"outputs/{made[lost]}")
    file.unlink()
    after = ask(service, holdout).json()
    assert [(each["recommended"], each["paired"]) for each in (before, after)] == [(made[1], True), (made[0], False)]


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


def test_each_threshold_is_an_entry_and_one_that_stands_for_another_feeding_says_so(service):
    holdout = table(200, range(10), range(90), start=72_500)
    tried = [{"features": ["b", "a"]}, {}, {"threshold": 1e6}, {"choose_threshold": "lowest", "max_error": 0.3}]
    _, plain, cut, chosen = (service.evaluation(model=sign_of(0), holdout=holdout, **each) for each in tried)
    ranking = ask(service, holdout).json()
    assert {
        each["evaluation"]: (each["threshold"], each["options"], each["replaced"]) for each in ranking["entries"]
    } == {
        plain["id"]: (0, {}, 1),
        cut["id"]: (1e6, {"threshold": 1e6}, 0),
        chosen["id"]: (chosen["report"]["interpretation"]["threshold"], {"choose_threshold": "lowest"}, 0),
    }
    assert ranking["recommended"] == plain["id"]
    page = service.http.get(f"/v1/holdouts/{digest_of(holdout)}/ranking.html").text
    assert "1 evaluation with other options" in page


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


def test_one_table_with_other_pictures_is_another_test(service):
    folder = Path(__file__).parents[1] / "cases" / "hub" / "vit_listed_files"
    vit = [folder / name for name in ("config.json", "model.onnx", "preprocessor_config.json")]
    pictures, mixed_up = folder / "holdout.zip", io.BytesIO()
    with zipfile.ZipFile(pictures) as original, zipfile.ZipFile(mixed_up, "w") as copy:
        holdout = b"\n".join(original.read("test/metadata.csv").splitlines()[:21])
        names = [name for name in original.namelist() if not name.endswith((".csv", "/"))]
        for name, other in zip(names, reversed(names), strict=True):
            copy.writestr(name, original.read(other))
    ways = [{"images": pictures}, {"images": mixed_up.getvalue()}]
    made = [service.evaluation(model=vit, holdout=holdout, image="file_name", **way)["id"] for way in ways]
    assert [ask(service, holdout, evaluation=each).json()["left_out"] for each in made] == [1, 1]


def test_masks_with_another_ignore_label_are_another_test(service):
    shape = ("f4", ["N", 4, 3])
    tagger = graph([node("Identity", ["x"], ["y"])], {"x": shape}, {"y": shape})
    holdout = npz(x=np.random.default_rng(0).normal(size=(5, 4, 3)), y=[[0, 1, 1, 2]] * 5)
    made = [service.evaluation(model=tagger, holdout=holdout, ignore_label=label)["id"] for label in (0, 1)]
    assert [ask(service, holdout, evaluation=each).json()["left_out"] for each in made] == [1, 1]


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


def passes_on(column, hidden, last_step):
    """Puts that one of its two inputs through `last_step`. Its capacity grows with `hidden`."""
    first = np.eye(2, dtype=np.float32)[:, [column] * hidden]
    nodes = [
        helper.make_node("MatMul", ["x", "w0"], ["z"]),
        helper.make_node("LeakyRelu", ["z"], ["h"], alpha=1.0),
        helper.make_node("MatMul", ["h", "w1"], ["sum"]),
        helper.make_node(last_step, ["sum"], ["y"]),
    ]
    return model(nodes, 2, {"w0": first, "w1": np.full((hidden, 1), 1 / hidden, np.float32)})


def csv_of(a, b, label):
    return ("a,b,label\n" + "".join(f"{x:.4f},{y:.4f},{z}\n" for x, y, z in zip(a, b, label, strict=True))).encode()


def test_on_a_rare_class_the_metric_keeps_the_choice_from_the_model_that_says_no(service):
    random = np.random.default_rng(0)
    label = (random.random(6000) < 0.03).astype(int)
    informed, blind = (2 * label - 4 + random.normal(size=6000)).round(4), random.normal(-9, 1, 6000)
    holdout = csv_of(informed, blind, label)
    no, good, _ = (
        service.evaluation(model=passes_on(column, hidden, "Sigmoid"), holdout=holdout)["id"]
        for column, hidden in ((1, 2), (0, 4), (0, 16))
    )
    by_error, by_auc = ask(service, holdout).json(), ask(service, holdout, metric="roc_auc").json()
    assert (by_error["recommended"], by_auc["recommended"], by_auc["paired"]) == (no, good, True)
    assert by_auc["entries"][1]["value"] == pytest.approx(metrics.roc_auc_score(label, informed), abs=1e-5)
    assert ask(service, holdout, evaluation=no).json()["metric"] == "roc_auc"
    assert ask(service, holdout, metric="log_loss").json()["recommended"] == good
    assert "metric=roc_auc" in service.http.get(f"/v1/holdouts/{digest_of(holdout)}/ranking.html").text
    assert "did you mean 'roc_auc'" in refusal(ask(service, holdout, metric="rocauc"), "invalid_request")


def test_paired_rows_tell_regressors_apart_whose_intervals_overlap(service):
    random = np.random.default_rng(0)
    label, miss = random.normal(size=(2, 1000)).round(4)
    holdout = csv_of(label + miss, label + 1.03 * miss, label)
    _, large = (
        service.evaluation(model=passes_on(column, hidden, "Identity"), holdout=holdout, task="regression")["id"]
        for column, hidden in ((1, 2), (0, 4))
    )
    ranking = ask(service, holdout, metric="mae").json()
    assert ranking["entries"][0]["value"] < ranking["entries"][1]["high"]
    assert ranking["recommended"] == large


def test_the_evaluation_that_led_here_is_ranked_and_each_model_has_a_name_and_a_verdict(service, tmp_path):
    holdout = table(200, range(10), range(20), start=76_000)
    (tmp_path / "churn.onnx").write_bytes(sign_of(0))
    first = service.evaluation(model=tmp_path / "churn.onnx", holdout=holdout, max_mec=1, train=table(50))["id"]
    service.evaluation(model=sign_of(0), holdout=holdout)
    service.evaluation(model=sign_of(1), holdout=holdout, train=table(90))
    service.evaluation(model=sign_of(1), holdout=holdout, tree_rule="depth")
    ranking = ask(service, holdout, evaluation=first).json()
    assert [(each["verdict"], each["train_rows"]) for each in ranking["entries"]] == [("fail", 50), (None, 90)]
    page = service.http.get(f"/v1/holdouts/{digest_of(holdout)}/ranking.html", params={"evaluation": first}).text
    assert re.search(r"choice: churn\.onnx</h1>.*<small>\d{4}-\d\d-\d\d ", page, re.DOTALL)
    assert "Gate failed" in page
    assert "Error against training rows" in page
    refusal(ask(service, holdout, evaluation="0" * 32), "not_found", 404)
