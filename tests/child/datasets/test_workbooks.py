"""Workbooks with cells far from their table, or with many sheets."""

import io
import re
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from genscore.child.datasets import limits
from genscore.child.datasets.readers import sheet_xml
from tests.support.formats import saved, zipped
from tests.support.reading import Reader

SHEET = "xl/worksheets/sheet1.xml"
ROWS = [["a", "label"], [1.5, 0], [2.5, 1]]


def workbook(sheets=1, **cells):
    """A table, with these cells beside it. None is one that has only a format."""
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
        book.active[place].font = Font(bold=True)
    for number in range(1, sheets):
        book.create_sheet(f"notes {number}").append(["Read me"])
    return saved(book.save)


def with_cell(written, texts=""):
    """With this XML as the content of the sheet's very last cell, and these shared texts."""
    with zipfile.ZipFile(io.BytesIO(workbook())) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    shared = "xl/sharedStrings.xml"
    known = members.get(shared, f'<sst xmlns="{openpyxl.xml.constants.SHEET_MAIN_NS}"></sst>')
    last_row = f'<row r="1048576"><c r="XFD1048576" {written.format(known.count("<si>"))}</c></row>'
    members[SHEET] = members[SHEET].replace("</sheetData>", f"{last_row}</sheetData>")
    return zipped({**members, shared: known.replace("</sst>", f"{texts}</sst>")})


@settings(max_examples=15)
@given(st.integers(1, 2**14), st.integers(4, 2**20), st.sampled_from([" ", "\N{NO-BREAK SPACE}\t", None]))
def test_a_blank_cell_anywhere_changes_nothing(tmp_path_factory, column, row, blank):
    result = Reader(tmp_path_factory.mktemp("book"))(workbook(**{f"{get_column_letter(column)}{row}": blank}))
    assert (result.values.tolist(), result.labels, result.sources) == ([1.5, 2.5], ["0", "1"], [2, 3])


@pytest.mark.parametrize(
    ("written", "texts"),
    [
        ('t="inlineStr"><is><t xml:space="preserve">&#32;</t></is>', ""),
        ('t="s"><v>{}</v>', '<si><r><t xml:space="preserve"> </t></r></si>'),
        ('t="str"><f>IF(A1&gt;0,"","")</f><v></v>', ""),
    ],
    ids=["inline", "shared", "a formula's"],
)
def test_each_way_to_write_a_blank(read, written, texts):
    assert read(with_cell(written, texts)).labels == ["0", "1"]


@pytest.mark.parametrize("value", ["x", 0, "=1+1"])
def test_a_filled_cell_too_far_away_is_named(read, value):
    assert "column AX and row 1048576" in read.refusal(workbook(AX1048576=value), "limit_exceeded")


def test_cells_that_do_not_name_their_place_stay_in_their_columns(read):
    with zipfile.ZipFile(io.BytesIO(workbook(A2=" ", C1="other", C2=7, C3=8, AX1048576=" "))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[SHEET] = re.sub(rb' r="[BC]\d"', b"", members[SHEET]).replace(
        b"</row></sheetData>", b"<c /></row></sheetData>"
    )
    assert read(zipped(members)).labels == ["0", "1"]


def test_a_far_row_within_the_limit_is_read_beside_a_stray_blank(read):
    result = read(workbook(A9000=3.5, B9000=1, AX1048576=" "))
    assert (result.values.tolist(), result.sources) == ([1.5, 2.5, 3.5], [2, 3, 9000])


def test_the_number_of_sheets_has_a_limit(read):
    assert read(workbook(sheets=limits.MAX_SHEETS)).labels == ["0", "1"]
    assert "1,001 sheets" in read.refusal(workbook(sheets=limits.MAX_SHEETS + 1), "limit_exceeded")


def test_the_extent_is_openpyxls():
    content = workbook(AB7=1, Z90=1)
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    xml = sheet_xml.read(zipfile.ZipFile(io.BytesIO(content)), SHEET)
    assert sheet_xml.Extent.of(xml).cells == sheet.max_row * sheet.max_column
