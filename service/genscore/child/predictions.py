"""Write each row's label and prediction to a Parquet file, in the holdout's order."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from genscore.child.datasets import Categories
from genscore.child.outcomes import Outcomes
from genscore.child.scored_rows import to_arrow

_ROWS_PER_GROUP = 2**17


def write_predictions(path: Path, outcomes: Outcomes) -> None:
    """Stored evaluations keep this file: its columns are part of the storage format."""
    names = outcomes.class_names
    columns = {
        "label": Categories(outcomes.labels, names) if names else outcomes.labels,
        "prediction": Categories(outcomes.predictions, names) if names else outcomes.predictions,
        "correct": outcomes.correct,
    }
    table = pa.table({name: to_arrow(values) for name, values in columns.items()})
    with path.open("wb") as file:
        pq.write_table(
            table, file, _ROWS_PER_GROUP, compression="none", use_dictionary=bool(names), write_statistics=False
        )
