"""A progress bar on standard error, when that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from genscore.render.text import printable
from genscore_schemas.evaluation import Progress

Show = Callable[[str, float | None], None]
"""Takes what is being done, and the share of it that is done, if that is known."""


@contextmanager
def progress_bar() -> Iterator[Show]:
    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("Starting", total=None)

        def show(activity: str, share: float | None) -> None:
            bar.tasks[0].total = None if share is None else 1  # `update` takes None to mean "unchanged"
            bar.update(task, description=printable(activity), completed=share or 0)

        yield show


def show_stage(show: Show, stage: Progress) -> None:
    activity = f"Scoring the {stage.stage}: {stage.rows:,} rows" if stage.rows else f"Reading the {stage.stage}"
    show(activity, stage.share)
