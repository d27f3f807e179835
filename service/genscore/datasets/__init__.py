"""Read a labelled dataset in batches, whatever its format.

A reader (`readers/`) cuts its file into blocks of raw cells. `roles` sorts out the columns, and `batches` and `labels`
turn each block into a batch.
"""

from genscore.datasets.dataset import open_dataset
from genscore.datasets.interface import Batch, Categories, Column, Dataset, Layout, Selection, Tensor, Verbatim
from genscore.datasets.roles import loose
from genscore.datasets.source import Role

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
