"""The pages that show policies: a project's list, and one policy with its champion and its history."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from genscore.errors import NotFoundError
from genscore.jobs.policies import Policies
from genscore.render.sections.overview import notices_of
from genscore.render.text import settings
from genscore_api.routes.policies import VersionQuery
from genscore_api.running import TheProject
from genscore_api.web.history import Versions, charts_of
from genscore_api.web.layout import page
from genscore_api.web.signing_in import PrivatePage
from genscore_schemas.policy import Policy

router = APIRouter(route_class=PrivatePage)


class PolicyQuery(Versions, VersionQuery):
    """Which version to show, and which page of the history of all versions."""


@router.get("/policies")
def browse(request: Request, project: TheProject) -> Response:
    return page(request, "policies.html", policies=Policies(project).all())


@router.get("/policies/{name}")
def show(request: Request, name: str, search: Annotated[PolicyQuery, Query()], project: TheProject) -> Response:
    policies = Policies(project)
    policy, in_force = policies.get(name, search.version), _in_force(policies, name)
    found = project.evaluations.page(search.model_copy(update={"policy": name}))
    return page(
        request,
        "policy.html",
        policy=policy,
        in_force=in_force,
        options=settings(policy.other_options),
        findings=notices_of(policy.findings),
        promoted=policies.promoted(name),
        reigning=in_force and in_force.champion and in_force.champion.evaluation,
        search=search,
        found=found,
        charts=charts_of(found.items),
    )


def _in_force(policies: Policies, name: str) -> Policy | None:
    """None once the policy is deleted. Its versions can still be read."""
    try:
        return policies.get(name)
    except NotFoundError:
        return None
