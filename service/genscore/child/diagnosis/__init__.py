"""Where a model is wrong: the search for weak slices, slices of columns with very many values, and shift.

`bins` turns each column of a sample into a few conditions, `search` proposes slices from one half of the sample, and
`weak_slices` tests them on the other.
"""

from genscore.child.diagnosis.weak_slices import Search, find_weak_slices

__all__ = ["Search", "find_weak_slices"]
