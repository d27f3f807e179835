"""A Hugging Face folder as the model, and a folder of pictures as the data."""

import json
import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest

import genscore
from genscore.local import machine
from tests.support import samples

HUB = Path(__file__).resolve().parents[1] / "cases" / "hub"


def expected_correct(name):
    return json.loads((HUB / name / "case.json").read_text())["expected"]["correct"]


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(samples.sign_of(0) if name.endswith(".onnx") else name.encode())
    return folder


def found(path):
    return {file.name: file.path for file in machine.model_files(path, "model")}


def test_a_folder_serves_as_the_model_and_as_the_baseline():
    folder = HUB / "bert_sentences"
    report = genscore.evaluate(folder, pd.read_csv(folder / "holdout.csv", keep_default_na=False), baseline=folder)
    assert report.holdout.correct == report.baseline.correct == expected_correct("bert_sentences")


def test_only_a_folder_brings_its_companion_files(tmp_path):
    make(tmp_path, "model.onnx", "model_int8.onnx", "config.json", "tokenizer.json", "README.md", "vocab.txt")
    assert list(found(tmp_path)) == ["model.onnx", "config.json", "tokenizer.json"]
    assert list(found(tmp_path / "model.onnx")) == ["model.onnx"]


def test_a_repository_keeps_its_graph_in_a_subfolder(tmp_path):
    make(tmp_path, "onnx/model.onnx", "onnx/model_O1.onnx", "onnx/config.json", "config.json", "tokenizer.json")
    names = ["onnx/model.onnx", "onnx/config.json", "tokenizer.json"]
    assert list(found(tmp_path).values()) == [tmp_path / name for name in names]


def test_a_graph_with_another_name_must_be_the_only_one(tmp_path):
    assert list(found(make(tmp_path, "encoder.onnx", "._encoder.onnx"))) == ["encoder.onnx"]
    with pytest.raises(genscore.GenscoreError, match=r"2 ONNX files: 'decoder\.onnx', 'encoder\.onnx'"):
        found(make(tmp_path, "decoder.onnx"))


def test_a_companion_may_be_linked_only_to_where_the_graph_is(tmp_path):
    make(tmp_path, "blobs/a.onnx", "blobs/b", "private")
    (snapshot := tmp_path / "snapshot").mkdir()
    (snapshot / "model.onnx").symlink_to(tmp_path / "blobs" / "a.onnx")
    (snapshot / "config.json").symlink_to(tmp_path / "blobs" / "b")
    assert list(found(snapshot)) == ["model.onnx", "config.json"]
    (snapshot / "tokenizer.json").symlink_to(tmp_path / "private")
    with pytest.raises(genscore.GenscoreError, match=r"tokenizer\.json is a link that leads out"):
        found(snapshot)


@pytest.mark.parametrize("name", ["convnext_folders", "vit_listed_files"])
def test_a_folder_of_pictures_scores_as_its_zip(tmp_path, name):
    shutil.unpack_archive(HUB / name / "holdout.zip", tmp_path / "pictures")
    assert genscore.evaluate(HUB / name, tmp_path / "pictures").holdout.correct == expected_correct(name)


@pytest.mark.parametrize("prefix", ["", "photos/"])
def test_a_tables_paths_lead_into_a_folder(tmp_path, prefix):
    rows = pd.read_parquet(HUB / "vit_parquet" / "holdout.parquet")
    (photos := tmp_path / "photos").mkdir()
    for image in rows["image"]:
        (photos / image["path"]).write_bytes(image["bytes"])
    table = pd.DataFrame({"path": [prefix + image["path"] for image in rows["image"]], "label": rows["label"]})
    report = genscore.evaluate(HUB / "vit_parquet", table, images=photos, image="path")
    assert report.holdout.correct == expected_correct("vit_parquet")


def test_the_same_pictures_give_the_same_zip(tmp_path):
    first = make(tmp_path / "1" / "pets", "cat/a.png", "dog/é.png")
    second = make(tmp_path / "2" / "pets", "dog/é.png", "cat/a.png", ".DS_Store", ".git/config")
    os.utime(second / "cat" / "a.png", (0, 0))
    (second / "cat" / "a.png").chmod(0o700)
    zips = [machine.zipped_folder(folder, "holdout", folder.parent / "zip") for folder in (first, second)]
    assert (zips[0].digest, zips[0].name) == (zips[1].digest, "pets.zip")
    assert ZipFile(zips[1].path).namelist() == ["pets/cat/", "pets/cat/a.png", "pets/dog/", "pets/dog/é.png"]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("../../private.png", "leads out of the folder"),
        ("../..", "leads out of the folder"),
        ("..", "back to a folder"),
        ("absent.png", "broken link"),
    ],
)
def test_a_link_that_cannot_be_followed_is_named(tmp_path, target, words):
    make(tmp_path, "private.png", "pets/cat/a.png")
    (tmp_path / "pets" / "cat" / "b.png").symlink_to(target)
    with pytest.raises(genscore.GenscoreError, match=f"'cat/b.png', which .*{words}"):
        genscore.evaluate(samples.sign_of(0), tmp_path / "pets")


def test_a_folder_without_data_is_not_zipped(tmp_path):
    with pytest.raises(genscore.GenscoreError, match="a folder without pictures or tables"):
        genscore.evaluate(samples.sign_of(0), make(tmp_path, "notes.docx"))


def test_a_split_of_a_dataset_in_hugging_faces_cache(tmp_path):
    repository = tmp_path / "datasets--org--name"
    (data := repository / "snapshots" / "0123" / "data").mkdir(parents=True)
    (repository / "blobs").mkdir()
    wrong_rows = {"test-00000-of-00002": 1, "test-00001-of-00002": 2, "validation-00000-of-00001": 4}
    for name, wrong in wrong_rows.items():
        (repository / "blobs" / str(wrong)).write_bytes(samples.table(50, range(wrong)))
        (data / f"{name}.csv").symlink_to(f"../../../blobs/{wrong}")
    assert genscore.evaluate(samples.sign_of(0), data.parent).holdout.correct == 97
    assert genscore.evaluate(samples.sign_of(0), data, split="validation").holdout.correct == 46
