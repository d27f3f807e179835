import json
import os
import pty
import re
import shlex
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest
from pyarrow import csv, parquet

from genscore_schemas.options import Options
from tests.support import samples
from tests.support.corpus import case

ROOT = Path(__file__).resolve().parents[3]
EVALUATE = ("evaluate", "model.onnx", "holdout.csv")


@pytest.fixture(params=["local", "server"])
def where(request):
    return ["--server", request.getfixturevalue("service").url] if request.param == "server" else []


@pytest.mark.parametrize(
    ("gate", "status", "headline"),
    [
        ([], 0, "800 of 1,000 rows correct"),
        (["--max-error", 0.3], 0, "Gate passed"),
        (["--max-error", 0.21], 1, "Gate inconclusive"),
        (["--max-error", 0.3, "--max-mec", 2], 1, "Gate failed"),
    ],
)
def test_only_a_pass_or_no_gate_exits_with_0(genscore, where, gate, status, headline):
    run = genscore(*EVALUATE, *gate, *where)
    assert (run.status, run.out.splitlines()[0], run.err) == (status, headline, "")


def test_json_is_alone_on_standard_output_and_the_log_still_says_why(genscore, where):
    run = genscore(*EVALUATE, "--json", "--max-error", 0.1, *where)
    assert (run.status, json.loads(run.out)["holdout"]["correct"]) == (1, 800)
    assert run.err.startswith("max_error fails")


def test_the_terminal_shows_each_metric_and_guarantee(genscore):
    conditions = ["--require", "accuracy>=0.7", "--require", "macro_f1>=baseline-0.1"]
    conditions += ["--accept", "baseline_is_model", "--method", "hoeffding"]
    lines = [
        " ".join(line.split()) for line in genscore(*EVALUATE, "--baseline", "model.onnx", *conditions).out.split("\n")
    ]
    assert re.search(r"PASS accuracy>=0.7 .*\[strict\] PASS macro_f1>=baseline-0.1 .*\[approximate\]", " ".join(lines))
    assert any(line.startswith("accuracy 80% 75.7% to 84.3% 80% 0 pp") for line in lines)  # 0.8 ± sqrt(ln(40) / 2000)


def test_a_refused_file_gives_its_cause_and_hint(genscore, where):
    run = genscore(*EVALUATE, "--json", "--label", "absent", *where)
    assert (run.status, run.out) == (2, "")
    assert re.fullmatch(r"Error \(label_not_found\): .*'absent'.*\nHint: .*\n", run.err)


def test_the_other_files(genscore, where):
    Path("train.csv").write_bytes(samples.table(10))
    Path("other.onnx").write_bytes(samples.sign_of(1))
    others = ["--train", "train.csv", "--validation", "holdout.csv", "--baseline", "other.onnx"]
    report = json.loads(genscore(*EVALUATE, *others, "--json", *where).out)
    assert [report[role]["correct"] for role in ("train", "validation", "baseline")] == [10, 800, 1000]


def test_capacity_finds_the_weight_files(genscore, where):
    dynamo = case("mlp_dynamo")
    bits = dynamo.expected["mec_bits"]
    assert json.loads(genscore("capacity", dynamo.model[0], "--json", *where).out)["mec_bits"] == bits
    assert genscore("capacity", dynamo.model[0], *where).out.startswith(f"MEC: {bits:,} bits\n")


def test_capacity_takes_the_tree_rule(genscore, where):
    run = genscore("capacity", case("sk_decision_tree").model[0], "--tree-rule", "depth", "--json", *where)
    (tree,) = json.loads(run.out)["layers"]
    assert tree["bits"] == tree["depth"] < tree["leaves"]


def test_the_documents_are_written_even_when_the_gate_fails(genscore):
    files = {"--html": "out/report.html", "--markdown": "report.md", "--junit": "report.xml"}
    run = genscore(*EVALUATE, "--max-error", 0.1, "--name", "nightly", *(x for pair in files.items() for x in pair))
    page, summary, junit = (Path(name).read_text(encoding="utf-8") for name in files.values())
    assert run.status == 1
    assert "<title>Gate failed · nightly</title>" in page
    assert summary.startswith("## ❌ Gate failed: nightly")
    assert '<failure type="fail"' in junit


def test_an_evaluation_that_breaks_off_leaves_no_earlier_pass(genscore):
    assert genscore(*EVALUATE, "--max-error", 0.3, "--junit", "report.xml").status == 0
    assert genscore(*EVALUATE, "--label", "absent", "--junit", "report.xml").status == 2
    assert Path("report.xml").read_text() == ""


def test_a_flag_wins_over_the_options_file(genscore):
    Path("gate.json").write_text('{"max_error": 0.1, "min_g": 2}')
    gate = json.loads(genscore(*EVALUATE, "--options", "gate.json", "--max-error", 0.3, "--json").out)["gate"]
    assert {check["name"]: check["limit"] for check in gate["checks"]} == {"max_error": 0.3, "min_g": 2}


def test_a_condition_in_a_flag_adds_to_those_of_the_options_file(genscore, where):
    Path("gate.json").write_text('{"require": ["accuracy>=0.9"]}')
    run = genscore(*EVALUATE, "--options", "gate.json", "--require", "accuracy >= 0.7", "--json", *where)
    assert (run.status, [check["verdict"] for check in json.loads(run.out)["gate"]["checks"]]) == (1, ["fail", "pass"])


def test_a_warning_stops_a_build_unless_it_is_accepted(genscore):
    leaky = (*EVALUATE, "--train", "holdout.csv", "--max-error", 0.3, "--json")
    stopped = genscore(*leaky)
    assert (stopped.status, "train_overlap" in stopped.err) == (1, True)
    assert genscore(*leaky, "--accept", "train_overlap").status == 0
    on_size = (*EVALUATE, "--train", "holdout.csv", "--max-mec", 3)
    assert (genscore(*on_size).status, genscore(*on_size, "--strict").status) == (0, 1)


@pytest.mark.parametrize("flags", [["--no-header"], ["--header", "false"], ["--header=False"]])
def test_a_switch_can_be_turned_off(genscore, flags):
    Path("holdout.csv").write_text("1,9,1\n-1,9,0\n2,9,0\n")
    assert genscore(*EVALUATE, *flags, "--label", 3).out.startswith("2 of 3 rows correct")


def test_the_baseline_takes_options_of_its_own(genscore, where):
    flags = ["--baseline", "model.onnx", "--baseline-options", '{"features": ["b", "a"]}', "--json"]
    report = json.loads(genscore(*EVALUATE, *flags, *where).out)
    assert (report["holdout"]["correct"], report["baseline"]["correct"]) == (800, 1000)


@pytest.mark.parametrize(("name", "read"), [("rows.csv", csv.read_csv), ("out/rows.PARQUET", parquet.read_table)])
def test_predictions_are_written_in_full_even_when_the_gate_fails(genscore, where, name, read):
    assert genscore(*EVALUATE, "--max-error", 0.1, "--predictions", name, *where).status == 1
    rows = read(name).to_pydict()
    assert rows["correct"] == [False] * 200 + [True] * 800
    assert list(map(int, rows["source"])) == list(range(2, 1002))


@pytest.mark.parametrize("flags", [["--features", "b", "--features", "a"], ["--features", '["b", "a"]']])
def test_a_list_is_a_repeated_flag_or_a_json_array(genscore, flags):
    assert json.loads(genscore(*EVALUATE, *flags, "--json").out)["holdout"]["correct"] == 1000


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--max-error", ""], "--max-error is empty"),
        (["--max-error", "0.1", "--max-error=0.9"], "--max-error is given 2 times"),
        (["--max-error", "15"], "less than 1"),
        (["--max-error", "--json"], "valid number"),
        (["--max-eror", "0.1"], "--max-error"),
        (["--max-gap", "0.1"], "needs the train file"),
        (["--train", ""], "--train is empty"),
        (["--train", "absent.csv"], "No such file"),
        (["--train", "sha256:" + "0" * 64], "Add --server"),
        (["--options", ""], "--options is empty"),
        (["--options", "absent.json"], "No such file"),
        (["--options", "holdout.csv"], "cannot be read"),
        (["--options", "twice.json"], "'max_error' 2 times"),
        (["--html", "holdout.csv"], "also an input"),
        (["--html", "holdout.csv/report.html"], "cannot be written"),
        (["--predictions", "rows.xlsx"], ".csv or .parquet"),
        (["--predictions", "holdout.csv"], "also an input"),
        (["--require", "accuracy"], "accuracy>="),
        (["--max-error", "0.3", "--strict", "--no-strict"], "--strict is given 2 times"),
        (["--max-error", "0.3", "--strict=maybe"], "--strict"),
        (["--baseline-options", "{}"], "needs the baseline"),
        (["--project", "fraud"], "no --server"),
        (["--device", "gpu"], "'cpu' or 'cuda'"),
        (["--server", ""], "--server is empty"),
        (["--server", "localhost:8000"], "in full"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_never_passes(genscore, flags, words):
    Path("twice.json").write_text('{"max_error": 0.1, "max_error": 0.9}')
    run = genscore(*EVALUATE, *flags)
    assert (run.status, run.out) == (2, "")
    assert words in run.err
    assert Path("holdout.csv").stat().st_size


def test_users_text_stays_text(genscore):
    name = "[/red]:smile:\x1b[2J\x9b"
    Path("holdout.csv").write_text(f"a,b,{name}\n1,1,1\n-1,1,0\n", encoding="utf-8")
    runs = [genscore(*EVALUATE, *flags) for flags in (["--label", name], [], ["--label", name, "--json"])]
    assert [run.status for run in runs] == [0, 2, 0]
    for run in runs:
        assert "[/red]:smile:" in run.out + run.err
        assert not {"\x1b", "\x9b"} & set(run.out + run.err)


def test_a_crash_is_not_a_verdict(genscore, monkeypatch):
    monkeypatch.setattr("genscore.evaluation.start", None)
    assert genscore(*EVALUATE, "--max-error", 0.3).status == 3


def test_no_command_is_not_a_success(genscore):
    assert genscore().status == 2


def test_version(genscore):
    assert genscore("--version").out == f"genscore {version('genscore')}\n"


def test_every_flag_is_an_option_or_in_the_manual(genscore):
    manual = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    helps = [genscore(command, "--help").out for command in ("evaluate", "capacity", "serve", "worker")]
    flags = {flag.replace("--no-", "--") for flag in re.findall(r"--[a-z-]+", "".join(helps))}
    options = {f"--{name.replace('_', '-')}" for name in Options.model_fields}
    assert options <= flags
    assert [flag for flag in flags - options if f"`{flag}" not in manual] == []


def test_the_manuals_first_examples_run(genscore):
    Path("examples").symlink_to(ROOT / "examples")
    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8"), re.DOTALL)
    assert [genscore(*shlex.split(line)[1:]).status for line in block[1].splitlines()] == [0, 0]


def test_help_cuts_off_no_commands_summary(genscore):
    assert "..." not in genscore("--help").out.partition("Commands:")[2]


def test_the_options_of_one_task_stand_apart_in_the_help(genscore):
    before, _, after = genscore("evaluate", "--help").out.partition("Rankers and embedders:")
    assert [(flag in before, flag in after) for flag in ("--query", "--pooling")] == [(False, True)] * 2


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "genscore_api", "evaluate", "--help"]
    imported = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "typer" in imported
    assert not {"numpy", "scipy", "pyarrow", "httpx", "fastapi", "jinja2", "rich"} & imported


@pytest.mark.usefixtures("genscore")
def test_a_terminal_gets_a_progress_bar_that_stays_out_of_the_json():
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "genscore_api", *EVALUATE, "--json"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as output, suppress(OSError):  # Linux ends a terminal with an error
            while chunk := output.read(4096):
                shown += chunk
        assert json.load(process.stdout)["holdout"]["correct"] == 800
    assert "━" in shown.decode()
