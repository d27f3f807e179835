"""The commands of the how-to, on small exports of the same kinds."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from genscore_api.cli import main

PAGE = (Path(__file__).parents[3] / "docs" / "how-to" / "hugging-face.md").read_text(encoding="utf-8")
COMMANDS = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)
HUB = Path(__file__).parents[2] / "cases" / "hub"
STAND_INS = [
    ("bert_sentences", "distilbert-sst2", "reviews.csv"),
    ("bert_pairs", "nli", "pairs.csv"),
    ("vit_parquet", "resnet-50", "pictures.parquet"),
]


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    for case, folder, holdout in STAND_INS:
        shutil.copytree(HUB / case, tmp_path / folder)
        next((tmp_path / folder).glob("holdout.*")).rename(tmp_path / holdout)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[:30])
@pytest.mark.usefixtures("downloads")
def test_each_command_passes_its_gate(service, monkeypatch, capfd, command):
    """The shell splits each command, but genscore's own run in this process, which has its imports done."""
    if command.startswith("genscore "):
        words = subprocess.run(["sh", "-c", f"printf '%s\\n' {command}"], capture_output=True, text=True, check=True)
        monkeypatch.setattr("sys.argv", words.stdout.splitlines())
        with pytest.raises(SystemExit) as ended:
            main()
        assert ended.value.code == 0
    else:
        subprocess.run(["sh", "-c", command.replace("localhost:8000", service.url)], check=True)
    assert "pass" in capfd.readouterr().out.lower()
