"""When a tree stops growing."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

from sqlsplit import limits
from sqlsplit.model.tree import Node


@dataclass(frozen=True)
class Stops:
    max_depth: int = limits.DEPTH
    min_split: float = 2
    max_leaves: int | None = None
    min_decrease: float = 0
    """Of impurity, weighted by the node's share of the root."""
    hopeless: Callable[[Node], bool] = lambda node: False
    """Whether no split of the node could survive pruning."""
    weak: Callable[[Node], bool] = lambda node: False
    """Whether the node's split does not pay for itself."""
    least_gain: Callable[[Node], float] = lambda node: 0.0
    """A split of the node that gains less is sure to be weak."""
    patience: Callable[[Node], int] = lambda node: 0
    """How many weak splits in a row may lead to the node, for it still to be searched."""


def keep_best_first(root: Node, max_leaves: int) -> set[Node]:
    """Undo the splits that growing best first would not reach. Returns the leaves that it might yet split."""
    leaves, order, full = 1, 0, False
    hopeful = set()
    queue = [(-root.decrease, order, root)] if root.split else []
    while queue:
        _, _, node = heapq.heappop(queue)
        # The first split that does not fit ends the growth, so that later levels can never revive a dropped one.
        if full := full or leaves + len(node.children) - 1 > max_leaves:
            node.make_leaf()
            continue
        leaves += len(node.children) - 1
        for child in node.children:
            order += 1
            if child.split:
                heapq.heappush(queue, (-child.decrease, order, child))
            elif leaves < max_leaves:
                hopeful.add(child)
    return hopeful
