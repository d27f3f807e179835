"""What a service remembers of earlier evaluations, as far as a new report depends on it."""

from typing import Any, Literal

from genscore_schemas.base import Digest, Schema

SAME_SHARE = 0.9
"""Two holdouts are one if they share this much of the larger one's rows."""
SKETCH_HASHES = 4096
"""Near `SAME_SHARE`, a sample of this many rows gives a standard error of half a point."""
LABEL_BITS = 8


class Sketch(Schema):
    """A sample of a holdout's rows. It is drawn by their hashes, so another holdout's sample has the same rows."""

    kind: Literal["points", "ids"]
    """A row is known by its (input, label) pair, or by its id. An id's hash ends in `LABEL_BITS` of its label's."""
    rows: int
    hashes: list[int]
    """The lowest `SKETCH_HASHES`, in order."""
    counts: list[int] | None = None
    """If most rows are copies of others: how many rows fall into each of some equal ranges of hashes."""


class Use(Schema):
    """One way in which a model has been scored on a holdout. Serving as a baseline is no use."""

    reading: Digest | None
    """How the model was fed and read. None if release 1.0.0 scored it; then only `options` can tell."""
    options: dict[str, Any]
    """As the request set them."""
    same_rows: bool
    """Whether it was scored on the holdout at hand, or on one that shares `SAME_SHARE` of its rows."""
    rows: int
    correct: int
    roc_auc: float | None = None
    mae: float | None = None
    """Both are without weights, and None where they are not known."""


class Standing(Schema):
    """How the model stands with the policy that judges it."""

    revoked_for: str | None
    """The admin's reason."""
    uncompared: dict[str, float]
    """The limits of the checks that lack their champion, by name."""


class History(Schema):
    uses: int = 1
    """The distinct models, and ways of reading them, that have been scored on the holdout, this one included."""
    baseline: list[Use] = []
    """The baseline's own uses, newest first: all on this holdout, and the latest of each reading on others."""
    standing: Standing | None = None
    """None without a policy."""
