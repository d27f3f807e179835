"""A client for the genscore service."""

from genscore.errors import GenscoreError
from genscore_client.client import Client

__all__ = ["Client", "GenscoreError"]
