"""Write each row's label and prediction to a Parquet file, in the holdout's order."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from genscore.child.scorer import Scored
from genscore.child.tasks.classes import Classes

_ROWS_PER_GROUP = 2**17


class PredictionsWriter:
    """Stored evaluations keep this file: its columns are part of the storage format."""

    def __init__(self, path: Path, classes: Classes | None) -> None:
        self._classes = classes
        self._waiting: list[tuple[NDArray[Any], ...]] = []
        self._waiting_rows = 0
        kind = pa.dictionary(pa.int32(), pa.string()) if classes else pa.float64()
        self._schema = pa.schema({"label": kind, "prediction": kind, "correct": pa.bool_()})
        self._file = path.open("wb")
        self._writer = pq.ParquetWriter(
            self._file, self._schema, compression="none", use_dictionary=bool(classes), write_statistics=False
        )

    def add(self, scored: Scored) -> None:
        self._waiting.append((scored.labels, scored.predictions, scored.correct))
        self._waiting_rows += len(scored.labels)
        if self._waiting_rows >= _ROWS_PER_GROUP:
            self._write()

    def close(self) -> None:
        if self._waiting:
            self._write()
        self._writer.close()
        self._file.close()

    def _write(self) -> None:
        labels, predictions, correct = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._waiting_rows = [], 0
        if self._classes:
            names = pa.array(self._classes.names, pa.string())
            labels, predictions = (
                pa.DictionaryArray.from_arrays(codes, names, mask=unanswered if unanswered.any() else None, safe=False)
                for codes, unanswered in ((labels, labels < 0), (predictions, predictions < 0))
            )
        self._writer.write_batch(pa.record_batch([labels, predictions, correct], schema=self._schema))
