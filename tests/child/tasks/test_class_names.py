"""Which label each class stands for: look-alike names, renamed numbers, the model's metadata, and relabellings."""

import io
import json

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from onnx import helper

from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

ML = {"domain": "ai.onnx.ml"}
HIGHEST = node("ArgMax", ["x"], ["index"], axis=1, keepdims=0)


def one_hot(classes, width):
    noise = np.random.default_rng(0).random((len(classes), width), "f") / 10
    return np.eye(width, dtype="f")[classes] + noise


def message(report, code):
    (found,) = [finding.message for finding in report.findings if finding.code == code]
    return found


def with_names(model, names):
    proto = onnx.load_from_string(model)
    helper.set_model_props(proto, {"names": str(dict(enumerate(names)))})
    return proto.SerializeToString()


def class_labels(names, label=(1, 1, 0)):
    """As `datasets` saves positions in `names`. `passing_on` predicts the positions 0, 0 and 1."""
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table({"a": [1, 1, 0], "b": [0, 0, 1], "label": label}, metadata=metadata), file := io.BytesIO())
    return file.getvalue()


def spelling(names, operator):
    """Puts out the name of its highest feature."""
    numbers = list(range(len(names)))
    lookup = {
        "LabelEncoder": {"keys_int64s": numbers, "values_strings": names},
        "CategoryMapper": {"cats_int64s": numbers, "cats_strings": names},
    }[operator]
    nodes = [HIGHEST, node(operator, ["index"], ["y"], **ML, **lookup)]
    return graph(nodes, {"x": ("f4", ["N", len(names)])}, {"y": ("O", ["N"])})


@pytest.mark.parametrize("operator", ["LabelEncoder", "CategoryMapper"])
@pytest.mark.parametrize("names", [["a", "A"], ["250.1", "250.10"]], ids=str)
def test_look_alike_classes_stay_apart_even_if_one_is_never_predicted(names, operator):
    holdout = npz(x=one_hot([1] * 10, 2), y=np.array(names)[[0] * 7 + [1] * 3])
    assert score(spelling(names, operator), holdout).holdout.correct == 3


def test_look_alike_predictions_stay_apart_though_the_graph_does_not_hold_them():
    echo = graph([node("Identity", ["x"], ["y"])], {"x": ("O", ["N", 1])}, {"y": ("O", ["N", 1])})
    assert score(echo, csv(x=["a", "A", "a", "b"], label=["A", "a", "a", "B"])).holdout.correct == 2


@pytest.mark.parametrize(("own", "classes"), [([-1, 1], [1, 0]), ([1, 2, 3], [2, 3, 1]), ([10, 20], ["low", "high"])])
def test_classes_renames_any_whole_numbers(own, classes):
    passing = graph([node("Identity", ["x"], ["y"])], {"x": ("i8", ["N", 1])}, {"y": ("i8", ["N", 1])})
    assert score(passing, csv(x=own * 2, label=classes * 2), classes=classes).holdout.correct == 2 * len(own)


def test_a_repeated_class_is_named():
    classes = [*map(str, range(30)), "17"]
    assert "twice: '17'." in refused("invalid_request", passing_on(31), npz(x=np.eye(31), y=range(31)), classes=classes)


def test_too_many_unlisted_classes_are_named_and_can_be_listed():
    echo = graph([node("Identity", ["x"], ["y"])], {"x": ("O", ["N", 1])}, {"y": ("O", ["N", 1])})
    names = [f"part{number}" for number in range(1001)]
    words = refused("class_mismatch", echo, csv(x=names, label=names))
    assert all(word in words for word in ("1,000", "'part0'", "classes"))
    assert score(echo, csv(x=names, label=names), classes=names).holdout.correct == 1001


@pytest.mark.parametrize("labels", [["owl", "ant", "bee"], [0, 1, 2]], ids=["names", "positions"])
def test_the_metadatas_names_or_their_positions(labels):
    report = score(with_names(passing_on(3), ["owl", "ant", "bee"]), npz(x=one_hot([0, 1, 1], 3), y=labels))
    assert [(each.label, each.correct) for each in report.classification.classes] == [
        ("owl", 1),
        ("ant", 1),
        ("bee", 0),
    ]


def test_positions_that_count_from_one_are_refused():
    refused("class_mismatch", with_names(passing_on(2), ["owl", "ant"]), npz(x=one_hot([0, 1], 2), y=[1, 2]))


@pytest.mark.parametrize(("labels", "correct"), [(["crane", "crane", "crane"], 2), ([0, 0, 1], 2), ([2, 0, 2], 0)])
def test_a_name_that_two_classes_share(labels, correct):
    model = with_names(passing_on(3), ["crane", "tench", "crane"])
    assert score(model, npz(x=one_hot([0, 2, 1], 3), y=labels)).holdout.correct == correct


def test_two_swapped_classes_of_many_are_noticed():
    predicted = np.arange(4000) % 40
    order = np.arange(40)
    order[[3, 7]] = 7, 3
    holdout = npz(x=one_hot(predicted, 40), y=order[predicted])
    assert "4,000" in message(score(passing_on(40), holdout), "classes_look_permuted")
    mended = score(passing_on(40), holdout, classes=order.tolist())
    assert (mended.holdout.correct, "classes_look_permuted" in codes(mended)) == (4000, False)


def test_a_guess_among_many_classes_is_no_relabelling():
    predicted, labels = np.random.default_rng(0).integers(300, size=(2, 600))
    assert "classes_look_permuted" not in codes(score(passing_on(300), npz(x=one_hot(predicted, 300), y=labels)))


def test_a_low_threshold_for_a_rare_class_is_no_relabelling():
    random = np.random.default_rng(0)
    labels = random.random(5000) < 0.02
    report = score(passing_on(1), npz(x=random.normal(size=5000) + 2 * labels, y=labels * 1), threshold=-1)
    assert report.holdout.error > 0.8
    assert "classes_look_permuted" not in codes(report)


@pytest.mark.parametrize(
    ("names", "correct"), [(["ant", "owl"], 3), (["neg", "pos"], 0)], ids=["its classes", "others"]
)
def test_positions_in_a_datasets_own_list_of_names(names, correct):
    assert score(with_names(passing_on(2), ["OWL", "ANT"]), class_labels(names)).holdout.correct == correct


@pytest.mark.parametrize(
    ("own", "stored"),
    [
        (["non_entailment", "Entailment"], ["entailment", "not_entailment"]),
        (["very good", "very bad"], ["very_bad", "very_good"]),
        (["false", "maybe"], ["unsure", "False"]),
        (["owl", "ant"], ["bee", "cow", "owl"]),
    ],
    ids=str,
)
def test_a_shared_name_in_another_place_is_refused_until_classes_settles_it(own, stored):
    model = with_names(passing_on(2), own)
    assert "neither by name nor by position" in refused("class_mismatch", model, class_labels(stored))
    assert score(model, class_labels(stored), classes=stored[1::-1]).holdout.correct == 3


def test_a_shared_name_in_the_same_place_is_no_conflict():
    model = with_names(passing_on(2), ["non_entailment", "entailment"])
    assert score(model, class_labels(["not_entailment", "entailment"], [0, 0, 1])).holdout.correct == 3


def test_a_model_that_lists_positions_takes_those_of_numbered_names():
    linear = node("LinearClassifier", ["x"], ["y", "z"], coefficients=[1.0, 0, 0, 1], intercepts=[0.0, 0], **ML)
    linear.attribute.append(helper.make_attribute("classlabels_ints", [0, 1]))
    model = graph([linear], {"x": ("f4", ["N", 2])}, {"y": ("i8", ["N"]), "z": ("f4", ["N", 2])})
    assert score(model, class_labels(["1", "2"], [0, 0, 1])).holdout.correct == 3


def with_id2label(folder, values):
    (folder / "model.onnx").write_bytes(passing_on(len(values)))
    (folder / "config.json").write_text(json.dumps({"id2label": dict(enumerate(values))}))
    return [folder / "model.onnx", folder / "config.json"]


@pytest.mark.parametrize("values", [[0, 1], [1, 0], [1, 2], [-1, 1], [1.0, 2.0], [False, True], [7, "other"]], ids=str)
def test_id2label_may_hold_numbers(tmp_path, values):
    assert score(with_id2label(tmp_path, values), csv(a=[1, 0], b=[0, 1], label=values)).holdout.correct == 2


@pytest.mark.parametrize("values", [[1, 2, 3], ["1", "2", "3"]], ids=str)
def test_positions_are_not_taken_for_id2labels_numbers(tmp_path, values):
    refused("class_mismatch", with_id2label(tmp_path, values), npz(x=one_hot([0, 1, 2], 3), y=[0, 1, 2]))


def test_the_relabelling_is_spelled_like_the_labels():
    model, predicted = with_names(passing_on(2), ["neg", "pos"]), np.arange(200) % 2
    holdout = npz(x=one_hot(predicted, 2), y=1 - predicted)
    assert '["1","0"]' in message(score(model, holdout), "classes_look_permuted")


def test_positions_cannot_fit_two_models_that_order_their_classes_differently():
    model, baseline = (with_names(passing_on(3), names) for names in (["cat", "fox", "owl"], ["cat", "owl", "fox"]))
    holdout = npz(x=one_hot([0, 1, 2], 3), y=[0, 1, 2])
    assert '"classes": [0, 2, 1]' in refused("class_mismatch", model, holdout, baseline=baseline)
    assert score(model, holdout, baseline=baseline, baseline_options={"classes": [0, 2, 1]}).baseline.correct == 1
