"""CART's pruning, which charges a price `alpha` for each leaf."""

import heapq
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sqlsplit.model.tree import Node


@dataclass(frozen=True)
class Step:
    alpha: float
    impurity: float
    """Of the leaves that remain at this price, weighted by their share of the rows."""
    leaves: int


@dataclass(frozen=True)
class Path:
    prices: Mapping[Node, float]
    """The least price at which each split is not worth keeping, should the splits above it be kept."""
    steps: list[Step]
    """From the whole tree to its root alone."""

    def prune(self, root: Node, alpha: float) -> Node:
        return root.copy(stop=lambda node, _: alpha > 0 and self.prices[node] <= alpha * (1 + 1e-9))


def pruning_path(root: Node, loss: Callable[[Node], float]) -> Path:
    """`loss` gives a node's impurity or its errors, in rows."""
    prices: dict[Node, float] = {}
    # For each subtree, a heap of its cuts, dearest first: the price, impurity added and leaves removed.
    cuts: dict[Node, list[tuple[float, float, int]]] = {}
    risk = {node: loss(node) / root.weight for node in root.nodes()}
    for node in reversed(risk):
        heaps = sorted((cuts.pop(child) for child in node.children), key=len) or [[]]
        cuts[node] = heap = heaps.pop()
        for cut in (cut for smaller in heaps for cut in smaller):
            heapq.heappush(heap, cut)
        if node.split:
            added = max(risk[node] - sum(risk[child] for child in node.children), 0.0)
            removed = len(node.children) - 1
            # A cut below that is dearer than this one is never made by itself: it goes with this one.
            while heap and -heap[0][0] >= added / removed:
                _, more_added, more_removed = heapq.heappop(heap)
                added, removed = added + more_added, removed + more_removed
            prices[node] = added / removed
            heapq.heappush(heap, (-prices[node], added, removed))

    leaves = root.leaves()
    steps = [Step(0.0, sum(risk[leaf] for leaf in leaves), len(leaves))]
    for price, added, removed in sorted(cuts[root], reverse=True):
        steps.append(Step(-price, steps[-1].impurity + added, steps[-1].leaves - removed))
    return Path(prices, steps)
