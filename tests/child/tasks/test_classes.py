import pytest

from tests.support.corpus import case
from tests.support.scoring import codes, csv, graph, node, passing_on, refused, score


def labelled(*labels):
    """`passing_on(2)` predicts its first class for the first row, its second for the next, and so on."""
    rows = range(len(labels))
    return csv(a=[(row + 1) * (1 - row % 2) for row in rows], b=[0.5] * len(labels), label=labels)


def listing(**classes):
    """Predicts as `passing_on(2)` does, and lists its classes itself."""
    linear = node(
        "LinearClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml",
        coefficients=[1.0, 0.0, 0.0, 1.0], intercepts=[0.0, 0.0], **classes,
    )  # fmt: skip
    label = "O" if "classlabels_strings" in classes else "i8"
    return graph([linear], {"x": ("f4", ["N", 2])}, {"label": (label, ["N"]), "p": ("f4", ["N", 2])})


NAMED, NUMBERED = listing(classlabels_strings=["setosa", "virginica"]), listing(classlabels_ints=[0, 1])


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        (passing_on(2), ["0.0", "TRUE", "false", "1e0"]),
        (NAMED, ["Setosa ", "VIRGINICA"]),
        (listing(classlabels_strings=["caf\u00e9", "2"]), ["cafe\u0301", "2.0"]),
    ],
)
def test_other_spellings_of_a_class_match_and_are_reported(model, labels):
    report = score(model, labelled(*labels))
    assert report.holdout.correct == len(labels)
    assert any("loosely" in note for note in report.interpretation.notes)


def test_classes_that_the_model_tells_apart_stay_apart():
    model = listing(classlabels_strings=["ab", "AB"])
    assert score(model, labelled("ab", "AB", "AB")).holdout.correct == 2
    assert "line 3" in refused("class_mismatch", model, labelled("ab", "Ab"))


def test_class_order_never_comes_from_the_labels():
    assert "classes" in refused("class_mismatch", passing_on(2), labelled("bad", "good"))
    orders = (["bad", "good"], ["good", "bad"])
    assert [score(passing_on(2), labelled("bad", "good"), classes=c).holdout.correct for c in orders] == [2, 0]


@pytest.mark.parametrize("model", [passing_on(2), NUMBERED], ids=["scores", "label"])
@pytest.mark.parametrize("labels", [(1, 2), (-1, 1)])
def test_shifted_numbers_are_refused(model, labels):
    assert "classes" in refused("class_mismatch", model, labelled(*labels))
    assert score(model, labelled(*labels), classes=list(labels)).holdout.correct == 2


@pytest.mark.parametrize(("model", "labels"), [(NAMED, ["setosa", "virginica", "rose"]), (NUMBERED, [0, 1, 7])])
def test_an_unknown_label_is_a_wrong_row(model, labels):
    report = score(model, labelled(*labels))
    assert (report.holdout.rows, report.holdout.correct, "unknown_labels" in codes(report)) == (3, 2, True)


def test_no_known_label_is_refused():
    assert "'setosa'" in refused("class_mismatch", NAMED, labelled(0, 1))


def test_a_missing_value_mark_is_a_missing_label_unless_it_is_a_class():
    assert "line 3" in refused("label_missing", NAMED, labelled("setosa", "NA"))
    assert score(passing_on(2), labelled("EU", "NA"), classes=["EU", "NA"]).holdout.correct == 2


@pytest.mark.parametrize(
    ("classes", "code"),
    [(["a", "b", "c"], "class_mismatch"), (["a", "a"], "invalid_request"), (["virginica", "setosa"], "class_mismatch")],
)
def test_classes_that_contradict_the_model(classes, code):
    assert "classes" in refused(code, NAMED, labelled(*classes[:2]), classes=classes)


def test_an_id_column_taken_for_the_label_is_refused():
    assert "label" in refused(
        "class_mismatch",
        case("sk_logreg_zipmap").model,
        case("sk_logreg_id_column").holdout,
        label="id",
        ignore="target",
        classes=["a", "b"],
    )
