"""Support vector machines."""

from genscore.child.graph.stored import Stored
from genscore.child.mec.layers import Use
from genscore.child.mec.rules import dense
from genscore.child.mec.step import REAL_VALUES, Signal, Step


def machine(step: Step) -> Signal:
    node = step.node
    vectors = sum(node.attribute("vectors_per_class", [])) or node.attribute("n_supports", 0)
    if not vectors:
        return dense.from_coefficients(step, node.class_count or 1)
    if node.attribute("kernel_type", b"LINEAR") == b"LINEAR":
        # However many vectors the file keeps, each pair of classes is parted by one hyperplane.
        return dense.from_attributes(step, node.floats("support_vectors") // vectors, node.floats("rho"))
    name, duals, intercepts = node.name, node.floats("coefficients"), node.floats("rho")
    counted, stored_rows = Stored(name, (duals + intercepts,)), Stored(name, (node.floats("support_vectors"),))
    rule = f"{duals:,} dual coefficients + {intercepts:,} intercepts"
    step.record(Use(name, "kernel SVM", "extended", (counted,), counted.size, rule, uncounted=(stored_rows,)))
    return REAL_VALUES
