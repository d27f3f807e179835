"""From each use of some weights to the layers of a report, with tied weights counted once."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import numpy.ma  # `np.unique` would import it on first use, once in every forked child
from onnx import helper

from genscore.child.graph.stored import Stored
from genscore.contract.plan import CountedWeights
from genscore.errors import listed
from genscore.findings import FindingKind
from genscore_schemas.capacity import Basis, Layer
from genscore_schemas.finding import Finding
from genscore_schemas.options import TreeRule

RULE_SET = 2

_BASES: list[Basis] = ["published", "extended", "estimated"]
_GRID = 16


@dataclass(frozen=True)
class Bias:
    source: Hashable
    """Equal for uses that share a bias."""
    available: int
    """How many values the source holds. Several uses may each take a part."""


@dataclass(eq=False)
class Use:
    """One place where weights are applied. Its bias may turn up some nodes later."""

    name: str
    kind: str
    basis: Basis
    weights: tuple[Stored, ...]
    weight_bits: int
    rule: str
    """May mention `{parameters}` and `{biases}`, which are known only at the end."""
    units: int = 0
    bias: Bias | None = None
    uncounted: tuple[Stored, ...] = ()
    """Parameters that add no bits."""
    depth: int | None = None
    """For trees, whose `weight_bits` are their leaves."""

    @property
    def biases(self) -> int:
        return self.units if self.bias else 0


def add_up(uses: list[Use], tree_rule: TreeRule) -> CountedWeights:
    layers = [_layer(group, tree_rule) for group in _tied_groups(uses)]
    bases: set[Basis] = {use.basis for use in uses}
    bases.add("extended" if len(layers) < len(uses) else "published")  # tying weights is an extension
    estimated = [tensor.name for use in uses if use.basis == "estimated" for tensor in use.weights]
    return CountedWeights(
        mec_bits=sum(layer.bits for layer in layers),
        parameters=sum(layer.parameters for layer in layers),
        basis=max(bases, key=_BASES.index),
        rules=RULE_SET,
        layers=layers,
        weight_types=_weight_types(uses),
        findings=[_estimate_finding(estimated, layers)] if estimated else [],
    )


def _weight_types(uses: list[Use]) -> dict[str, float]:
    """The commonest first. A bias that is no tensor of its own is left out."""
    biases = (use.bias.source for use in uses if use.bias and isinstance(use.bias.source, tuple))
    tensors = dict.fromkeys(chain(*biases, *(use.weights + use.uncounted for use in uses)))
    sizes: Counter[int] = Counter()
    for tensor in tensors:
        sizes[tensor.element] += tensor.size
    total = sizes.total()
    return {helper.tensor_dtype_to_np_dtype(kind).name: size / total for kind, size in sizes.most_common() if size}


def _estimate_finding(tensors: list[str], layers: list[Layer]) -> Finding:
    places = [layer.name for layer in layers if layer.kind == "other"]
    return FindingKind.capacity_estimated.found(
        f"No capacity rule covers {listed(list(dict.fromkeys(tensors)))}"
        + (f" (at {listed(places, most=4)})" if places else "")
        + ". Each of these values counts as one bit, so MEC and G are estimates.",
    )


def _layer(group: list[Use], tree_rule: TreeRule) -> Layer:
    first = group[0]
    weights = {_identity(tensor, len(group) > 1): tensor.size for use in group for tensor in use.weights}
    taken: Counter[Bias] = Counter()
    for use in group:
        if use.bias:
            taken[use.bias] += use.biases
    counted = sum(weights.values()) + sum(min(bias.available, biases) for bias, biases in taken.items())
    parameters = counted + sum(tensor.size for tensor in first.uncounted)
    over_uses = sum(use.weight_bits + use.biases for use in group)
    bits = min(counted, over_uses)
    rule = first.rule.format(parameters=f"{parameters:,}", biases=f"{first.biases:,}")
    if len(group) > 1:
        rule = f"tied across {len(group)} uses: min({counted:,} parameters, {over_uses:,} bits over the uses)"
    layer = Layer(name=first.name, kind=first.kind, parameters=parameters, bits=bits, rule=rule)
    if first.depth is None:
        return layer
    by_rule = {"leaves": bits, "depth": first.depth}
    return layer.model_copy(update={**by_rule, "bits": by_rule[tree_rule], "rule": f"{rule}; counted by {tree_rule}"})


def _tied_groups(uses: list[Use]) -> list[list[Use]]:
    """Uses that share a weight tensor, directly or through other uses, in the order of their first use."""
    tensors = {tensor for use in uses for tensor in use.weights}
    alike = Counter(tuple(sorted(tensor.long_axes)) for tensor in tensors)
    leaders = list(range(len(uses)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            index = leaders[index]
        return index

    first_use: dict[Hashable, int] = {}
    for index, use in enumerate(uses):
        for tensor in use.weights:
            identity = _identity(tensor, alike[tuple(sorted(tensor.long_axes))] > 1)
            earlier, later = sorted((leader(first_use.setdefault(identity, index)), leader(index)))
            leaders[later] = earlier
    groups = defaultdict(list)
    for index, use in enumerate(uses):
        groups[leader(index)].append(use)
    return list(groups.values())


def _identity(tensor: Stored, may_be_a_copy: bool) -> Hashable:
    """What all copies of a tensor have in common: a sample of its values, either way round.

    Exporters store a tied matrix again for each use that transposes it. Only varied values are evidence: two layers
    may well both be all zeros.
    """
    if not may_be_a_copy or len(tensor.long_axes) != 2 or (values := tensor.values()) is None:
        return tensor
    rows, columns = (np.linspace(0, length - 1, min(length, _GRID), dtype=int) for length in tensor.long_axes)
    sample = values.reshape(tensor.long_axes)[np.ix_(rows, columns)]
    if len(np.unique(sample)) < _GRID:
        return tensor
    return frozenset({(tensor.long_axes, sample.tobytes()), (tensor.long_axes[::-1], sample.T.tobytes())})
