"""Headless Firefox for tests. Playwright drives only its own build, so Selenium drives Debian's."""

from contextlib import contextmanager

import pytest
from selenium import webdriver

from tests.support.programs import program

# With no name to look up, it reaches only the addresses that a test gives it.
_OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
}


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    options.add_argument("-headless")
    for name, value in _OFFLINE.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(executable_path=program("geckodriver"))
    with pytest.MonkeyPatch.context() as patch:
        for name in ("SE_OFFLINE", "SE_AVOID_STATS"):  # Selenium must fetch no driver, and report to nobody
            patch.setenv(name, "true")
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with webdriver.Firefox(options, service) as driver:
            yield driver
