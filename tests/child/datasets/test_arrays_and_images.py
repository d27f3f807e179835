import numpy as np
import pytest
from PIL import ExifTags, Image

from genscore.child.datasets import limits
from genscore.contract.feeds import Pixels
from tests.support.formats import npz, picture, saved, zipped

X, Y = np.arange(6.0).reshape(3, 2), np.array([0, 1, 1])
GREY = np.arange(24, dtype=np.uint8).reshape(4, 6)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [700, 20_000])
def test_arrays_stream_in_any_order(read, monkeypatch, save, order, rows):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 2**13)
    x = np.random.default_rng(0).integers(0, 99, (rows, 2, 3)).astype(">f4", order=order)
    y = np.arange(rows) % 3
    result = read(saved(save, X=x, y=np.eye(3, order=order)[y].copy(order)), dtype="float32")
    np.testing.assert_array_equal(result.values, x)
    assert result.labels == list(map(str, y))
    assert len(result.batches) > 1


@pytest.mark.parametrize("options", [{}, {"label": "y_test", "features": ["x_test"]}])
@pytest.mark.parametrize(("role", "offset"), [("holdout", 0), ("train", 10), ("validation", 20)])
def test_each_role_reads_its_own_split(read, options, role, offset):
    content = npz(x_train=X + 10, y_train=Y, x_test=X, y_test=Y[:, None], X_val=X + 20, y_val=Y)
    np.testing.assert_array_equal(read(content, role=role, **options).values, X + offset)


def test_arrays_of_another_length_are_unused(read):
    result = read(npz(X=X, y=np.array(["a", "é", "a"]), names=np.array(["p", "q"], object), seed=np.array(1)))
    assert (result.names, result.labels, result.dataset.unused) == (["X"], ["a", "é", "a"], ["names", "seed"])


@pytest.mark.parametrize(
    ("arrays", "code", "words"),
    [
        ({"x": X.astype(object), "y": Y}, "dataset_unreadable", "pickle"),
        ({"x": X, "y": Y[:2]}, "dataset_unreadable", "3 rows in 'x' but 2"),
        ({"x": X[:0], "y": Y[:0]}, "dataset_empty", "no rows"),
        ({"x": X, "y": np.array([1, np.nan, 0])}, "label_missing", "index 1"),
        ({"arr_0": X, "arr_1": Y}, "label_not_found", "'arr_1'"),
    ],
)
def test_bad_arrays(read, arrays, code, words):
    assert words in read.refusal(npz(**arrays), code)


def test_class_folders_among_stray_files(read):
    strays = dict.fromkeys(["__MACOSX/set/._a.png", "set/.DS_Store", "set/README.txt", "set/empty/"], b"")
    content = zipped({"set/ü/a.png": picture(GREY), "set/cat/b.PNG": picture(GREY + 1), **strays})
    result = read(content, dtype="uint8", pixels=Pixels(3))
    assert (result.labels, result.dataset.class_folders) == (["cat", "ü"], ["cat", "empty", "ü"])
    np.testing.assert_array_equal(result.values, np.stack([GREY + 1, GREY])[..., None].repeat(3, axis=3))


def test_a_zip_of_splits(read):
    content = zipped({"train/cat/a.png": picture(GREY), "test/dog/a.jpg": picture(GREY, "JPEG")})
    assert (read(content).labels, read(content, role="train").labels) == (["dog"], ["cat"])


def test_resize_scales_the_shorter_side_and_crop_takes_the_centre(read):
    content = zipped({"a/1.png": picture(GREY)})
    scaled = np.asarray(Image.fromarray(GREY).resize((12, 8), Image.Resampling.BILINEAR))
    np.testing.assert_array_equal(
        read(content, pixels=Pixels(1, shortest_edge=8, crop=(4, 4))).values[0, ..., 0], scaled[2:6, 4:8]
    )
    np.testing.assert_array_equal(
        read(content, pixels=Pixels(1, crop=(7, 7))).values[0, ..., 0], np.pad(GREY, ((1, 2), (0, 1)))
    )


def test_deep_and_turned_images_keep_their_pixels(read):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    deep = GREY.astype(np.uint16) * 1000
    result = read(zipped({"a/1.png": picture(deep, exif=exif)}))
    np.testing.assert_array_equal(result.values[0, ..., 0], deep)
    assert "16-bit" in result.notes
    assert "EXIF" in result.notes


@pytest.mark.parametrize(
    ("name", "content", "code", "words"),
    [
        ("b/2.png", picture(GREY.T), "input_mismatch", "resize and crop"),
        ("b/2.png", picture(GREY)[:50], "dataset_unreadable", "b/2.png"),
        ("b/2.gif", picture(GREY, "GIF"), "dataset_unreadable", "not a PNG, JPEG"),
        ("2.png", picture(GREY), "label_missing", "no class folder"),
        ("b/2.png", picture(np.zeros((11, 10), np.uint8)), "limit_exceeded", "100 pixels"),
    ],
    ids=["size", "cut off", "format", "loose", "huge"],
)
def test_bad_images(read, monkeypatch, name, content, code, words):
    monkeypatch.setattr(limits, "MAX_IMAGE_PIXELS", 100)
    assert words in read.refusal(zipped({"a/1.png": picture(GREY), name: content}), code)


def test_splits_are_never_classes(read):
    def images(*names):
        return zipped(dict.fromkeys(names, picture(GREY)))

    assert read(images("train/cat/a.png", "test/dog/a.png", "pred/a.png", "cover.png")).labels == ["dog"]
    assert "no class folder" in read.refusal(images("train/cat/a.png", "test/a.png"), "label_missing")
    both = images("train/cat/a.png", "test/dog/a.png")
    assert "splits, not classes" in read.refusal(both, "dataset_unreadable", role="validation")
    classes = ["ant", "bullet_train", "cat", "dog", "test_tube"]
    assert read(images(*(f"{name}/a.png" for name in classes))).labels == classes


def test_subfolders_and_folders_of_other_files_are_no_classes(read):
    result = read(zipped({"cat/old/a.png": picture(GREY), "dog/a.png": picture(GREY), "docs/": b"", "docs/a.txt": b""}))
    assert result.dataset.class_folders == ["cat", "dog"]
    assert "subfolders" in result.notes


def test_training_arrays_do_not_stand_in_for_unlabelled_test_arrays(read):
    train = {"x_train": np.ones((2, 3)), "y_train": np.arange(2)}
    assert read(npz(**train)).labels == ["0", "1"]
    assert "'x_test'" in read.refusal(npz(**train, x_test=np.ones((2, 3))), "label_not_found")
