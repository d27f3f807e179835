"""The Jinja environments. Every value that a template prints is escaped for its language."""

from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from genscore.render import text
from genscore.wording import counted

STYLESHEET = (files("genscore.render") / "templates" / "style.css").read_text(encoding="utf-8")
"""Exactly what a page's one <style> element holds, so that a content security policy can name its hash."""


def _environment() -> Environment:
    loader = PackageLoader("genscore.render")
    environment = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        clip=text.clip,
        compact=text.compact,
        counted=counted,
        given_percent=text.given_percent,
        number=text.number,
        percent=text.percent,
    )
    return environment


def _printable(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


PAGES = _environment().overlay(autoescape=True, finalize=_printable)
"""Pages extend base.html."""
PAGES.globals["stylesheet"] = Markup(STYLESHEET)

MARKDOWN = _environment().overlay(finalize=lambda value: text.markdown_text(str(value)), keep_trailing_newline=True)
