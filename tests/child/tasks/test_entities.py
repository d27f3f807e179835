"""A tagger's entities and a segmenter's classes, from the files to the gate."""

import json

import numpy as np
import pytest
from seqeval.metrics import f1_score
from sklearn import metrics as sk

from tests.support.cases import CASES, case
from tests.support.scoring import graph, node, npz, refused, score

FIELDS, EXPECTED = case(CASES / "entities" / "word_lists")
TAGS = ["O", "B-PER", "I-PER", "B-LOC"]
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.choice(4, (200, 6), p=[0.6, 0.2, 0.19, 0.01])
SAID = np.where(RANDOM.random(LABELS.shape) < 0.9, LABELS, 0)
HOLDOUT = npz(x=(np.eye(4)[SAID] + RANDOM.random((200, 6, 4)) / 9).astype("f4"), y=LABELS)


def taking(order):
    """Its class at each place is that of the input's scores."""
    described = ("f4", ["N", 6, 4])
    return graph([node("Gather", ["x", "order"], ["y"], axis=2)], {"x": described}, {"y": described}, {"order": order})


def test_entities_lead_the_summary():
    assert score(**FIELDS).summary.startswith("The model has entity F1 0.7377, entity precision 66% and")


def test_a_word_that_was_cut_off_is_outside():
    sentences = [
        (["aan", "aan", "aan", "aan"], ["O"] * 4),
        (["ban", "aan", "aan", "ban"], ["B-PER", "O", "O", "B-PER"]),
    ]
    holdout = "".join(json.dumps({"tokens": words, "label": tags}) + "\n" for words, tags in sentences).encode()
    report = score(FIELDS["model"], holdout, max_length=4)
    assert (report.holdout.correct, report.metrics["entity_recall"].value) == (1, 0.5)


def test_a_type_is_compared_with_a_baseline_that_orders_its_classes_otherwise():
    labels = np.array(TAGS)[LABELS]
    holdout = npz(x=np.eye(4, dtype="f4")[SAID], y=labels)
    others = {"baseline": taking([3, 0, 2, 1]), "baseline_options": {"classes": [TAGS[at] for at in (3, 0, 2, 1)]}}
    found = score(taking([0, 1, 2, 3]), holdout, classes=TAGS, require="entity_f1[per]>=baseline-0.1", **others).metrics
    expected = f1_score(labels.tolist(), np.array(TAGS)[SAID].tolist(), average=None)[1]
    assert (found["entity_f1[per]"].value, found["entity_f1[per]"].baseline.value) == pytest.approx(
        (expected, expected)
    )
    assert found["answer_disagreement"].value == 0


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"require": "entity_f1[DATE]>=0.5"}, "'LOC', 'ORG', 'PER'"),
        ({"require": "recall[PER]>=0.5"}, "'B-PER'"),
        ({"mean_over": ["PER"]}, "mean_over names 'PER', which is no class"),
    ],
)
def test_types_and_classes_are_not_mixed_up(options, named):
    assert named in refused("invalid_request", **FIELDS, **options)


def test_other_classes_have_no_entities():
    assert "B-PER and I-PER" in refused("invalid_request", taking([0, 1, 2, 3]), HOLDOUT, require="entity_f1[PER]>=0.5")


def test_a_rare_class_is_named_and_mean_over_leaves_it_out():
    (check,) = score(taking([0, 1, 2, 3]), HOLDOUT, require="mean_iou>=0.7").gate.checks
    assert (check.verdict, "mean_over can leave '3' out" in check.message) == ("inconclusive", True)
    report = score(taking([0, 1, 2, 3]), HOLDOUT, require=["mean_iou>=0.7", "iou[1]>=0.7"], mean_over=[0, 1, 2])
    by_class = sk.jaccard_score(LABELS.ravel(), SAID.ravel(), average=None)
    assert [each.value for each in report.gate.checks] == pytest.approx([by_class[:3].mean(), by_class[1]])
    assert report.gate.verdict == "pass"


def test_mean_over_with_one_class_for_each_row():
    labels, said, described = LABELS[:, 0], SAID[:, 0], ("f4", ["N", 4])
    model = graph([node("Identity", ["x"], ["y"])], {"x": described}, {"y": described})
    found = score(model, npz(x=np.eye(4, dtype="f4")[said], y=labels), mean_over=[0, 2]).metrics
    expected = [each(labels, said, labels=[0, 2], average="macro") for each in (sk.f1_score, sk.recall_score)]
    assert [found["macro_f1"].value, found["balanced_accuracy"].value] == pytest.approx(expected)
