import gc
import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.support")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One `genscore serve` with its default settings, shared by the tests that do it no harm."""
    from tests.support.service import Service

    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    from tests.support.postgres import Postgres

    with Postgres() as running:
        yield running


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that the test modules have imported


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there means that a test silently did not run."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report
