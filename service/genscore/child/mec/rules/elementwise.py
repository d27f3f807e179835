"""Arithmetic with a constant: a bias, a position table, or a scale or shift that adds no capacity."""

import math
from dataclasses import replace

from genscore.child.graph.stored import Stored
from genscore.child.mec.layers import Bias, Use
from genscore.child.mec.rules import shared
from genscore.child.mec.step import REAL_VALUES, Constant, Signal, Stage, Step


def shift(step: Step) -> Signal | None:
    layer = _open_layer(step)
    if layer and not layer.bias and _takes_as_bias(step, layer):
        layer.bias = Bias(step.constants().stored, step.constants().size)
        return replace(step.passed_on(), layer=layer)
    table = step.constants().learned()
    if table.is_vector and (last := _estimate_in_want_of_bias(step, table.size)):
        last.units, last.bias = table.size, Bias(table.stored, table.size)
        return step.passed_on()
    if not table.is_vector and step.node.op != "Sub" and not _widens(step):
        return shared.all_parameters(step, "position table", table)
    signal = per_channel(step)
    return signal and replace(signal, layer=layer)


def scale(step: Step) -> Signal | None:
    signal = per_channel(step)
    if signal is None or len(step.signals) > 1:
        return signal
    vector = step.constants().learned()
    weighs = vector.size and step.node.op == "Mul" and signal.stage is not Stage.CHOICE
    return replace(signal, layer=step.signals[0].layer, scale=vector if weighs else None)


def per_channel(step: Step) -> Signal | None:
    constant, signal = step.constants().learned(), step.passed_on()
    if not constant.is_vector or (constant.size and signal.stage is not Stage.CHOICE and _widens(step)):
        return None
    if constant.size and signal.stage is Stage.HIDDEN:
        _list_without_bits(step, "scale or shift", constant)
    return signal


def comparison(step: Step) -> Signal | None:
    """Holding an input against a list of categories or bin edges encodes it."""
    signal = step.passed_on()
    if not step.constants().learned().is_vector:
        return None
    return replace(REAL_VALUES, stage=Stage.INPUT) if signal.stage is Stage.INPUT and _widens(step) else signal


def normalisation(step: Step) -> Signal:
    """A fixed shift can be folded into the layer before it, where it is the bias."""
    signal = replace(step.passed_on(), origin=step.signals[0].origin)
    layer = step.signals[0].layer if step.node.op in ("BatchNormalization", "Scaler") else None
    own = [step.constant(1), step.constant(2)]
    if layer and layer.units and not layer.bias:
        layer.bias = Bias(own.pop().stored or step.node, layer.units)
    # Exporters merge a scale and a shift that are equal, so these are not taken as a set.
    if parameters := tuple(tensor for constant in own for tensor in constant.stored):
        _list_without_bits(step, "normalisation", Constant(parameters))
    return replace(signal, layer=layer)


def _open_layer(step: Step) -> Use | None:
    """The layer that a shift here would belong to. A sum of several layers' results needs only one bias."""
    layers = [signal.layer for signal in step.signals if signal.layer]
    if len(layers) < len(step.signals):
        return None
    return next((layer for layer in layers if layer.bias), layers[0])


def _estimate_in_want_of_bias(step: Step, length: int) -> Use | None:
    """The first shift after a part without a rule, such as the class priors of naive Bayes, counts with that part."""
    last = next(reversed(step.uses_by_kind["other"]), None)
    return last if last and not last.bias and any(length in tensor.shape for tensor in last.weights) else None


def _takes_as_bias(step: Step, layer: Use) -> bool:
    constant = step.constants()
    index = next((index for index in range(len(step.inputs)) if step.constant(index).size), None)
    if index is None or not layer.units or constant.size < layer.units:
        return False
    lengths = Stored("", step.shape(index) or (constant.size,)).long_axes
    # One unit that is written twice, mirrored, has its bias written twice.
    mirrored = layer.units == 1 and lengths == (2,) and step.shapes.per_example(step.node.outputs[0]) == 2
    return (len(lengths) <= 1 and math.prod(lengths) == layer.units) or mirrored


def _widens(step: Step) -> bool:
    """Whether the constant broadcasts an example to more values, which a scale or a shift never does."""
    data = [name for name, value in zip(step.node.inputs, step.inputs, strict=True) if isinstance(value, Signal)]
    return max(map(step.shapes.per_example, data)) < step.shapes.per_example(step.node.outputs[0]) < math.inf


def _list_without_bits(step: Step, kind: str, constant: Constant) -> None:
    rule = "none, because it only scales or shifts each channel"
    step.record(Use(step.node.name, kind, "published", (), 0, rule, uncounted=constant.stored))
