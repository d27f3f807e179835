from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, new_tab
from tests.support.firefox import firefox
from tests.system.web.either_browser import ChromiumWindow, FirefoxWindow

expect.set_options(timeout=60_000)


# Playwright holds the thread's event loop while it is open, so it must not outlive the module.
@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def firefox_driver():
    with firefox() as running:
        yield running


@pytest.fixture(params=["chromium", "firefox"])
def window(request, service):
    """On the shared service, in each browser."""
    if request.param == "firefox":
        return FirefoxWindow(request.getfixturevalue("firefox_driver"), service.url)
    return ChromiumWindow(request.getfixturevalue("visit")(service).page, service.url)


@pytest.fixture
def visit(browser):
    """Opens a tab on a service. Afterwards it must have logged no error, and asked no other host for anything."""
    visited = []

    def open_tab(service, path="/", **settings):
        tab = tabs.enter_context(new_tab(browser, base_url=service.url, **settings))
        visited.append((tab, service))
        tab.page.goto(path)
        return tab

    with ExitStack() as tabs:
        yield open_tab
    for tab, service in visited:
        assert tab.errors == []
        assert [url for url in tab.requests if not url.startswith((f"{service.url}/", "data:"))] == []
