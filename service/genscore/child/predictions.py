"""Each row's label and prediction, with what leads back to it: as a file, and the worst mistakes for the report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from genscore.child.datasets import Categories
from genscore.child.queries import Queries
from genscore.child.row_columns import sliced, to_arrow
from genscore.child.scored_rows import ScoredRows, slice_column
from genscore.child.tasks.task import Task
from genscore.metrics.class_rows import Classified
from genscore.metrics.rows import Rows
from genscore.report.sources import numbering_of
from genscore.wording import percent
from genscore_schemas.interpretation import Source
from genscore_schemas.report import WrongRow

_ROWS_PER_GROUP = 2**17
_CELLS_PER_GROUP = 2**22
_MOST_MISTAKES = 20
_TRACES = ("source", "id")


@dataclass(frozen=True)
class Predictions:
    task: Task[Any]
    scored: ScoredRows
    outcomes: Rows

    @property
    def _lines(self) -> ScoredRows:
        """The holdout's rows, which for a ranking are the candidates."""
        return self.scored.candidates if isinstance(self.scored, Queries) else self.scored

    def write(
        self, path: Path, baseline: Rows | None, slices: Mapping[str, Categories], weak: Sequence[NDArray[np.bool_]]
    ) -> None:
        """Stored evaluations keep this Parquet file: its columns are part of the storage format."""
        table = partial(self._table, baseline, slices, weak)
        schema = table(slice(1)).schema
        step = min(_ROWS_PER_GROUP, _CELLS_PER_GROUP // len(schema))
        places = [slice(start, start + step) for start in range(0, len(self._lines), step)]
        texts = [field.name for field in schema if pa.types.is_dictionary(field.type)]
        # Line numbers rise in small steps, so their differences take next to no room.
        encoding = {field.name: "DELTA_BINARY_PACKED" for field in schema if pa.types.is_integer(field.type)}
        with (
            path.open("wb") as file,
            pq.ParquetWriter(
                file, schema, compression="none", use_dictionary=texts, column_encoding=encoding, write_statistics=False
            ) as writer,
        ):
            for place in places:
                writer.write_table(table(place))

    def mistakes(self) -> list[WrongRow]:
        wrong = np.flatnonzero(~self.outcomes.correct)
        severity = self.task.severity(self.outcomes, wrong)
        classified = self.outcomes if isinstance(self.outcomes, Classified) else None
        has_positive = classified is not None and classified.positive is not None
        # No miss is larger than a NaN, but a classifier without a score is not sure of anything.
        worst = _highest(np.where(np.isnan(severity), np.inf if classified is None else -np.inf, severity))
        columns = self.task.shown(self.outcomes, wrong[worst])
        shown = {name: to_arrow(values).to_pylist() for name, values in columns.items()}
        mistakes, verdict = [], "alike" if self.task.options.labels_from else "right"
        for number, (row, score) in enumerate(zip(wrong[worst].tolist(), severity[worst].tolist(), strict=True)):
            cells = {name: values[number] for name, values in shown.items()}
            traces = {
                name: str(self.scored.part(name, slice(row, row + 1))[0]) for name in _TRACES if name in self.scored
            }
            if "answer_share" in cells:
                cells = {"label": "every answer", "prediction": f"{percent(cells['answer_share'])} {verdict}"}
            mistakes.append(
                WrongRow(
                    row=1 + (self.scored.tops[row] if isinstance(self.scored, Queries) else row),
                    label=_spelled(cells["label"]) or "",
                    prediction=_spelled(cells["prediction"]),
                    score=_finite(score) if "score" in cells else None,
                    positive_score=_finite(cells.get("score")) if has_positive else None,
                    **traces,
                )
            )
        return mistakes

    def _table(
        self, baseline: Rows | None, slices: Mapping[str, Categories], weak: Sequence[NDArray[np.bool_]], place: slice
    ) -> pa.Table:
        if isinstance(self.scored, Queries):
            lines = self.scored.lines(place, self.outcomes.correct)
            return pa.table({name: to_arrow(values) for name, values in lines.items()})
        columns = self.task.shown(self.outcomes, place) | {"correct": self.outcomes.correct[place]}
        columns |= {name: self.scored.part(name, place) for name in _TRACES if name in self.scored}
        if baseline is not None and "prediction" in columns:
            columns["baseline_prediction"] = self.task.shown(baseline, place)["prediction"]
        columns |= {slice_column(name): sliced(cells, place) for name, cells in slices.items()}
        columns |= {f"weak_slice:{number}": members[place] for number, members in enumerate(weak, 1)}
        columns |= self.task.each_answer(self.scored, self.outcomes, place)
        return pa.table({name: to_arrow(values) for name, values in columns.items()})


def source_of(format: str, lines: ScoredRows) -> Source:
    """What the `source` of a holdout's rows is."""
    last = lines.part("source", slice(len(lines) - 1, len(lines)))[0].as_py()
    return "picture" if isinstance(last, str) else numbering_of(format, last == len(lines))


def _finite(score: float | None) -> float | None:
    return score if score is not None and math.isfinite(score) else None


def _highest(severity: NDArray[np.floating]) -> NDArray[np.intp]:
    """The places of the highest few, in order, without sorting them all. Ties go to the earlier row."""
    rank = -severity
    candidates = np.arange(len(rank))
    if len(rank) > _MOST_MISTAKES:
        candidates = np.flatnonzero(rank <= np.partition(rank, _MOST_MISTAKES)[_MOST_MISTAKES])
    return candidates[np.argsort(rank[candidates], kind="stable")[:_MOST_MISTAKES]]


def _spelled(value: str | float | None) -> str | None:
    return f"{value:.7g}" if isinstance(value, float) else value
