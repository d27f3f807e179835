"""Render a page of the site: in the report's look, with the navigation, and for one caller."""

import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Literal

from fastapi import Request, Response
from jinja2 import ChoiceLoader, PackageLoader
from markupsafe import Markup

from genscore.render.templating import PAGES
from genscore.render.text import range_of, settings, short_digest
from genscore.report.headline import MetricResult, metric_of
from genscore_api.access import address_of, caller_of
from genscore_api.pages import page_response
from genscore_schemas.evaluation import Evaluation, Headline
from genscore_schemas.gate import Verdict
from genscore_schemas.options import GATE_LIMITS
from genscore_schemas.teams import DEFAULT_PROJECT, Role

_LONGEST_FILE_STEM = 80
_SHOWN_APART = ("name", "tags", "require", *GATE_LIMITS)


def name_of(evaluation: Evaluation) -> str:
    """Its name; without one, its files' names."""
    return evaluation.name or f"{evaluation.files['model']} on {evaluation.files['holdout']}"


def standing_of(evaluation: Evaluation) -> Verdict | Literal["waived", "revoked"] | None:
    """Its verdict, unless an admin has overruled that."""
    if evaluation.revocation:
        return "revoked"
    return "waived" if evaluation.waiver else evaluation.verdict


def interval_of(headline: Headline) -> str:
    if headline.value is None:
        return ""
    return range_of(MetricResult(headline.metric, headline.value, headline.low, headline.high))


def differing_options(evaluations: Sequence[Evaluation]) -> dict[str, list[str]]:
    """For each evaluation's id, those of its options that not all of these share."""
    first, *others = (each.options for each in evaluations)
    shared = {name for name, value in first.items() if all(other.get(name) == value for other in others)}
    hidden = {*shared, *_SHOWN_APART}
    return {
        each.id: settings({name: value for name, value in each.options.items() if name not in hidden})
        for each in evaluations
    }


def file_stem(title: str) -> str:
    """The title as the start of a download's name, in characters that every file system takes."""
    return re.sub(r"\W+", "-", title)[:_LONGEST_FILE_STEM].strip("-") or "evaluation"


def _static(*names: str) -> Markup:
    return Markup("\n".join((files(__package__) / "static" / name).read_text(encoding="utf-8") for name in names))


# Inline, so that the policy can name them by hash and no browser holds an older copy after an upgrade.
_STYLE = _static("style.css")
_SCRIPT = _static("page.js", "progress.js", "folders.js", "files.js", "form.js")
_TEMPLATES = PAGES.overlay(loader=ChoiceLoader([PackageLoader("genscore_api.web"), PackageLoader("genscore.render")]))
_SHARED = {
    "style": _STYLE,
    "script": _SCRIPT,
    "name_of": name_of,
    "standing_of": standing_of,
    "interval_of": interval_of,
    "differing_options": differing_options,
    "short_digest": short_digest,
    "file_stem": file_stem,
    "metric_of": metric_of,
    "DEFAULT_PROJECT": DEFAULT_PROJECT,
}


def page(request: Request, template: str, status: int = 200, /, **context: object) -> Response:
    caller = caller_of(request)

    def may(role: Role) -> bool:
        return caller is not None and caller.may(role)

    here = address_of(request)
    # Within a macro, Jinja means something else by "caller".
    html = _TEMPLATES.get_template(template).render(_SHARED, visitor=caller, may=may, here=here, **context)
    return page_response(html, status, styles=[_STYLE], scripts=[_SCRIPT])
