"""What calamine does not tell of a workbook, from the XML of its sheets."""

import html
import io
import re
import zipfile
from collections.abc import Collection, Mapping
from operator import itemgetter
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

INDEX = "xl/workbook.xml"
_SHARED_TEXTS = "xl/sharedStrings.xml"

_PREFIX = re.compile(rb"<(/?)[\w.-]+:(?=[cfv][\s/>])")
_CELL = rb'<c(?=[^<>]*\sr="([A-Z]+)(\d+)")'
_ERROR_CELL = re.compile(_CELL + rb'(?=[^<>]*\st="e")[^<>]*>\s*(?:<f[^<]*(?:</f>)?\s*)?<v>([^<]*)')
_UNCALCULATED_CELL = re.compile(_CELL + rb'(?![^<>]*\st="str")[^<>]*><f[^<>]*>([^<]*)</f>(?:<v ?/>|<v></v>)?</c>')
_COLUMN = re.compile(rb' r="([A-Z]{1,3})\d++"[^<>]*+(?<!/)>')
_ROW = re.compile(rb' r="[A-Z]{1,3}(\d{1,10})"[^<>]*+(?<!/)>')
_PLACE = re.compile(rb'\sr="\w+"')
_WHOLE_CELL = re.compile(rb"<c(\s[^<>]*+)(?<!/)>((?:[^<]++|<(?!/?c[\s/>]))*+)</c>")
_TAG = re.compile(rb"<[^<>]*>")


class Extent(NamedTuple):
    """From A1 to the last row and column whose cell is not empty. calamine makes room for every cell in between."""

    last_column: str
    last_row: int

    @classmethod
    def of(cls, xml: bytes) -> "Extent":
        columns = set(map(itemgetter(1), _COLUMN.finditer(xml)))
        last_row = max(map(int, map(itemgetter(1), _ROW.finditer(xml))), default=0)
        return cls(max(columns, key=_position, default=b"A").decode(), last_row)

    @property
    def cells(self) -> int:
        return self.last_row * (_position(self.last_column.encode()) + 1)


def members(archive: zipfile.ZipFile) -> dict[str, str]:
    """Each sheet's place in the zip, by its name."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    found = {}
    for sheet in ElementTree.fromstring(archive.read(INDEX)).iterfind(".//{*}sheet"):
        target = next((targets.get(link, "") for key, link in sheet.attrib.items() if key.endswith("}id")), "")
        found[sheet.attrib["name"]] = target[1:] if target.startswith("/") else f"xl/{target}"
    return found


def read(archive: zipfile.ZipFile, member: str) -> bytes:
    """Reading it through zipfile also checks its size and checksum."""
    xml = archive.read(member)
    return _PREFIX.sub(rb"<\1", xml) if b":c " in xml else xml  # the Open XML SDK writes <x:c r="A1">


def blank_texts(archive: zipfile.ZipFile) -> set[str]:
    """The numbers of the shared texts that show nothing."""
    if _SHARED_TEXTS not in archive.namelist():
        return set()
    texts = ElementTree.fromstring(archive.read(_SHARED_TEXTS)).iterfind("{*}si")
    return {str(number) for number, text in enumerate(texts) if not "".join(text.itertext()).strip()}


def with_blanks_emptied(xml: bytes, blanks: Collection[str]) -> bytes:
    """`blanks` are the `blank_texts`. Each cell stays, since one that does not name its place follows the last."""

    def unless_blank(cell: re.Match[bytes]) -> bytes:
        attributes, content = cell.groups()
        if b't="str"' in attributes:  # a formula that gave a text
            content = content.rpartition(b"</f>")[2]
        shown = html.unescape(_TAG.sub(b"", content).decode(errors="replace")).strip()
        is_blank = not shown or (b't="s"' in attributes and shown in blanks)
        return b"<c%b/>" % b"".join(_PLACE.findall(attributes)) if is_blank else cell[0]

    return _WHOLE_CELL.sub(unless_blank, xml)


def repacked(archive: zipfile.ZipFile, replaced: Mapping[str, bytes]) -> IO[bytes]:
    """The workbook with other content for some of its members."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, replaced.get(name) or archive.read(name))
    content.seek(0)
    return content


def restore_failed_cells(grid: list[list[Any]], xml: bytes) -> None:
    """calamine gives #DIV/0! and a formula that was never calculated as empty, which would pass for missing values."""
    errors = _ERROR_CELL.findall(xml) if b't="e"' in xml else []
    formulas = _UNCALCULATED_CELL.findall(xml) if b"</f>" in xml else []
    for found, prefix in ((errors, ""), (formulas, "=")):
        for letters, number, text in found:
            if int(number) <= len(grid) and _position(letters) < len(grid[0]):
                grid[int(number) - 1][_position(letters)] = prefix + text.decode()


def _position(letters: bytes) -> int:
    """Of a column, counted from 0."""
    return int(sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1)
