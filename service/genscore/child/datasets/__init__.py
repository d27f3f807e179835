"""Read a labelled dataset in batches, whatever its format.

A reader (`readers/`) cuts its file into blocks of raw cells. `roles` sorts out the columns, and `batches` turns
each block into a batch.
"""

from genscore.child.datasets.dataset import Dataset, open_dataset
from genscore.child.datasets.file import Role
from genscore.child.datasets.interface import Batch, Categories, Column, Selection, Tensor
from genscore.child.datasets.roles import loose
from genscore.child.datasets.verbatim import Verbatim

__all__ = [
    "Batch",
    "Categories",
    "Column",
    "Dataset",
    "Role",
    "Selection",
    "Tensor",
    "Verbatim",
    "loose",
    "open_dataset",
]
