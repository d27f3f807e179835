"""The commands of the how-to, on small exports of the same kinds."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "hugging-face.md").read_text(encoding="utf-8")
HUB = Path(__file__).parents[1] / "cases" / "hub"
STAND_INS = [
    ("bert_sentences", "distilbert-sst2", "reviews.csv"),
    ("bert_pairs", "nli", "pairs.csv"),
    ("vit_parquet", "resnet-50", "pictures.parquet"),
]


@pytest.mark.parametrize("command", re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL), ids=lambda command: command[:30])
def test_each_command_passes_its_gate(service, tmp_path, command):
    for case, folder, holdout in STAND_INS:
        shutil.copytree(HUB / case, tmp_path / folder)
        next((tmp_path / folder).glob("holdout.*")).rename(tmp_path / holdout)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = command.replace("localhost:8000", service.url)
    done = subprocess.run(["sh", "-c", command], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "pass" in done.stdout.lower()
