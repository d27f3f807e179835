import asyncio
import itertools
import json

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genscore.storage.blobs import FolderBlobs
from genscore.storage.files import FileStore
from genscore_api.uploads.multipart import MOST_FILES, MOST_TEXT_MB, read_parts
from genscore_api.uploads.receiving import Receiver
from tests.support.samples import sign_of, table
from tests.support.service import correct, digest_of, refusal

PASSING = {"model": sign_of(0), "holdout": table(100), "max_error": 0.5}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"max_error": "15%"}, "15% is 0.15"),
        ({"max_error": [0.5, 0.001]}, "'max_error' is given 2 times"),
        ({"holdout": [table(10), table(20)]}, "'holdout' is given 2 times"),
        ({"model": [sign_of(0), sign_of(1)]}, "2 different files named"),
        ({"options": ["{}", "{}"]}, "'options' is given 2 times"),
        ({"options": '{"min_g": 1000, "min_g": 1}'}, "gives 'min_g' 2 times"),
        ({"options": '{"min_gg": 1000}'}, "did you mean 'min_g'"),
        ({"options": '{"train": "train.csv"}'}, "a part of its own"),
        ({"options": '{"min_g": null}'}, "min_g is empty"),
        ({"options": '{"label": "\\ud800"}'}, "cannot be read as json"),
        ({"options": "gate.json"}, "put @"),
        ({"options": ""}, "cannot be read as json"),
        ({"options": "[]"}, "not a json object"),
        ({"options": "[" * 100_000}, "cannot be read as json"),
        ({"min_g": ""}, "min_g is empty"),
        ({"strict": "maybe"}, "strict is 'maybe'"),
        ({"baseline": sign_of(1), "baseline_options": "[]"}, "not a json object"),
        ({"baseline": sign_of(1), "baseline_options": ["{}", "{}"]}, "'baseline_options' is given 2 times"),
        ({"images": [b"one", b"two"]}, "'images' is given 2 times"),
        ({"slice_by": ""}, "slice_by is empty"),
        ({"baseline": ""}, "baseline is empty"),
        ({"holdout": "holdout.csv"}, "holdout=@file"),
        ({"holdout": []}, "holdout is missing"),
        ({"basline": sign_of(1)}, "did you mean 'baseline'"),
        ({"label": b"\xff"}, "not utf-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_form_is_never_a_pass(service, change, named):
    assert named in refusal(service.post("/v1/gate", **PASSING | change), "invalid_request")


def test_an_option_in_the_query_string_is_refused(service):
    assert "min_g" in refusal(service.post("/v1/gate?min_g=1000", **PASSING), "invalid_request")


def test_a_field_wins_over_the_json_file(service):
    report = service.report(**PASSING, options=b'\xef\xbb\xbf{"confidence": 0.9, "max_error": 0.1}')
    assert (report["confidence"], report["gate"]["checks"][0]["limit"]) == (0.9, 0.5)


def test_a_form_of_digests_may_be_url_encoded(service):
    form = {"model": service.store(sign_of(0)), "holdout": service.store(table(100)), "name": "Größe"}
    evaluation = service.http.post("/v1/evaluations", data=form).json()
    assert (correct(evaluation), evaluation["name"]) == (100, "Größe")


def encoded(parts):
    request = httpx.Request("POST", "/", files=parts)
    return request.headers["content-type"], request.read()


def test_a_form_that_is_cut_short_is_refused(service):
    parts = [("max_error", (None, "0.5")), ("model", ("m", sign_of(0))), ("holdout", ("h", table(100)))]
    content_type, body = encoded(parts)
    response = service.http.post("/v1/gate", content=body[:-200], headers={"Content-Type": content_type})
    assert "closing boundary" in refusal(response, "invalid_request")


@pytest.mark.parametrize("content_type", ["application/json", "multipart/form-data", "multipart/form-data; boundary=x"])
def test_a_body_that_is_no_form(service, content_type):
    refusal(service.http.post("/v1/gate", content=b"{}", headers={"Content-Type": content_type}), "invalid_request")


def test_too_many_files_or_too_much_text(service):
    refusal(service.post("/v1/capacity", model=[b"x"] * (MOST_FILES + 1)), "limit_exceeded", 413)
    refusal(service.post("/v1/capacity", model="x" * (MOST_TEXT_MB * 2**20 + 1)), "limit_exceeded", 413)


@given(
    st.lists(st.lists(st.sampled_from([b"\r", b"\n", b"\r\n--", b"-", b"a", b"\0"])).map(b"".join), min_size=1),
    st.lists(st.integers(1, 90), min_size=1),
)
def test_files_arrive_intact_however_the_network_cuts_the_body(tmp_path_factory, contents, sizes):
    content_type, body = encoded([("model", ("name", content)) for content in contents])
    files = FileStore(None, FolderBlobs(tmp_path_factory.getbasetemp(), "forms"))

    async def chunks():
        rest = body
        for size in itertools.cycle(sizes):
            if not rest:
                return
            chunk, rest = rest[:size], rest[size:]
            yield chunk

    async def received():
        async with Receiver(files.receive) as receiver:
            parts = await read_parts(content_type, chunks(), receiver, lambda _: True)
            return [(part.content.path.read_bytes(), part.content.finish().digest) for part in parts]

    assert asyncio.run(received()) == [(content, digest_of(content)) for content in contents]


@pytest.mark.parametrize("fields", [["accuracy >= 0.5", "f1>=0.5"], '["accuracy>=0.5", "f1>=0.5"]'], ids=str)
def test_the_conditions_of_the_options_file_and_of_the_fields_add_up(service, fields):
    files = {"model": sign_of(0), "holdout": table(1000, range(200))}
    in_file = json.dumps({"require": ["recall>=0.95", "accuracy>=0.5"]})
    gate = service.report(**files, options=in_file, require=fields)["gate"]
    assert [check["name"] for check in gate["checks"]] == ["recall>=0.95", "accuracy>=0.5", "f1>=0.5"]
    assert gate["verdict"] == "fail"
    emptied = service.post("/v1/gate", **files, options=in_file, require="")
    assert "require is empty" in refusal(emptied, "invalid_request")
