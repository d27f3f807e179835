"""Read a labelled dataset in batches, whatever its format.

A reader (`readers/`) cuts its file into blocks of raw cells. `roles` sorts out the columns, and `batches` and `labels`
turn each block into a batch.
"""

from genscore.child.datasets.dataset import open_dataset
from genscore.child.datasets.interface import Batch, Categories, Column, Dataset, Layout, Selection, Tensor, Verbatim
from genscore.child.datasets.roles import loose
from genscore.child.datasets.source import Role

__all__ = [
    "Batch",
    "Categories",
    "Column",
    "Dataset",
    "Layout",
    "Role",
    "Selection",
    "Tensor",
    "Verbatim",
    "loose",
    "open_dataset",
]
