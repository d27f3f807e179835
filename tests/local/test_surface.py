import re
import subprocess
import sys
from pathlib import Path

import genscore
from tests.support import options_page

ROOT = Path(__file__).resolve().parents[2]


def python(*arguments):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT)
    assert run.returncode == 0, run.stderr
    return run.stdout


def test_the_public_names():
    assert genscore.__all__ == ["GenscoreError", "capacity", "evaluate"]
    assert [getattr(genscore, name).__name__ for name in dir(genscore)] == genscore.__all__
    assert not hasattr(genscore, "evaluat")


def test_importing_genscore_loads_nothing_heavy():
    loaded = python("-c", "import genscore, sys; print(*sys.modules)").split()
    assert not {"numpy", "pydantic", "onnxruntime"} & set(loaded)


def test_the_options_page_is_current():
    assert options_page.PATH.read_text(encoding="utf-8") == options_page.page(), options_page.__doc__


def test_the_manuals_examples_run_as_a_bare_script(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "script.py").write_text("\n".join(examples))
    assert "digit" in python(tmp_path / "script.py").splitlines()[-1]
