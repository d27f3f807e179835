"""What the commands print. Everything goes through `_text`, so users' text is never markup or an escape sequence."""

import io
import sys
from collections.abc import Sequence
from itertools import groupby, zip_longest

import rich.table
from pydantic import BaseModel
from rich import progress
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from genscore.local.machine import stage_in_words
from genscore.render.blocks import Depth, Figures, Identities, Notices, Table
from genscore.render.evidence import Evidence
from genscore.render.ranking import RankingView
from genscore.render.sections import outline
from genscore.render.sections.overview import notices_of
from genscore.render.text import printable
from genscore.report.headline import worst_first
from genscore.wording import counted
from genscore_schemas.capacity import Capacity
from genscore_schemas.evaluation import Progress
from genscore_schemas.problem import Problem
from genscore_schemas.report import Report
from genscore_schemas.studies import HoldoutRanking
from genscore_schemas.teams import Token

_LONGEST_TEXT = 1000
_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "warning": "yellow", "info": "dim"}


class ProgressBar(progress.Progress):
    """On standard error, when that is a terminal."""

    def __init__(self) -> None:
        super().__init__(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            console=Console(stderr=True),
            transient=True,
            disable=not sys.stderr.isatty(),
        )
        self._task = self.add_task("Reading the files", total=None)

    def show(self, activity: str, share: float | None) -> None:
        self.tasks[0].total = None if share is None else 1  # `update` takes None to mean "unchanged"
        self.update(self._task, description=printable(activity), completed=share or 0)

    def show_stage(self, stage: Progress) -> None:
        self.show(stage_in_words(stage), stage.share)


def show_json(result: BaseModel) -> None:
    print(result.model_dump_json(indent=2, ensure_ascii=True))


def show_report(report: Report, evidence: Evidence, link: str | None) -> None:
    console = _console()
    top, *sections = outline(report, evidence)
    _show_heading(console, top.title, top.lead, _STYLES[top.verdict] if top.verdict else "")
    _show_tables(console, *top.brief_tables())
    for too_deep, run in groupby(sections, lambda section: section.depth > Depth.SUMMARY):
        if too_deep:
            _show_tables(console, Figures([section.gist for section in run if section.gist]))
            continue
        for section in run:
            if section.title:
                console.print(Text("\n") + _text(f"{section.title}. ", "bold") + _text(section.lead, "dim"))
            _show_tables(console, *section.brief_tables())
    if link:
        console.print(Text("\n") + _text(f"Report: {link}"), soft_wrap=True)


def show_failed_checks(report: Report) -> None:
    """On standard error, so that a build's log says why it stopped even when the JSON goes to a file."""
    for check in worst_first(report):
        if check.verdict != "pass":
            _console(stderr=True).print(_text(check.message, _STYLES[check.verdict]), soft_wrap=True)


def show_capacity(capacity: Capacity) -> None:
    console = _console()
    basis = f"{counted(capacity.parameters, 'parameter')}; {capacity.basis}, rule set {capacity.rules}"
    _show_heading(console, f"MEC: {counted(capacity.mec_bits, 'bit')}", basis)
    rows = [(each.name, each.kind, f"{each.parameters:,}", f"{each.bits:,}", each.rule) for each in capacity.layers]
    layers = Table(["Layer", "Kind", "Parameters", "Bits", "Rule"], rows, (0, 1, 4), _LONGEST_TEXT)
    _show_tables(console, layers, notices_of(capacity.findings))


def show_ranking(ranking: HoldoutRanking) -> None:
    console, view, rows = _console(), RankingView(ranking), []
    _show_heading(console, view.headline, view.summary())
    for entry in ranking.entries:
        notes = ["Pareto front"] if entry.pareto else []
        if entry is view.choice:
            notes = ["Occam's choice"]
        rows.append([view.names[entry.evaluation], *view.cells(entry).values(), ", ".join([*notes, *entry.warnings])])
    headings = ["Model", *view.cells(view.choice), ""]
    _show_tables(console, Table(headings, rows, (0, len(headings) - 1), _LONGEST_TEXT, caption=view.terms()))


def show_tokens(tokens: Sequence[Token]) -> None:
    if not tokens:
        print("The service has no named tokens.")
        return
    rows = [(token.id, token.name, token.project, token.role, f"{token.created_at:%F %R}") for token in tokens]
    grid = _grid(Table(["Id", "Name", "Project", "Role", "Created, UTC"], rows, range(5), _LONGEST_TEXT))
    grid.columns[0].no_wrap = True
    _console().print(grid)


def show_problem(problem: Problem) -> None:
    console = _console(stderr=True)
    console.print(
        _text(f"Error ({problem.code}): ", "bold red") + _text(problem.detail, "not bold default"), soft_wrap=True
    )
    console.print(_text(f"Hint: {problem.hint}"), soft_wrap=True)


def _show_heading(console: Console, title: str, summary: str, tone: str = "") -> None:
    console.print(_text(title, f"bold {tone}"))
    console.print(_text(summary), soft_wrap=not console.is_terminal)


def _show_tables(console: Console, *tables: Table) -> None:
    for table in tables:
        if isinstance(table, Identities):
            _show_identities(console, table)
        elif table.rows:
            console.print()
            console.print(Padding.indent(_grid(table), 2))
        if table.caption:
            console.print(Padding.indent(Text("\n") + _text(table.caption, "dim"), 2))


def _show_identities(console: Console, table: Identities) -> None:
    """Not in a grid, whose line breaks would cut a digest that someone copies or searches for."""
    console.print()
    width = max(len(topic) for topic, *_ in table.rows)
    for topic, *cells in table.rows:
        for heading, cell in zip((topic, ""), filter(None, cells), strict=False):
            console.print(_text(f"  {heading:{width}}  {cell}"), soft_wrap=True)


def _grid(table: Table) -> rich.table.Table:
    title, show_header = _text(table.title), table.kind == "Table"
    grid = rich.table.Table(title=title, show_header=show_header, box=None, header_style="dim", pad_edge=False)
    for place, heading in enumerate(table.headings):
        numeric = place not in table.text_columns
        grid.add_column(_text(heading), justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
    short = table.short_texts()
    for key, row in zip_longest(table.keys, table.rows):
        if isinstance(table, Notices):
            grid.add_row(*_notice(*row))
        elif isinstance(table, Figures):
            grid.add_row(*map(_text, row, ("", "bold", "dim")))
        else:
            grid.add_row(*(_text(short.get(cell, cell)) for cell in (key or row[0], *row[1:])))
    return grid


def _notice(name: str, level: str, message: str, guarantee: str = "") -> list[Text]:
    words = _text(message) + _text(f" [{guarantee}]" if guarantee else "", "dim")
    return [_text(level.upper(), f"bold {_STYLES[level]}"), _text(name, "bold"), words]


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    console = Console(stderr=stderr)
    console.width = min(console.width, 120) if stream.isatty() else 120
    return console


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
