"""A report that was pickled with 1.0.0 names this module."""

from genscore.local.notebook import Report

__all__ = ["Report"]
