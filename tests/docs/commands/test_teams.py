"""The commands of the manual's page on teams work as printed."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import get_args

from genscore_schemas.teams import Action
from tests.support.programs import program
from tests.support.service import OPERATOR_SECRET, Service

ROOT = Path(__file__).parents[3]
PAGE = (ROOT / "docs" / "teams.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_the_commands_give_the_printed_trail(tmp_path):
    for name in ("curl", "jq"):
        program(name)
    for name in ("model.onnx", "holdout.csv"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    with Service(tmp_path, tokens=OPERATOR_SECRET) as service:
        command = ["sh", "-ec", blocks("sh").replace("localhost:8000", service.url)]
        environment = os.environ | {"OPERATOR": OPERATOR_SECRET}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, blocks("text")), done.stderr


def test_every_action_is_explained():
    assert [action for action in get_args(Action) if f"`{action}`" not in PAGE] == []
