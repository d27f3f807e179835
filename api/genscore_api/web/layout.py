"""Render a page in the report's look."""

from importlib.resources import files

from fastapi import Request, Response
from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup

from genscore.render.templating import PAGES
from genscore_api.access import TOKEN_COOKIE, Access
from genscore_api.pages import page_response

# Inline, so that the policy can name them by hash and no browser holds an older copy after an upgrade.
_STYLE, _SCRIPT = (
    Markup((files(__package__) / "static" / name).read_text(encoding="utf-8")) for name in ("style.css", "script.js")
)
_TEMPLATES = PAGES.overlay(loader=ChoiceLoader([PackageLoader("genscore_api.web"), PackageLoader("genscore.render")]))


def access_of(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


def page(request: Request, template: str, status: int = 200, **context: object) -> Response:
    signed_in = access_of(request).accepts(request.cookies.get(TOKEN_COOKIE, ""))
    html = _TEMPLATES.get_template(template).render(style=_STYLE, script=_SCRIPT, signed_in=signed_in, **context)
    return page_response(html, status, styles=[_STYLE], scripts=[_SCRIPT])
