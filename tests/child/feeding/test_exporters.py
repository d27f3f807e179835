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
from tests.support.scoring import codes, csv, graph, node, passing_on, score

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


def test_a_dict_vectorizer_takes_numbers_texts_and_absent_keys():
    records = [{"age": 3.0, "city": "Oslo"}, {"city": "a=b", "rooms": 2.0}, {"age": 1.0}, {"age": 2.0, "city": "nan"}]
    vectorizer = DictVectorizer(sparse=False).fit(records)
    weights = np.float32(10 ** np.arange(len(vectorizer.feature_names_)))[:, None]
    nodes = [
        node("DictVectorizer", ["X"], ["variable"], string_vocabulary=vectorizer.feature_names_, **ML),
        node("MatMul", ["variable", "w"], ["y"]),
    ]
    model = onnx.load_from_string(graph(nodes, {"X": ("f4", [])}, {"y": ("f4", ["N", 1])}, {"w": weights}))
    values = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(TensorProto.STRING, values))
    labels = (vectorizer.transform(records) @ weights).ravel()
    holdout = "".join(json.dumps({**record, "label": y}) + "\n" for record, y in zip(records, labels, strict=True))
    report = score(model.SerializeToString(), holdout.encode(), tolerance=0.01)
    assert (report.holdout.correct, "unknown_categories" in codes(report)) == (4, False)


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
