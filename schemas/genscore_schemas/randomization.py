"""What to destroy in a copy of a dataset."""

from typing import Literal

from pydantic import ConfigDict, Field

from genscore_schemas.base import Schema

Kind = Literal["labels", "shuffled_features", "random_features"]


class Randomization(Schema):
    """One of Zhang et al.'s randomization tests."""

    model_config = ConfigDict(extra="forbid")

    kind: Kind = "labels"
    """Draw random labels, move every row's features by one permutation, or replace them with Gaussian noise."""
    share: float = Field(1, ge=0, le=1)
    """For labels: the chance that a row gets a random class, which may be its own."""
    seed: int = Field(0, ge=0, le=2**53)
    """The same seed gives the same copy."""
