"""Memory Equivalent Capacity, read from a model's graph. docs/capacity.md explains the method."""

from genscore.child.graph.loading import LoadedModel
from genscore.child.graph.plain import plain_graph
from genscore.child.mec.ledger import settle
from genscore.child.mec.walk import walk
from genscore.errors import GenscoreError, quoted
from genscore_schemas.capacity import Capacity
from genscore_schemas.options import TreeRule


def count(model: LoadedModel, tree_rule: TreeRule) -> Capacity:
    try:
        return settle(walk(plain_graph(model)), tree_rule)
    except (AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        raise GenscoreError(
            "model_unreadable",
            f"The ONNX graph has a node whose inputs or attributes do not fit its operator ({quoted(error)}).",
            "Export the model again, and test it with `onnx.checker`.",
        ) from error
