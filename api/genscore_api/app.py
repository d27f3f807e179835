"""The HTTP application: routes, inside access control, inside logging."""

from importlib.metadata import version
from importlib.resources import files as package_files

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from fastapi_offline import FastAPIOffline

from genscore.jobs.service import Service
from genscore_api import mlflow, openapi, problems, web
from genscore_api.access import Access, AccessMiddleware
from genscore_api.observing import ObservingMiddleware
from genscore_api.routes import calculators, evaluations, files, health, policies, reports, studies, teams, verdicts

_DESCRIPTION = """\
Says how well an ONNX model generalizes: its capacity, its test error with confidence intervals, and G.

    curl --fail-with-body localhost:8000/v1/gate \\
         -F model=@model.onnx -F holdout=@holdout.csv -F max_error=0.15
"""
_DOCS_PAGE = package_files(__package__).joinpath("docs.html").read_text(encoding="utf-8")


def create_app(service: Service, access: Access) -> FastAPI:
    app = FastAPIOffline(
        title="genscore",
        version=version("genscore"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        static_url="/docs/static",
        # A client that does not follow a redirect may take it for success, as `curl --fail` does.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.access = service, access
    for routes in (evaluations, reports, policies, verdicts, files, calculators, studies, teams, mlflow):
        app.include_router(routes.router, responses=problems.documented(401, 403, 404, 422, 503))
    for routes in (health, web):
        app.include_router(routes.router)
    app.add_api_route("/docs", _docs, include_in_schema=False)
    problems.install(app)
    openapi.complete(app)
    app.add_middleware(AccessMiddleware, access=access)
    app.add_middleware(ObservingMiddleware)
    app.add_middleware(web.ProblemPages)
    return app


async def _docs() -> HTMLResponse:
    """Swagger UI, served from this host alone."""
    return HTMLResponse(_DOCS_PAGE, headers={"X-Frame-Options": "DENY"})
