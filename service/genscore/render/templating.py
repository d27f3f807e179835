"""The report as a page and as Markdown. Every value that a template prints is escaped for its language."""

import re
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from genscore.render.blocks import Depth
from genscore.render.evidence import NO_EVIDENCE, Evidence
from genscore.render.sections import outline
from genscore.render.text import clip, compact, given_percent, markdown_text, printable, shortened
from genscore.report import headline
from genscore.wording import capitalized, counted, number, percent, plural_of
from genscore_schemas.report import Report

STYLESHEET = (files("genscore.render") / "templates" / "style.css").read_text(encoding="utf-8")
"""Exactly what a page's one <style> element holds, so that a content security policy can name its hash."""


def _printable(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _as_markdown(value: object) -> str:
    return value if isinstance(value, Markup) else markdown_text(str(value))


def _code(text: str) -> str:
    """Markdown's code span, in which no backslash escapes anything, so only plain text can go in one."""
    return Markup(f"`{text}`") if re.fullmatch(r"[\w <>=.:*+\-\[\]]+", text) else text


_FILTERS = (capitalized, clip, compact, counted, given_percent, number, percent, plural_of, shortened)
_LOADER = PackageLoader("genscore.render")
_TEMPLATES = Environment(loader=_LOADER, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
_TEMPLATES.filters |= {"code": _code, **{each.__name__: each for each in _FILTERS}}
_TEMPLATES.globals.update(
    outline=outline,
    Depth=Depth,
    stylesheet=Markup(STYLESHEET),
    title_of=headline.title_of,
    title_in_lists=headline.title_in_lists,
)
_MARKDOWN = _TEMPLATES.overlay(finalize=_as_markdown, keep_trailing_newline=True)
PAGES = _TEMPLATES.overlay(autoescape=True, finalize=_printable)
"""Pages extend base.html."""


def html(report: Report, evidence: Evidence = NO_EVIDENCE) -> str:
    """One page that has no script and loads nothing. It does not grow with the rows, classes, slices or layers."""
    return PAGES.get_template("report.html").render(report=report, evidence=evidence)


def markdown(report: Report, evidence: Evidence = NO_EVIDENCE) -> str:
    """GitHub-flavoured Markdown, for a CI summary or a pull request."""
    return _MARKDOWN.get_template("report.md").render(report=report, evidence=evidence)
