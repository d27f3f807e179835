"""Read a labelled dataset in batches, whatever its format.

A reader (`readers/`) cuts its file into blocks of raw cells. `roles` sorts out the columns, and `batches` turns
each block into a batch.
"""

from genscore.child.datasets.dataset import Dataset, open_dataset
from genscore.child.datasets.file import Role
from genscore.child.datasets.interface import NO_LABEL, Batch, Categories, Column, Selection, Tensor, Values
from genscore.child.datasets.names import loose
from genscore.child.datasets.numerals import MISSING
from genscore.child.datasets.verbatim import Verbatim
from genscore.contract.pixels import Pixels

__all__ = [
    "MISSING",
    "NO_LABEL",
    "Batch",
    "Categories",
    "Column",
    "Dataset",
    "Pixels",
    "Role",
    "Selection",
    "Tensor",
    "Values",
    "Verbatim",
    "loose",
    "open_dataset",
]
