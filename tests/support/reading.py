"""Read a whole dataset into plain values."""

from dataclasses import dataclass

import numpy as np
import pytest

from genscore.child.datasets import Categories, DataOptions, Dataset, open_dataset
from genscore.child.feeding.batches import Selection, batch_chunks
from genscore.child.feeding.casting import Tensor
from genscore.errors import GenscoreError
from genscore.files import local_file
from genscore_schemas.options import Options


@dataclass
class Read:
    dataset: Dataset
    values: np.ndarray
    """All features but those named in `texts`."""
    texts: list
    labels: list
    annotations: list
    batches: list

    @property
    def names(self):
        return [column.name for column in self.dataset.features]

    @property
    def sources(self):
        return [source for batch in self.batches for source in batch.sources.tolist()]

    @property
    def notes(self):
        return " ".join(self.dataset.notes)


def read_file(
    path,
    *,
    dtype="float64",
    texts=(),
    pixels=None,
    ragged=False,
    several=None,
    named=False,
    images=None,
    start=0,
    stop=None,
    role="holdout",
    **options,
):
    """`several` is "numbers" or "classes", for several labels per row."""
    with open_dataset(
        local_file(path), DataOptions.of(Options(**options)), role, images and local_file(images)
    ) as dataset:
        numbers = tuple(c for c in dataset.features if c.name not in texts and c not in dataset.optional)
        tensors = [Tensor((c,), np.dtype(object), ragged=ragged) for c in dataset.features if c.name in texts]
        tensors += [Tensor(numbers, np.dtype(dtype), pixels, ragged)] if numbers else []
        selection = Selection(tuple(tensors), "tolerance" in options or several == "numbers", bool(several), named)
        batches = [batch for chunk in batch_chunks(dataset, selection, start, stop) if (batch := chunk())]
    assert all(tensor.flags.c_contiguous for batch in batches for tensor in batch.tensors)
    joined = [np.concatenate(parts) for parts in zip(*(batch.tensors for batch in batches), strict=True)]
    return Read(
        dataset,
        values=joined.pop() if numbers and batches else None,
        texts=[tensor.tolist() for tensor in joined],
        labels=_spelled(batch.labels for batch in batches),
        annotations=[_spelled(parts) for parts in zip(*(batch.annotations for batch in batches), strict=True)],
        batches=batches,
    )


def _spelled(parts):
    return [
        value
        for part in parts
        for value in (
            np.array([*part.values, None], object)[part.codes] if isinstance(part, Categories) else part
        ).tolist()
    ]


class Reader:
    """Reads content from a file whose name says nothing about its format."""

    def __init__(self, folder):
        self.path = folder / "data"

    def __call__(self, content, **options):
        return read_file(self._written(content), **options)

    def opened(self, content):
        return open_dataset(local_file(self._written(content)), DataOptions.of(Options()), "holdout")

    def _written(self, content):
        self.path.write_bytes(content.encode() if isinstance(content, str) else content)
        return self.path

    def refusal(self, content, code, **options):
        """The words of the refusal, which must have this code."""
        with pytest.raises(GenscoreError) as refused:
            self(content, **options)
        assert refused.value.problem.code == code, refused.value
        assert str(self.path.parent) not in str(refused.value)
        return str(refused.value)
