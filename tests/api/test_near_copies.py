"""Two holdouts are one if they share 90% of the larger one's rows."""

import io
import itertools
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

from tests.support.samples import mlp


def sample(rows, seed=0, *, values=None, rare=0.5, ids=None):
    """Rows whose two inputs are all different, or else each take that many `values`."""
    random = np.random.default_rng(seed)
    a, b = random.integers(values, size=(2, rows)) if values else random.normal(size=(2, rows)).round(6)
    columns = {"a": a, "b": b, "label": (random.random(rows) < rare) * 1}
    return pa.table(columns if ids is None else {**columns, "id": ids})


def replaced(table, rows, **kind):
    return pa.concat_tables([table[rows:], sample(rows, seed=1, **kind)])


def relabelled(table, labels):
    return table.set_column(2, "label", [labels])


def customers(rows):
    return [f"customer-{number}" for number in range(rows)]


def counts(service, tables, models=None):
    """`uses` after each of these holdouts is scored in a new project, by default each with a new model."""
    headers, found = {"Genscore-Project": f"p{uuid.uuid4().hex}"}, []
    models = models or [{"model": mlp([2, 2], seed)} for seed in range(len(tables))]
    formats = itertools.cycle([pyarrow.csv.write_csv, pyarrow.parquet.write_table])
    for table, fields, write in zip(tables, models, formats, strict=False):
        write(table, file := io.BytesIO())
        ids = {"id": "id"} if "id" in table.column_names else {}
        found.append(service.report(headers=headers, holdout=file.getvalue(), **fields, **ids)["holdout"]["uses"])
    return found


SMALL, LARGE, FEW_VALUES = sample(100), sample(300_000), sample(2000, values=3)
NAMED, RARE = sample(500, ids=customers(500)), sample(2000, rare=0.02, ids=customers(2000))
ALTERNATING = np.arange(500) % 2
ONE = {
    "a tenth dropped": (SMALL, SMALL[10:]),
    "a tenth replaced": (SMALL, replaced(SMALL, 10)),
    "rows added and shuffled": (SMALL[:92], SMALL.take(np.random.default_rng(0).permutation(100))),
    "labels corrected": (SMALL, relabelled(SMALL, np.array(SMALL["label"]) ^ (np.arange(100) < 5))),
    "92% of many": (LARGE, replaced(LARGE, 24_000)),
    "id named only once": (NAMED, NAMED.drop_columns("id")[1:]),
    "the same ids with new features": (NAMED, relabelled(sample(500, 1, ids=customers(500)), NAMED["label"])[5:]),
    "few values, some dropped": (FEW_VALUES, FEW_VALUES.sort_by("a")[100:]),
    "few values, some replaced": (FEW_VALUES, replaced(FEW_VALUES, 100, values=3)),
}
TWO = {
    "89% kept": (SMALL, SMALL[11:]),
    "89% shared": (SMALL, replaced(SMALL, 11)),
    "88% of many": (LARGE, replaced(LARGE, 36_000)),
    "a small part": (LARGE, LARGE[:1000]),
    "every row twice": (SMALL, pa.concat_tables([SMALL, SMALL])),
    "other rows repeated": tuple(pa.concat_tables([SMALL, SMALL[start : start + 20]]) for start in (0, 20)),
    "row numbers": tuple(relabelled(sample(500, seed, ids=np.arange(500)), ALTERNATING) for seed in (0, 1)),
    "the same ids with new labels": (RARE, sample(2000, 1, rare=0.02, ids=customers(2000))),
    "two samples of few values": (FEW_VALUES, sample(2000, 1, values=3)),
}


@pytest.mark.parametrize("case", ONE)
def test_these_are_one_holdout(service, case):
    assert counts(service, ONE[case]) == [1, 2]


@pytest.mark.parametrize("case", TWO)
def test_these_are_two_holdouts(service, case):
    assert counts(service, TWO[case]) == [1, 1]


def test_a_moving_window_forgets_the_uses_of_rows_that_it_has_left(service):
    rows = sample(200)
    assert counts(service, [rows[start : start + 100] for start in (0, 6, 12, 18)]) == [1, 2, 2, 2]


def test_the_same_model_on_a_near_copy_is_a_new_use_only_if_it_is_read_in_another_way(service):
    model = {"model": mlp([2, 1])}
    tries = [model, model, model, {**model, "threshold": 0.3}, {**model, "threshold": 0.3}]
    assert counts(service, [SMALL, SMALL[1:], SMALL[1:], SMALL[2:], SMALL], tries) == [1, 1, 1, 2, 2]


def test_a_model_is_one_use_on_a_holdout_that_lies_between_two_that_it_was_scored_on(service):
    rows, model = sample(200), {"model": mlp([2, 1])}
    windows = [rows[start : start + 100] for start in (0, 12, 6, 6, 6)]
    tries = [model, model, model, {**model, "threshold": 0.3}, {"model": mlp([2, 2])}]
    assert counts(service, windows, tries) == [1, 1, 1, 2, 3]


def test_another_label_in_the_same_file_is_another_use(service):
    pyarrow.csv.write_csv(SMALL.append_column("other", [np.arange(100) % 2]), file := io.BytesIO())
    headers = {"Genscore-Project": f"p{uuid.uuid4().hex}"}
    fields = {"model": mlp([2, 2]), "holdout": file.getvalue(), "features": ["a", "b"]}
    reports = [service.report(headers=headers, label=label, **fields) for label in ("label", "other")]
    assert [report["holdout"]["uses"] for report in reports] == [1, 2]


def test_a_near_copy_stays_one_when_it_is_fed_in_another_way(service):
    tries = [{"model": mlp([2, 2], seed)} for seed in range(4)]
    tries[3]["features"] = ["b", "a"]
    assert counts(service, [SMALL, SMALL[1:], SMALL[1:], SMALL[1:]], tries) == [1, 2, 3, 4]
