import uuid
from dataclasses import dataclass

import pytest

from genscore_api.cli import main
from tests.support import samples
from tests.support.service import OPERATOR_SECRET, Service


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def evaluation(self):
        """Its id, from the link to its report."""
        return self.out.split("/")[-2]


@pytest.fixture
def genscore(tmp_path, monkeypatch, capsys):
    """Calls the command's entry point in this process, which spares each test the start of an interpreter.

    It runs in a folder with model.onnx, which misses 200 of the 1,000 rows of holdout.csv.
    """
    (tmp_path / "model.onnx").write_bytes(samples.sign_of(0))
    (tmp_path / "holdout.csv").write_bytes(samples.table(1000, range(200)))
    monkeypatch.chdir(tmp_path)
    for name in ("GENSCORE_TOKEN", "GENSCORE_PROJECT", "GENSCORE_URL"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["genscore", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Run(ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("guarded"), tokens=OPERATOR_SECRET) as running:
        yield running


@pytest.fixture
def project():
    return uuid.uuid4().hex


@pytest.fixture
def as_role(genscore, guarded, project):
    """Gives the command as a holder of that role runs it, in a project of this test's own."""

    def holder(role):
        flags = ["--project", project, "--role", role, "--server", guarded.url, "--token", OPERATOR_SECRET]
        secret = genscore("token", "create", role, *flags).out.strip()
        return lambda *arguments: genscore(*arguments, "--server", guarded.url, "--token", secret)

    return holder


@pytest.fixture
def admin(as_role):
    return as_role("admin")


@pytest.fixture
def ci(as_role):
    return as_role("submitter")
