import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from tests.support.corpus import case
from tests.support.samples import sign_of, table
from tests.support.scoring import codes, csv, graph, node, npz, passing_on, refused, score

X = np.random.default_rng(0).normal(size=(301, 3)).astype("f4")


def centred(batch, axis):
    nodes = [node("ReduceMean", ["x"], ["mean"], axes=[axis]), node("Sub", ["x", "mean"], ["y"])]
    return graph(nodes, {"x": ("f4", [batch, 3])}, {"y": ("f4", [batch, 3])})


@pytest.mark.parametrize("shape", [[1, 3], [1, -1]])
def test_a_batch_of_one_is_lifted_where_that_changes_nothing(shape):
    model = graph([node("Reshape", ["x", "to"], ["y"])], {"x": ("f4", [1, 3, 1])}, {"y": ("f4", [1, 3])}, {"to": shape})
    report = score(model, npz(x=X, y=X.argmax(axis=1)))
    assert (report.holdout.correct, report.interpretation.batch_size > 1) == (301, True)


@pytest.mark.parametrize("axis", [0, -2])
def test_a_batch_of_one_stays_where_rows_would_mix(axis):
    holdout = npz(x=X, y=np.zeros(301, int))  # alone, a row minus its own mean is all zeros
    report = score(centred(1, axis), holdout)
    assert (report.holdout.correct, report.interpretation.batch_size) == (301, 1)
    assert "batch_size" in refused("invalid_request", centred(1, axis), holdout, batch_size=64)


def test_a_sample_is_no_proof_where_only_a_late_row_disturbs_the_others():
    nodes = [
        node("ReduceMax", ["x"], ["largest"]),
        node("Greater", ["largest", "limit"], ["outlier"]),
        node("Neg", ["x"], ["flipped"]),
        node("Where", ["outlier", "flipped", "x"], ["y"]),
    ]
    model = graph(nodes, {"x": ("f4", [1, 3])}, {"y": ("f4", [1, 3])}, {"limit": np.float32(100)})
    x = np.vstack([X, [[1000, 0, 0]]])
    assert score(model, npz(x=x, y=x.argmax(axis=1))).holdout.correct == 301


def test_a_fixed_batch_is_padded_and_no_row_is_added_or_lost():
    report = score(passing_on(3, batch=32), npz(x=X, y=X.argmax(axis=1)), batch_size=32)
    assert (report.holdout.rows, report.holdout.correct, report.interpretation.batch_size) == (301, 301, 32)


def test_rows_that_affect_each_other_earn_a_finding_unless_they_get_the_batch_asked_for():
    labels = np.concatenate([(part - part.mean(axis=0)).argmax(axis=1) for part in np.split(X, 43)])
    report = score(centred("N", 0), npz(x=X, y=labels), batch_size=7)
    assert (report.holdout.correct, "batch_dependent" in codes(report)) == (301, False)
    assert "batch_dependent" in codes(score(centred("N", 0), npz(x=X, y=labels)))


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_counts_do_not_depend_on_the_number_of_cores():
    script = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from tests.support.corpus import case; from tests.support.scoring import score\n"
        "report = score(**case('mlp_int8_dynamic').fields)\n"
        "print(report.runtime.threads, report.classification.confusion)"
    )
    on_one_core = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert on_one_core == f"1 {score(**case('mlp_int8_dynamic').fields).classification.confusion}\n"


def test_dropout_left_in_training_mode_earns_a_finding():
    constants = {"ratio": np.float32(0.5), "training": True}
    dropout = [node("Dropout", ["x", "ratio", "training"], ["y"])]
    model = graph(dropout, {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])}, constants)
    assert "training_mode" in codes(score(model, table(10)))


def test_an_opset_older_than_the_runtime_is_converted():
    dense, constants = (
        node("Gemm", ["x", "w", "b"], ["y"], broadcast=1),
        {"w": np.float32([[1], [0]]), "b": np.float32([0])},
    )
    model = graph([dense], {"x": ("f4", [1, 2])}, {"y": ("f4", [1, 1])}, constants, opset=6)
    assert score(model, table(10, range(2))).holdout.correct == 8


def test_what_the_runtime_lacks_is_named_without_its_source_paths():
    unknown = graph([node("Fancy", ["x"], ["y"])], {"x": ("f4", ["N", 2])}, {"y": ("f4", ["N", 2])})
    for model, word in ((sign_of(0, opset=99), "Opset 99"), (unknown, "Fancy")):
        words = refused("model_unsupported", model, table(4))
        assert (word in words, "/" in words.replace("function/op", ""), "::" in words) == (True, False, False)


def test_a_model_that_fails_on_the_data():
    lookup = [node("GatherND", ["rows", "x"], ["y"])]
    model = graph(lookup, {"x": ("i8", ["N", 1])}, {"y": ("f4", ["N", 2])}, {"rows": np.eye(2, dtype="f4")})
    assert "invalid index" in refused("inference_failed", model, csv(x=[0, 9], label=[0, 1]))


def test_a_fault_in_another_file_names_its_role():
    assert refused("input_mismatch", sign_of(0), table(4), baseline=passing_on(3)).startswith("In baseline:")
    assert refused("label_not_found", sign_of(0), table(4), train=b"a,b,c\n1,2,3\n").startswith("In train:")


@pytest.mark.parametrize("rows", [1, 5])
def test_a_bare_squeeze_survives_a_batch_of_one_row(rows):
    nodes = [node("Squeeze", ["x"], ["flat"]), node("Gemm", ["flat", "w"], ["y"])]
    model = graph(nodes, {"x": ("f4", ["N", 3, 1])}, {"y": ("f4", ["N", 3])}, {"w": np.eye(3, dtype="f4")})
    report = score(model, npz(x=X[:rows], y=X[:rows].argmax(axis=1)), batch_size=2)
    assert (report.holdout.correct, "batch_dependent" in codes(report)) == (rows, False)


def test_a_batch_of_one_that_is_baked_into_a_dynamic_model():
    nodes = [node("Reshape", ["x", "shape"], ["flat"]), node("MatMul", ["flat", "w"], ["y"])]
    constants = {"shape": [1, -1], "w": np.eye(3, dtype="f4")}
    model = graph(nodes, {"x": ("f4", ["N", 3])}, {"y": ("f4", [1, 3])}, constants)
    report = score(model, npz(x=X, y=X.argmax(axis=1)))
    assert (report.holdout.correct, report.interpretation.batch_size) == (len(X), 1)


def test_a_damaged_constant_is_refused():
    nodes = [node("ArgMax", ["x"], ["best"], axis=1), node("Gather", ["labels", "best"], ["y"])]
    model = onnx.load_from_string(graph(nodes, {"x": ("f4", ["N", 2])}, {"y": ("i8", ["N", 1])}, {"labels": [0, 1]}))
    model.graph.initializer[0].dims[:] = [3]
    assert "size" in refused("model_unsupported", model.SerializeToString(), table(4))
