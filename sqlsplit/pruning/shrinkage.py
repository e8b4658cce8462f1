"""Steadies a tree's estimates by pulling each node's toward its parent's (hierarchical shrinkage)."""

import math
from collections.abc import Iterable, Mapping

from sqlsplit.model.tree import Node

Estimate = tuple[float, ...]

CLASS_PULL, NUMBER_PULL = 20, 10
"""A single tree's `most_pull`, in rows."""


def shrink(root: Node, most_pull: float, *, keep_class: bool = True) -> None:
    """Set each node's `value`, as if it also held some rows at its parent's value.

    The less of the parent's variance the split explains, the more such rows, up to about `most_pull`. With
    `keep_class`, that makes a node less sure of the class that most of its rows have, but does not change it.
    """
    root.value = estimate(root)
    # A class is never certain, but a mean that a split settles owes nothing to a parent that may be far away.
    least_pull = 1 if len(root.value) > 1 else 0
    pending = [(root, root.value, root.value)]
    while pending:
        node, centre, above = pending.pop()
        parts = estimates(node.children)
        pull = least_pull + most_pull * (1 - explained_share(node, centre, parts))
        for child, own in parts.items():
            kept = child.rows / (child.rows + pull)
            if keep_class:
                kept = max(kept, _least_kept(own, above))
            child.value = value = tuple([far + kept * (near - far) for near, far in zip(own, above, strict=True)])
            if child.split:
                pending.append((child, own, value))


def estimate(node: Node) -> Estimate:
    """The mean of a numeric target, or else the share of each class."""
    weight = sum(node.counts)
    return node.value or tuple([count / weight for count in node.counts])


def estimates(nodes: Iterable[Node]) -> dict[Node, Estimate]:
    return {node: estimate(node) for node in nodes if any(node.counts)}


def explained_share(node: Node, centre: Estimate, children: Mapping[Node, Estimate]) -> float:
    """Of the node's variance, by its split. For classes that is the variance of their indicators: Gini's."""
    between = 0.0
    for child, own in children.items():
        between += sum(child.counts) * math.dist(own, centre) ** 2
    variance = node.variance or 1 - math.hypot(*centre) ** 2
    return min(between / (sum(node.counts) * variance), 1.0) if variance > 0 else 0.0


def _least_kept(own: Estimate, above: Estimate) -> float:
    """The weight on its own estimate that leaves a node's first class a tenth of its lead."""
    top = max(own)
    lead = above[own.index(top)]
    rivals = [(far - lead, top - near) for near, far in zip(own, above, strict=True) if far > lead and near < top]
    return max(((behind + ahead / 10) / (behind + ahead) for behind, ahead in rivals), default=0.0)
