"""Holdouts in several files."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from genscore.errors import GenscoreError
from tests.support.formats import TABLE_WRITERS, npz, picture, saved, zipped
from tests.support.reading import read_file
from tests.support.scoring import passing_on, refused, score

FRAME = pd.DataFrame({"a": np.arange(30) / 4, "b": np.arange(30), "label": list("xyz") * 10})
CUTS = [FRAME[:1], FRAME[1:1], FRAME[1:12], FRAME[12:]]
FORMATS = ["csv", "tsv.gz", "parquet", "feather", "jsonl"]


def one_row(label):
    return f"a,label\n1,{label}\n"


def labelled(*names):
    """Each file's one label is its name."""
    return zipped({name: one_row(name) for name in names})


def parts(name, frames=CUTS):
    write = TABLE_WRITERS[name]
    return {f"out/part-{5 * n}.{name}": write(frame.reset_index(drop=True)) for n, frame in enumerate(frames)}


def deflated(members):
    def write(sink):
        with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return saved(write)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("pack", [zipped, deflated])
def test_parts_are_one_table_in_counting_order(read, name, pack):
    markers = {"out/_SUCCESS": "", "out/.part-0.crc": "x", "out/_committed_1": "{}", "README.md": "Read me"}
    markers |= {"out/schema.json": "{}"}
    result = read(pack(parts(name) | markers))
    assert (result.values.tolist(), result.labels) == (FRAME[["a", "b"]].to_numpy().tolist(), list(FRAME["label"]))
    assert result.sources == list(range(1, 31))
    assert len(result.batches) == 1, "a model must not be planned on the first part's single row"


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("start", "stop"), [(0, 1), (0, 13), (1, 12), (5, 20), (12, None), (29, None)])
@pytest.mark.usefixtures("tiny_blocks")
def test_a_shard_of_the_rows(read, name, start, stop):
    result = read(zipped(parts(name)), start=start, stop=stop)
    assert result.values[:, 1].tolist() == list(range(30))[start:stop]
    assert result.sources == list(range(1, 31))[start:stop]


@pytest.mark.parametrize(("name", "place"), [("csv", "line 4"), ("parquet", "row 3"), ("jsonl", "line 3")])
def test_a_bad_cell_is_located_in_its_part(read, name, place):
    frames = [FRAME[:2], FRAME[2:5].assign(label=["x", "y", None])]
    assert f"{place} of the part 'out/part-5.{name}'" in read.refusal(zipped(parts(name, frames)), "label_missing")


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(
    "other", [FRAME.rename(columns={"b": "c"}), FRAME.drop(columns="b")], ids=["renamed", "lacking"]
)
def test_parts_with_other_columns_are_refused_by_name(read, name, other):
    message = read.refusal(zipped(parts(name, [other, FRAME])), "dataset_unreadable")
    assert all(words in message for words in ("part-0", "part-5", "'b'"))


def with_class_names(*names):
    features = {"label": {"_type": "ClassLabel", "names": names}}
    table = pa.table(
        {"a": [1, 2], "label": [0, 1]}, metadata={"huggingface": json.dumps({"info": {"features": features}})}
    )
    return saved(lambda file: pq.write_table(table, file))


@pytest.mark.parametrize(
    ("members", "words"),
    [
        (parts("parquet", [FRAME, FRAME.assign(label=1)]), "'label' holds text in one and numbers in the other"),
        ({"0.parquet": with_class_names("x", "y"), "1.parquet": with_class_names("y", "x")}, "another order"),
        (parts("parquet") | parts("csv"), "one is csv and the other parquet"),
        (parts("csv") | {"out/part-20.csv.bz2": b"BZh91AY"}, "part 'out/part-20.csv.bz2'"),
        (parts("parquet") | {"out/part-20.parquet": b""}, "cut off"),
        (parts("csv") | {"out/_temporary/0/part-20.csv": ""}, "still writing"),
        (parts("parquet") | {"out/_delta_log/0.json": "{}"}, "Delta table"),
        ({"0.csv": "a;label\n1,5;x\n", "1.csv": "a;label\n1.5;x\n"}, "decimal comma"),
        ({f"test-0000{n}-of-00003.csv": one_row("x") for n in (0, 2)}, "such as 'test-00001-of-00003'"),
        ({"test-00000-of-00002.csv": one_row("x")}, "missing 1 of its 2 parts"),
        ({f"d-{n}-of-{of}.csv": one_row("x") for n, of in ((0, 1), (0, 2), (1, 2))}, "more than one export"),
    ],
)
def test_parts_that_are_not_one_whole_table_are_refused(read, members, words):
    assert words in read.refusal(zipped(members), "dataset_unreadable")


def test_a_lone_shard_is_no_holdout(tmp_path):
    (shard := tmp_path / "data-00000-of-00003.csv").write_text(one_row("x"))
    with pytest.raises(GenscoreError, match="only one of 3 parts"):
        read_file(shard)
    assert read_file(shard, role="train").labels == ["x"]


def test_parts_may_differ_in_what_reading_does_not_see(read):
    other = FRAME[2:3][["label", "b", "a"]].assign(a=None, b=2.5, label=pd.Categorical(["z"]))
    np.testing.assert_array_equal(read(zipped(parts("parquet", [FRAME[:1], other]))).values, [[0, 0], [np.nan, 2.5]])


def test_a_json_part_may_lack_a_key_that_is_null_throughout(read):
    members = {"0.json": '{"b":1,"label":0}\n', "1.json": '{"a":2,"b":3,"label":0}\n{"b":4,"label":1}\n', "2.json": ""}
    np.testing.assert_array_equal(read(zipped(members)).values, [[np.nan, 1], [2, 3], [np.nan, 4]])


def test_parts_without_a_header(read):
    content = zipped({"part-00000": "1,x\n", "part-00001.gz": gzip.compress(b"2,y\n")})
    assert read(content, header=False, label="2").labels == ["x", "y"]


def test_only_empty_parts(read):
    read.refusal(zipped({"part-0.csv": "a,label\n", "part-1.csv": "", "_SUCCESS": ""}), "dataset_empty")


@pytest.mark.parametrize(
    ("names", "options", "read_names"),
    [
        (["data/train-0-of-1.csv", "data/test-0-of-2.csv", "data/test-1-of-2.csv"], {}, [1, 2]),
        (["d/train/part-0.csv", "d/test/part-0.csv", "d/test/part-1.csv"], {}, [1, 2]),
        (["test/train.csv", "test/test.csv"], {}, [1]),
        (["test.csv", "test_ood.csv", "sample_submission.csv"], {}, [0]),
        (["split=train/0.csv", "split=test/0.csv"], {}, [1]),
        (["env=live/0.csv", "env=test/0.csv"], {}, [0, 1]),
        (["train.csv", "val.csv"], {}, [1]),
        (["train-1-of-2.csv", "train-2-of-2.csv"], {}, [0, 1]),
        (["2024/01/a.csv", "2024/02/a.csv"], {}, [0, 1]),
        (["train.csv", "test.csv", "val.csv"], {"split": "validation"}, [2]),
        (["en/test-0.csv", "de/test-0.csv", "de/train-0.csv"], {"split": "de/test"}, [1]),
        (["clean/0.csv", "noisy/0.csv"], {"split": "noisy"}, [1]),
        (["clean.csv", "noisy.csv"], {"split": "noisy"}, [1]),
        (["train/0.csv", "test/0.csv", "val/0.csv"], {"split": "val", "role": "train"}, [0]),
    ],
)
def test_the_split_that_is_read(read, names, options, read_names):
    assert read(labelled(*names), **options).labels == [names[at] for at in read_names]


@pytest.mark.parametrize(
    "names",
    [
        ["train-0-of-1.csv", "validation-0-of-1.csv"],
        ["train/0.csv", "validation/0.csv"],
        ["train.csv", "eval.csv"],
        ["test/0.csv", "test/more/0.csv", "train/0.csv"],
        ["en/test.csv", "de/test.csv"],
        ["test_matched-0-of-1.csv", "test_mismatched-0-of-1.csv"],
        ["clean-0-of-1.csv", "noisy-0-of-1.csv"],
    ],
)
def test_several_splits_without_one_test_are_refused(read, names):
    assert "Set split" in read.refusal(labelled(*names), "dataset_unreadable")


def sheets(sink):
    with pd.ExcelWriter(sink) as book:
        for name in ("train", "test"):
            pd.DataFrame({"a": [1], "label": [name]}).to_excel(book, sheet_name=name, index=False)


@pytest.mark.parametrize(
    "content",
    [
        npz(x_train=[1], y_train=["train"], x_test=[1], y_test=["test"]),
        saved(sheets),
        zipped({f"set/{name}/{name}/1.png": picture(np.zeros((2, 2), "u1")) for name in ("train", "test")}),
    ],
    ids=["arrays", "sheets", "pictures"],
)
def test_split_holds_for_every_format_that_has_splits(read, content):
    assert (read(content).labels, read(content, split="train").labels) == (["test"], ["train"])
    with pytest.raises(GenscoreError, match="split"):
        read(content, split="validation")


@pytest.mark.parametrize("content", [one_row("x"), labelled("train-0.csv", "train-1.csv")])
def test_a_split_that_is_not_there_is_refused(read, content):
    assert "no split called 'test'" in read.refusal(content, "invalid_request", split="test")


def test_a_saved_dataset_gives_its_class_names_and_only_the_parts_that_it_lists(read):
    part = TABLE_WRITERS["arrow stream"](pd.DataFrame({"a": [1, 2], "label": [1, 0]}))
    members = {
        "dataset_dict.json": '{"splits": ["train", "test"]}',
        "train/data-00000-of-00001.arrow": b"",
        "test/state.json": json.dumps({"_data_files": [{"filename": "data-00000-of-00001.arrow"}]}),
        "test/dataset_info.json": json.dumps({"features": {"label": {"_type": "ClassLabel", "names": ["no", "yes"]}}}),
        **{f"test/{name}.arrow": part for name in ("data-00000-of-00001", "data-00001-of-00002", "cache-0a1b")},
    }
    assert read(zipped(members), named=True).labels == ["yes", "no"]


def test_a_picture_beside_shards_is_skipped(read):
    members = {"figures/logo.png": picture(np.zeros((2, 2), "u1")), "data/test-0-of-1.csv": one_row("x")}
    assert read(zipped(members)).labels == ["x"]


@pytest.mark.parametrize("name", FORMATS)
def test_partition_folders_are_columns(read, name):
    content = TABLE_WRITERS[name](FRAME[["a"]][:2])
    folders = ["site=__HIVE_DEFAULT_PARTITION__/label=1", "site=a%2Fb/label=0"]
    result = read(zipped({f"{folder}/part-0.{name}": content for folder in folders}), slice_by=["site"])
    assert (result.labels, result.annotations) == (["1", "1", "0", "0"], [["", "", "a/b", "a/b"]])


def test_a_partition_column_is_fed_only_where_features_places_it():
    content = zipped({f"b={b}/part-0.csv": f"a,c,label\n2,1,{label}\n" for b, label in ((0, 0), (3, 1))})
    assert score(passing_on(2), content).holdout.correct == 1
    assert "'b'" in refused("input_mismatch", passing_on(3), content)
    assert score(passing_on(3), content, features=["a", "b", "c"]).holdout.correct == 2
