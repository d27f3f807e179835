"""What cannot be scored gets `error` with the reason, and no alias."""

import onnx
import pytest

from tests.support.samples import endless, mlp, sign_of
from tests.support.service import digest_of, eventually


def reason(model, version, aliases=None):
    tags = model.judged(version)
    assert (tags["verdict"], model.aliases()) == ("error", aliases or {})
    assert not tags.keys() & {"error", "g", "mec_bits"}
    return tags["summary"]


@pytest.fixture(scope="module")
def not_onnx(mlflow):
    return mlflow.python("""
from sklearn.dummy import DummyClassifier
dummy = DummyClassifier().fit([[0, 0]], [0])
result = mlflow.sklearn.log_model(dummy, name="model", pip_requirements=[], serialization_format="pickle").model_uri
""")


def test_a_version_that_is_not_onnx_neither_passes_nor_serves_as_a_baseline(gated, not_onnx, good):
    model = gated()
    assert "not an ONNX model: its flavors are 'python_function', 'sklearn'" in reason(model, model.register(not_onnx))
    model.set_alias("champion", 1)
    assert reason(model, model.register(good), {"champion": 1}).startswith("The baseline, version 1, cannot be used.")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"options": {"max_eror": 0.3}}, "Did you mean 'max_error'?"),
        ({"basline": "champion"}, "Did you mean 'genscore.baseline'?"),
        ({"holdout": digest_of(b"never stored")}, "does not hold the holdout"),
        ({"options": {"max_error": 0.3, "label": "grade"}}, "'grade'"),
    ],
)
def test_a_broken_policy(gated, good, change, words):
    model = gated(**change)
    assert words in reason(model, model.register(good))


@pytest.mark.parametrize(
    ("file", "content", "words"),
    [
        ("MLmodel", b"flavors: {onnx: {data: ../../other/model.onnx}}", "not a file in its folder"),
        ("MLmodel", b"flavors: {onnx: {data: absent.onnx}}", "has no file 'absent.onnx'"),
        ("MLmodel", b"flavors: [", "names no ONNX file"),
        ("model.onnx", b"a,b\n1,2\n", "not an ONNX model"),
    ],
)
def test_damaged_files(gated, mlflow, front, file, content, words):
    model, uri = gated(), mlflow.log(sign_of(0))
    (mlflow.stored(uri) / file).write_bytes(content)
    assert words in reason(model, model.register(uri))
    assert not [fields for _, fields, _ in front.seen if ".." in fields.get("path", "")]


def test_weights_outside_the_folder_are_not_fetched(gated, mlflow):
    model, uri = gated(), mlflow.log(sign_of(0), size_threshold=0)
    path = mlflow.stored(uri) / "model.onnx"
    graph = onnx.load(path, load_external_data=False)
    graph.graph.initializer[0].external_data[0].value = "../weights"
    path.write_bytes(graph.SerializeToString())
    assert "'../weights', which is not a file in its folder" in reason(model, model.register(uri))


def test_the_upload_limit_counts_the_weight_files(gated, mlflow, hooked):
    model = gated()
    assert "limit of 2 MB" in reason(model, model.register(mlflow.log(mlp([2, 800, 800, 1]))))
    assert hooked.half_written() == []


def test_a_deleted_evaluation(gated, mlflow, hooked):
    model = gated()
    model.register(mlflow.log(endless()))
    evaluation = eventually(lambda: model.tags(1).get("evaluation"))
    assert hooked.http.delete(f"/v1/evaluations/{evaluation}").status_code == 204
    assert evaluation in reason(model, 1)
