import pytest

from tests.support.service import Service, refusal

TOKEN = "second-token-0123456789"
BEARER, COOKIE = {"Authorization": f"Bearer {TOKEN}"}, {"Cookie": f"genscore_token={TOKEN}"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("guarded"), tokens=f"first-token-0123456789, {TOKEN}", slots=0) as running:
        yield running


def test_every_v1_route_needs_a_token(guarded):
    paths = guarded.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths for method in paths[path] if path.startswith("/v1/")]
    assert len(routes) > 10
    for method, path in routes:
        if not path.startswith("/v1/hooks/"):
            response = guarded.http.request(method, path)
            assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), path


@pytest.mark.parametrize("value", ["Bearer", "Bearer second", f"Bearer {TOKEN}x", f"Basic {TOKEN}", b"Bearer \xff"])
def test_a_wrong_token(guarded, value):
    refusal(guarded.http.get("/v1/evaluations", headers={"Authorization": value}), "unauthorized", 401)


@pytest.mark.parametrize("headers", [BEARER, COOKIE])
def test_a_token_opens_the_service_under_any_host_name_and_stays_out_of_the_log(guarded, headers):
    assert guarded.http.get("/v1/evaluations", headers={**headers, "Host": "genscore.example"}).status_code == 200
    assert TOKEN not in (guarded.folder / "log").read_text()


def test_another_site_cannot_use_the_cookie(guarded):
    headers = {**COOKIE, "Origin": "http://other.example"}
    refusal(guarded.http.post("/v1/files", content=b"x", headers=headers), "forbidden", 403)


def test_probes_need_no_token(guarded):
    assert {guarded.http.get(path).status_code for path in ("/healthz", "/readyz", "/metrics", "/docs")} == {200}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:8000"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"},
    ],
    ids=str,
)
def test_without_tokens_other_sites_are_refused(service, headers):
    refusal(service.http.post("/v1/files", content=b"x", headers=headers), "forbidden", 403)


def test_without_tokens_its_own_pages_and_links_to_it_work(service):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}
    for headers in ({"Host": "localhost:8000"}, {"Host": "[::1]:8000"}, {"Origin": service.url}, link):
        assert service.http.get("/v1/evaluations", headers=headers).status_code == 200


def test_allowing_anonymous_use_admits_any_host_name_but_no_other_site(tmp_path):
    with Service(tmp_path, "--allow-anonymous", slots=0) as service:
        assert service.http.get("/v1/evaluations", headers={"Host": "genscore.example"}).status_code == 200
        refusal(service.http.get("/v1/evaluations", headers={"Origin": "http://other.example"}), "forbidden", 403)
