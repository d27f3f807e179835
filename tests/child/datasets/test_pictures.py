"""Pictures and masks in every container, and the recipes that prepare them."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import ExifTags, Image

from genscore.child.randomization import randomize
from genscore.contract.feeds import Pixels
from genscore.contract.requests import RandomizeRequest
from genscore.files import local_file
from genscore.randomization import parse_recipe
from tests.support.formats import TABLE_WRITERS, picture, saved, zipped

PHOTOS = np.random.default_rng(0).integers(0, 256, (3, 6, 9, 3), np.uint8)
FILES = {f"{row}.png": picture(photo) for row, photo in enumerate(PHOTOS)}
TABLE = pd.DataFrame({"file_name": list(FILES), "camera": [1, 2, 1], "label": ["b", "NA", "a"]})
MASK = np.arange(54, dtype=np.uint8).reshape(6, 9) % 4


def within(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def with_cells(name, cells):
    return TABLE_WRITERS[name](TABLE.assign(file_name=cells))


@pytest.fixture
def images(tmp_path):
    (tmp_path / "photos.zip").write_bytes(zipped(within("photos", FILES)))
    return tmp_path / "photos.zip"


RECORDS = [{"bytes": content, "path": name} for name, content in FILES.items()]
CONTAINERS = {
    "bytes in Parquet": with_cells("parquet", list(FILES.values())),
    "records in Parquet": with_cells("parquet", RECORDS),
    "records in Arrow": with_cells("feather", RECORDS),
    "metadata.csv": zipped({**FILES, "metadata.csv": TABLE_WRITERS["csv"](TABLE)}),
    "metadata.jsonl among splits": zipped(
        {
            **within("set/test", {**FILES, "metadata.jsonl": TABLE_WRITERS["jsonl"](TABLE)}),
            **within("set/train", {"0.png": FILES["1.png"], "metadata.jsonl": TABLE_WRITERS["jsonl"](TABLE[:1])}),
        }
    ),
}


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.usefixtures("tiny_blocks")
def test_a_table_of_pictures_has_roles_like_any_other(read, name):
    result = read(CONTAINERS[name], slice_by=["camera"], weight="camera", id="file_name")
    np.testing.assert_array_equal(result.values, PHOTOS)
    assert (result.labels, result.annotations) == (["b", "NA", "a"], [["1", "2", "1"]])
    assert result.sources == (["1", "2", "3"] if name == "bytes in Parquet" else list(FILES))
    assert result.batches[-1].share == 1


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_paths_lead_into_the_images_with_or_without_their_folder(read, images, name):
    content = with_cells(name, ["0.png", "photos/1.png", ".\\photos\\2.png"])
    np.testing.assert_array_equal(read(content, images=images, ignore=["camera"]).values, PHOTOS)


@pytest.mark.parametrize("path", ["lost.png", "../beside.png", "photos/../../beside.png", "/beside.png"])
def test_a_path_that_is_not_in_the_zip_is_named(read, images, path):
    (images.parent / "beside.png").write_bytes(FILES["0.png"])
    content = with_cells("csv", ["0.png", path, "2.png"])
    message = read.refusal(content, "dataset_unreadable", images=images, ignore=["camera"])
    assert f"{path!r} at line 3" in message
    assert "not in 'photos.zip'" in message


@pytest.mark.parametrize(("cell", "words"), [(None, "lacks the picture"), (FILES["1.png"][:60], "damaged")])
def test_a_missing_or_damaged_picture_is_located(read, cell, words):
    content = with_cells("parquet", [FILES["0.png"], cell, FILES["2.png"]])
    message = read.refusal(content, "dataset_unreadable", ignore=["camera"])
    assert words in message
    assert "row 2" in message


def test_paths_and_images_need_each_other(read, images):
    assert "no images came" in read.refusal(TABLE_WRITERS["csv"](TABLE), "dataset_unreadable", image="file_name")
    assert "no column of paths" in read.refusal("a,label\n7,0\n", "invalid_request", images=images)


def test_a_column_that_only_looks_like_paths_is_text(read, images):
    content = TABLE_WRITERS["csv"](TABLE.assign(camera="https://example.org/a.jpg"))
    assert read(content, images=images, texts=["camera"]).dataset.image.name == "file_name"
    elsewhere = with_cells("csv", ["x/7.png", "x/8.png", "x/9.png"])
    assert "'x/7.png'" in read.refusal(elsewhere, "dataset_unreadable", images=images)


@pytest.mark.parametrize("name", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.parametrize("options", [{}, {"image": "file_name"}, {"id": "file_name"}], ids=str)
@pytest.mark.parametrize(
    "cell", [int, "photos/{}".format, "/data/photos/{}.png".format, "C:\\{0}\\{0}.png".format, "s3://b/%3{}.png".format]
)
def test_a_picture_is_found_by_its_id_or_under_a_prefix(read, images, name, cell, options):
    result = read(with_cells(name, list(map(cell, range(3)))), images=images, ignore=["camera"], **options)
    np.testing.assert_array_equal(result.values, PHOTOS)


@pytest.mark.parametrize(
    ("names", "cells", "words"),
    [
        (["a.png", "a.jpg", "b.png"], ["b", "a"], "could be any of 'a.jpg', 'a.png'"),
        (["x/a.png", "y/a.png", "y/b.png"], ["b.png", "a.png"], "could be any of 'x/a.png', 'y/a.png'"),
        (["a.png"], ["cat/a.png", "dog/a.png"], "also 'cat/a.png'"),
        (["train/a.png"], ["test/a.png"], "not in 'images'"),
        (["cat/a.png", "dog/b.png"], ["dog/b.png", "dog/a.png"], "not in 'images'"),
    ],
)
def test_a_picture_that_is_not_the_only_fit_is_refused(read, tmp_path, names, cells, words):
    (images := tmp_path / "images").write_bytes(zipped(dict.fromkeys(names, FILES["0.png"])))
    content = TABLE_WRITERS["csv"](pd.DataFrame({"path": cells, "label": 0}))
    assert words in read.refusal(content, "dataset_unreadable", images=images)


def test_pictures_that_are_not_fed_are_not_opened(read):
    assert read(with_cells("parquet", [None, *RECORDS[1:]]), features=["camera"]).values.tolist() == [1, 2, 1]


def test_of_two_columns_of_pictures_image_names_one(read):
    content = TABLE_WRITERS["parquet"](pd.DataFrame({"left": RECORDS, "right": RECORDS[::-1], "label": 0}))
    assert "Set image" in read.refusal(content, "invalid_request")
    np.testing.assert_array_equal(read(content, image="right", ignore=["left"]).values, PHOTOS[::-1])


@pytest.mark.parametrize("table", [b"", b"file_name,caption\ncat/0.png,A cat\n", b"name,label\nx,1\n"])
def test_class_folders_stand_beside_a_table_that_gives_no_labels(read, table):
    assert read(zipped({"cat/0.png": FILES["0.png"], "metadata.csv": table})).labels == ["cat"]


@pytest.mark.parametrize(
    ("members", "code", "words"),
    [
        ({**FILES, "metadata.csv": "file_name,kind\n0.png,a\n"}, "label_not_found", "'kind'"),
        ({**FILES, "metadata.csv": "path,label\n0.png,a\n"}, "dataset_unreadable", "no column file_name"),
        ({**within("images", FILES), "labels.csv": "path,label\n0.png,a\n"}, "label_missing", "add a metadata.csv"),
    ],
)
def test_a_zip_whose_labels_cannot_be_found_says_why(read, members, code, words):
    assert words in read.refusal(zipped(members), code)


def test_the_training_table_does_not_stand_in_for_unlabelled_test_images(read):
    train = within("train", {**FILES, "metadata.csv": TABLE_WRITERS["csv"](TABLE)})
    assert "no class folder" in read.refusal(zipped({**train, **within("test", FILES)}), "label_missing")


@pytest.mark.parametrize("kind", ["WEBP", "BMP", "TIFF"])
def test_further_formats(read, kind):
    content = zipped({"a/without a suffix": picture(PHOTOS[0], kind, lossless=True)})
    np.testing.assert_array_equal(read(content).values, PHOTOS[:1])


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic", "lanczos"])
def test_a_stretch_and_the_order_of_colours(read, interpolation):
    stretched = Image.fromarray(PHOTOS[0]).resize((4, 5), Image.Resampling[interpolation.upper()])
    pixels = Pixels(3, bgr=True, size=(5, 4), interpolation=interpolation)
    result = read(zipped({"a/0.png": FILES["0.png"]}), pixels=pixels)
    np.testing.assert_array_equal(result.values[0], np.asarray(stretched)[..., ::-1])


def test_the_crop_of_transformers_rounds_down_where_torchvisions_rounds_to_even(read):
    def cropped(size, **keywords):
        return read(zipped({"a/0.png": FILES["0.png"]}), pixels=Pixels(3, crop=size, **keywords)).values[0]

    np.testing.assert_array_equal(cropped((3, 2)), PHOTOS[0, 2:5, 4:6])
    np.testing.assert_array_equal(cropped((3, 2), crop_rounds_down=True), PHOTOS[0, 1:4, 3:5])
    padded = np.pad(PHOTOS[0], ((2, 1), (0, 0), (0, 0)))
    np.testing.assert_array_equal(cropped((9, 9), crop_rounds_down=True), padded)


def test_a_picture_can_be_turned_upright(read):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    content = zipped({"a/0.png": picture(PHOTOS[0], exif=exif)})
    result = read(content, pixels=Pixels(3, size=(9, 6), upright=True))
    np.testing.assert_array_equal(result.values[0], np.rot90(PHOTOS[0], -1))


def test_pixels_that_would_be_clipped_are_refused(read):
    assert "32 bits" in read.refusal(zipped({"a/0.tif": picture(np.ones((2, 2), "f4"), "TIFF")}), "dataset_unreadable")


def palette_mask():
    image = Image.fromarray(MASK)
    image.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200, 9, 9, 9])
    return saved(image.save, "PNG")


PHOTO, LISTED = FILES["0.png"], json.dumps({"file_name": "a.png", "mask_file_name": "m.png"})
MASKED = {
    "two folders": zipped({"set/images/a.jpg": PHOTO, "set/masks/a.png": picture(MASK)}),
    "a palette and an ending": zipped({"images/a.png": PHOTO, "masks/a_mask.png": palette_mask()}),
    "grey saved as colour": zipped({"images/a.png": PHOTO, "labels/a.png": picture(np.dstack([MASK] * 3))}),
    "splits inside": zipped(
        {
            f"{folder}/{split}/a.png": file if split == "val" else b""
            for split in ("train", "val")
            for folder, file in (("images", PHOTO), ("annotations", picture(MASK)))
        }
    ),
    "metadata.jsonl": zipped({"a.png": PHOTO, "m.png": picture(MASK), "metadata.jsonl": LISTED}),
    "Parquet": TABLE_WRITERS["parquet"](pd.DataFrame({"image": [PHOTO], "annotation": [picture(MASK)]})),
}


@pytest.mark.parametrize("name", MASKED)
def test_masks_are_labels(read, name):
    result = read(MASKED[name], several="classes")
    np.testing.assert_array_equal(result.values, PHOTOS[:1])
    assert result.labels == [MASK.astype(str).tolist()]
    assert "task=per_position" in read.refusal(MASKED[name], "dataset_unreadable")


def test_a_mask_follows_its_picture_without_blending_classes(read):
    doubled = MASK.repeat(2, axis=0).repeat(2, axis=1).astype(str)
    pixels = Pixels(3, shortest_edge=12, crop=(14, 4), interpolation="bicubic")
    result = read(MASKED["two folders"], several="classes", pixels=pixels)
    assert result.labels == [[[None] * 4, *doubled[:, 7:11].tolist(), [None] * 4]]


@pytest.mark.parametrize(
    ("members", "code", "words"),
    [
        ({"images/b.png": PHOTO}, "label_missing", "without a mask of the same name in 'masks': 'images/b.png'"),
        ({"masks/a.png": PHOTO}, "input_mismatch", "not exact class numbers"),
        ({"masks/a.png": picture(MASK, "JPEG")}, "input_mismatch", "not exact class numbers"),
    ],
)
def test_bad_masks(read, members, code, words):
    content = zipped({"images/a.png": PHOTO, "masks/a.png": picture(MASK), **members})
    assert words in read.refusal(content, code, several="classes")


def test_images_beside_another_feature_can_be_replaced_by_noise(tmp_path):
    """Equal rows have no variance, so their noise is their mean."""
    table = TABLE_WRITERS["parquet"](pd.DataFrame({"image": [PHOTO] * 2, "camera": 7, "label": ["a", "b"]}))
    (tmp_path / "table").write_bytes(table)
    recipe = parse_recipe({"kind": "random_features"})
    request = RandomizeRequest(dataset=local_file(tmp_path / "table"), recipe=recipe, output=tmp_path / "copy")
    randomize(request, lambda progress: None)
    copy = dict(np.load(request.output))
    np.testing.assert_array_equal(copy["image"], PHOTOS[[0, 0]])
    assert copy["camera"].tolist() == [7, 7]
