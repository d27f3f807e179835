"""Gate a model registry: score each new version, and promote it only if it passes."""

from genscore.jobs.service import Service
from genscore_api.mlflow.gatekeeper import Gatekeeper
from genscore_api.mlflow.hook import router
from genscore_api.mlflow.rest import Mlflow

__all__ = ["connect", "router"]


def connect(service: Service) -> None:
    """Before the service starts: have it work for each registry that its settings name."""
    settings = service.settings
    if settings.mlflow_url:
        token = settings.mlflow_token.get_secret_value() if settings.mlflow_token else None
        Gatekeeper(service, Mlflow(str(settings.mlflow_url), token))
