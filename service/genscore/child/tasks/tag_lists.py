"""Labels that list each row's tags by name or by number, in the place of a 0 or 1 for each tag."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from genscore.child.datasets import NO_LABEL, Batch, Categories, Dataset, cells
from genscore.child.row_columns import NO_ANSWER, recoded
from genscore.child.tasks.classes import Classes, loose_key
from genscore.child.tasks.numbering import MOST_PAIRS_IN_A_ROW, pair_column
from genscore.errors import GenscoreError, blamed, listed, private, quoted


def has_flat_lists(dataset: Dataset) -> bool:
    return len(dataset.labels) == 1 and len(dataset.label.shape) == 1


def are_tag_lists(dataset: Dataset, batch: Batch, tags: int, ignore_label: str) -> bool:
    """Lists with a number for each tag are not. Nor are those of another length that look like a 0 or 1 for each."""
    if not has_flat_lists(dataset):
        return False
    labels = _as_categories(batch)
    keys = set(map(loose_key, labels.values)) - {loose_key(ignore_label)}
    if any(isinstance(key, str) for key in keys):
        return True
    lengths = np.count_nonzero(labels.codes != NO_LABEL, axis=1)
    if (lengths == tags).all():
        return False
    is_padded = len(keys) < len(labels.values)
    return not (keys <= {0, 1} and not is_padded and (lengths.max() > 2 or lengths.min() == 2))


def refuse_repeating_lists(batch: Batch, ignore_label: str) -> None:
    """Read as sets, the tags of tokens would be all but the same for every row, and a constant would get them right."""
    labels = _as_categories(batch)
    padding = [
        NO_LABEL,
        *(code for code, value in enumerate(labels.values) if loose_key(value) == loose_key(ignore_label)),
    ]
    codes = np.sort(labels.codes, axis=1)
    repeats = ((codes[:, 1:] == codes[:, :-1]) & ~np.isin(codes[:, 1:], padding)).any(axis=1)
    if repeats.mean() > 0.5:
        raise GenscoreError(
            "invalid_request",
            "Most rows list a label several times, as the labels of tokens do, but the model scores each row once.",
            f"Send a model with a class for each token. For sets of tags, set {blamed('task')}=multilabel.",
        )


def tag_codes(batch: Batch, tags: Classes, names: Mapping[str, str], ignore_label: str) -> NDArray[np.int32]:
    """As `[rows, longest list]`. NO_ANSWER fills the shorter ones, and stands for an `ignore_label` that pads them.

    `names` has the dataset's own name for each of its numbers.
    """
    labels, codes = _as_categories(batch), []
    for position, value in enumerate(names.get(value, value) for value in labels.values):
        if loose_key(value) == loose_key(ignore_label):
            codes.append(NO_ANSWER)
        elif tags.find(value) is not None:
            codes.append(int(tags.encode_labels([value])[0]))
        else:
            row = int(np.argwhere(labels.codes == position)[0, 0])
            raise GenscoreError(
                "class_mismatch",
                f"The tag {private(quoted(value))} in {batch.locate(row)} is none of the model's, "
                f"{listed(tags.names)}.",
                f"Set {blamed('classes')} to the tag that each of the model's scores stands for, in its order. "
                f"If that value only pads the lists, set {blamed('ignore_label')} to it.",
            )
    return recoded(labels.codes, np.array(codes, np.int32))


def as_indicators(codes: NDArray[np.integer], tags: int) -> NDArray[np.int8]:
    """A 0 or 1 for each tag."""
    indicators = np.zeros((len(codes), tags + 1), np.int8)  # NO_ANSWER marks the spare last place
    np.put_along_axis(indicators, codes, 1, axis=1)
    return indicators[:, :tags]


def tag_pairs(labelled: NDArray[np.bool_], predicted: NDArray[np.bool_]) -> pa.Array:
    """The tags that are right, and each missed one with each false alarm, unless a row has very many of those."""
    missed, spurious = labelled & ~predicted, predicted & ~labelled
    missed &= (missed.sum(axis=1) * spurious.sum(axis=1) <= MOST_PAIRS_IN_A_ROW)[:, None]
    hit_rows, hits = np.nonzero(labelled & predicted)
    missed_rows, missed_tags = np.nonzero(missed)
    which, alarms = np.nonzero(spurious[missed_rows])
    rows = np.concatenate([hit_rows, missed_rows[which]])
    order = rows.argsort(kind="stable")
    labels, predictions = np.concatenate([hits, missed_tags[which]]), np.concatenate([hits, alarms])
    return pair_column(len(labelled), rows[order], labels[order], predictions[order])


def _as_categories(batch: Batch) -> Categories:
    """Lists of one length may have been saved as an array of numbers."""
    if isinstance(batch.labels, Categories):
        return batch.labels
    assert batch.labels is not None
    flat = cells.categories(batch.labels.ravel())
    return Categories(flat.codes.reshape(batch.labels.shape), flat.values)
