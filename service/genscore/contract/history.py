"""What a service remembers of earlier evaluations, as far as a new report depends on it."""

from typing import Any

from genscore_schemas.base import Digest, Schema


class Use(Schema):
    """One way in which a model has been scored on a holdout. Serving as a baseline is no use."""

    reading: Digest | None
    """How the model was fed and read. None if release 1.0.0 scored it; then only `options` can tell."""
    options: dict[str, Any]
    """As the request set them."""
    same_rows: bool
    """Whether it was scored on the holdout at hand."""
    rows: int
    correct: int


class History(Schema):
    uses: int = 1
    """The distinct models, and ways of reading them, that have been scored on the holdout, this one included."""
    baseline: list[Use] = []
    """The baseline's own uses, newest first: all on this holdout, and the latest of each reading on others."""
