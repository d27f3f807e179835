"""The tutorial works as printed, and so do the other pages' commands that use its policy."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import program
from tests.support.service import Service, environment

ROOT = Path(__file__).parents[3]
TUTORIAL, VERIFYING, README = (
    (ROOT / name).read_text(encoding="utf-8") for name in ("docs/tutorial.md", "docs/verifying.md", "README.md")
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def output_of(script, folder):
    tools = [Path(sys.executable).parent, *(Path(program(name)).parent for name in ("curl", "jq", "cosign"))]
    variables = environment(folder, PATH=os.pathsep.join([*map(str, tools), os.defpath]))
    done = subprocess.run(
        ["sh", "-ec", f"exec 2>&1\n{script}"], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


@pytest.fixture(scope="module")
def printed(clone):
    """What the tutorial prints. The README's call runs where the pipeline has its turn."""
    commands = blocks(TUTORIAL, "sh")
    (short_call,) = (call for call in blocks(README, "sh") if "/v1/policies/" in call)
    pipelines_turn = next(place for place, command in enumerate(commands) if "gate.sh" in command)
    commands.insert(pipelines_turn, short_call)
    with Service(clone, tokens=re.search(r"GENSCORE_TOKENS=(\S+) make run", TUTORIAL)[1]) as service:
        return output_of("".join(commands).replace("localhost:8000", f"127.0.0.1:{service.port}"), clone)


def test_the_tutorial_prints_what_it_shows(printed):
    for shown in blocks(TUTORIAL, "text"):
        lines = (".*".join(map(re.escape, line.split("..."))) for line in shown.splitlines())
        assert re.search("\n".join(lines) + "\n", printed), f"{shown} is not in:\n{printed}"
    assert "Warning" not in printed


@pytest.mark.usefixtures("printed")
def test_the_commands_on_verifying_accept_its_verdict(clone):
    folder = clone / "build" / "tutorial"
    shutil.copy(clone / "examples" / "model.onnx", folder)
    verify, cosign, jq = blocks(VERIFYING, "sh")
    assert output_of(verify, folder).startswith("Verified: ")
    assert "Verified OK" in output_of(cosign, folder)
    by_digest = cosign.replace("model.onnx", "--digest $(sha256sum model.onnx | cut -c-64) --digestAlg sha256")
    assert "Verified OK" in output_of(by_digest, folder)
    assert output_of(f"{jq}! {jq.replace('vision', 'ads')}", folder) == "true\nfalse\n"
