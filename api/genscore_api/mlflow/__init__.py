"""Gate MLflow's model registry: score each new version, and promote it only if it passes."""

from genscore_api.mlflow.gatekeeper import connect
from genscore_api.mlflow.hook import router

__all__ = ["connect", "router"]
