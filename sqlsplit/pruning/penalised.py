"""Pruning to the subtree that saves most once each split has paid a price."""

import math
from collections import Counter
from collections.abc import Callable

from sqlsplit.model.tree import Node


def prune_unprofitable(root: Node, profit: Callable[[Node], float]) -> None:
    """Keep a split only if its profit, with that of the splits kept below it, is above zero."""
    earned: dict[Node, float] = {}
    for node in reversed(root.nodes()):
        earned[node] = profit(node) + sum(earned[child] for child in node.children) if node.split else 0.0
        if earned[node] <= 1e-9:
            node.make_leaf()
            earned[node] = 0.0


def prune_by_description_length(root: Node) -> None:
    """SLIQ's code: a bit for each node, error and threshold. A subset costs more, the more of them there are."""
    subsets = Counter(node.split.feature for node in root.nodes() if node.split and node.split.groups)

    def saved(node: Node) -> float:
        assert node.split
        test = math.log(subsets[node.split.feature]) if node.split.groups else 1
        return node.errors - test - sum(1 + child.errors for child in node.children)

    prune_unprofitable(root, saved)
