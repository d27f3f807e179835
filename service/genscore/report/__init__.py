"""From what was counted to the report that people read."""

from genscore.report.report import build_report

__all__ = ["build_report"]
