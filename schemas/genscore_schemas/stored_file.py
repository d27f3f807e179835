"""A file that the service holds."""

from genscore_schemas.base import Digest, Schema


class StoredFile(Schema):
    """A file that the service holds until it is deleted."""

    digest: Digest
    """Stands in for the upload in any later request."""
    bytes: int
