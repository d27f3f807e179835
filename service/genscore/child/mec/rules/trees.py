"""Trees, forests and boosting: one bit a leaf, or one bit a level."""

import numpy as np
from numpy.typing import NDArray

from genscore.child.graph.stored import Stored
from genscore.child.mec.layers import Use
from genscore.child.mec.step import REAL_VALUES, Signal, Step

Indices = NDArray[np.int64]
_LEAF = -1


def ensemble(step: Step) -> Signal:
    """The older operators list leaves among the nodes, and know a node by its tree and its number."""
    tree, number, *branches = (_ints(step, f"nodes_{name}ids") for name in ("tree", "node", "truenode", "falsenode"))
    is_split = np.array([mode != b"LEAF" for mode in step.node.attributes["nodes_modes"].strings], bool)
    keys = (tree << 32) + number
    order = np.argsort(keys, kind="stable")
    child_keys = (tree << 32) + np.stack(branches) * is_split
    children = order[np.searchsorted(keys[order], child_keys).clip(max=len(keys) - 1)]
    children = np.where(is_split & is_split[children], children, _LEAF)
    roots = np.unique(tree, return_index=True)[1]
    splits = int(is_split.sum())
    return _forest(step, len(roots), splits, len(keys) - splits, _total_depth(roots[is_split[roots]], children))


def ensemble_v5(step: Step) -> Signal:
    """Version 5 lists only splits. It writes a tree that is one leaf as a split with that leaf on both sides."""
    children = np.stack([_ints(step, "nodes_truenodeids"), _ints(step, "nodes_falsenodeids")])
    is_leaf = np.stack([_ints(step, "nodes_trueleafs"), _ints(step, "nodes_falseleafs")]).astype(bool)
    is_split = ~(is_leaf.all(axis=0) & (children[0] == children[1]))
    roots = _ints(step, "tree_roots")
    depth = _total_depth(roots[is_split[roots]], np.where(is_leaf, _LEAF, children))
    return _forest(step, len(roots), int(is_split.sum()), int(is_leaf.sum() - (~is_split).sum()), depth)


def _forest(step: Step, trees: int, splits: int, leaves: int, depth: int) -> Signal:
    name = step.node.name
    rule = f"{trees:,} {'tree' if trees == 1 else 'trees'} with {leaves:,} leaves, and depths that sum to {depth:,}"
    values, thresholds = Stored(name, (leaves,)), Stored(name, (splits,))
    step.record(Use(name, "trees", "extended", (values,), leaves, rule, uncounted=(thresholds,), depth=depth))
    return REAL_VALUES


def _total_depth(roots: Indices, children: Indices) -> int:
    """Descend all trees at once. Each level adds one for each tree that still has a split there."""
    total, nodes, trees = 0, roots, np.arange(len(roots))
    unseen = np.ones(children.shape[1], bool)
    while len(nodes):
        total += len(np.unique(trees))
        unseen[nodes] = False
        nodes, first = np.unique(children[:, nodes], return_index=True)
        onward = (nodes != _LEAF) & unseen[nodes]
        nodes, trees = nodes[onward], np.tile(trees, 2)[first[onward]]
    return total


def _ints(step: Step, name: str) -> Indices:
    return np.array(step.node.attributes[name].ints, np.int64)
