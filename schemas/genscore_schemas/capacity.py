"""Memory Equivalent Capacity, layer by layer."""

from typing import Literal

from genscore_schemas.base import Schema
from genscore_schemas.finding import Finding

Basis = Literal["published", "extended", "estimated"]


class Layer(Schema):
    """One learned part of a model."""

    name: str
    kind: str
    """The family, such as dense, convolution or trees."""
    parameters: int
    bits: int
    rule: str
    """The arithmetic that gave `bits`, in words."""
    leaves: int | None = None
    """For trees: the bits under `tree_rule=leaves`."""
    depth: int | None = None
    """For trees: the bits under `tree_rule=depth`."""


class Capacity(Schema):
    """How many random binary labels a model of this shape can memorize."""

    mec_bits: int
    """The sum of the layers' bits."""
    parameters: int
    basis: Basis
    """Whether the published rules cover every layer, our extensions were needed, or some part has no rule."""
    rules: int
    """The number of the rule set. Capacities compare only within one set."""
    layers: list[Layer]
    findings: list[Finding] = []
    """What makes the count an estimate."""
