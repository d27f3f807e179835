import io

import numpy as np
import pytest
from onnx import helper

from tests.support.formats import npz, picture, zipped
from tests.support.samples import model, sign_of, table
from tests.support.service import Service, refusal

ROUTE = "/v1/randomizations"


def test_a_table_comes_back_as_a_download_that_can_be_the_training_set(service, copy_of):
    answer = service.post(ROUTE, dataset=service.store(table(400)), share=0.5, options='{"seed": 3}')
    assert answer.content == copy_of(table(400), share=0.5, seed=3)
    assert answer.headers["content-type"] == "text/csv; charset=utf-8"
    assert answer.headers["content-disposition"] == 'attachment; filename="randomized.csv"'
    labels = np.loadtxt(io.BytesIO(answer.content), delimiter=",", skiprows=1)[:, 2]
    report = service.report(model=sign_of(0), holdout=table(50, start=9000), train=answer.content)
    assert report["train"]["correct"] == (labels == np.arange(400) % 2).sum() < 400


def test_a_copy_of_images_can_be_the_training_set_under_the_holdouts_options(service):
    greys = {"dark": np.zeros((4, 4), np.uint8), "light": np.full((4, 4), 200, np.uint8)}
    images = zipped({f"{name}/{row}.png": picture(grey) for name, grey in greys.items() for row in range(20)})
    answer = service.post(ROUTE, dataset=images, resize=2)
    assert answer.headers["content-disposition"].endswith('.npz"')
    labels = np.load(io.BytesIO(answer.content))["y"]
    constants = {"w": np.ones((4, 1), np.float32), "b": np.float32([-1])}
    brightness = model([helper.make_node("Gemm", ["x", "w", "b"], ["y"])], 4, constants)
    report = service.report(model=brightness, holdout=images, train=answer.content, resize=2, divide_by=255)
    assert report["train"]["correct"] == (labels == np.repeat(list(greys), 20)).sum() < 40


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"kind": "label"}, "'shuffled_features'"),
        ({"shar": 0.5}, "did you mean 'share'"),
        ({"share": 50}, "share is '50'"),
        ({"share": "nan"}, "share is 'nan'"),
        ({"share": ""}, "share is ''"),
        ({"seed": -1}, "seed is '-1'"),
        ({"kind": "random_features", "share": 0.5}, "changes every row"),
        ({"max_error": 0.1}, "no option"),
        ({"options": '{"divide_by": 255}'}, "no option"),
        ({"features": "a", "ignore": "a"}, "both name a"),
    ],
)
def test_a_misspelled_or_inapplicable_option_is_refused(service, fields, words):
    assert words in refusal(service.post(ROUTE, dataset=table(4), **fields), "invalid_request")


def test_a_dataset_that_cannot_be_used_is_refused(service):
    refusal(service.post(ROUTE, dataset=sign_of(0)), "dataset_unreadable")
    refusal(service.post(ROUTE, dataset="sha256:" + "0" * 64), "not_found", 404)
    assert "dataset is missing" in refusal(service.post(ROUTE, kind="labels"), "invalid_request")


def test_it_is_a_job_with_a_time_limit_that_leaves_nothing_behind(tmp_path):
    with Service(tmp_path, job_seconds=0.001) as service:
        dataset = npz(X=np.zeros((2000, 500)), y=np.arange(2000))
        refusal(service.post(ROUTE, dataset=dataset, kind="random_features"), "limit_exceeded")
        assert not service.half_written()


def test_the_copy_is_not_kept(service):
    before = set(service.data.glob("outputs/*"))
    assert service.post(ROUTE, dataset=table(10)).status_code == 200
    assert set(service.data.glob("outputs/*")) <= before
