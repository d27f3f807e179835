"""Folders with several graphs, graphs that are named, and Hugging Face's cache."""

import hashlib
import json
import os
import shutil
from pathlib import Path

import onnx
import pytest

import genscore
from genscore.local import machine

CASE = Path(__file__).resolve().parents[1] / "cases" / "hub" / "bert_sentences"
CORRECT = json.loads((CASE / "case.json").read_text())["expected"]["correct"]
COMPANIONS = ["config.json", "tokenizer.json", "tokenizer_config.json"]


def export(folder, *graphs):
    for source, name in [*(("model.onnx", graph) for graph in graphs), *zip(COMPANIONS, COMPANIONS, strict=True)]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(CASE / source, folder / name)
    return folder


def names(path):
    return [file.name for file in machine.model_files(Path(path), "model")]


def test_a_folder_with_several_graphs_says_which_one_it_takes(tmp_path, caplog):
    names(export(tmp_path, "onnx/model.onnx"))
    names(export(tmp_path, "onnx/model_quantized.onnx") / "onnx" / "model.onnx")
    assert caplog.messages == []
    names(tmp_path)
    assert "Using 'onnx/model.onnx', and not 'onnx/model_quantized.onnx'" in caplog.text


@pytest.mark.parametrize("graph", ["model_quantized.onnx", "onnx/model_quantized.onnx"])
def test_a_named_graph_gets_its_companions(tmp_path, graph):
    export(tmp_path, "model.onnx", graph)
    assert genscore.evaluate(tmp_path / graph, CASE / "holdout.csv").holdout.correct == CORRECT


@pytest.mark.parametrize("path", ["model.onnx", ".", "../onnx"])
def test_the_companions_are_found_from_inside_the_graphs_folder(tmp_path, monkeypatch, path):
    monkeypatch.chdir(export(tmp_path, "onnx/model.onnx") / "onnx")
    assert names(path) == ["model.onnx", *COMPANIONS]


def test_only_a_folder_called_onnx_gets_the_files_above_it(tmp_path):
    assert names(export(tmp_path, "other/model.onnx") / "other" / "model.onnx") == ["model.onnx"]


def test_a_named_graph_leaves_the_files_of_other_programs_alone(tmp_path):
    shutil.copyfile(CASE / "model.onnx", tmp_path / "model.onnx")
    (tmp_path / "config.json").write_text('{"model_type": "lstm", "password": "secret"}')
    (tmp_path / "tokenizer.json").write_text('{"class_name": "Tokenizer", "config": {"num_words": 100}}')
    assert names(tmp_path / "model.onnx") == ["model.onnx"]


def cached(folder, graph):
    """A snapshot as huggingface_hub lays it out, with all but the JSON files among the shared blobs."""
    source, hub = export(folder / "export", graph), folder / "hub"
    onnx.save(onnx.load(source / graph), source / graph, save_as_external_data=True, location="model.onnx_data")
    blobs, snapshot = hub / "models--org--name" / "blobs", hub / "models--org--name" / "snapshots" / ("0" * 40)
    blobs.mkdir(parents=True)
    for file in [path for path in source.rglob("*") if path.is_file()]:
        name, link = hashlib.sha256(file.read_bytes()).hexdigest(), snapshot / file.relative_to(source)
        stored = blobs / name if file.suffix == ".json" else hub / "blobs" / name[:2] / name
        for parent in (stored.parent, link.parent):
            parent.mkdir(parents=True, exist_ok=True)
        file.rename(stored)
        if stored != blobs / name:
            (blobs / name).symlink_to(os.path.relpath(stored, blobs))
        link.symlink_to(os.path.relpath(blobs / name, link.parent))
    (hub / "blobs" / ".huggingface-shared-blobs").write_text("1\n")
    return snapshot


@pytest.mark.parametrize(("graph", "given"), [("model.onnx", ""), ("onnx/model_int8.onnx", "onnx/model_int8.onnx")])
def test_a_snapshot_in_the_cache(tmp_path, graph, given):
    assert genscore.evaluate(cached(tmp_path, graph) / given, CASE / "holdout.csv").holdout.correct == CORRECT


@pytest.mark.parametrize("name", ["tokenizer.json", "model.onnx_data"])
@pytest.mark.parametrize("target", ["elsewhere", "hub/token", "hub/models--org--other/blobs/file"])
def test_a_link_that_leaves_the_blobs_is_refused(tmp_path, name, target):
    link = cached(tmp_path, "model.onnx") / name
    blob = link.parent / link.readlink()
    os.renames(blob.resolve(), tmp_path / target)
    blob.unlink(missing_ok=True)
    blob.symlink_to(tmp_path / target)
    with pytest.raises(genscore.GenscoreError, match="leads out of"):
        names(link.parent)


def test_a_folder_of_blobs_that_is_itself_a_link_is_refused(tmp_path):
    snapshot = cached(tmp_path, "model.onnx")
    blobs = snapshot.parents[1] / "blobs"
    blobs.symlink_to(blobs.rename(blobs.with_name("private")))
    with pytest.raises(genscore.GenscoreError, match="leads out of"):
        names(snapshot)
