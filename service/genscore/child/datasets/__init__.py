"""Parse a labelled dataset, whatever its format. Nothing here knows of a model.

A reader (`readers/`) cuts its file into blocks of raw cells. `roles` sorts out the columns, and a `Converter` gives a
block's cells as numbers or as text.
"""

from genscore.child.datasets.blocks import Wanted
from genscore.child.datasets.converter import Converter
from genscore.child.datasets.dataset import Dataset, open_dataset
from genscore.child.datasets.file import DataOptions, Role
from genscore.child.datasets.interface import NO_LABEL, Batch, Categories, Column, Values
from genscore.child.datasets.names import loose

__all__ = [
    "NO_LABEL",
    "Batch",
    "Categories",
    "Column",
    "Converter",
    "DataOptions",
    "Dataset",
    "Role",
    "Values",
    "Wanted",
    "loose",
    "open_dataset",
]
