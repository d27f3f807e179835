"""Find the outside programs that some tests start."""

import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def program(name, *folders):
    """The program's path, from `folders`, from what `.ci/run` installs, or from PATH; else skip the test."""
    places = [*folders, TOOLS / "conda" / "bin", TOOLS / "mlflow" / "bin", os.environ["PATH"]]
    return shutil.which(name, path=os.pathsep.join(map(str, places))) or pytest.skip(
        f"{name} is not installed; .ci/run shows how to get it"
    )
