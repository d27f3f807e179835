"""A new option is treated by its declaration alone. Each test adds one to a copy of the schemas."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from genscore.child.datasets import DataOptions
from genscore.gate.limits import GATE_OPTIONS
from genscore_schemas.options import OPTIONS, Options

ROOT = Path(__file__).resolve().parents[2]
CHECKS = """
import os
from pathlib import Path

from genscore.options import own_options_of_baseline, parse_options
from tests.child.tallies.test_digests import OF_NUMBERS, TABLE, digests
from tests.support.scoring import passing_on, score

folder = Path(os.environ["PYTHONPATH"])
(folder / "model").write_bytes(passing_on(2))
(folder / "holdout").write_bytes(TABLE)
unset, default, other = (
    digests([folder / "model"], folder / "holdout", options, folder) for options in ({}, {"gain": 1}, {"gain": 2})
)
assert unset == default == OF_NUMBERS[0][2] != other

for own, gain in (({}, 1), ({"gain": 3}, 3)):
    assert own_options_of_baseline(parse_options({"gain": 2, "baseline_options": own}, ["baseline"])).gain == gain

report = score(passing_on(2), TABLE, baseline=passing_on(2), gain=2)
assert "gain" in next(each.message for each in report.findings if each.code == "baseline_shares_options")
"""


def run_with_option(folder, declaration, program):
    source = shutil.copytree(ROOT / "schemas" / "genscore_schemas", folder / "genscore_schemas") / "options.py"
    source.write_text(source.read_text().replace("\n    label:", f"\n    {declaration}\n    label:", 1))
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT, env=environment)


@pytest.mark.parametrize("scope", ["feeding", "output"])
def test_a_new_option_of_the_model_is_kept_from_the_baseline_and_counts_only_when_set(tmp_path, scope):
    run = run_with_option(tmp_path, f'gain: Annotated[int, Option("{scope}", "Other")] = 1', CHECKS)
    assert run.returncode == 0, run.stderr


def test_an_option_without_a_scope_is_an_error(tmp_path):
    run = run_with_option(tmp_path, "gain: int = 1", "import genscore_schemas.options")
    assert "Annotate the field gain" in run.stderr


def options_read(folder):
    """The options that the source in that folder names as an attribute."""
    trees = (ast.parse(path.read_text(encoding="utf-8")) for path in (ROOT / folder).rglob("*.py"))
    attributes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return {node.attr for node in attributes if ast.unparse(node.value).endswith("options")} & OPTIONS.keys()


def test_every_option_is_read():
    read_otherwise = {"method", "tags"}  # through bound_method, and from the stored options
    assert OPTIONS.keys() - options_read("service") - options_read("api") - GATE_OPTIONS.keys() == read_otherwise


def test_an_option_that_feeding_reads_is_not_forced_on_the_baseline():
    read = options_read("service/genscore/child/feeding")
    assert "divide_by" in read
    assert [name for name in read if OPTIONS[name].scope not in ("data", "feeding", "output")] == []


def test_readers_see_only_the_datas_options():
    seen = DataOptions.of(Options(label="y", features=["a"], divide_by=2))
    assert (seen.label, seen.features, hasattr(seen, "divide_by")) == ("y", ["a"], False)


def test_the_options_that_are_not_for_a_task():
    options = Options(ignore_label="255", top_k=2, baseline_column="old", threshold=0)
    assert options.not_for("classification") == ["ignore_label"]
    assert options.not_for("regression") == ["ignore_label", "threshold", "top_k"]
    assert options.not_for("multilabel") == ["top_k", "baseline_column"]
    assert Options().not_for("regression") == []
