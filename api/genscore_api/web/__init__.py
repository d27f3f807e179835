"""The pages for people: evaluate a model, watch it being scored, read the report, browse earlier ones and policies."""

from fastapi import APIRouter

from genscore_api.web import evaluations, history, policies, signing_in, submitting
from genscore_api.web.problems import ProblemPages

__all__ = ["ProblemPages", "router"]

router = APIRouter(include_in_schema=False)
for pages in (evaluations, submitting, history, policies, signing_in):
    router.include_router(pages.router)
