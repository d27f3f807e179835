"""The pages for people: evaluate a model, watch it being scored, read the report, and browse earlier ones."""

from fastapi import APIRouter

from genscore_api.web import evaluations, signing_in
from genscore_api.web.problems import ProblemPages

__all__ = ["ProblemPages", "router"]

router = APIRouter(include_in_schema=False)
router.include_router(evaluations.router)
router.include_router(signing_in.router)
