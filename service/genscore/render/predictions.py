"""The predictions file as CSV."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

_BATCH_ROWS = 65_536
_FORMULA = r"^([\t\r\n]|\s*[-=+@\x{FF0D}\x{FF1D}\x{FF0B}\x{FF20}])"  # Excel also takes the full-width signs
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def predictions_csv(path: Path) -> Iterator[bytes]:
    """`row,label,prediction,correct` in the holdout's order, a batch at a time. Rows count from 1."""
    with parquet.ParquetFile(path, pre_buffer=False) as file:
        yield b"row,label,prediction,correct\n"
        done = 0
        for batch in file.iter_batches(_BATCH_ROWS):
            columns = {
                "row": pa.arange(done + 1, done + 1 + len(batch)),
                "label": _defused(batch["label"]),
                "prediction": _defused(batch["prediction"]),
                "correct": batch["correct"],
            }
            lines = pa.BufferOutputStream()
            csv.write_csv(pa.record_batch(columns), lines, csv.WriteOptions(include_header=False))
            yield lines.getvalue().to_pybytes()
            done += len(batch)


def _defused(column: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if pa.types.is_dictionary(column.type):
        return _defused(column.dictionary).take(column.indices)
    if pa.types.is_floating(column.type):
        return column
    formula = pc.and_not(pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(formula, pc.utf8_replace_slice(column, 0, 0, "'"), column)
