"""Send a request past each limit, and check that it is refused quickly and cheaply: python -m benchmarks.limits

Each case gets a new service, so that the peak of its memory is that case's alone.
"""

import io
import json
import sys
import tempfile
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import openpyxl
from PIL import Image

from benchmarks.cost import measured
from benchmarks.growth import chain_of, classes_in_slices, linear, many_sheets, pictures
from genscore.child.datasets import limits
from genscore.child.graph.structure import MOST_NODES
from genscore.child.plan import MOST_CLASSES
from genscore_api.connections import MOST_CONNECTIONS
from genscore_api.uploads.forms import MOST_ITEMS
from genscore_api.uploads.multipart import MOST_FILES, MOST_PARTS, MOST_TEXT_MB
from tests.support.formats import saved, zipped
from tests.support.samples import endless, greedy, sign_of, table
from tests.support.scoring import graph, node
from tests.support.service import Service
from tests.support.sockets import answer, connect, connections, head

MB = 2**20
MOST_SECONDS = 10
MOST_API_MB = 200
SETTINGS = {"job_memory_mb": 1024, "job_seconds": 5, "project_mb": 512}
SMALL = {"model": sign_of(0), "holdout": table(50)}
FORM = "Content-Type: multipart/form-data; boundary=b"
URL_ENCODED = {"Content-Type": "application/x-www-form-urlencoded"}


def outcome(response):
    return response.json().get("detail", "succeeded")


def posted(**fields):
    return lambda service: outcome(service.post("/v1/evaluations", **SMALL | fields))


def body(route, content, headers=None):
    return lambda service: outcome(service.http.post(route, content=content, headers=headers))


def raw(sent):
    def send(service):
        with connect(service.port) as connection:
            with suppress(ConnectionError):
                connection.sendall(sent)
            return answer(connection)[1]["detail"]

    return send


def beside(count, sent):
    """A small evaluation, while that many connections stand still."""

    def send(service):
        with connections(service.port, count, sent):
            return posted()(service)

    return send


def stray(value):
    book = openpyxl.Workbook()
    for row in [["a", "b", "label"], [1, 0, 1], [-1, 0, 0]]:
        book.active.append(row)
    book.active["AX1048576"] = value
    return saved(book.save)


def large_picture():
    content = io.BytesIO()
    Image.new("1", (10_000, limits.MAX_IMAGE_PIXELS // 10_000 + 1)).save(content, "PNG")
    pixel = graph([node("Flatten", ["x"], ["y"])], {"x": ("f4", ["N", 1, 1, 2])}, {"y": ("f4", ["N", 2])})
    return posted(model=pixel, holdout=zipped({f"{label}/1.png": content.getvalue() for label in "01"}), divide_by=1)


def unpacking_to(size, name):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(size))
    return content.getvalue()


# Each with words of the right answer, so that no other limit can stand in for its own.
CASES = {
    "a header of 50 MB": ("64 KB", lambda: raw(head("/healthz", 0, "X-Long: " + "a" * 50 * MB))),
    "10,000 headers": ("200 headers", lambda: raw(head("/healthz", 0, *["a: b"] * 10_000))),
    "beside too many idle connections": ("succeeded", lambda: beside(MOST_CONNECTIONS + 500, b"")),
    "beside 300 stalled uploads": ("succeeded", lambda: beside(300, head("/v1/files", 9 * MB) + bytes(2 * MB - 1))),
    "a file past the quota": ("may store", lambda: raw(head("/v1/files", 600 * MB))),
    "too many parts": ("50,000 parts", lambda: posted(ignore=["a"] * MOST_PARTS)),
    "too many files": ("5,000 files", lambda: posted(model=[b"x"] * (MOST_FILES + 1))),
    "too much text": ("8 MB", lambda: posted(label="a" * MOST_TEXT_MB * MB)),
    "too many items": ("500,000 items", lambda: posted(ignore="[" + "[]," * (2 * MB) + "[]]")),
    "wrong items, within the limit": ("valid string", lambda: posted(ignore=json.dumps([[]] * (MOST_ITEMS // 2 - 1)))),
    "a URL-encoded form of 8 MB": (
        "URL-encoded",
        lambda: body("/v1/gate", b"label=" + b"%41" * (8 * MB // 3), URL_ENCODED),
    ),
    "one within the limit": (
        "model is missing",
        lambda: body("/v1/gate", b"label=" + b"%41" * (MB // 3 - 2), URL_ENCODED),
    ),
    "a JSON body of 2 MB": ("1 MB", lambda: body("/v1/cross-validation", b" " * 2 * MB)),
    "unknown keys, within the limit": (
        "is missing",
        lambda: body("/v1/cross-validation", json.dumps(dict.fromkeys(range(90_000), 0), separators=(",", ":"))),
    ),
    "a job's time": ("time limit", lambda: posted(model=endless())),
    "a job's memory": ("out of memory", lambda: posted(model=greedy())),
    "a graph's nodes": ("30,000", lambda: posted(**chain_of(MOST_NODES))),
    "too many columns": (
        "1,000,000",
        lambda: posted(holdout=b"a," * limits.MAX_COLUMNS + b"label\n" + b"1," * limits.MAX_COLUMNS + b"0\n"),
    ),
    "too many classes": ("100,000", lambda: posted(model=linear(2, MOST_CLASSES + 1))),
    "deep folders": ("nested", lambda: posted(**pictures(2, limits.MAX_FOLDER_DEPTH))),
    "a long row": (
        "64 MB",
        lambda: posted(holdout=b"a,b,label\n1," + b"1" * (limits.MAX_ROW_BYTES + 4 * MB) + b",0\n"),
    ),
    "blank lines": ("64 MB", lambda: posted(holdout=b"\n" * (limits.MAX_ROW_BYTES + 4 * MB) + table(2))),
    "a large JSON array": ("100 MB", lambda: posted(holdout=b"[{}" + b" " * limits.MAX_JSON_ARRAY_BYTES + b"]")),
    "a zip bomb": ("unpacks", lambda: posted(holdout=unpacking_to(limits.UNPACKED_ALLOWANCE + 1, "x.npy"))),
    "a large workbook": (
        "workbook",
        lambda: posted(holdout=unpacking_to(limits.MAX_WORKBOOK_BYTES + 1, "xl/workbook.xml")),
    ),
    "too many sheets": ("1,001 sheets", lambda: posted(**many_sheets(limits.MAX_SHEETS + 1))),
    "a space in a sheet's last row": ("succeeded", lambda: posted(holdout=stray(" "))),
    "a value there": ("column AX", lambda: posted(holdout=stray("x"))),
    "a large picture": ("pixels", large_picture),
    "too many classes in each slice": ("pairs", lambda: posted(**classes_in_slices(50, columns=10))),
}


def main(words):
    failed = []
    for name, (expected, make) in CASES.items():
        if words and not any(word in name for word in words):
            continue
        send = make()
        with tempfile.TemporaryDirectory() as folder, Service(Path(folder), **SETTINGS) as service:
            service.evaluation(**SMALL)
            said, cost = measured(service, partial(send, service))
            goes_on = posted()(service) == "succeeded"
        print(f"{name:36}{cost.seconds:5.2f} s  {cost.api_mb:4.0f} MB in the API  {cost.job_mb:5.0f} MB in jobs")
        if expected not in said or not goes_on or cost.seconds > MOST_SECONDS or cost.api_mb > MOST_API_MB:
            failed.append(f"{name} ({said})")
    sys.exit(f"Failed: {'; '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
