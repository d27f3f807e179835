"""The history of a name: every version's verdict, and its headline metric with its interval and limit over time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import Field

from genscore.errors import GenscoreError, quoted
from genscore.render import scales
from genscore.report.headline import metric_of, title_in_lists
from genscore.wording import capitalized
from genscore_api.running import TheProject
from genscore_api.web.evaluations import Search
from genscore_api.web.layout import page, standing_of
from genscore_api.web.signing_in import PrivatePage
from genscore_schemas.evaluation import Evaluation, Headline

router = APIRouter(route_class=PrivatePage)


class Versions(Search):
    """As many to a page as a phone can plot."""

    limit: int = Field(40, ge=1, le=200)


@dataclass(frozen=True)
class Version:
    evaluation: Evaluation
    headline: Headline

    @property
    def standing(self) -> str | None:
        return standing_of(self.evaluation)


@dataclass(frozen=True)
class Chart:
    """One metric, for the versions that lead with it. They stand at equal distances, oldest first."""

    metric: str
    scale: scales.Scale
    versions: list[Version]

    @property
    def title(self) -> str:
        return capitalized(title_in_lists(self.versions[0].headline))

    @property
    def longest_tick(self) -> str:
        return max(self.scale.ticks.values(), key=len)

    @property
    def holdouts(self) -> int:
        return len({version.headline.holdout for version in self.versions})


@router.get("/history")
def history(request: Request, search: Annotated[Versions, Query()], project: TheProject) -> Response:
    if search.name is None:
        return RedirectResponse("/evaluations", 303)
    found = project.evaluations.page(search)
    if not found.total:
        raise GenscoreError("not_found", f"No evaluation is named {quoted(search.name)}.", "Search the list for it.")
    return page(request, "history.html", search=search, found=found, charts=charts_of(found.items))


def charts_of(newest_first: Sequence[Evaluation]) -> list[Chart]:
    """A team may change the metric that it gates on, and two metrics cannot share an axis."""
    by_metric: dict[tuple[str, str | None], list[Version]] = defaultdict(list)
    for evaluation in newest_first:
        headline = evaluation.headline
        if headline and headline.value is not None:
            by_metric[headline.metric, headline.labels_from].insert(0, Version(evaluation, headline))
    return [Chart(metric, _scale(metric, versions), versions) for (metric, _), versions in by_metric.items()]


def _scale(metric: str, versions: Sequence[Version]) -> scales.Scale:
    headlines = [version.headline for version in versions]
    values = [value for each in headlines for value in (each.value, each.low, each.high, each.limit)]
    return scales.linear((value for value in values if value is not None), metric_of(metric).spell)
