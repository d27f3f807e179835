"""The habits of single exporters, and what a model says about itself."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from sklearn.feature_extraction import DictVectorizer

from genscore.child.graph import metadata
from genscore.child.graph.structure import MOST_NODES
from genscore.errors import GenscoreError
from tests.support.graphs import Builder, capacity_of, load
from tests.support.scoring import codes, csv, graph, node, passing_on, refused, score

ML = {"domain": "ai.onnx.ml"}


@pytest.mark.parametrize("classes", [[-1, 1], [1, 2], [1, 0], [5, 9]], ids=str)
def test_binary_trees_give_the_classes_that_they_list(classes):
    """As CatBoost writes them: each leaf votes against one class as much as for the other."""
    trees = node(
        "TreeEnsembleClassifier",
        ["x"],
        ["label", "probabilities"],
        classlabels_int64s=classes,
        post_transform="LOGISTIC",
        nodes_treeids=[0, 0, 0],
        nodes_nodeids=[0, 1, 2],
        nodes_featureids=[0, 0, 0],
        nodes_modes=["BRANCH_GT", "LEAF", "LEAF"],
        nodes_values=[0.0, 0.0, 0.0],
        nodes_truenodeids=[2, 0, 0],
        nodes_falsenodeids=[1, 0, 0],
        class_treeids=[0, 0, 0, 0],
        class_nodeids=[1, 1, 2, 2],
        class_ids=[0, 1, 0, 1],
        class_weights=[2.0, -2.0, -2.0, 2.0],
        **ML,
    )
    model = graph([trees], {"x": ("f4", ["N", 1])}, {"label": ("i8", ["N"]), "probabilities": ("f4", ["N", 2])})
    assert score(model, csv(x=[-1, 1, -2], label=[*classes, classes[0]])).holdout.correct == 3


def test_a_text_normalizer_in_a_loop_needs_no_installed_locale():
    """skl2onnx writes it so under keep_empty_string."""
    text, lowered = (helper.make_tensor_value_info(name, TensorProto.STRING, None) for name in ("text", "lowered"))
    lowering = node("StringNormalizer", ["text"], ["lowered"], case_change_action="LOWER")
    scan = node("Scan", ["x"], ["y"], body=helper.make_graph([lowering], "body", [text], [lowered]), num_scan_inputs=1)
    model = graph([scan], {"x": ("O", ["N", 1])}, {"y": ("O", ["N", 1])})
    assert score(model, csv(x=["Ñu", "OWL"], label=["ñu", "owl"])).holdout.correct == 2


HOMES = [{"age": 3.0, "city": "Oslo"}, {"city": "a=b", "rooms": 2.0}, {"age": 1.0}, {"age": 2.0, "city": "nan"}]


def vectorizing(training):
    """A model behind a DictVectorizer, and a function that labels records with scikit-learn's answers."""
    vectorizer = DictVectorizer(sparse=False).fit(training)
    weights = np.float32(10 ** np.arange(len(vectorizer.feature_names_)))[:, None]
    nodes = [
        node("DictVectorizer", ["X"], ["variable"], string_vocabulary=vectorizer.feature_names_, **ML),
        node("MatMul", ["variable", "w"], ["y"]),
    ]
    model = onnx.load_from_string(graph(nodes, {"X": ("f4", [])}, {"y": ("f4", ["N", 1])}, {"w": weights}))
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(TensorProto.STRING, values))

    def labelled(records):
        labels = (vectorizer.transform(records) @ weights).ravel()
        lines = (json.dumps({**record, "label": y}) + "\n" for record, y in zip(records, labels, strict=True))
        return "".join(lines).encode()

    return model.SerializeToString(), labelled


def test_a_dict_vectorizer_takes_numbers_texts_and_absent_keys():
    model, labelled = vectorizing(HOMES)
    report = score(model, labelled(HOMES), tolerance=0.01)
    assert (report.holdout.correct, "unknown_categories" in codes(report)) == (4, False)
    assert [note[-5:] for note in report.interpretation.notes if "Missing numbers" in note] == ["as 0."]
    without_rooms = score(model, b"age,rooms,city,label\n1,,Oslo,1\n2,,Oslo,2\n", tolerance=0.01)
    assert any("No row has a value for 'rooms'" in finding.message for finding in without_rooms.findings)


def test_keys_that_no_row_has_count_as_zero_but_only_in_that_file():
    model, labelled = vectorizing(HOMES)
    holdout = labelled([{"age": 5.0}, {"age": 6.0, "pool": 1.0}, {"age": 1.0}])
    report = score(model, holdout, train=labelled(HOMES), tolerance=0.01)
    assert (report.holdout.correct, report.train.correct, "empty_feature" in codes(report)) == (3, 4, False)
    assert any("'rooms', 'city'" in note for note in report.interpretation.notes)


def test_a_table_that_lacks_a_key_earns_a_warning():
    report = score(vectorizing(HOMES)[0], csv(Age=[5, 6], label=[5, 6]), tolerance=0.01)
    assert (report.holdout.correct, "empty_feature" in codes(report)) == (2, True)


def test_words_that_training_never_saw_are_not_taken_for_keys_like_them():
    model, labelled = vectorizing([{"The": 1, "cat": 1, "dog": 1, "!": 1}])
    records = [{word: 1, "dog": 2} for word in ["the", "cats", "?", ".", *"abcdefghijkl"]]
    assert score(model, labelled(records), tolerance=0.01).holdout.correct == 16


@pytest.mark.parametrize(
    ("records", "options", "named"),
    [
        ([{"age": 1, "chambers": 2}] * 3, {}, "chambers"),
        ([{"age": 1, "roms": 2}, {"age": 2}, {"age": 3}], {}, "roms"),
        ([{"age": 1, "city=Oslo": 1}, {"age": 2}, {"age": 3}], {}, "city=Oslo"),
        ([{"age": 1, "rooms": 2}] * 3, {"ignore": ["rooms"]}, "rooms"),
        ([{"age": 1, "rooms": 2}] * 3, {"features": ["age"]}, "rooms"),
        ([{"p": 1}, {"q": 1}, {"r": 1}], {}, "any other key"),
    ],
    ids=["renamed", "misspelled", "encoded", "ignored", "not listed", "another file"],
)
def test_a_key_that_may_be_in_the_data_is_not_fed_as_zero(records, options, named):
    model, labelled = vectorizing(HOMES)
    assert named in refused("input_mismatch", model, labelled(records), tolerance=0.01, **options)


def ml_net_classifier(slots, kind):
    """Its scores are its features. One-against-all adds 1 to the best position, and a last step may map the keys."""
    linear = {"coefficients": np.eye(3).ravel(), "intercepts": [0.0] * 3, "classlabels_ints": [1, 2, 3]}
    nodes = [node("LinearClassifier", ["Features"], ["key", "Score"], **linear, **ML)]
    if kind != "linear":
        nodes = [
            node("Identity", ["Features"], ["Score"]),
            node("ArgMax", ["Score"], ["best"], axis=1),
            node("Add", ["best", "one"], ["key"]),
        ]
    if kind == "mapped":
        values = {"keys_int64s": [1, 2, 3], "values_int64s": list(map(int, slots))}
        nodes.append(node("LabelEncoder", ["key"], ["value"], **values, **ML))
    names = {"keys_strings": slots, "values_int64s": [0, 1, 2]}
    nodes += [
        node("Cast", nodes[-1].output[:1], ["PredictedLabel.output"], to=TensorProto.UINT32),
        node("Identity", ["Score"], ["Score.output"]),
        node("LabelEncoder", ["unused"], ["mlnet.Score.unusedOutput"], **names, **ML),
    ]
    outputs = {"PredictedLabel.output": ("u4", None), "Score.output": ("f4", ["N", 3])}
    outputs["mlnet.Score.unusedOutput"] = ("i8", [1, 1])
    return graph(nodes, {"Features": ("f4", ["N", 3])}, outputs, {"one": 1, "unused": np.array([["one"]], object)})


@pytest.mark.parametrize(
    ("kind", "slots", "labels", "options"),
    [
        ("linear", "231", "231", {}),
        ("linear", "012", "012", {}),
        ("linear", "cab", "cab", {}),
        ("linear", "cab", "123", {}),
        ("linear", "cab", "xyz", {"classes": list("xyz")}),
        ("linear", "231", "231", {"output": "Score.output"}),
        ("one-against-all", "231", "231", {}),
        ("one-against-all", "cab", "cab", {}),
        ("mapped", "231", "231", {}),
        ("mapped", "231", "231", {"output": "Score.output"}),
    ],
)
def test_ml_nets_slot_names_name_its_keys(kind, slots, labels, options):
    holdout = csv(a=[1, 0, 0], b=[0, 1, 0], c=[0, 0, 1], Label=labels)
    assert score(ml_net_classifier(list(slots), kind), holdout, **options).holdout.correct == 3


def outlier_detector(kind):
    """Says -1 for a negative feature, in the ways that skl2onnx writes it."""
    nodes = [node("Sign", ["x"], ["sign"]), node("Cast", ["sign"], ["label"], to=TensorProto.INT64)]
    if kind == "IsolationForest":
        nodes = [
            node("Less", ["x", "zero"], ["is_outlier"]),
            node("Cast", ["is_outlier"], ["flag"], to=TensorProto.INT64),
            node("Mul", ["flag", "minus_two"], ["scaled"]),
            node("Add", ["scaled", "one"], ["label"]),
        ]
    constants = {"zero": np.float32(0), "minus_two": -2, "one": 1}
    return graph(nodes, {"x": ("f4", ["N", 1])}, {"label": ("i8", ["N", 1])}, constants)


@pytest.mark.parametrize("kind", ["OneClassSVM", "IsolationForest"])
@pytest.mark.parametrize(("x", "outlier", "inlier", "correct"), [([-1, 1, 2], "2", "1", 3), ([3, 1, 2], "1", "0", 2)])
def test_an_outlier_detector_needs_classes_for_other_labels_than_its_own(kind, x, outlier, inlier, correct):
    model, holdout = outlier_detector(kind), csv(x=x, label=[outlier, inlier, inlier])
    assert "-1 for an outlier" in refused("class_mismatch", model, holdout)
    assert score(model, holdout, classes=[outlier, inlier]).holdout.correct == correct
    assert score(model, csv(x=x, label=[-1, 1, 1])).holdout.correct == correct


@pytest.mark.parametrize(
    ("threshold", "options", "warns"),
    [("0.8", {}, True), ("0.5", {}, False), ("0.8", {"threshold": 0.8}, False)],
)
def test_catboosts_threshold_is_only_in_the_metadata(threshold, options, warns):
    model = onnx.load_from_string(passing_on(2))
    helper.set_model_props(model, {"binclass_probability_threshold": threshold})
    report = score(model.SerializeToString(), csv(a=[0.9, 0.3], b=[0.1, 0.7], label=[0, 1]), **options)
    assert ("export_differs" in codes(report)) == warns


@pytest.mark.parametrize("features", [{"Features": 2}, {"a": 1, "b": 1}], ids=str)
def test_ml_net_needs_no_label_and_its_echoes_are_no_predictions(features):
    inputs = {name: ("f4", ["N", width]) for name, width in {"Id": 1, **features, "Label": 1}.items()}
    nodes = [
        *(node("Identity", [name], [f"{name}.output"]) for name in inputs),
        node("Concat", list(features), ["joined"], axis=1),
        node("MatMul", ["joined", "w"], ["Score"]),
        node("Identity", ["Score"], ["Score.output"]),
        node("LabelEncoder", ["unused"], ["mlnet.Score.unusedOutput"], keys_strings=["a"], values_int64s=[0], **ML),
    ]
    outputs = {f"{name}.output": kind for name, kind in inputs.items()}
    outputs |= {"Score.output": ("f4", ["N", 1]), "mlnet.Score.unusedOutput": ("i8", [1, 1])}
    model = graph(nodes, inputs, outputs, {"w": np.float32([[1], [10]]), "unused": np.array([["one"]], object)})
    report = score(model, csv(Id=[7, 8, 9], a=[1, 2, 3], b=[1, 1, 1], Label=[11, 12, 99]), tolerance=0.1)
    assert (report.holdout.correct, report.interpretation.output) == (2, "Score.output")


@pytest.mark.parametrize(
    ("key", "value", "names"),
    [
        ("names", "{1: 'bee', 0: 'cow'}", ["cow", "bee"]),
        ("class_names", '["cow", "bee"]', ["cow", "bee"]),
        ("id2label", '{"0": "cow", "1": "bee"}', ["cow", "bee"]),
        ("names", "{0: '0', 1: '1', 2: '10', 3: '2'}", ["0", "1", "10", "2"]),
        ("names", "{0: 'class0', 1: 'class1'}", None),
        ("names", "{0: 'cow', 5: 'bee'}", None),
        ("classes", "cow, bee", ["cow", "bee"]),
        ("labels", "cow\r\nbee, wild\r\n", ["cow", "bee, wild"]),
        ("classNames", "0 cow\n1 bee", ["cow", "bee"]),
        ("categories", "1 star;2 stars", ["1 star", "2 stars"]),
        ("classes", "3,1,2", ["3", "1", "2"]),
        ("label2id", '{"bee": 1, "cow": 0}', ["cow", "bee"]),
        ("labels", '{"bee": 1, "cow": 0}', ["cow", "bee"]),
        ("class_to_idx", "{'0': 2, '1': 0, '2': 1}", ["1", "2", "0"]),
        ("idx_to_class", "{'0': 2, '1': 0, '2': 1}", ["2", "0", "1"]),
        ("label2id", '{"bee": 0, "cow": 0}', None),
        ("names", "['cow', 'bee'", None),
        ("classes", "80", None),
        ("labels", "see labels.txt", None),
    ],
)
def test_class_names_in_the_metadata(tmp_path, key, value, names):
    model = onnx.load_from_string(passing_on(2))
    model.metadata_props.add(key=key, value=value)
    onnx.save(model, tmp_path / "model.onnx")
    assert metadata.class_names(load(tmp_path / "model.onnx"))[0] == names


def test_a_graph_of_too_many_nodes_is_refused_with_the_limit(tmp_path):
    g, flowing = Builder(2), "x"
    for _ in range(MOST_NODES + 1):
        flowing = g("Relu", flowing)
    with pytest.raises(GenscoreError, match="30,001 nodes, and the limit is 30,000"):
        capacity_of(g.model(flowing), tmp_path)
