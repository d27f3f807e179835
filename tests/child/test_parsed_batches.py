"""The cache of a holdout's batches gives what the file gives, whatever state it is in."""

import gzip
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from genscore.child.datasets import Categories, DataOptions, limits, open_dataset
from genscore.child.feeding.batches import Selection
from genscore.child.feeding.casting import Tensor
from genscore.child.parsed_batches import BatchSource
from genscore.child.runtime.streams import Workers
from genscore.errors import GenscoreError
from genscore.files import local_file
from genscore_schemas.options import Options

ROWS = 600
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "a": np.append(RANDOM.normal(size=ROWS - 1).round(2), np.nan),
        "town": RANDOM.choice(["Köln", "Ulm"], ROWS),
        "key": [f"k{row}" for row in range(ROWS)],
        "site": np.arange(ROWS) // 50,
        "amount": RANDOM.random(ROWS).round(2),
        "label": RANDOM.choice(["x", "y", "z"], ROWS),
    }
)
OPTIONS = Options(features=["a", "town"], id="key", slice_by=["site"], weight="amount")
FILES = {
    "csv": FRAME.to_csv(index=False, sep=";", decimal=",").encode(),
    "gzip": gzip.compress(FRAME.to_csv(index=False).encode()),
    "json": FRAME.to_json(orient="records", lines=True).encode(),
    "parquet": FRAME.to_parquet(),
}
WITH_A_FIXTURE = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def source_of(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 2000)
    with ExitStack() as open_files, Workers(2) as workers:

        def source(content, options=OPTIONS, dtype="f4"):
            (tmp_path / "holdout").write_bytes(content)
            opening = open_dataset(local_file(tmp_path / "holdout"), DataOptions.of(options), "holdout")
            dataset = open_files.enter_context(opening)
            number, text = dataset.features
            tensors = Tensor((number,), np.dtype(dtype)), Tensor((text,), np.dtype(object))
            return BatchSource(dataset, Selection(tensors, numeric_label=False), workers, tmp_path)

        yield source


def kept(source, most_bytes=10**9):
    path = source.folder / source.name
    source.write(path, most_bytes, most_seconds=60)
    return path


def cells(column):
    if isinstance(column, Categories):
        assert len(set(column.codes)) == len(column.values)
        return [column.values[code] for code in column.codes]
    return column.tolist()


def rows_of(source, start=0, stop=None):
    parts = [
        pd.DataFrame(
            dict(zip(FRAME, map(cells, (*b.tensors, b.ids, *b.annotations, b.weights, b.labels)), strict=True))
        )
        for b in source.batches(start, stop)
    ]
    return pd.concat(parts, ignore_index=True).astype({"site": int})


def assert_gives_the_frame(source, start=0, stop=None):
    expected = FRAME[start:stop].reset_index(drop=True)
    pd.testing.assert_frame_equal(rows_of(source, start, stop), expected, check_dtype=False, rtol=1e-6)


@pytest.mark.parametrize("form", FILES)
@WITH_A_FIXTURE
@given(st.integers(0, ROWS - 1), st.none() | st.integers(1, ROWS), st.sampled_from([0, 9000, 10**9]))
def test_any_rows_come_from_a_whole_or_a_partial_entry(source_of, form, start, rows, most_bytes):
    kept(source_of(FILES[form]), most_bytes)
    source = source_of(FILES[form])
    assert_gives_the_frame(source, start, rows and start + rows)
    assert not source.has_missed


def test_a_whole_entry_spares_the_file_and_keeps_its_notes(source_of, tmp_path):
    kept(first := source_of(FILES["csv"]))
    source = source_of(FILES["csv"])
    (tmp_path / "holdout").unlink()
    assert_gives_the_frame(source)
    assert source.dataset.notes == first.dataset.notes
    assert "Numbers were read with a decimal comma." in source.dataset.notes


@WITH_A_FIXTURE
@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_anywhere_changes_no_row(source_of, share, is_cut_off):
    path = kept(source_of(FILES["csv"]))
    content = bytearray(path.read_bytes())
    at = int(share * len(content))
    content[at] ^= 0x10
    path.write_bytes(content[:at] if is_cut_off else content)
    source = source_of(FILES["csv"])
    assert_gives_the_frame(source)
    assert source.has_missed or not is_cut_off


@pytest.mark.parametrize("other", [{"dtype": "f8"}, {"options": OPTIONS.model_copy(update={"weight": "site"})}])
def test_another_reading_does_not_take_the_entry_even_under_its_own_name(source_of, other):
    path = kept(source_of(FILES["csv"]))
    source = source_of(FILES["csv"], **other)
    path.rename(path.with_name(source.name))
    next(source.batches())
    assert source.has_missed


def test_a_row_is_located_by_its_line(source_of):
    content = FILES["csv"].replace(b"\n", b"\n\n")
    kept(source_of(content))
    last = list(source_of(content).batches(start=ROWS - 3))[-1]
    assert last.locate(len(last.sources) - 1) == f"line {2 * ROWS + 1}"


def test_a_fault_in_the_file_is_refused_each_time(source_of):
    content = FILES["csv"] + b"oops;Ulm;k;1;1;x\n"
    kept(source_of(content))
    with pytest.raises(GenscoreError, match=f"line {ROWS + 2}"):
        rows_of(source_of(content))
