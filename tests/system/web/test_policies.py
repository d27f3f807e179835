"""The pages of policies, and the site as a submitter sees it."""

import base64
import json
import os
import subprocess
from functools import partial
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.samples import logistic, table
from tests.support.service import OPERATOR_SECRET, Service, digest_of, located
from tests.support.team import Team, twin
from tests.system.web.steps import headline, named

MARKUP = "<img src=x>"
HOLDOUT = table(2000, range(0, 2000, 21), range(0, 2000, 11), customer=lambda row: f"private-{row}")
GOOD, NEAR_THE_LIMIT = logistic(0), logistic(1)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("policies"), tokens=OPERATOR_SECRET) as running:
        yield running


@pytest.fixture(scope="module")
def team(guarded):
    return Team(guarded, "payments")


@pytest.fixture(scope="module")
def made(team, tmp_path_factory):
    """The policy `fraud` in two versions, with an evaluation of each kind; and `tight`, which cannot be passed."""
    file = partial(named, tmp_path_factory.mktemp("files"))
    holdout = {"holdout": file("q1.csv", HOLDOUT), "id": "customer"}
    team.store(**holdout, require="accuracy>=0.8")
    team.promote(team.judged(file("january.onnx", twin(GOOD, 1)), name="scorer"))
    team.store(**holdout, method="exact", tags=MARKUP)
    champion = team.judged(file(f"{MARKUP}.onnx", twin(GOOD, 2)), name="scorer")
    team.promote(champion)
    waived = team.judged(NEAR_THE_LIMIT, 412, name="scorer")
    team.overrule("waiver", waived, f"Production is worse {MARKUP}")
    revoked = team.judged(twin(GOOD, 3), name="scorer")
    team.overrule("revocation", revoked)
    resent = team.judged(twin(GOOD, 3), 412)
    refused = located(team.gate(file("misfed.onnx", GOOD), classes=["cat", "dog"]))
    team.store(address="/v1/policies/tight", **holdout, baseline=GOOD, max_error=0.051, promote="on_pass")
    judged = {"champion": champion, "waived": waived, "revoked": revoked, "resent": resent}
    return SimpleNamespace(refused=refused, **{kind: evaluation["id"] for kind, evaluation in judged.items()})


@pytest.fixture
def signed_in(guarded, visit):
    def open_page(header, path, **settings):
        page = visit(guarded, path, **settings).page
        page.get_by_label("Token").fill(header["Authorization"].removeprefix("Bearer "))
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    return open_page


def run_the_command(page, header, folder):
    """The one that the page shows, as a shell takes it."""
    secret = header["Authorization"].removeprefix("Bearer ")
    environment = {"PATH": os.environ["PATH"], "GENSCORE_TOKEN": secret}
    command = ["sh", "-c", page.locator("pre").inner_text()]
    return json.loads(subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True).stdout)


def test_the_commands_on_the_pages_store_a_first_policy_and_pass_it(guarded, signed_in, tmp_path):
    team = Team(guarded, "newcomers")
    (tmp_path / "holdout.csv").write_bytes(table(500))
    (tmp_path / "model.onnx").write_bytes(GOOD)
    page = signed_in(team.admin, "/evaluations")
    page.get_by_role("link", name="Policies").click()
    expect(page.get_by_text("This project has no policy yet")).to_be_visible()
    run_the_command(page, team.admin, tmp_path)
    page.reload()
    page.get_by_role("link", name="release").click()
    expect(page.locator("#count")).to_have_text("0 evaluations")
    assert run_the_command(page, team.ci, tmp_path)["verdict"] == "pass"
    page.reload()
    expect(page.locator(".evaluations .state")).to_have_text(["pass"])

    guarded.http.delete("/v1/policies/release", headers=team.admin)
    page.locator(".evaluations .open").click()
    page.get_by_role("link", name="Policy release").click()
    expect(page.get_by_text("This policy has been deleted.")).to_be_visible()
    expect(page.locator("pre")).to_have_count(0)


def test_a_policy_shows_its_terms_its_champion_and_what_became_of_each_model(team, made, signed_in):
    page = signed_in(team.admin, "/policies")
    expect(page.locator(".policies a")).to_have_text(["fraud", "tight"])
    page.get_by_role("link", name="fraud").click()
    terms, champion = page.locator(".terms").all()
    for text in ("accuracy>=0.9", "method=exact", f'tags=["{MARKUP}"]', "q1.csv", digest_of(HOLDOUT)):
        expect(terms).to_contain_text(text)
    expect(champion).to_contain_text(f"{MARKUP}.onnx {digest_of(twin(GOOD, 2))}")
    states = ["not scored", "revoked", "revoked", "waived", "pass", "pass"]
    expect(page.locator(".evaluations .state")).to_have_text(states)
    expect(page.locator(".evaluations .tag.pass")).to_have_text(["champion", "promoted"])
    expect(page.locator(".history a.pass")).to_have_count(2)
    expect(page.locator("main :is(form, img)")).to_have_count(0)

    page.get_by_role("navigation", name="Versions").get_by_role("link", name="Version 1").click()
    expect(page.get_by_text("It is no longer in force.")).to_be_visible()
    expect(terms).to_contain_text("accuracy>=0.8")
    expect(champion).to_contain_text("january.onnx")
    page.goto("/policies/tight")
    expect(page.locator(".notices")).to_contain_text("cannot_pass")


def test_a_policys_history_is_paged_within_the_version_that_is_shown(team, made, signed_in):
    page = signed_in(team.ci, "/policies/fraud?version=1&limit=4")
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".evaluations .state")).to_have_text(["pass", "pass"])
    expect(page.get_by_text("It is no longer in force.")).to_be_visible()


def test_the_attestation_is_offered_where_there_is_one(team, made, signed_in):
    page, results = signed_in(team.ci, "/"), {}
    for kind, evaluation in vars(made).items():
        page.goto(f"/evaluations/{evaluation}")
        for link in page.get_by_role("link", name="Attestation").all():
            with page.expect_download() as download:
                link.click()
            payload = json.loads(download.value.path().read_bytes())["dsseEnvelope"]["payload"]
            results[kind] = json.loads(base64.b64decode(payload))["predicate"]["result"]
    assert results == {"champion": "PASSED", "waived": "WARNED"}


def test_an_evaluations_page_says_what_an_admin_has_made_of_it(team, made, signed_in):
    page = signed_in(team.ci, f"/evaluations/{made.waived}")
    headline(page).to_have_text("Gate inconclusive, but waived")
    for text in ("Waived by the admin", f"Production is worse {MARKUP}", "sent by the submitter", "fraud, version 2"):
        expect(page.locator("main")).to_contain_text(text)
    page.goto(f"/evaluations/{made.revoked}")
    headline(page).to_have_text("Model revoked")
    junit = page.request.get(f"/v1/evaluations/{made.revoked}/report.xml").text()
    assert 'failures="1"' in junit


def test_a_submitter_sees_a_refusal_as_its_evaluations(team, made, signed_in):
    page = signed_in(team.ci, f"/evaluations/{made.refused}")
    headline(page).to_have_text("The model was not scored")
    expect(page.locator("main")).to_contain_text("misfed.onnx on q1.csv")
    expect(page.get_by_role("alert")).to_contain_text("[withheld]")
    expect(page.locator("main form")).to_have_count(0)


def test_every_link_works_for_a_submitter_and_every_page_fits_a_phone(team, made, signed_in):
    page = signed_in(team.ci, "/", width=340)
    waiting, seen = {"/evaluations"}, set()
    while waiting:
        seen.add(address := waiting.pop())
        response = page.request.get(address)
        assert (address, response.status, "private-" in response.text()) == (address, 200, False)
        if address.startswith(("/v1/", "/docs")):
            continue
        page.goto(address)
        assert page.evaluate("document.documentElement.scrollWidth") == 340, address
        waiting |= {*page.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))")} - seen
    assert seen > {"/policies/tight", "/history?name=scorer", *(f"/evaluations/{id}" for id in vars(made).values())}


@pytest.mark.parametrize(
    ("query", "status"), [("absent", 404), ("a%00b", 404), ("fraud?version=3", 404), ("fraud?version=0", 422)]
)
def test_a_wrong_address_gets_a_page(guarded, team, made, query, status):
    response = guarded.http.get(f"/policies/{query}", headers=team.ci)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")


def test_a_gate_whose_only_check_has_lost_its_champion_is_listed_plotted_and_shown(guarded, signed_in):
    team = Team(guarded, "leaderless")
    team.store(require=[], max_error_increase=0.5, baseline=GOOD)
    team.overrule("revocation", team.gate(GOOD).json()["evaluation"])
    team.judged(twin(GOOD, 1), 412)
    page = signed_in(team.ci, "/policies/fraud")
    expect(page.locator(".evaluations .state")).to_have_text(["inconclusive", "revoked"])
    expect(page.locator(".history a.inconclusive")).to_have_count(1)
    page.locator(".evaluations .open").first.click()
    expect(page.locator(".verdict .notices")).to_contain_text("no champion to compare with")
