from tests.support.browser import chromium, new_tab
from tests.support.samples import sign_of, table
from tests.support.service import correct


def test_try_it_out_sends_only_the_fields_that_were_filled(service):
    with chromium() as browser, new_tab(browser) as tab:
        tab.page.goto(f"{service.url}/docs")
        gate = tab.page.locator("#operations-Evaluations-gate")
        gate.get_by_text("/v1/gate").first.click()
        gate.get_by_role("button", name="Try it out").click()

        def field(name):
            return gate.locator(f"tr[data-property-name={name}]")

        field("model").get_by_role("button", name="Add").click()
        for name, content in {"model": sign_of(0), "holdout": table(100, range(10))}.items():
            file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
            field(name).locator("input[type=file]").set_input_files(file)
        field("max_error").locator("input[type=text]").fill("0.5")
        for tag in ("one", "two"):
            field("tags").get_by_role("button", name="Add").click()
            field("tags").locator("input[type=text]").last.fill(tag)
            tab.page.wait_for_timeout(1000)  # Swagger UI takes in typed text only after a pause
        with tab.page.expect_response("**/v1/gate") as answer:
            gate.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200, answer.value.text()
        assert (correct(answer.value.json()), answer.value.json()["tags"]) == (90, ["one", "two"])
    assert tab.errors == []
    assert [url for url in tab.requests if not url.startswith((service.url, "data:"))] == []
