"""Excel workbooks. A sheet cannot be streamed, so its size is limited."""

import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import CalamineWorkbook, SheetMetadata, SheetTypeEnum, SheetVisibleEnum

from genscore.child.datasets import cells, limits
from genscore.child.datasets.blocks import Block, Chunk, Contents, Wanted, ready
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.names import label_names, of_own_split, split_name
from genscore.child.datasets.readers import header, sheet_xml
from genscore.child.datasets.readers.header import Row
from genscore.child.datasets.readers.sheet_xml import Extent
from genscore.errors import listed, quoted

_SPARSE_BELOW = 0.25
"""A sheet that has so small a share of the cells in its extent may owe that to a stray one."""


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: dict[int, list[Any]]
    """By their number; blank rows are left out."""

    def sample(self) -> list[Row]:
        return [self.as_text(number) for number in islice(self.rows, header.SAMPLE_ROWS)]

    def as_text(self, number: int) -> Row:
        texts = [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in self.rows[number]]
        return Row(number, number, texts)


def read(file: DatasetFile, archive: zipfile.ZipFile) -> Contents:
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        hint = "Save it as CSV or Parquet, which have no such limit."
        raise file.too_large("is a workbook that unpacks to", limits.MAX_WORKBOOK_BYTES, hint)
    with file.parsing("xlsx"):
        sheet = _choose(file, _sheets(file, archive))
    sample = sheet.sample()
    if file.options.header:
        names_row = sample[header.find_header(file, sample, "row")]
        numbers = _data_rows(file, sheet, names_row.first_line)
        has_unnamed = not all(cell.strip() for cell in names_row.cells)
        names = header.column_names(file, names_row, [sheet.as_text(number) for number in numbers if has_unnamed])
    else:
        numbers, names = list(sheet.rows), header.numbered_names(sample)
    columns, samples = header.sampled_columns(names, list(map(sheet.as_text, numbers[: header.SAMPLE_ROWS])))
    chunks = partial(_chunks, sheet, numbers, {name: position for position, name in names.items()})
    return Contents("xlsx", columns, chunks, rows=len(numbers), samples=samples, found_under=[sheet.name])


def _data_rows(file: DatasetFile, sheet: _Sheet, header_number: int) -> list[int]:
    below = [number for number in sheet.rows if number > header_number]
    if len(below) < below[-1] - header_number:
        file.notes.add(header.BLANKS_NOTE)
    names, written = sheet.as_text(header_number), sheet.rows[header_number]
    numbers = [number for number in below if sheet.rows[number] != written or not sheet.as_text(number).repeats(names)]
    if len(numbers) < len(below):
        file.notes.add(header.REPEATS_NOTE)
    if not numbers:
        raise file.empty()
    return numbers


def _sheets(file: DatasetFile, archive: zipfile.ZipFile) -> list[_Sheet]:
    """Those that are visible and not empty."""
    members = sheet_xml.members(archive)
    if len(members) > limits.MAX_SHEETS:
        predicate = f"has {len(members):,} sheets, and the limit is {limits.MAX_SHEETS:,}"
        raise file.refusal(predicate, "Save the table's sheet alone.", "limit_exceeded")
    # XlsxWriter, which pandas prefers, stores 0 for every formula and asks Excel to calculate on opening.
    uncalculated = b'fullCalcOnLoad="1"' in archive.read(sheet_xml.INDEX)
    with file.path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    xmls = {about.name: sheet_xml.read(archive, members[about.name]) for about in book.sheets_metadata if _shows(about)}
    if trimmed := _trimmed(file, archive, xmls):
        replaced = {members[name]: xml for name, xml in trimmed.items()}
        book = CalamineWorkbook.from_filelike(sheet_xml.repacked(archive, replaced))
    sheets = []
    for name, xml in xmls.items():
        grid: list[list[Any]] = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        sheet_xml.restore_failed_cells(grid, xml.replace(b"</f><v>0</v>", b"</f>") if uncalculated else xml)
        rows = {number: row for number, row in enumerate(grid, 1) if any(str(cell).strip() for cell in row)}
        sheets.append(_Sheet(name, rows))
    return [sheet for sheet in sheets if sheet.rows]


def _shows(about: SheetMetadata) -> bool:
    return about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible


def _trimmed(file: DatasetFile, archive: zipfile.ZipFile, xmls: Mapping[str, bytes]) -> dict[str, bytes]:
    """The sheets that are smaller without their blank cells, such as one with a space in its last row."""
    extents = {name: Extent.of(xml) for name, xml in xmls.items()}
    is_too_large = sum(extent.cells for extent in extents.values()) > limits.MAX_SHEET_CELLS
    sparse = [name for name in xmls if is_too_large or xmls[name].count(b"<c ") < _SPARSE_BELOW * extents[name].cells]
    blanks, trimmed = sheet_xml.blank_texts(archive) if sparse else set(), {}
    for name in sparse:
        xml = sheet_xml.with_blanks_emptied(xmls[name], blanks)
        if (extent := Extent.of(xml)) != extents[name]:
            trimmed[name], extents[name] = xml, extent
    if sum(extent.cells for extent in extents.values()) > limits.MAX_SHEET_CELLS:
        name, largest = max(extents.items(), key=lambda pair: pair[1].cells)
        raise file.refusal(
            f"spans more than the limit of {limits.MAX_SHEET_CELLS:,} cells: "
            f"its sheet {quoted(name)} reaches to column {largest.last_column} and row {largest.last_row}",
            "Delete any stray cells there, or save the table as CSV or Parquet.",
            "limit_exceeded",
        )
    return trimmed


def _choose(file: DatasetFile, sheets: list[_Sheet]) -> _Sheet:
    """The sheet with a label column; of several, the one that is named for the file's role."""
    if not sheets:
        raise file.empty()
    labels = label_names(file.options)
    tables = [sheet for sheet in sheets if _is_labelled_table(sheet.sample(), labels)]
    own = of_own_split(file, [sheet.name for sheet in tables])
    # If the sheet test has no labels, the sheet train must not stand in for it.
    if not own and all(split_name(sheet.name)[1] for sheet in tables):
        own = of_own_split(file, [sheet.name for sheet in sheets])
    tables = [sheet for sheet in sheets if sheet.name in own] or tables
    if len(tables) > 1:
        raise file.refusal(
            f"has a table with a label column on more than one sheet: {listed([sheet.name for sheet in tables])}",
            file.how_to_choose_a_split,
        )
    sheet = tables[0] if tables else max(sheets, key=lambda sheet: len(sheet.rows))
    if len(sheets) > 1:
        file.notes.add(f"The sheet {quoted(sheet.name)} was read.")
    return sheet


def _is_labelled_table(rows: list[Row], labels: set[str]) -> bool:
    index = header.labelled_header(rows, labels)
    return index is not None and rows[index].span > 1


def _chunks(sheet: _Sheet, numbers: list[int], positions: dict[str, int], wanted: Wanted) -> Iterator[Chunk]:
    """One block, so that any cell can settle the decimal mark of numbers that are stored as text."""
    rows = [sheet.rows[number] for number in numbers]
    columns = {name: cells.objects([_whole(row[positions[name]]) for row in rows]) for name in wanted.names}
    noun, last_row = f"sheet {quoted(sheet.name)}, row", sheet.as_text(numbers[-1]).cells
    yield ready(Block(columns, noun, np.array(numbers), 1.0, points_may_group=True, last_row=last_row))


def _whole(cell: object) -> object:
    """Excel stores every number as a float, and shows integers of up to 15 digits in full."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
