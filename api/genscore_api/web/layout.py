"""Render a page of the site: in the report's look, with the navigation, and for one caller."""

import re
from importlib.resources import files
from typing import Literal

from fastapi import Request, Response
from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup

from genscore.render.templating import PAGES
from genscore.report.headline import metric_of
from genscore_api.access import caller_of
from genscore_api.pages import page_response
from genscore_schemas.evaluation import Evaluation
from genscore_schemas.gate import Verdict
from genscore_schemas.teams import DEFAULT_PROJECT, Role

_LONGEST_FILE_STEM = 80


def name_of(evaluation: Evaluation) -> str:
    """Its name; without one, its files' names."""
    return evaluation.name or f"{evaluation.files['model']} on {evaluation.files['holdout']}"


def standing_of(evaluation: Evaluation) -> Verdict | Literal["waived", "revoked"] | None:
    """Its verdict, unless an admin has overruled that."""
    if evaluation.revocation:
        return "revoked"
    return "waived" if evaluation.waiver else evaluation.verdict


def file_stem(title: str) -> str:
    """The title as the start of a download's name, in characters that every file system takes."""
    return re.sub(r"\W+", "-", title)[:_LONGEST_FILE_STEM].strip("-") or "evaluation"


def _static(*names: str) -> Markup:
    return Markup("\n".join((files(__package__) / "static" / name).read_text(encoding="utf-8") for name in names))


# Inline, so that the policy can name them by hash and no browser holds an older copy after an upgrade.
_STYLE = _static("style.css")
_SCRIPT = _static("page.js", "progress.js", "files.js", "form.js")
_TEMPLATES = PAGES.overlay(loader=ChoiceLoader([PackageLoader("genscore_api.web"), PackageLoader("genscore.render")]))
_SHARED = {
    "style": _STYLE,
    "script": _SCRIPT,
    "name_of": name_of,
    "standing_of": standing_of,
    "file_stem": file_stem,
    "metric_of": metric_of,
    "DEFAULT_PROJECT": DEFAULT_PROJECT,
}


def page(request: Request, template: str, status: int = 200, /, **context: object) -> Response:
    caller = caller_of(request)

    def may(role: Role) -> bool:
        return caller is not None and caller.may(role)

    # Within a macro, Jinja means something else by "caller".
    html = _TEMPLATES.get_template(template).render(_SHARED, visitor=caller, may=may, **context)
    return page_response(html, status, styles=[_STYLE], scripts=[_SCRIPT])
