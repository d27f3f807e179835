"""What only the rows can show about how they were fed, such as missing values that a model scores without complaint.

Scoring adds up the counts of each block, and the findings come from their sums.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.contract.feeds import Feeding
from genscore.errors import listed
from genscore_schemas.finding import Finding


def observe(feeding: Feeding, tensors: Sequence[NDArray[Any]], answered: NDArray[np.bool_]) -> Counter[str]:
    counts: Counter[str] = Counter()
    has_nan = np.zeros(len(answered), bool)
    for feed, tensor in zip(feeding.feeds, tensors, strict=True):
        if tensor.dtype.kind != "f":
            continue
        cells = tensor.reshape(len(tensor), -1)
        if feeding.may_hide_nan and (nan := np.isnan(cells)).any():
            has_nan |= nan.any(axis=1)
        if cells.shape[1] == len(feed.columns):
            for position in np.flatnonzero(np.isnan(cells[0])):  # the first row usually clears every column
                counts[f"empty {feed.columns[position]}"] = int(np.isnan(cells[:, position]).sum())
    counts["hidden NaN"] = int(np.count_nonzero(has_nan & answered))
    return counts


def feeding_notes(feeding: Feeding, counts: Counter[str], rows: int) -> list[str]:
    return feeding.notes


def feeding_findings(feeding: Feeding, counts: Counter[str], rows: int) -> list[Finding]:
    found = list(feeding.findings)
    if hidden := counts["hidden NaN"]:
        message = (
            f"The model answered {hidden:,} row(s) that hold a NaN, though it has no step for missing "
            "values. Pooling, quantisation or a comparison dropped it, so those answers may be arbitrary. "
            "Fill in the missing values as in training."
        )
        found.append(Finding(code="nan_input_hidden", severity="warning", message=message))
    if empty := [column for column in feeding.columns if counts[f"empty {column}"] == rows]:
        message = f"No row has a value for {listed(empty)}, so the model saw only NaN there. Check the export."
        found.append(Finding(code="empty_feature", severity="warning", message=message))
    return found
