"""Support vector machines."""

import numpy as np

from genscore.child.graph.stored import Stored
from genscore.child.mec.ledger import Use
from genscore.child.mec.rules import dense
from genscore.child.mec.step import REAL_VALUES, Step
from genscore.child.mec.values import Signal


def machine(step: Step) -> Signal:
    node = step.node
    vectors = sum(node.attribute("vectors_per_class", [])) or node.attribute("n_supports", 0)
    classes = len(node.attribute("classlabels_ints") or node.attribute("classlabels_strings", []))
    if not vectors:
        weights = np.array(node.attributes["coefficients"].floats).reshape(classes or 1, -1)
        units = 1 if dense.is_mirrored(weights) else len(weights)
        signal = dense.from_attributes(step, weights.shape[1], units, has_bias=True)
    elif node.attribute("kernel_type", b"LINEAR") == b"LINEAR":
        # However many vectors the file keeps, each pair of classes is parted by one hyperplane.
        signal = dense.from_attributes(
            step, node.floats("support_vectors") // vectors, node.floats("rho"), has_bias=True
        )
    else:
        signal = _kernel_machine(step)
    return signal


def _kernel_machine(step: Step) -> Signal:
    name, duals, intercepts = step.node.name, step.node.floats("coefficients"), step.node.floats("rho")
    counted, vectors = Stored(name, (duals + intercepts,)), Stored(name, (step.node.floats("support_vectors"),))
    rule = f"{duals:,} dual coefficients + {intercepts:,} intercepts"
    step.record(Use(name, "kernel SVM", "extended", (counted,), counted.size, rule, uncounted=(vectors,)))
    return REAL_VALUES
