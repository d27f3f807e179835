"""The README's commands work as printed, and its links and those of the manual lead somewhere."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import program

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.md").read_text(encoding="utf-8")
PAGES = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md"), *(ROOT / "examples").rglob("*.md")]
MOST_WORDS = 38_000


def blocks(language, start=""):
    return [text for text in re.findall(rf"```{language}\n(.*?)```", README, re.DOTALL) if text.startswith(start)]


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def shortened(answer, like):
    if isinstance(like, dict):
        return {key: shortened(answer[key], value) for key, value in like.items()}
    return round(answer, 3) if isinstance(answer, float) else answer


def test_the_curl_calls_give_the_printed_answer_and_a_pass(service):
    program("curl")
    calls = [call.replace("localhost:8000", service.url) for call in blocks("sh", "curl") if "policies" not in call]
    scored, gated = (json.loads(output_of("sh", "-c", call)) for call in calls)
    (printed,) = map(json.loads, blocks("json"))
    assert shortened(scored, like=printed) == printed
    assert gated["report"]["gate"]["verdict"] == "pass"


def test_the_command_line_and_python_examples():
    (command,), (script,) = blocks("sh", ".venv/bin/genscore"), blocks("python")
    assert "538 bits" in output_of("sh", "-c", command.replace(".venv/bin", str(Path(sys.executable).parent)))
    # scikit-learn gets 849 of the 899 rows right; the network is 64-8-10.
    bits = (64 * 8 + 8) + (8 + 10)
    assert list(map(float, output_of(sys.executable, "-c", script).split())) == pytest.approx([50 / 899, 849 / bits])


def test_the_manual_can_be_finished():
    manual = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    assert sum(len(page.read_text(encoding="utf-8").split()) for page in manual) <= MOST_WORDS


def test_the_readme_lists_every_page_of_the_manual():
    pages = [page.relative_to(ROOT).as_posix() for page in (ROOT / "docs").rglob("*.md")]
    assert [page for page in pages if f"({page})" not in README] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
