"""The page of limits gives the numbers that the code has."""

import pytest

from genscore.child import counting, plan
from genscore.child.datasets import limits
from genscore.child.datasets.readers import yolo
from genscore.child.diagnosis.ranges import MOST_SLICES
from genscore.child.graph.structure import MOST_NODES
from genscore.sandbox.messages import MAX_MESSAGE_BYTES
from genscore.sandbox.running import MAX_FILE_BYTES
from genscore.storage import audit, queries
from genscore_api import connections
from genscore_api.uploads import forms, multipart, receiving

KB, MB, GB = 2**10, 2**20, 2**30
ROWS = {
    "Connections to one": f"{connections.MOST_CONNECTIONS:,}",
    "A request's address": f"{connections.MOST_HEAD_BYTES // KB} KB, {connections.MOST_HEADERS} headers",
    "The time to send": f"{connections.Connection.header_seconds} seconds",
    "Requests sent ahead": f"{connections.MOST_PIPELINED}",
    "A pause in an upload": f"{receiving.LONGEST_SILENCE_SECONDS} seconds",
    "Parts of a form": f"{multipart.MOST_PARTS:,}, of which {multipart.MOST_FILES:,} files",
    "All of a form": f"{multipart.MOST_TEXT_MB} MB",
    "Items in a form": f"{forms.MOST_ITEMS:,}",
    "Columns": f"{limits.MAX_COLUMNS:,}",
    "A row of text": f"{limits.MAX_ROW_BYTES // MB} MB",
    "A JSON array, or COCO JSON": f"{limits.MAX_JSON_ARRAY_BYTES // MB} MB",
    "A YOLO folder": f"{yolo._MOST_YAML_BYTES // MB} MB",
    "A workbook": f"{limits.MAX_WORKBOOK_BYTES // MB} MB unpacked, {limits.MAX_SHEETS:,} sheets",
    "Its visible sheets": f"{limits.MAX_SHEET_CELLS:,} cells",
    "A gzip": f"{limits.UNPACKED_ALLOWANCE // GB} GB or {limits.MAX_UNPACKED_RATIO} times its size, whichever is more",
    "Folders within": f"{limits.MAX_FOLDER_DEPTH}",
    "A Parquet or Arrow part": f"{limits.MAX_PACKED_PART_BYTES // GB} GB",
    "An image": f"{limits.MAX_IMAGE_BYTES // MB} MB, {limits.MAX_IMAGE_PIXELS:,} pixels",
    "Nodes": f"{MOST_NODES:,}",
    "Classes, tags": f"{plan.MOST_CLASSES:,}",
    "What a job writes": f"{MAX_FILE_BYTES // GB} GB in a file",
    "Slices in each": f"{MOST_SLICES}",
    "Classes that conditions": f"{counting.MOST_CLASSES_IN_SLICES:,}",
    "The counts that": f"{MAX_MESSAGE_BYTES // MB} MB",
    "A page": f"200 items, {queries.MOST_PAGE_BYTES // MB} MB",
    "An entry's options": f"{audit.MOST_OPTIONS_BYTES // KB} KB",
}


@pytest.mark.parametrize("what", ROWS)
def test_the_table_has_the_codes_number(pytestconfig, what):
    page = (pytestconfig.rootpath / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = [[cell.strip() for cell in line.split("|")] for line in page.splitlines() if line.count("|") == 4]
    assert [row[2] for row in rows if row[1].startswith(what)] == [ROWS[what]]
