"""The pages say what is so, and the main jobs work, in Chromium and in Firefox."""

import csv
import subprocess
import uuid
from itertools import count

import numpy as np
import pytest
from onnx import helper

from tests.support.corpus import case
from tests.support.programs import program
from tests.support.samples import logistic, model, padded_sign, sign_of, table
from tests.support.service import correct, digest_of
from tests.system.web.steps import named

STARTS = count(100_000, 1000)
SQUARE_ROOT = model(
    [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Sqrt", ["z"], ["y"])],
    2,
    {"w": np.float32([[1], [0]])},
)
CLASSES = 30


def lines(heading, rows):
    return "\n".join([heading, *(",".join(map(str, row)) for row in rows)]).encode()


def fraud(no, yes):
    """One row in ten has the label `yes`. `logistic(0)` is surest of its mistake on the first, which is such a row."""
    labels = np.arange(1000) % 10 == 0
    logits = np.where(labels, 1, -1) + np.sin(np.arange(1000)) * 1.5
    logits[0] = -6.5
    return lines("a,b,label", zip(logits, range(1000), np.where(labels, yes, no), strict=True))


def open_report(window, evaluation, **settings):
    window.open(f"/evaluations/{evaluation['id']}", **settings)


def evaluate(window, model_files, holdout):
    window.open("/")
    window.choose("#model", *model_files)
    window.choose("#holdout", holdout)
    window.click("[type=submit]")


@pytest.fixture(scope="module")
def many_classes(service):
    """Each class has 10 rows, of which 3 are taken for the next class."""
    names = [f"the category {number}" for number in range(CLASSES)]
    rows = [
        (*np.eye(CLASSES)[(label + (copy < 3)) % CLASSES] * (2 + copy), names[label])
        for copy in range(10)
        for label in range(CLASSES)
    ]
    heading = ",".join([*(f"x{number}" for number in range(CLASSES)), "label"])
    softmax = model([helper.make_node("Softmax", ["x"], ["y"])], CLASSES, {})
    return service.evaluation(model=softmax, holdout=lines(heading, rows), classes=names, max_error=0.5)


def test_a_model_is_sent_without_what_lies_beside_it_and_keeps_its_files_names(window, service, tmp_path):
    sample = case("mlp_dynamo")
    graph, weights = sample.model
    beside = [named(tmp_path, name, b"md5: 1") for name in (f"{graph.name}.dvc", f"._{graph.name}")]
    holdout = named(tmp_path, 'the "good" rows.csv', sample.holdout.read_bytes())
    evaluate(window, [*beside, graph, weights], holdout)
    window.wait_for(".verdict")
    assert window.text(".toolbar .title").startswith(f'{graph.name} on the "good" rows.csv')
    assert correct(service.http.get("/v1/evaluations").json()["items"][0]) == sample.expected["correct"]


def test_a_cancel_that_comes_too_late_says_so(window, service, tmp_path):
    window.open("/")
    window.run(
        """
        const send = XMLHttpRequest.prototype.send, cancel = document.querySelector("#upload button");
        XMLHttpRequest.prototype.send = function (body) {
          this.onreadystatechange = () => {
            if (!(body instanceof FormData) || this.readyState !== this.HEADERS_RECEIVED) return;
            document.body.dataset.offered = !cancel.hidden;
            cancel.click();
          };
          send.call(this, body);
        };
        """
    )
    window.choose("#model", named(tmp_path, "late.onnx", sign_of(0)))
    window.choose("#holdout", named(tmp_path, "late.csv", table(10)))
    window.click("[type=submit]")
    assert "too late to cancel" in window.text("#refusal:not([hidden])")
    assert window.run("return document.body.dataset.offered") == "false"
    window.click("#refusal a")
    assert window.text(".verdict h1") == "10 of 10 rows correct"


def test_another_threshold_joins_the_ranking_and_leaves_the_pick(window, service):
    holdout = table(200, range(10), start=next(STARTS))
    file = "gradient_boosting_" * 5 + "final.onnx"
    service.evaluation(model=(file, sign_of(0)), holdout=holdout, name="small")
    service.evaluation(model=("large.onnx", padded_sign(0, 5)), holdout=holdout)
    tried = service.evaluation(model=(file, sign_of(0)), holdout=holdout, name="small", threshold=10**6)
    window.open(f"/holdouts/{digest_of(holdout)}/ranking?evaluation={tried['id']}")
    assert window.text("h1") == "Occam's choice: small"
    assert window.texts(".models td > a") == ["small", "small at the threshold 1,000,000", "large.onnx"]
    assert [row["Error"] for row in window.table(".models")] == ["5%", "50%", "5%"]
    assert file in window.text(".models td")
    assert file in window.text(".summary")


def test_a_mistake_has_the_score_and_the_line_of_the_download(window, service):
    evaluation = service.evaluation(model=logistic(0), holdout=fraud(0, 1))
    open_report(window, evaluation)
    download = service.http.get(f"/v1/evaluations/{evaluation['id']}/predictions.csv?full=true").text
    stored = next(csv.DictReader(download.splitlines()))
    shown = window.table(window.section("Most confident mistakes"))[0]
    assert (shown["Row"], shown["Line"], shown["Score of prediction"]) == ("1", stored["source"], "0.9985")
    assert float(shown["Score of '1'"]) == pytest.approx(float(stored["score"]), rel=1e-3)


def test_a_nan_is_the_worst_slice_and_miss_and_a_tiny_slice_the_least_certain(window, service):
    sites = ["tiny", *["north", "south"] * 150]
    rows = [(-1 if row == 7 else row**2, 0, row + row % 5, site) for row, site in enumerate(sites)]
    holdout = lines("a,b,label,site", rows)
    open_report(window, service.evaluation(model=SQUARE_ROOT, holdout=holdout, task="regression", slice_by="site"))
    slices = window.section("Slices")
    north, south, tiny = window.texts(f"{slices} .label")
    assert north == "site = north 150 rows; the model gives NaN or infinity here"
    assert (south.startswith("site = south"), tiny) == (True, "site = tiny 1 row; too few for a bound")
    of_south, of_tiny = window.boxes(f"{slices} .interval")
    assert of_tiny["left"] < of_south["left"] < of_south["right"] < of_tiny["right"]
    assert len(window.boxes(f"{slices} .endless")) == 1
    assert window.table(window.section("Largest misses"))[0] == {
        "Row": "8",
        "Line": "9",
        "Label": "9",
        "Prediction": "NaN",
    }


def test_a_history_is_one_despite_spaces_and_tells_its_versions_apart(window, service):
    name, holdout = f"churn {uuid.uuid4().hex}", table(1000, range(0, 1000, 101), range(0, 1000, 3))
    gate = {"holdout": holdout, "max_error": 0.1, "require": "precision>=0.5"}
    service.evaluation(model=("model.onnx", sign_of(1)), name=name, **gate)
    service.evaluation(model=("model.onnx", sign_of(0)), name=f"{name} ", **gate)
    last = service.evaluation(model=("model.onnx", sign_of(0)), name=name.replace(" ", "  "), threshold=0.25, **gate)
    open_report(window, last)
    window.click("a[href^='/history']")
    window.wait_for(".history")
    good, bad = (f"model {digest_of(sign_of(column))[7:15]}, 3 bits" for column in (0, 1))
    assert window.texts(".version") == [f"{good} · threshold=0.25", good, bad]
    assert window.texts(".checks") == window.texts("li:last-child .checks") == ["Failed: max_error"]


@pytest.mark.parametrize("classes", [["ok", "fraud"], ["fraud", "ok"]], ids=["second", "first"])
def test_a_rare_class_with_a_name_gets_its_curves_and_a_hint(window, service, classes):
    weights = np.float32([[1 if classes[1] == "fraud" else -1], [0]])
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Sigmoid", ["z"], ["y"])]
    fields = {"model": model(nodes, 2, {"w": weights}), "holdout": fraud("ok", "fraud"), "classes": classes}
    evaluation, asked = service.evaluation(**fields), service.report(**fields, positive_class="fraud")
    assert evaluation["report"]["classification"]["curves"] == asked["classification"]["curves"]
    assert "recall" not in evaluation["report"]["metrics"]
    open_report(window, evaluation)
    scores = window.section("Scores")
    assert window.texts(f"{scores} h3") == ["ROC", "Precision-recall", "Calibration", "Thresholds"]
    assert "Name 'fraud' in positive_class" in window.text(f"{scores} .lead")


def test_deleting_says_what_stays_and_leads_back_to_the_search(window, service):
    word, holdout = uuid.uuid4().hex, table(10, start=next(STARTS))
    for file in ("kept.onnx", "gone.onnx"):
        service.evaluation(model=(file, sign_of(0)), holdout=("may.csv", holdout), tags=f"Run-{word}")
    window.open("/evaluations")
    window.type("[name=q]", f"may.csv run-{word}")
    window.click(".search button")
    window.wait_for("#count a")
    window.click(".evaluations a[href*='/delete']")
    assert f"may.csv {digest_of(holdout)}" in window.text(".kept")
    window.click(".danger")
    window.wait_for("#count")
    assert window.texts("a.open") == ["kept.onnx on may.csv"]
    assert window.each("[name=q]", "each.value") == [f"may.csv run-{word}"]


def test_a_table_says_that_it_scrolls_only_where_it_does(window, many_classes):
    open_report(window, many_classes, width=360)
    scrolls = window.each(".scrolls", "each.scrollWidth > each.clientWidth + 1")
    assert set(scrolls) == {True, False}
    assert [box["height"] > 10 for box in window.boxes(".sideways")] == scrolls
    assert window.texts(".scroll-hint:not(.sideways)") == ["Scroll within the table for all 30 rows ↓"]
    assert window.run("return document.documentElement.scrollWidth <= innerWidth")


def test_a_large_confusion_matrix_has_its_counts_and_keeps_its_labels_in_sight(window, many_classes):
    open_report(window, many_classes, width=360)
    last = window.table(".matrix")[-1]
    assert (last["the category 29"], last["the category 0"], last["the category 1"]) == ("7", "3", "")
    assert min(window.each(".matrix td", "parseFloat(getComputedStyle(each).fontSize)")) >= 12
    window.run("document.querySelector('.scrolls:has(.matrix)').scrollTo(9999, 9999)")
    (frame,) = window.boxes(".scrolls:has(.matrix)")
    assert window.boxes(".matrix th[scope=row]")[-1]["left"] == pytest.approx(frame["left"], abs=1)
    assert window.boxes(".matrix th[scope=col]")[-1]["top"] == pytest.approx(frame["top"], abs=1)


def test_a_printed_report_fills_its_pages(window, many_classes):
    open_report(window, many_classes)
    command = [program("pdftotext"), "-tsv", "-", "-"]
    found = subprocess.run(command, input=window.printed(), capture_output=True, check=True).stdout.decode()
    words = list(csv.DictReader(found.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))
    lowest = {}
    for word in (each for each in words if each["level"] == "5"):
        lowest[word["page_num"]] = max(float(word["top"]), lowest.get(word["page_num"], 0))
    *filled, _ = lowest.values()
    assert len(filled) >= 2
    assert min(filled) > 0.75 * 842  # the height of A4 in points
    assert sum(word["text"] == "7" for word in words) >= CLASSES
