"""Scores that are smaller than their masks, and masks whose values are not the model's classes."""

import io
import json
import tracemalloc
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from genscore.child.tasks.enlarging import enlarged_strips
from tests.support.scoring import graph, node, npz, refused, score

RANDOM = np.random.default_rng(0)


def passing(*shape, operator="Identity"):
    return graph([node(operator, ["x"], ["y"])], {"x": ("f4", ["N", *shape])}, {"y": ("f4", ["N", *shape])})


def zoomed(scores, height, width):
    """`[..., height, width]`, by SciPy."""
    factors = [1] * (scores.ndim - 2) + [height / scores.shape[-2], width / scores.shape[-1]]
    return ndimage.zoom(scores, factors, order=1, mode="nearest", grid_mode=True)


def test_enlarging_gives_torchs_values():
    (found,) = enlarged_strips(np.float32([[1, 5], [-3, 9]])[..., None], 3, 5)
    by_torch = [[1, 1.4, 3, 4.6, 5], [-1, -0.2, 3, 6.2, 7], [-3, -1.8, 3, 7.8, 9]]
    assert found[..., 0] == pytest.approx(np.array(by_torch), abs=1e-5)


def test_strips_join_up():
    scores = RANDOM.normal(size=(20, 31, 50)).astype("f4")
    strips = list(enlarged_strips(np.moveaxis(scores, 0, -1), 123, 200))
    assert len(strips) > 1
    np.testing.assert_allclose(np.moveaxis(np.concatenate(strips), -1, 0), zoomed(scores, 123, 200), atol=1e-4)


def test_enlarging_never_holds_a_whole_masks_scores():
    scores = np.zeros((64, 64, 150), "f4")
    tracemalloc.start()
    lines = sum(map(len, enlarged_strips(scores, 256, 256)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lines == 256
    assert peak < 16 * scores.nbytes / 4


@pytest.mark.parametrize(
    ("shape", "class_axis", "mask"),
    [((3, 4, 4), 1, (16, 16)), ((3, 4, 4), 3, (16, 16)), ((6, 4, 5), 1, (15, 18)), ((2, 6, 6), 3, (9, 12))],
)
def test_smaller_scores_are_enlarged_before_the_argmax(shape, class_axis, mask):
    scores = RANDOM.normal(size=(20, *shape)).astype("f4")
    masks, given = zoomed(scores, *mask).argmax(axis=1), np.moveaxis(scores, 1, class_axis)
    options = {"classes": [0, 1]} if shape[0] == 2 else {}
    report = score(passing(*given.shape[1:]), npz(x=given, y=masks), **options)
    assert (report.holdout.correct, any("enlarged" in note for note in report.interpretation.notes)) == (20, True)


def test_a_single_smaller_score_is_enlarged_before_it_is_cut():
    scores = RANDOM.normal(size=(20, 1, 4, 4)).astype("f4")
    assert score(passing(1, 4, 4), npz(x=scores, y=1 * (zoomed(scores[:, 0], 8, 8) > 0))).holdout.correct == 20


def test_scores_whose_classes_could_be_on_either_axis_are_refused():
    holdout = npz(x=np.ones((2, 5, 5, 5), "f4"), y=np.zeros((2, 10, 10), int))
    assert "first axis or its last" in refused("input_mismatch", passing(5, 5, 5), holdout)


def test_a_transposed_mask_does_not_make_the_width_the_classes():
    holdout = npz(x=np.ones((2, 3, 8, 10), "f4"), y=np.zeros((2, 10, 8), int))
    assert "[10, 8]" in refused("input_mismatch", passing(3, 8, 10), holdout)


def pictures_and_masks(classes, masks):
    """Each pixel is red, green or blue by its class."""
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for row, pair in enumerate(zip(255 * np.eye(3)[classes], masks, strict=True)):
            for folder, values in zip(("images", "masks"), pair, strict=True):
                with archive.open(f"{folder}/{row}.png", "w") as file:
                    Image.fromarray(values.astype("u1")).save(file, "png")
    return content.getvalue()


@pytest.fixture
def reducing(tmp_path):
    def files(key="do_reduce_labels"):
        (tmp_path / "model.onnx").write_bytes(passing(3, 6, 6))
        settings = {"feature_extractor_type": "SegformerFeatureExtractor", "size": 6, key: True}
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
        return [tmp_path / "model.onnx", tmp_path / "preprocessor_config.json"]

    return files


CLASSES = RANDOM.integers(3, size=(30, 6, 6))


@pytest.mark.parametrize("key", ["do_reduce_labels", "reduce_labels"])
def test_reduced_labels_count_from_1_and_leave_out_0_and_255(reducing, key):
    masks = CLASSES + 1
    masks[:, 0, 0], masks[:, 1, 1] = 0, 255
    report = score(reducing(key), pictures_and_masks(CLASSES, masks))
    assert (report.holdout.correct, sum(each.labelled for each in report.answers)) == (30, 30 * 34)


def test_classes_name_reduced_labels_as_they_are_stored(reducing):
    holdout = pictures_and_masks(CLASSES, np.array([2, 3, 1])[CLASSES])
    assert 'classes=["2","3","1"]' in refused("class_mismatch", reducing(), holdout)
    assert score(reducing(), holdout, classes=[2, 3, 1]).holdout.correct == 30


def test_arrays_are_not_reduced_again(reducing):
    prepared = np.eye(3, dtype="f4")[CLASSES].transpose(0, 3, 1, 2)
    assert score(reducing(), npz(x=prepared, y=CLASSES)).holdout.correct == 30


def test_a_baseline_is_held_to_the_same_pixels(reducing):
    masks = CLASSES + 1
    masks[:, 0, 0] = 0
    nodes = [node("ReduceMin", ["x"], ["void"], axes=[1]), node("Sub", ["void", "one"], ["low"])]
    nodes.append(node("Concat", ["low", "x"], ["y"], axis=1))
    with_void = graph(nodes, {"x": ("f4", ["N", 3, 6, 6])}, {"y": ("f4", None)}, {"one": np.float32(1)})
    fields = {"baseline": with_void, "baseline_options": {"divide_by": 255}}
    holdout = pictures_and_masks(CLASSES, masks)
    assert "ignore_label" in refused("class_mismatch", reducing(), holdout, **fields)
    report = score(reducing(), holdout, ignore_label=0, **fields)
    assert (report.baseline.changed, report.metrics["answer_accuracy"].baseline.value) == (0, 1)


def test_a_black_and_white_mask():
    scores = RANDOM.normal(size=(10, 1, 4, 4)).astype("f4")
    model, holdout = passing(1, 4, 4), npz(x=scores, y=255 * (scores[:, 0] > 0))
    first = refused("class_mismatch", model, holdout)
    assert ("classes to '0' and '255'" in first, "ignore_label" in first) == (True, False)
    assert "one class" in refused("class_mismatch", model, holdout, ignore_label=255)
    assert score(model, holdout, classes=[0, 255]).holdout.correct == 10


def test_two_classes_may_still_have_a_void_or_only_background():
    scores = RANDOM.normal(size=(10, 1, 4, 4)).astype("f4")
    masks = 1 * (scores[:, 0] > 0)
    masks[:, 0, 0] = 255
    assert "ignore_label" in refused("class_mismatch", passing(1, 4, 4), npz(x=scores, y=masks))
    assert score(passing(1, 4, 4), npz(x=scores, y=masks), ignore_label=255).holdout.correct == 10
    assert score(passing(1, 4, 4), npz(x=-abs(scores), y=0 * masks), ignore_label=255).holdout.correct == 10
