"""The pages for people: evaluate a model, watch it being scored, read the report, and browse earlier ones."""

from fastapi import APIRouter

router = APIRouter(include_in_schema=False)
