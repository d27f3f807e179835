import re
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import get_args, get_origin, get_type_hints

import pytest
from pydantic import TypeAdapter

import genscore
from genscore.local.keywords import Keywords
from genscore.options import LIST_OPTIONS
from genscore_schemas.options import Options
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


def test_the_keywords_are_the_options():
    assert list(get_type_hints(Keywords)) == list(Options.model_fields)


@pytest.mark.parametrize("name", Options.model_fields)
def test_a_keyword_has_its_options_type(name):
    keyword = get_type_hints(Keywords)[name]
    if name in LIST_OPTIONS:
        assert Collection in map(get_origin, (keyword, *get_args(keyword)))
    else:
        schema, taken = Options.model_json_schema()["properties"][name], TypeAdapter(keyword).json_schema()
        option = schema.get("anyOf", [schema])[0]
        kinds = [(each["type"], each.get("enum")) for each in taken.get("anyOf", [taken])]
        assert (option["type"], option.get("enum")) in kinds


def test_the_options_page_is_current():
    assert options_page.PATH.read_text(encoding="utf-8") == options_page.page(), options_page.__doc__


def test_the_manuals_examples_run_as_a_bare_script(tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "script.py").write_text("\n".join(examples))
    assert "digit" in python(tmp_path / "script.py").splitlines()[-1]
