"""The report as a page and as Markdown. Neither grows with the rows, classes, slices, layers or columns."""

from genscore.render import outline, pictures, plots
from genscore.render.templating import MARKDOWN, PAGES
from genscore_schemas.report import Report


def html(report: Report, name: str | None = None) -> str:
    """One page that has no script and loads nothing."""
    template = PAGES.get_template("report.html")
    return template.render(report=report, name=name, outline=outline, plots=plots, pictures=pictures)


def markdown(report: Report, name: str | None = None) -> str:
    """GitHub-flavoured Markdown, for a CI summary or a pull request."""
    return MARKDOWN.get_template("report.md").render(report=report, name=name, outline=outline)
