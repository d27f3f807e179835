import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genscore.child.datasets import limits
from genscore.errors import GenscoreError
from tests.support.formats import TABLE_WRITERS, npz, picture, saved, zipped

PIXELS = np.random.default_rng(0).integers(0, 256, (600, 4, 4, 3), np.uint8)
DIGITS = np.arange(600) % 3


def arrays(content):
    return dict(np.load(io.BytesIO(content)))


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    "labels",
    [DIGITS.astype(np.int8), DIGITS[:, None] / 2, np.array(["a", "bb", "ccc"])[DIGITS], np.eye(3, dtype="f4")[DIGITS]],
    ids=["integers", "a column", "names", "one-hot"],
)
def test_random_labels_keep_their_type_and_shape(copy_of, labels):
    copy = arrays(copy_of(npz(X=PIXELS, y=labels)))
    assert_same(copy["X"], PIXELS)
    assert_same(np.unique(copy["y"], axis=0), np.unique(labels, axis=0))
    changed = (copy["y"] != labels).reshape(600, -1).any(axis=1)
    assert stats.binomtest(changed.sum(), 600, 2 / 3).pvalue > 0.01


def test_of_several_splits_the_training_one_is_changed_and_the_rest_copied(copy_of):
    others = {"x_test": PIXELS[:9], "y_test": DIGITS[:9], "names": np.array(["a", "b", "c"])}
    original = saved(np.savez_compressed, x_train=np.asfortranarray(PIXELS), y_train=DIGITS, **others)
    copy = arrays(copy_of(original))
    for name, array in {"x_train": PIXELS, **others}.items():
        assert_same(copy[name], array)
    assert (copy["y_train"] != DIGITS).any()
    assert_same(arrays(copy_of(original, label="y_test"))["y_train"], DIGITS)


def test_every_row_gets_the_same_permutation(copy_of):
    original = np.concatenate([np.arange(48, dtype=np.uint8).reshape(1, 4, 4, 3), PIXELS[1:]])
    copy = arrays(copy_of(npz(X=original, y=DIGITS), kind="shuffled_features"))
    order = copy["X"][0].ravel().tolist()
    assert order != sorted(order) == list(range(48))
    assert_same(copy["X"], original.reshape(600, 48)[:, order].reshape(original.shape))
    assert_same(copy["y"], DIGITS)


def test_noise_matches_each_position_and_differs_between_arrays(copy_of):
    original = PIXELS[:, 0, 0] // np.uint8([1, 4, 16])
    copy = arrays(copy_of(npz(a=original, b=original, y=DIGITS), kind="random_features"))
    assert (copy["a"].dtype, copy["a"].shape) == (np.float32, original.shape)
    standard = (copy["a"] - original.mean(axis=0)) / original.std(axis=0)
    assert stats.kstest(standard.ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(copy["a"][:, 0], copy["b"][:, 0])[0, 1]) < 0.15


def test_images_come_back_cropped_with_their_folders_as_labels(copy_of):
    names = ["cat", "cat", "giraffe"]
    original = zipped({f"{name}/{row}.png": picture(PIXELS[row]) for row, name in enumerate(names)})
    copy = arrays(copy_of(original, share=0, crop=2))
    assert_same(copy["X"], PIXELS[:3, 1:3, 1:3])
    assert_same(copy["y"], np.array(names))


@pytest.mark.parametrize("kind", ["parquet", "jsonl", "json"])
def test_a_table_of_lists_comes_back_as_arrays(copy_of, kind):
    columns = {"embedding": [[1, 2], [3.5, 4]], "age": [30, 40], "town": ["Ulm", "Bonn"], "label": [[0, 1], [1, 0]]}
    copy = arrays(copy_of(TABLE_WRITERS[kind](pd.DataFrame(columns)), share=0))
    for name, values in columns.items():
        assert_same(copy[name], np.array(values))


def test_integers_too_large_for_any_array_become_floats(copy_of):
    original = b'{"x": [1, 2], "label": 0}\n{"x": [100000000000000000000000, 2], "label": 1}\n'
    assert_same(arrays(copy_of(original))["x"], np.array([[1, 2], [1e23, 2]]))


@pytest.mark.parametrize("kind", ["labels", "shuffled_features", "random_features"])
def test_the_seed_alone_decides_the_bytes(copy_of, monkeypatch, kind):
    original = npz(X=PIXELS / 7, y=np.array(["b", "a", "c"])[DIGITS])
    whole = copy_of(original, kind=kind, seed=5)
    monkeypatch.setattr(limits, "BLOCK_BYTES", 300)
    monkeypatch.setattr("time.time", lambda: 2e9)
    assert copy_of(original, kind=kind, seed=5) == whole != copy_of(original, kind=kind, seed=6)


def test_damage_in_an_array_that_is_only_copied_is_refused(copy_of):
    original = npz(X=PIXELS, y=DIGITS, rest=np.frombuffer(b"intact" * 2000, np.uint8))
    with pytest.raises(GenscoreError, match="damaged"):
        copy_of(b"broken".join(original.rsplit(b"intact", 1)))
