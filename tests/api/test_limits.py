"""What a request may hold, and what it may leave in the audit trail and in a page of the list."""

import hashlib
import json

import pytest

from genscore.storage.audit import MOST_OPTIONS_BYTES
from genscore.storage.queries import MOST_PAGE_BYTES
from genscore_api.uploads.forms import MOST_ITEMS
from genscore_api.uploads.multipart import MOST_TEXT_MB
from tests.support.samples import sign_of, table
from tests.support.service import Service, correct, eventually, located, refusal
from tests.support.sockets import answer, connections, head

MB = 2**20
SMALL = {"model": sign_of(0), "holdout": table(50)}
FORM = "Content-Type: multipart/form-data; boundary=b"


@pytest.mark.parametrize("name", ["ignore", "options", "baseline_options"])
def test_too_many_items_are_refused_before_they_are_parsed(service, name):
    response = service.post("/v1/evaluations", **SMALL, **{name: "[" + "[]," * (MOST_ITEMS // 2)})
    assert f"{MOST_ITEMS:,} items" in refusal(response, "limit_exceeded", 413)


def test_a_large_form_must_be_multipart(service):
    response = service.http.post("/v1/evaluations", data={"label": "é" * (MB // 6 + 1)})
    assert "multipart" in refusal(response, "limit_exceeded", 413)


def test_signing_in_which_needs_no_token_takes_only_a_small_body(service):
    assert service.http.post("/sign-in", data={"token": "a" * 2**16}).status_code == 413


def test_what_surrounds_the_parts_counts_as_text(service):
    body = b"--b--\r\n" + b"x" * MOST_TEXT_MB * MB
    response = service.http.post("/v1/capacity", content=body, headers=dict([FORM.split(": ")]))
    assert f"{MOST_TEXT_MB} mb" in refusal(response, "limit_exceeded", 413)


def test_a_parts_headers_have_a_limit(service):
    body = b'--b\r\nContent-Disposition: form-data; name="model"' + b";" * 5000 + b"\r\n\r\nx\r\n--b--\r\n"
    response = service.http.post("/v1/capacity", content=body, headers=dict([FORM.split(": ")]))
    assert "header" in refusal(response, "invalid_request")


def test_stalled_forms_hold_up_only_other_large_ones(tmp_path):
    stalled = head("/v1/evaluations", 9 * MB, FORM) + b'--b\r\nContent-Disposition: form-data; name="label"\r\n\r\n'
    with Service(tmp_path) as service:

        def large():
            return service.post("/v1/evaluations", **SMALL, options="{}" + " " * 7 * MB)

        def beside_stalled_ones():
            """A form that arrives before those are read whole can push one out, so each try stalls its own."""
            with connections(service.port, 18, stalled + bytes(7 * MB)):
                response = large()
                return response.status_code != 201 and (response, service.evaluation(**SMALL))

        refused, small = eventually(beside_stalled_ones)
        assert "large forms" in refusal(refused, "busy", 429)
        assert correct(small) == 50
        assert eventually(lambda: large().status_code == 201)


def test_stalled_uploads_go_to_the_disk(tmp_path):
    count, size = 100, MB
    with Service(tmp_path) as service, connections(service.port, count, head("/v1/files", 9 * MB) + bytes(size)):
        assert eventually(lambda: sum(path.stat().st_size for path in service.half_written()) > (count - 40) * size)
        assert correct(service.evaluation(**SMALL)) == 50


def test_a_request_larger_than_the_whole_quota_is_refused_unread(tmp_path):
    with Service(tmp_path, project_mb=1) as service:
        for sent in (head("/v1/files", MB + 1), head("/v1/evaluations", (2 + MOST_TEXT_MB) * MB, FORM)):
            with connections(service.port, 1, sent) as (connection,):
                status, problem = answer(connection)
            assert (status, "GENSCORE_PROJECT_MB" in problem["hint"]) == (413, True)
        assert service.store(bytes(MB)) == service.store(bytes(MB))


def test_a_long_option_stands_in_the_audit_trail_as_its_digest(service):
    features = [f"größe {number}" for number in range(MOST_OPTIONS_BYTES)]
    response = service.post("/v1/evaluations", **SMALL, features=json.dumps(features), max_error=0.1)
    (entry,) = service.http.get("/v1/audit", params={"evaluation": located(response)}).json()["items"]
    written = json.dumps(features, ensure_ascii=False, separators=(",", ":")).encode()
    assert entry["options"] == {"features": f"sha256:{hashlib.sha256(written).hexdigest()}", "max_error": 0.1}
    assert service.http.get(response.headers["location"]).json()["options"]["features"] == features


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_page_of_large_evaluations_ends_early_and_the_next_goes_on(tmp_path, request, database):
    settings = {"database_url": request.getfixturevalue(database).new_database()} if database == "postgres" else {}
    with Service(tmp_path, slots=0, **settings) as service:
        sent = [service.accepted(**SMALL, label=str(number) * (MOST_PAGE_BYTES // 3)) for number in range(5)]
        first = service.http.get("/v1/evaluations").json()
        second = service.http.get("/v1/evaluations", params={"cursor": first["next"]}).json()
    assert (len(first["items"]), second["next"]) == (3, None)
    assert [item["id"] for item in first["items"] + second["items"]] == sent[::-1]
