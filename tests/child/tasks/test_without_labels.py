"""A model held to its baseline's answers, and the metrics that compare two models with or without labels."""

import io
import json
import re
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit, softmax

from genscore import render
from genscore.child.scored_rows import ScoredRows
from genscore.child.tasks.answer_runs import UNSCORED, answer_runs, read_answers
from tests.support.cases import CASES, case
from tests.support.scoring import codes, csv, graph, node, npz, refused, score

RANDOM = np.random.default_rng(0)
COPY = {"labels_from": "baseline"}


def half(which, shape, ending="Identity", **attributes):
    """Its input holds two models' outputs along its first axis, of which it gives one."""
    nodes = [node("Gather", ["x", "which"], ["z"], axis=1), node(ending, ["z"], ["y"], **attributes)]
    return graph(nodes, {"x": ("f4", ["N", 2, *shape])}, {"y": ("f4", ["N", *shape])}, {"which": which})


def pair(new, old, ending="Identity", labels=None, **attributes):
    arrays = {"x": np.stack([new, old], axis=1).astype("f4")} | ({} if labels is None else {"y": labels})
    model, baseline = (half(which, new.shape[1:], ending, **attributes) for which in (0, 1))
    return {"model": model, "baseline": baseline, "holdout": npz(**arrays)} | (COPY if labels is None else {})


def drawn(*shape, noise=0.3):
    old = 2 * RANDOM.normal(size=shape).astype("f4")
    return (old + noise * RANDOM.normal(size=shape)).astype("f4"), old


# Both say "no" on all but 20 rows, and order the others independently.
NEW, OLD = (np.where(np.arange(2000) < 20, 1, -1)[:, None] * RANDOM.uniform(0.1, 5, (2000, 1)) for _ in range(2))
RARE = pair(NEW, OLD, "Sigmoid")


@pytest.mark.parametrize("classes", [2, 5, 150])
@pytest.mark.parametrize("has_labels", [False, True])
def test_disagreement_and_score_change(classes, has_labels):
    new, old = drawn(300, classes)
    labels = old.argmax(axis=1) if has_labels else None
    found = score(**pair(new, old, labels=labels), require="score_change<=0.5").metrics
    change = abs(softmax(new, axis=1) - softmax(old, axis=1)).sum(axis=1).mean() / 2
    assert found["score_change"].value == pytest.approx(change, rel=1e-5)
    assert found["disagreement"].value == (new.argmax(axis=1) != old.argmax(axis=1)).mean()
    assert (found["accuracy"].baseline is not None) == has_labels


def test_classes_are_matched_by_name_and_top_k_seeks_the_baselines_answer():
    new, old = drawn(300, 3, noise=2)
    named = {"classes": list("abc"), "baseline_options": {"classes": list("cab")}}
    report = score(**pair(new, old[:, [2, 0, 1]]), **named, top_k=2)
    assert report.holdout.correct == (new.argmax(axis=1) == old.argmax(axis=1)).sum()
    assert report.classification.top_k.correct == (new.argmin(axis=1) != old.argmax(axis=1)).sum()
    assert report.metrics["score_change"].value == pytest.approx(abs(softmax(new, 1) - softmax(old, 1)).sum() / 600)
    nameless = score(**pair(new, old), baseline_options={"classes": list("abc")})
    assert nameless.holdout.correct == report.holdout.correct


def test_tags_are_compared_only_under_the_same_names_or_none():
    tagged = pair(*drawn(300, 3, noise=0)) | {"task": "multilabel", "baseline_options": {"classes": list("abc")}}
    assert score(**tagged).holdout.correct == score(**tagged, classes=list("ABC")).holdout.correct == 300
    for others in ("cab", "xyz"):
        assert "but the baseline 'a', 'b', 'c'" in refused("input_mismatch", **tagged, classes=list(others))


def test_each_model_keeps_its_own_threshold():
    new, old = drawn(300, 1)
    report = score(**pair(new, old, "Sigmoid"), threshold=0.3, baseline_options={"threshold": 0.6})
    assert report.holdout.correct == ((expit(new) > 0.3) == (expit(old) > 0.6)).sum()


def test_a_column_of_logged_answers_serves_as_the_baseline():
    holdout = csv(x=NEW[:, 0], said=(OLD[:, 0] > 0) * 1, chance=expit(OLD[:, 0]))
    model = graph([node("Sigmoid", ["x"], ["y"])], {"x": ("f4", ["N", 1])}, {"y": ("f4", ["N", 1])})
    report = score(model, holdout, **COPY, baseline_column="said", baseline_score_column="chance")
    assert (report.holdout.correct, report.labels_from) == (2000, "baseline")
    assert report.metrics["score_change"].value == pytest.approx(abs(expit(NEW) - expit(OLD)).mean())


@pytest.mark.parametrize("has_labels", [False, True])
@pytest.mark.parametrize(
    ("task", "shape", "decide"),
    [
        ("multilabel", (7,), lambda scores: (scores > 0) * 1),
        ("per_position", (3, 20, 20), lambda scores: scores.argmax(1)),
    ],
)
def test_answer_disagreement_counts_only_scored_answers(task, shape, decide, has_labels):
    new, old = drawn(40, *shape)
    differs, is_scored = decide(new) != decide(old), RANDOM.random(decide(new).shape) < (0.8 if has_labels else 1)
    labels = np.where(is_scored, decide(old), -100) if has_labels else None
    found = score(**pair(new, old, labels=labels), task=task, classes=list(map(str, range(shape[0])))).metrics
    shares = [each[kept].mean() for each, kept in zip(differs, is_scored, strict=True)]
    assert (found["answer_disagreement"].value, found["answer_disagreement"].guarantee) == (
        pytest.approx(np.mean(shares)),
        "strict",
    )


def test_runs_of_any_length_come_back_whole():
    answers = np.repeat(RANDOM.integers(UNSCORED, 300, (5, 8)), [1, 254, 255, 256, 600, 1, 1, 2], axis=1)
    assert np.array_equal(read_answers(ScoredRows.in_memory(answer_runs(answers, 300)), slice(1, 4)), answers[1:4])


def test_a_sentence_has_an_answer_for_each_word_and_none_for_padding():
    fields, expected = case(CASES / "fidelity" / "tagger")
    words = [json.loads(line)["tokens"] for line in fields["holdout"].read_text().splitlines()]
    holdout = "".join(json.dumps({"text": " ".join(each)}) + "\n" for each in words).encode()
    found = score(**fields | {"holdout": holdout}).metrics
    assert {name: found[name].value for name in expected["metrics"]} == pytest.approx(expected["metrics"])

    ids = RANDOM.integers(6, 30, (50, 5))
    padded = np.pad(ids, [(0, 0), (0, 20)])
    short, long = (
        score(**fields | {"holdout": npz(input_ids=each, attention_mask=(each > 0) * 1)}, task="per_position")
        for each in (ids, padded)
    )
    assert long.metrics["answer_disagreement"] == short.metrics["answer_disagreement"]
    assert short.metrics["answer_disagreement"].value > 0


def test_a_column_that_would_be_the_label_is_not_fed_and_pictures_need_no_classes():
    model = graph([node("Identity", ["x"], ["y"])], {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])})
    report = score(model, csv(a=[0, 1], label=["", "cat"], b=[1, 0]), baseline=model, **COPY)
    assert (report.interpretation.unused_columns, report.holdout.correct) == (["label"], 2)

    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, colour in {"1.png": "red", "day 2/1.png": "blue", "day 2/2.png": "lime"}.items():
            with archive.open(name, "w") as file:
                Image.new("RGB", (4, 4), colour).save(file, "PNG")
    pooled, lowest = (
        graph(
            [node(name, ["x"], ["y"], axes=[2, 3], keepdims=0)], {"x": ("f4", ["N", 3, 4, 4])}, {"y": ("f4", ["N", 3])}
        )
        for name in ("ReduceMean", "ReduceMin")
    )
    assert score(pooled, content.getvalue(), baseline=lowest, divide_by=255, **COPY).holdout.correct == 3


def test_no_view_calls_agreement_accuracy():
    new, old = drawn(300, 3)
    for report in (score(**pair(new, old)), score(**pair(new, old), max_error=0.3, require="balanced_accuracy>=0.5")):
        assert (report.generalization.g, report.holdout.uses) == (None, 0)
        text = re.sub(r"<(style|script).*?</\1>|<[^>]*>", " ", render.html(report), flags=re.DOTALL)
        assert (
            re.findall(r"(?i)\baccura|\berror\b|is right on|generaliz|rows right", text + render.markdown(report)) == []
        )


@pytest.mark.parametrize("check", [{"require": "disagreement<=0.05"}, {"max_error": 0.05}, {"min_accuracy": 0.95}])
def test_labels_can_agree_while_scores_do_not(check):
    assert score(**RARE, **check).gate.checks[0].stopped_by == ["scores_differ"]


def test_a_limit_on_the_scores_takes_the_place_of_that_warning():
    report = score(**RARE, require=["disagreement<=0.05", "score_change<=0.01"])
    assert ([each.verdict for each in report.gate.checks], "scores_differ" in codes(report)) == (
        ["pass", "fail"],
        False,
    )


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        (pair(-abs(OLD), -abs(OLD), "Sigmoid"), "single_class"),
        (pair(OLD - 5, OLD, "Sigmoid"), "class_never_predicted"),
        (RARE | {"baseline": RARE["model"]}, "baseline_is_model"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_agreement_that_proves_nothing_does_not_pass(fields, warning):
    assert score(**fields, require="disagreement<=0.05").gate.checks[0].stopped_by == [warning]


def test_a_faithful_copy_that_shares_its_options_has_no_warning():
    report = score(**pair(*drawn(2000, 3, noise=0.001)), classes=list("abc"), require="disagreement<=0.01", strict=True)
    assert report.gate.verdict == "pass"


@pytest.mark.parametrize(
    "options",
    [{"min_g": 1}, {"max_error_increase": 0.1}, {"require": "f1>=baseline-0.5"}, {"train": b"x"}, {"validation": b"x"}],
    ids=lambda options: next(iter(options)),
)
def test_what_needs_true_labels_is_refused(options):
    assert "needs true labels" in refused("invalid_request", **RARE, **options)


@pytest.mark.parametrize(
    ("shape", "ending", "named"),
    [((1,), "Identity", "regression"), ((4,), "Sigmoid", "multilabel"), ((7, 30), "Identity", "detection")],
)
def test_a_task_that_only_labels_would_show_is_asked_for(shape, ending, named):
    assert re.search(f"Set task to .*{named}", refused("invalid_request", **pair(*drawn(20, *shape), ending)))


@pytest.mark.parametrize("task", ["classification", "regression", "multilabel", "per_position"])
def test_a_nan_is_a_difference_in_the_model_and_is_refused_in_the_baseline(task):
    _, old = drawn(20, 3, 5) if task == "per_position" else drawn(20, 3)
    new = old.copy()
    new[4] = np.nan
    options = {"task": task} | ({"classes": list("abc")} if task == "per_position" else {})
    assert score(**pair(new, old), **options).holdout.correct == 19
    assert "row 5 of 20" in refused("label_missing", **pair(old, new), **options)


@pytest.mark.parametrize("task", ["regression", "multilabel"])
def test_a_baseline_with_other_outputs_is_refused(task):
    described = {"x": ("f4", ["N", 2, 3])}, {"y": ("f4", ["N", 6])}
    fields = pair(*drawn(20, 3)) | {"baseline": graph([node("Flatten", ["x"], ["y"])], *described)}
    assert "but the baseline 6" in refused("input_mismatch", **fields, task=task)


@pytest.mark.parametrize("outputs", [2, 7])
def test_a_shift_that_a_softmax_would_hide_needs_the_task(outputs):
    new, old = drawn(300, outputs, noise=0.01)
    assert "Set task" in refused("invalid_request", **pair(new - 0.5, old))
    assert score(**pair(new - 0.5, old), task="classification").metrics["score_change"].value < 0.01


def test_an_original_that_is_cut_as_short_as_its_copy_proves_nothing():
    fields, _ = case(CASES / "fidelity" / "tagger")
    asked = fields | {"max_length": 6, "require": "answer_disagreement<=0.9"}
    assert "baseline_shares_options" in score(**asked).gate.checks[0].stopped_by
    assert "baseline_shares_options" not in codes(score(**asked, baseline_options={"max_length": 6}))


def test_a_copy_is_scaled_and_cut_like_its_original_without_a_warning():
    assert "baseline_shares_options" not in codes(score(**RARE, divide_by=2, threshold=0.4))
