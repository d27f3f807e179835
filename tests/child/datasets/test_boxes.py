"""COCO JSON and YOLO folders, as tools write them and as people zip them."""

import gzip
import json

import pytest
from PIL import Image

from genscore.child.datasets import DataOptions, open_dataset
from genscore.child.detection.labels import objects_of
from genscore.child.feeding.batches import Selection, batch_chunks
from genscore.errors import GenscoreError
from genscore.files import local_file
from genscore_schemas.options import Options
from tests.support.detectors import coco, picture, zipped
from tests.support.reading import read_file

PICTURE = picture(0, (40, 20))
DOG = ("dog", [10, 5, 20, 10])
LINE = "1 0.5 0.5 0.5 0.5\n"
NAMES = "names: [cat, dog]\n"


@pytest.fixture
def read(tmp_path):
    """Gives each picture's objects by its path."""

    def read(holdout, images=None, role="holdout", **options):
        (tmp_path / "holdout").write_bytes(zipped(holdout) if isinstance(holdout, dict) else holdout)
        (tmp_path / "images").write_bytes(zipped(images or {}))
        files = local_file(tmp_path / "holdout"), local_file(tmp_path / "images") if images else None
        with open_dataset(files[0], DataOptions.of(Options(**options)), role, files[1]) as dataset:
            (batch,) = (chunk() for chunk in batch_chunks(dataset, Selection((), numeric_label=True)))
        names, objects = dataset.label.class_names or dataset.label.class_ids, objects_of(batch.labels)
        return {
            path: [(names[each["class"]], each["bbox"].tolist()) for each in objects[row : row + 1].records]
            for row, path in enumerate(batch.sources)
        }

    return read


def document(name="0.png", **changes):
    """`changes` are to its one annotation."""
    found = coco([[(1, *DOG[1])]], size=(40, 20))
    found["images"][0]["file_name"] = name
    found["annotations"][0] |= changes
    return found


def yolo(*folders, line=LINE):
    """Each folder has {} for images or labels."""
    pictures = {f"{folder.format('images')}/0.png": PICTURE for folder in folders}
    return pictures | {f"{folder.format('labels')}/0.txt": line for folder in folders}


SPLITS = yolo("{}/train", "{}/val")
FLAT = yolo("{}") | {"images/1.png": PICTURE, "labels/1.txt": LINE}
ROBOFLOW = {
    f"{split}/{name}": data
    for split in ("train", "valid", "test")
    for name, data in [("_annotations.coco.json", document()), ("0.png", PICTURE)]
}
DOWNLOAD = {
    **{
        f"coco/annotations/{kind}_{split}2017.json": document()
        for kind in ("instances", "captions")
        for split in ("train", "val")
    },
    **{f"coco/{split}2017/0.png": PICTURE for split in ("train", "val")},
}
READ = {
    "Roboflow's COCO": (ROBOFLOW, {}, "test/0.png"),
    "a split that is named": (ROBOFLOW, {"split": "val"}, "valid/0.png"),
    "a training set": (ROBOFLOW, {"role": "train"}, "train/0.png"),
    "COCO's download": (DOWNLOAD, {}, "0.png"),
    "splits that share a folder": (
        {"train.json": document("1.png"), "val.json": document(), "train/0.png": PICTURE},
        {},
        "0.png",
    ),
    "a path from Windows": (
        {"a.json": document("C:\\data\\images\\0.png"), "images/0.png": PICTURE},
        {},
        "C:\\data\\images\\0.png",
    ),
    "numbers as text": (
        {"a.json": document(image_id="0", category_id="1", bbox=[*map(str, DOG[1])]), "0.png": PICTURE},
        {},
        "0.png",
    ),
    "a split in each kind's folder": (SPLITS | {"data.yaml": NAMES}, {}, "images/val/0.png"),
    "Roboflow's YOLO": (
        yolo("train/{}", "valid/{}")
        | {
            "data.yaml": f"train: ../train/images\nval: ../valid/images\ntest: ../test/images\n{NAMES}",
            "README.roboflow.txt": "x",
        },
        {},
        "valid/images/0.png",
    ),
    "folders that only data.yaml explains": (
        yolo("{}/a", "{}/b") | {"set.yml": f"train: /home/me/images/a\nval: images/b\n{NAMES}"},
        {},
        "images/b/0.png",
    ),
    "a wrong path in data.yaml": (
        SPLITS | {"data.yaml": f"train: images/train\nval: images/gone\n{NAMES}"},
        {},
        "images/val/0.png",
    ),
    "a test split without labels": (
        SPLITS | {"images/test/0.png": PICTURE, "data.yaml": NAMES},
        {},
        "images/val/0.png",
    ),
    "a wrapper that is named like a split": (
        {f"my_test/{name}": data for name, data in (SPLITS | {"data.yaml": NAMES}).items()},
        {},
        "my_test/images/val/0.png",
    ),
    "a list of pictures": (
        FLAT
        | {"data.yaml": f"train: a.txt\nval: b.txt\n{NAMES}", "a.txt": "./images/0.png\n", "b.txt": "./images/1.png\n"},
        {},
        "images/1.png",
    ),
    "lists without data.yaml": (
        FLAT | {"obj.names": "cat\ndog", "train.txt": "images/0.png", "val.txt": "images/1.png"},
        {},
        "images/1.png",
    ),
    "side by side": ({"0.png": PICTURE, "0.txt": LINE, "classes.txt": "\ufeffcat\r\ndog\r\n\r\n"}, {}, "0.png"),
    "names among the labels": (yolo("{}") | {"labels/classes.txt": "cat\ndog"}, {}, "images/0.png"),
    "names with a gap": (
        yolo("{}", line="7" + LINE[1:]) | {"data.yaml": "names:\n  7: dog\n  0: no"},
        {},
        "images/0.png",
    ),
    "a polygon": (yolo("{}", line="1 .25 .25 .75 .5 .5 .75") | {"data.yaml": NAMES}, {}, "images/0.png"),
    "keypoints": (
        yolo("{}", line="1 .5 .5 .5 .5 .1 .1 2") | {"data.yaml": f"kpt_shape: [1, 3]\n{NAMES}"},
        {},
        "images/0.png",
    ),
}
REFUSED = {
    "no annotations": (
        {"a.json": {"images": document()["images"], "categories": []}, "0.png": PICTURE},
        "no annotations",
    ),
    "a picture that only another split has": (
        DOWNLOAD
        | {
            "coco/annotations/instances_val2017.json": document()
            | {"images": [*document()["images"], {"id": 1, "file_name": "1.png"}]},
            "coco/train2017/1.png": PICTURE,
        },
        "'1.png'",
    ),
    "a picture that only another split has, alone": (
        {name: data for name, data in ROBOFLOW.items() if name != "test/0.png"},
        "'0.png'",
    ),
    "two sets": ({"a.json": document(), "b.json": document(), "0.png": PICTURE}, "several sets"),
    "a file that is cut off": ({"a.json": json.dumps(document())[:-9], "0.png": PICTURE}, "cut off"),
    "a scaled picture": (
        {"a.json": document(), "0.png": picture(0, (80, 40))},
        "40 x 20 pixels, but '0.png' has 80 x 40",
    ),
    "a lost picture": (yolo("{}") | {"labels/1.txt": LINE}, "'labels/1.txt'"),
    "a lost picture of a list": (FLAT | {"val.txt": "images/0.png\nimages/2.png"}, "'images/2.png'"),
    "labels of other pictures": ({"images/0.png": PICTURE, "labels/val/0.txt": LINE}, "no label file"),
    "a holdout that has lost its labels": (yolo("{}/train") | {"images/val/0.png": PICTURE}, "no label file"),
    "a training set beside an unnamed one": (yolo("{}/train", "{}/other"), "several sets"),
}


@pytest.mark.parametrize("name", READ)
def test_a_layout_is_read(read, name):
    files, options, path = READ[name]
    assert read(files, **options) == {path: [DOG]}


@pytest.mark.parametrize("name", REFUSED)
def test_a_fault_is_named(read, name):
    files, words = REFUSED[name]
    with pytest.raises(GenscoreError) as raised:
        read(files)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_json_comes_with_its_pictures_apart(read, encode):
    content = encode(json.dumps(document(segmentation=[[1, 2, 3, 4]]), indent=2))
    assert read(content, images={"val2017/0.png": PICTURE}) == {"0.png": [DOG]}
    with pytest.raises(GenscoreError, match="no images came with it"):
        read(content)


def test_pictures_without_objects_are_rows(read):
    files = yolo("{}") | {"images/1.png": PICTURE, "images/2.png": PICTURE, "labels/2.txt": "\n"}
    assert read(files) == {"images/0.png": [(1, DOG[1])], "images/1.png": [], "images/2.png": []}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"bbox": [1, 2, 3]}, "entry 1 of its annotations, with the id '1': its bbox is '[1, 2, 3]'"),
        ({"bbox": None}, "its bbox is"),
        ({"bbox": [1, 2, -3, 4]}, "negative"),
        ({"bbox": [1, 2, float("nan"), 4]}, "its bbox is"),
        ({"bbox": [50, 2, 3, 4]}, "outside its picture"),
        ({"bbox": [0.1, 0.2, 0.3, 0.4]}, "between 0 and 1"),
        ({"bbox": [20, 10, 35, 18]}, "[left, top, right, bottom]"),
        ({"image_id": 7}, "image_id '7'"),
        ({"category_id": 7}, "category_id '7'"),
        ({"iscrowd": "no"}, "iscrowd"),
        ({"attributes": {"rotation": 30}}, "rotated"),
    ],
)
def test_a_malformed_annotation_is_named(read, changes, words):
    with pytest.raises(GenscoreError) as raised:
        read({"a.json": document(**changes), "0.png": PICTURE})
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 0.5 0.5 0.5", "4 values"),
        ("1 0.5 0.5 0.5 0.5 0.9", "6 values"),
        ("1 20 10 20 10", "between 0 and 1"),
        ("1 0.5 0.5 nan 0.5", "between 0 and 1"),
        ("1 0.5 0.5 -0.001 0.5", "negative"),
        ("dog 0.5 0.5 0.5 0.5", "other than numbers"),
        ("2 0.5 0.5 0.5 0.5", "not one of the 2"),
        ("0.5 0.5 0.5 0.5 1", "not one of the 2"),
    ],
)
def test_a_malformed_line_is_named(read, line, words):
    with pytest.raises(GenscoreError, match=r"'labels/0\.txt' .* at line 2") as raised:
        read(yolo("{}", line=LINE + line) | {"data.yaml": NAMES})
    assert words in str(raised.value)


def test_class_folders_stay_so_beside_captions_and_a_file_of_annotations_for_each_picture(tmp_path):
    beside = {"cat/0.txt": "A cat", "cat/0.json": {"annotations": [{"a": 1}]}, "classes.txt": "cat\ndog"}
    (tmp_path / "holdout").write_bytes(zipped({"cat/0.png": PICTURE, "dog/0.png": PICTURE, **beside}))
    assert read_file(tmp_path / "holdout").labels == ["cat", "dog"]


def test_a_photo_on_its_side_lies_as_it_was_annotated(read):
    exif = Image.Exif()
    exif[274] = 6
    photo = picture(0, (20, 40), "JPEG", exif=exif)
    assert read({"images/0.jpg": photo, "labels/0.txt": LINE}) == {"images/0.jpg": [(1, DOG[1])]}
    for size in [(40, 20), (20, 40)]:
        assert read({"a.json": coco([[(1, 1, 1, 9, 9)]], size=size), "0.png": photo}) == {
            "0.png": [("dog", [1, 1, 9, 9])]
        }
