"""What a reader sees of the metrics, on reports of real evaluations."""

import itertools
import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from onnx import helper
from scipy import stats
from sklearn import metrics

import genscore
from genscore import render
from genscore.render import scales
from genscore.render.sections import diagnosis, labels, overview
from genscore.render.sections.metrics import leading_error
from genscore.render.text import shortened
from genscore.report.headline import headline
from genscore.report.summary import summarize
from genscore_schemas.metrics import AnswerScore
from tests.support.browser import new_tab
from tests.support.measurements import measured, reported, scored, sliced
from tests.support.samples import model

random = np.random.default_rng(0)
FRAUD = (random.random(4000) < 0.02).astype(int)
LOGIT = (2.5 * FRAUD - 2.6 + random.normal(size=4000)).round(4)
PRICE = random.normal(40_000_000, 9_000_000, 4000).round()
SITE = np.where(np.arange(4000) % 10, "north", "south")
ESTIMATE = (PRICE + random.normal(size=4000) * np.where(SITE == "south", 3e6, 1e6)).round(-3)


def evaluated(folder, last_step, inputs, actual, **options):
    """The model puts its one input through `last_step`."""
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node(last_step, ["z"], ["y"])]
    (folder / "model.onnx").write_bytes(model(nodes, 1, {"w": np.ones((1, 1), np.float32)}))
    lines = (f"{value},{site},{label}\n" for value, site, label in zip(inputs, SITE, actual, strict=False))
    (folder / "holdout.csv").write_text("x,site,label\n" + "".join(lines))
    return genscore.evaluate(folder / "model.onnx", folder / "holdout.csv", slice_by=["site"], **options)


def figures(report):
    return overview.key_figures(report).blocks[0].rows


@pytest.fixture(scope="module")
def rare(tmp_path_factory):
    return evaluated(tmp_path_factory.mktemp("rare"), "Sigmoid", LOGIT, FRAUD, method="exact")


@pytest.fixture(scope="module")
def regressor(tmp_path_factory):
    conditions = ["rmse<=2000000", "mae<=1000000 in each slice"]
    return evaluated(tmp_path_factory.mktemp("regressor"), "Identity", ESTIMATE, PRICE, require=conditions)


def test_a_rare_class_leads_with_recall_precision_and_auc(rare):
    recall, precision = metrics.recall_score(FRAUD, LOGIT > 0), metrics.precision_score(FRAUD, LOGIT > 0)
    shown = [float(figure.value.rstrip("%")) for figure in figures(rare)[:3]]
    assert shown == pytest.approx([100 * recall, 100 * precision, metrics.roc_auc_score(FRAUD, LOGIT)], rel=1e-3)
    assert rare.summary.startswith(f"The model has recall {shown[0]:g}%, precision {shown[1]:g}% and ROC AUC")
    assert "not_above_chance" not in [finding.code for finding in rare.findings]


def test_the_curves_enclose_the_auc_and_mark_the_share_of_positives(rare):
    roc, precision_recall = labels.scores(rare).blocks[0].blocks[:2]
    assert metrics.auc(*zip(*roc.points, strict=True)) == pytest.approx(metrics.roc_auc_score(FRAUD, LOGIT), abs=0.005)
    assert precision_recall.dashed[0][1] == pytest.approx(FRAUD.mean())


def test_a_threshold_copied_from_the_table_gives_its_recall(rare):
    table = labels.scores(rare).blocks[1]
    assert len(table.rows) >= 8
    for threshold, recall, *_ in table.rows:
        found = 1 / (1 + np.exp(-LOGIT[FRAUD == 1])) > float(threshold)
        assert 100 * found.mean() == pytest.approx(float(recall.rstrip("%")), abs=0.06)


def test_a_regressor_leads_with_what_is_gated_and_says_that_its_tolerance_is_made_up(regressor):
    assert [figure.label for figure in figures(regressor)[:2]] == ["RMSE", "MAE"]
    assert (headline(regressor).metric, headline(regressor).limit) == ("rmse", 2_000_000)
    assert regressor.regression.tolerance == pytest.approx(PRICE.std() / 10, rel=1e-3)
    assert "default_tolerance" in [finding.code for finding in regressor.findings]


def test_a_failed_slice_is_drawn_up_to_its_best_case(regressor):
    south, _ = diagnosis.slices(regressor).blocks[0].rows
    assert (south.label, south.value) == ("site = south", pytest.approx(abs(ESTIMATE - PRICE)[SITE == "south"].mean()))
    assert 1_000_000 < south.interval.low < south.interval.high == south.value


def test_every_view_gives_each_condition_with_its_guarantee(regressor):
    names = [check.name for check in regressor.gate.checks]
    cases = list(ElementTree.fromstring(render.junit(regressor)).iter("testcase"))
    assert [case.get("name") for case in cases] == names
    assert all("approximate" in "".join(case.itertext()) for case in cases)
    tokens = MarkdownIt("commonmark").enable("table").parse(render.markdown(regressor))
    texts = [part.content for token in tokens for part in token.children or []]
    assert set(names) <= set(texts)
    assert texts.count("approximate") == render.html(regressor).count("<small>approximate bound") == 2


@pytest.mark.parametrize("name", ["rare", "regressor"])
def test_no_labels_of_an_axis_overlap_or_leave_a_phone(browser, request, name):
    boxes = """axes => axes.map(axis => [...axis.querySelectorAll(':scope > text')]
        .map(text => text.getBoundingClientRect().toJSON()).filter(box => box.width))"""
    with new_tab(browser, 340) as tab:
        tab.page.set_content(render.html(request.getfixturevalue(name)))
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 340
        for ticks in tab.page.eval_on_selector_all("svg.axis", boxes):
            assert all(left["right"] <= right["left"] for left, right in itertools.pairwise(ticks))
        everywhere = [box for texts in tab.page.eval_on_selector_all("svg", boxes) for box in texts]
        assert 0 <= min(box["left"] for box in everywhere) < max(box["right"] for box in everywhere) <= 340


@pytest.mark.parametrize(
    ("options", "words", "bound"),
    [
        ({"max_error": 0.1, "method": "exact"}, "at worst", stats.beta.ppf(0.95, 51, 850)),
        ({"max_error": 0.06, "method": "hoeffding"}, "could be", 50 / 900 + math.sqrt(math.log(20) / 1800)),
        ({"max_error": 0.03, "method": "exact"}, "at best", stats.beta.ppf(0.05, 50, 851)),
    ],
    ids=str,
)
def test_the_first_screen_has_the_bound_that_decided_and_no_other_range(options, words, bound):
    report = reported(measured(scored(900, 50)), **options)
    row, notes = leading_error(report).blocks[0].rows[0], [figure.note for figure in figures(report)]
    assert row.text == f"{words} {round(100 * bound, 2):g}%"
    assert sorted([50 / 900, bound]) == pytest.approx([row.interval.low, row.interval.high])
    assert notes[0].startswith(row.text)
    assert not any(" to " in note for note in notes)


def test_a_check_that_is_inconclusive_for_another_cause_is_shown_to_clear_its_limit():
    passed = reported(measured(scored(900, 50)), max_error=0.1, method="exact")
    doubt = {"verdict": "inconclusive", "reason": "the holdout was seen in training"}
    gate = {"verdict": "inconclusive", "checks": [passed.gate.checks[0].model_copy(update=doubt)]}
    report = passed.model_copy(update={"gate": passed.gate.model_copy(update=gate), "summary": ""})
    for view in (render.html(report), render.markdown(report)):
        assert "The holdout was seen in training." in view
        assert f"at worst {stats.beta.ppf(0.95, 51, 850):.2%}; limit 10%" in view
        assert "could be" not in view


def test_the_error_of_grouped_rows_has_an_approximate_interval():
    report = reported(measured(scored(group_size=10)), group="patient")
    assert figures(report)[0].note.endswith("at about 95% confidence")
    assert leading_error(report).lead.endswith("with about 95% confidence.")


def test_without_a_gate_the_one_range_follows_the_method():
    low, high = stats.binomtest(200, 1000).proportion_ci()
    assert figures(reported(method="exact"))[0].note == f"{low:.1%} to {high:.1%} at 95% confidence"


def test_the_slice_that_decided_is_drawn_although_forty_have_a_higher_error():
    slices = sliced("shop", {f"large {number}": (5000, 400) for number in range(40)} | {"tiny": (5, 0)})
    report = reported(measured(slices=slices), slice_by=["shop"], max_slice_error=0.2)
    assert diagnosis.slices(report).blocks[0].rows[-1].label == "shop = tiny"
    assert "| shop = tiny |" in render.markdown(report)


def test_a_thousand_tags_take_one_screen_with_the_weakest_first(browser):
    ratios = dict.fromkeys(["precision", "recall", "iou"], 0.5)
    tags = [
        AnswerScore(label=f"tag {each}", rows=9, labelled=9, predicted=9, correct=5, f1=1 - each / 1000, **ratios)
        for each in range(1000)
    ]
    report = reported().model_copy(update={"task": "multilabel", "classification": None, "answers": tags})
    with new_tab(browser) as tab:
        tab.page.set_content(render.html(report))
        section = tab.page.locator("section", has=tab.page.get_by_role("heading", name="Tags", exact=True))
        assert section.bounding_box()["height"] < 1000
        assert (section.locator("td").first.inner_text(), section.locator("tr").count()) == ("tag 999", 1001)
    assert "tag 999" in render.markdown(report)
    assert "tag 900" not in render.markdown(report)


@given(st.lists(st.text("ab", min_size=10, max_size=30), max_size=30), st.integers(8, 20))
def test_shortened_names_stay_distinct(names, most):
    assert len(set(shortened(names, most).values())) == len(set(names))


def test_names_that_differ_in_the_middle_show_the_difference_and_a_tooltip():
    names = [f"customers_of_the_northern_region_in_{year}_with_a_yearly_contract_and_a_phone" for year in (2023, 2024)]
    assert ["2023" in short for short in shortened(names).values()] == [True, False]
    page = render.html(reported(measured(slices=sliced("kind", dict.fromkeys(names, (500, 100))))))
    assert f'title="kind = {names[1]}"' in page


def test_large_numbers_on_an_axis_are_short():
    assert list(scales.linear([0, 2_400_000]).ticks.values()) == ["0", "500k", "1M", "1.5M", "2M", "2.5M"]


def test_weighted_metrics_are_called_so(rare):
    weighted = rare.model_copy(update={"weight": "amount"})
    assert [figure.label for figure in figures(weighted)[2:4]] == ["ROC AUC, weighted", "Accuracy"]
    assert "weighted by 'amount'" in summarize(weighted, [])


@pytest.mark.parametrize(
    ("last_step", "inputs", "actual", "options"),
    [
        ("Identity", ESTIMATE[:30], PRICE[:30], {"require": ["mae<=1 in each slice", "r2>=0.5"]}),
        ("Identity", ["", *ESTIMATE[1:200]], PRICE[:200], {"require": ["rmse<=1"], "strict": True}),
        ("Identity", [0.5] * 200, [0.5] * 200, {"task": "regression"}),
        ("Sigmoid", [-9] * 300, [1] + [0] * 299, {"require": ["precision>=0.5", "recall[0]>=0.5 in each slice"]}),
        ("Sigmoid", LOGIT[:200], [0] * 200, {"require": ["roc_auc>=0.5"]}),
    ],
    ids=["too few rows", "not finite", "all equal", "never positive", "one class"],
)
def test_every_view_copes_with_metrics_that_have_no_value_or_no_bound(tmp_path, last_step, inputs, actual, options):
    report = evaluated(tmp_path, last_step, inputs, actual, **options)
    assert headline(report).value is not None
    for view in (render.html, render.markdown, render.junit):
        # The table of mistakes shows a prediction that is no number as it is.
        assert re.findall(r".{0,40}\b(?:None|inf|(?<!<td>)(?<!\| )nan)\b.{0,40}", view(report)) == []
