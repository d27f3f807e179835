"""Where a model is wrong: the search for weak slices, and slices of columns with very many values.

`sample` keeps some rows of the table, `bins` turns each column into a few conditions, `search` proposes slices from
one half of the sample, and `weak_slices` tests them on the other.
"""

from genscore.child.diagnosis.ranges import cut_into_ranges
from genscore.child.diagnosis.weak_slices import find_weak_slices

__all__ = ["cut_into_ranges", "find_weak_slices"]
