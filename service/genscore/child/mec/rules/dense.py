"""Friedland's rules for perceptrons, however the layer is spelled."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from genscore.child.graph.stored import Stored
from genscore.child.mec.layers import Bias, Use
from genscore.child.mec.rules import fallback, neighbours, shared
from genscore.child.mec.step import Constant, Signal, Step

_LAYERS = {"MatMul", "Einsum", "Conv", "LinearClassifier", "LinearRegressor"}


def layer(step: Step, signal: Signal, weights: tuple[Stored, ...], inputs: int, units: int) -> Signal:
    """A dense layer that is applied once per example."""
    signal = signal.clipped(inputs)
    reals, bits = int(signal.reals), int(signal.bits)
    supply = f"{reals:,} real inputs x {units:,} units + {bits:,} one-bit inputs"
    rule = "min({parameters} parameters, " + supply + " + {biases} biases)"
    use = Use(step.node.name, "dense", "published", weights, min(inputs * units, reals * units + bits), rule, units)
    return Signal(reals=0, bits=units if reals else min(units, bits), layer=step.record(use))


def from_attributes(step: Step, inputs: int, units: int, has_bias: bool = True) -> Signal:
    """A linear model, whose weights are attributes of its node."""
    signal = layer(step, step.signals[0], (Stored(step.node.name, (units, inputs)),), inputs, units)
    if has_bias:
        step.uses[-1].bias = Bias(step.node, units)
    return signal


def linear_model(step: Step) -> Signal:
    node = step.node
    rows = node.floats("intercepts") or node.class_count or node.attribute("targets", 1)
    if not node.floats("intercepts") and step.shapes.per_example(node.inputs[0]) == node.floats("coefficients"):
        rows = 1
    return from_coefficients(step, rows, has_bias=bool(node.floats("intercepts")))


def from_coefficients(step: Step, rows: int, has_bias: bool = True) -> Signal:
    weights = np.array(step.node.attributes["coefficients"].floats).reshape(rows, -1)
    return from_attributes(step, weights.shape[1], 1 if _is_mirrored(weights) else rows, has_bias)


def _is_mirrored(rows: NDArray[Any]) -> bool:
    """Converters write a binary classifier's one unit twice, the second time negated."""
    return len(rows) == 2 and bool(rows[0].any()) and np.array_equal(rows[0], -rows[1])


def matmul(step: Step) -> Signal | None:
    side = _weight_side(step)
    if side is None or (shape := step.shape(side)) is None:
        return None
    inputs, units = (*shape, 1) if len(shape) == 1 else shape[-2:]
    if side == 0 and len(shape) > 1:
        inputs, units = units, inputs
    if fallback.is_naive_bayes(step):
        return None
    if nearest := neighbours.by_angle(step, side, units):
        return nearest
    if math.prod(shape) > inputs * units:
        return shared.all_parameters(step, "per-position dense", step.constant(side), units)
    return _product(step, side, inputs, units)


def einsum(step: Step) -> Signal | None:
    side = _weight_side(step)
    if side is None or (shape := step.shape(side)) is None:
        return None
    terms, arrow, result = step.node.attribute("equation").decode().replace(" ", "").partition("->")
    own, other = terms.split(",")[side], terms.split(",")[1 - side]
    if len(own) != len(shape):
        return None
    lengths = dict(zip(own, shape, strict=True))
    units = math.prod(length for letter, length in lengths.items() if letter not in other)
    if arrow and any(letter in other and letter in result for letter in own):
        return shared.all_parameters(step, "per-position dense", step.constant(side), units)
    return _product(step, side, math.prod(shape) // units, units)


def convolution(step: Step) -> Signal | None:
    """A convolution with one output position applies each weight once, as a dense layer does."""
    kernel, shape, bias = step.constant(1), step.shape(1), step.constant(2)
    if not kernel.size or shape is None or step.constant(0).size:
        return None
    units = shape[0]
    if step.shapes.per_example(step.node.outputs[0]) != units or step.node.attribute("group", 1) != 1:
        return shared.convolution(step)
    signal = _units(step, kernel, math.prod(shape[1:]), units)
    if bias.size >= units:
        step.uses[-1].bias = Bias(bias.stored, bias.size)
    return signal


def weighted_sum(step: Step) -> Signal | None:
    """`(x * w).sum()` is a unit, although `x * w` alone is only a scale."""
    signal = step.signals[0]
    if signal.scale is None:
        return None
    step.uses[:] = [use for use in step.uses if use.uncounted != signal.scale.stored]
    if step.shapes.per_example(step.node.outputs[0]) != 1:
        return fallback.counted(step, signal.scale)
    return layer(step, signal, signal.scale.stored, signal.scale.size, 1)


def _weight_side(step: Step) -> int | None:
    """Which of two factors is the weight."""
    sides = [side for side in (0, 1) if step.constant(side).size]
    return sides[0] if len(step.inputs) == 2 and sides else None


def _product(step: Step, side: int, inputs: int, units: int) -> Signal:
    weights = step.constant(side)
    if not _once_per_example(step, 1 - side, inputs):
        return shared.all_parameters(step, "per-position dense", weights, units)
    return _units(step, weights, inputs, units)


def _units(step: Step, weights: Constant, inputs: int, units: int) -> Signal:
    if units == 2 and _has_mirrored_units(weights, inputs) and not step.graph.reaches(step.node, _LAYERS):
        return layer(step, step.signals[0], (Stored(step.node.name, (inputs,)),), inputs, 1)
    return layer(step, step.signals[0], weights.stored, inputs, units)


def _once_per_example(step: Step, index: int, inputs: int) -> bool:
    name, signal = step.node.inputs[index], step.signals[0]
    if (size := step.shapes.per_example(name)) < math.inf:
        return size <= inputs
    # Without a shape, what the tensor carries tells: only real values come by the position.
    return step.shapes.is_table(name) or signal.reals <= inputs


def _has_mirrored_units(weights: Constant, inputs: int) -> bool:
    values = weights.stored[0].values()
    if values is None or weights.size != 2 * inputs or values.size != weights.size:
        return False
    if values.ndim > 2:
        values = values.reshape(len(values), -1)
    return any(_is_mirrored(rows) for rows in (values, values.T) if rows.shape == (2, inputs))
