"""The report as a page and as Markdown. Every value that a template prints is escaped for its language."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from genscore.render import outline, pictures, plots
from genscore.render.text import clip, compact, given_percent, markdown_text, printable, span
from genscore.wording import counted, number, percent
from genscore_schemas.report import Report

STYLESHEET = (files("genscore.render") / "templates" / "style.css").read_text(encoding="utf-8")
"""Exactly what a page's one <style> element holds, so that a content security policy can name its hash."""


def _printable(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_LOADER = PackageLoader("genscore.render")
_TEMPLATES = Environment(loader=_LOADER, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_TEMPLATES.filters |= {each.__name__: each for each in (clip, compact, counted, given_percent, number, percent, span)}
_TEMPLATES.globals.update(stylesheet=Markup(STYLESHEET), outline=outline, pictures=pictures, plots=plots)
_MARKDOWN = _TEMPLATES.overlay(finalize=lambda value: markdown_text(str(value)), keep_trailing_newline=True)
PAGES = _TEMPLATES.overlay(autoescape=True, finalize=_printable)
"""Pages extend base.html."""


def html(report: Report, name: str | None = None) -> str:
    """One page that has no script and loads nothing. It does not grow with the rows, classes, slices or layers."""
    return PAGES.get_template("report.html").render(report=report, name=name)


def markdown(report: Report, name: str | None = None) -> str:
    """GitHub-flavoured Markdown, for a CI summary or a pull request."""
    return _MARKDOWN.get_template("report.md").render(report=report, name=name)
