from dataclasses import dataclass

import pytest

from genscore_api.cli import main
from tests.support import samples


@dataclass
class Run:
    status: int
    out: str
    err: str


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
