"""A report calls each thing what it is, whatever the task and the holdout's format."""

import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import genscore
from genscore import render
from genscore.gate.reasons import against_limit
from genscore.metrics.class_rows import Classified
from genscore.metrics.curves import curves
from genscore.render.sections import labels, mistakes
from genscore.render.text import slice_name
from genscore.report.headline import metric_of
from genscore.report.stored import upgraded
from tests.render.test_page import Parsed
from tests.support.cases import CASES, case, folders_of
from tests.support.samples import logistic, sign_of, table
from tests.support.scoring import score

ROWS = pd.read_csv(io.BytesIO(table(10, [4])))


def words_of(report):
    page = render.html(report)
    return Parsed(page[page.index("<main>") :].replace("<", " <")).text


def of_case(folder, **options):
    return score(**case(folder)[0], **options)


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(*parts):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w") as archive:
            for number, part in enumerate(parts):
                archive.writestr(f"part-{number}.csv", part.to_csv(index=False))

    return written(write)


def as_stored_before(report):
    interpretation = report.interpretation.model_copy(update={"source": None})
    return upgraded(report.model_copy(update={"interpretation": interpretation}))


@pytest.mark.parametrize(
    ("holdout", "source", "columns"),
    [
        (table(10, [4]), "line", {"Line": "6"}),
        (zipped(ROWS), "line", {"Line": "6"}),
        (zipped(ROWS[:3], ROWS[3:]), "row", {}),
        (written(ROWS.to_parquet), "row", {}),
        (written(lambda file: ROWS.to_excel(file, index=False, startrow=2)), "sheet_row", {"Sheet row": "8"}),
        (written(lambda file: np.savez(file, x=np.float32(ROWS[["a", "b"]]), y=ROWS.label)), "index", {"Index": "4"}),
    ],
    ids=["csv", "one part", "two parts", "parquet", "xlsx", "npz"],
)
def test_a_mistakes_source_is_called_what_it_is(holdout, source, columns):
    report = score(sign_of(0), holdout)
    assert report.interpretation.source == as_stored_before(report).interpretation.source == source
    (shown,) = mistakes.mistakes(report).blocks
    cells = dict(zip(shown.headings, shown.rows[0], strict=True))
    assert {heading: cells[heading] for heading in shown.headings[: shown.headings.index("Label")]} == {
        "Row": "5",
        **columns,
    }


def test_an_earlier_report_does_not_take_a_pictures_id_for_a_line():
    report = of_case(CASES / "detection" / "yolov8_coco")
    assert report.interpretation.source == as_stored_before(report).interpretation.source == "picture"
    numbered = [each.model_copy(update={"source": "1234"}) for each in report.mistakes]
    (shown,) = mistakes.mistakes(as_stored_before(report.model_copy(update={"mistakes": numbered}))).blocks
    assert shown.headings[:2] == ["Row", "Source"]


def test_an_earlier_report_says_that_its_misses_lack_the_nan():
    x = np.float32([[np.nan, 0], [1, 0], [2, 0]])
    report = genscore.evaluate(sign_of(0), (x, np.float32([5, 5, 5.5])), tolerance=0.1)
    earlier = report.model_copy(update={"mistakes": report.mistakes[1:]})
    assert ["not among these" in words_of(each) for each in (report, earlier)] == [False, True]


@pytest.mark.parametrize(
    ("folder", "options"),
    [
        *((folder, {"require": ["disagreement<=0.9"]}) for folder in folders_of("fidelity")),
        *(
            (CASES / "fidelity" / name, {"find_slices": True, "slice_by": ["f0"]})
            for name in ("classifier", "regressor")
        ),
    ],
)
def test_agreement_is_never_called_being_right(folder, options):
    words = words_of(of_case(folder, **options))
    assert re.findall(r"(?i)\b(?:accura|error|generaliz|wrong|correct|mistake|actual)\w*", words) == []
    assert " from ;" not in words


@pytest.mark.parametrize(
    ("folder", "units"), [("ranking/lightgbm_ranker", "queries"), ("detection/yolov8_coco", "pictures")]
)
def test_a_task_that_counts_no_rows_speaks_of_none(folder, units):
    report = of_case(CASES / folder)
    words = words_of(report)
    assert f"right {units} per bit" in words
    assert re.findall(r"(?:right|holdout|these|the) rows", words) == []
    assert all(each.prediction in words for each in report.mistakes)


@pytest.mark.parametrize(
    ("value", "name"),
    [(">= 27", "delta >= 27"), ("< -3", "delta < -3"), ("-3 to < 27", "-3 <= delta < 27"), ("<=50K", "delta = <=50K")],
)
def test_a_range_keeps_its_own_signs(value, name):
    assert slice_name("delta", value) == name


def test_a_margin_does_not_run_into_the_number_before_it():
    assert against_limit(metric_of("mae"), 59_294, 60_000) == "which is 706 inside the limit of 60,000"


def test_no_probability_is_below_zero_or_has_an_exponent():
    scores = np.float32([-1.19209e-07] * 2 + [2e-6, 0.3, 0.9, 0.95])
    rows = Classified.of([1, 0, 1, 0, 1, 1], scores > 0.5, scores, "probability", classes=["0", "1"], positive=1)
    lowest, *_ = curves(rows).thresholds
    assert (lowest.threshold, lowest.recall) == (0, 0.75)

    report = score(logistic(0), table(10, [4]))
    stored = [
        lowest.model_copy(update={"threshold": each, "recall": recall}) for each, recall in ((-1e-7, 1), (2e-6, 0.5))
    ]
    drawn = report.classification.curves.model_copy(update={"thresholds": stored})
    earlier = report.model_copy(update={"classification": report.classification.model_copy(update={"curves": drawn})})
    assert [row[0] for row in labels.scores(earlier).blocks[-1].rows] == ["0.000002"]


def test_curves_never_name_a_rare_class_that_only_the_holdout_has():
    scores = np.linspace(0, 1, 20)
    rows = Classified.of(scores > 0.9, scores > 0.5, scores, "probability", classes=["ok", "a cell"], positive=None)
    assert curves(rows).of_class == "a cell"
    assert curves(replace(rows, known=0)) is None
