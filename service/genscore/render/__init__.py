"""A report in the shapes that people and CI systems read."""

from genscore.render.evidence import Evidence
from genscore.render.junit_xml import junit
from genscore.render.predictions import predictions_csv, predictions_parquet
from genscore.render.templating import STYLESHEET, html, markdown

__all__ = ["STYLESHEET", "Evidence", "html", "junit", "markdown", "predictions_csv", "predictions_parquet"]
