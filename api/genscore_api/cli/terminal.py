"""What the commands print. Everything goes through `_text`, so users' text is never markup or an escape sequence."""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel
from rich import progress
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from genscore.errors import quoted
from genscore.local.machine import stage_in_words
from genscore.render import outline
from genscore.render import ranking as ranking_words
from genscore.render.text import clip, given_percent, printable
from genscore.report.headline import Standing, measured, metric_of, title_of
from genscore.wording import capitalized, counted, number, percent
from genscore_schemas.capacity import Capacity
from genscore_schemas.evaluation import Progress
from genscore_schemas.finding import Finding
from genscore_schemas.gate import Check
from genscore_schemas.problem import Problem
from genscore_schemas.report import Report
from genscore_schemas.studies import HoldoutRanking
from genscore_schemas.teams import Token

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


def show_report(report: Report, link: str | None) -> None:
    console = _console()
    tone = _STYLES[report.gate.verdict] if report.gate else ""
    console.print(_text(outline.headline(report), f"bold {tone}"))
    console.print(_text(report.summary), soft_wrap=not console.is_terminal)
    _show_rows(console, map(_check_row, outline.checks(report)))
    figures = [*outline.key_figures(report), *outline.other_figures(report), *_weakest(report)]
    _show_rows(console, ([_text(it.label), _text(it.value, "bold"), _text(it.note, "dim")] for it in figures))
    _show_metrics(console, report)
    _show_rows(console, map(_finding_row, report.findings))
    _show_rows(console, ([_text(clip(topic), "dim"), _text(what, "dim")] for topic, what in outline.decisions(report)))
    if link:
        console.print(Text("\n") + _text(f"Report: {link}"), soft_wrap=True)


def show_failed_checks(report: Report) -> None:
    """On standard error, so that a build's log says why it stopped even when the JSON goes to a file."""
    for check in outline.checks(report):
        if check.verdict != "pass":
            _console(stderr=True).print(_text(check.message, _STYLES[check.verdict]), soft_wrap=True)


def show_capacity(capacity: Capacity) -> None:
    console = _console()
    console.print(_text(f"MEC: {counted(capacity.mec_bits, 'bit')}", "bold"))
    console.print(_text(f"{counted(capacity.parameters, 'parameter')}; {capacity.basis}, rule set {capacity.rules}"))
    if capacity.layers:
        table = Table(box=None, header_style="dim", pad_edge=False)
        for heading in ("Layer", "Kind", "Parameters", "Bits", "Rule"):
            numeric = heading in ("Parameters", "Bits")
            table.add_column(heading, justify="right" if numeric else "left", no_wrap=numeric, overflow="fold")
        for layer in capacity.layers:
            table.add_row(*map(_text, (layer.name, layer.kind, f"{layer.parameters:,}", f"{layer.bits:,}", layer.rule)))
        _show_indented(console, table)
    _show_rows(console, map(_finding_row, capacity.findings))


def show_ranking(ranking: HoldoutRanking) -> None:
    console = _console()
    console.print(_text(ranking_words.headline(ranking), "bold"))
    console.print(_text(ranking_words.summary(ranking)), soft_wrap=not console.is_terminal)
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("Model", overflow="fold")
    for heading in ("MEC, bits", capitalized(title_of(ranking.metric)), "Interval", "Training error", "G"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    names = ranking_words.names(ranking)
    for entry in ranking.entries:
        chosen = entry.evaluation == ranking.recommended
        remarks = ["Pareto front"] if entry.pareto else []
        if chosen:
            remarks = ["Occam's choice"]
        standing = ranking_words.standing(ranking, entry)
        row = (
            names[entry.evaluation],
            ranking_words.bits_of(entry),
            standing.metric.spell(standing.value),
            outline.range_of(standing),
            percent(entry.train_error),
            number(entry.g),
            ", ".join([*remarks, *entry.warnings]),
        )
        table.add_row(*map(_text, row), style="bold" if chosen else None)
    _show_indented(console, table)
    _show_rows(console, [[_text(ranking_words.terms(ranking), "dim")]])


def show_tokens(tokens: Sequence[Token]) -> None:
    if not tokens:
        print("The service has no named tokens.")
        return
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("Id", no_wrap=True)
    for heading in ("Name", "Project", "Role", "Created, UTC"):
        table.add_column(heading, overflow="fold")
    for token in tokens:
        table.add_row(*map(_text, (token.id, token.name, token.project, token.role, f"{token.created_at:%F %R}")))
    _console().print(table)


def show_problem(problem: Problem) -> None:
    console = _console(stderr=True)
    console.print(
        _text(f"Error ({problem.code}): ", "bold red") + _text(problem.detail, "not bold default"), soft_wrap=True
    )
    console.print(_text(f"Hint: {problem.hint}"), soft_wrap=True)


def _show_metrics(console: Console, report: Report) -> None:
    """Under the names that `require` takes."""
    compared = any(metric and metric.baseline for metric in report.metrics.values())
    table = Table(box=None, header_style="dim", pad_edge=False)
    table.add_column("Metric", overflow="fold")
    for heading in ("Value", f"{given_percent(report.confidence)} interval", "Guarantee"):
        table.add_column(heading, no_wrap=True)
    for heading in ("Baseline", "Change") if compared else ():
        table.add_column(heading, no_wrap=True)
    for key, metric in report.metrics.items():
        if metric is None:
            table.add_row(_text(key), _text("undefined"))
            continue
        spell = metric_of(key).spell
        interval = outline.range_of(Standing(key, metric.value, metric.low, metric.high))
        row = [key, spell(metric.value), interval, metric.guarantee]
        if metric.baseline:
            row += [spell(metric.baseline.value), outline.signed(key, metric.baseline.change)]
        table.add_row(*map(_text, row))
    if table.rows:
        _show_indented(console, table)


def _weakest(report: Report) -> Iterator[outline.Figure]:
    """The weakest class, tag and slice, and the weak slices that the search found."""
    for score in outline.weakest_classes(report)[:1]:
        if score.correct < score.rows:
            yield outline.Figure("Weakest class", percent(score.recall), f"recall of {quoted(score.label)}")
    for answer in outline.weakest_answers(report)[:1]:
        if answer.f1 != 1:
            yield outline.Figure("Weakest label", number(answer.f1), f"F1 of {quoted(answer.label)}")
    key = outline.slice_metric(report)
    for part in outline.weakest_slices(report, key)[:1]:
        if standing := measured(report, key, part):
            note = f"{title_of(key)} where {clip(part.column)} is {quoted(part.value)}"
            yield outline.Figure("Weakest slice", standing.metric.spell(standing.value), note)
    found_by = metric_of("mae" if report.task == "regression" else "error")
    for weak in report.weak_slices or []:
        yield outline.Figure("Weak slice", found_by.spell(weak.error), f"{found_by.title} where {weak.description}")
    if report.weak_slices == []:
        yield outline.Figure("Weak slices", "none", "the search found none that it could confirm")


def _check_row(check: Check) -> list[Text]:
    verdict = _text(check.verdict.upper(), f"bold {_STYLES[check.verdict]}")
    guarantee = _text(f" [{check.guarantee}]" if check.guarantee else "", "dim")
    return [verdict, _text(check.name, "bold"), _text(outline.reason(check)) + guarantee]


def _finding_row(finding: Finding) -> list[Text]:
    return [_text(finding.severity, _STYLES[finding.severity]), _text(f"{finding.message} [{finding.code}]")]


def _show_rows(console: Console, rows: Iterable[Sequence[Text]]) -> None:
    grid = Table.grid(padding=(0, 2))
    for row in rows:
        grid.add_row(*row)
    for column in grid.columns:
        column.overflow = "fold"
    if grid.rows:
        _show_indented(console, grid)


def _show_indented(console: Console, table: Table) -> None:
    console.print()
    console.print(Padding.indent(table, 2))


def _console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")  # a label may not fit the terminal's encoding
    console = Console(stderr=stderr)
    console.width = min(console.width, 120) if stream.isatty() else 120
    return console


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
