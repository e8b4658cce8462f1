"""C4.5's pruning, by a pessimistic estimate of each leaf's errors."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from statistics import NormalDist

from sqlsplit.growth.search.quinlan import QUINLAN_TIE
from sqlsplit.model.tree import Node
from sqlsplit.pruning.cost_complexity import pruning_path

Recount = Callable[[Sequence[tuple[Node, Node]]], None]
"""Given pairs of a node and a spare subtree, sets the subtree's counts to those of the node's rows."""

_BENEFIT_OF_DOUBT = 0.1 + QUINLAN_TIE


def collapse(root: Node) -> None:
    """Remove the subtrees that make no fewer errors on the training rows than a leaf would."""
    errors: dict[Node, float] = {}
    for node in reversed(tests := _tests_from_above(root, {})):
        errors[node] = sum([errors[child] if child.split else child.errors for child in node.children if child.rows])
    for node in tests:
        if errors[node] >= node.errors - 1e-3:
            node.make_leaf()


def estimated_errors(node: Node, confidence: float) -> float:
    return node.errors + _excess(node.weight, node.errors, confidence) if node.rows else 0.0


def _excess(weight: float, errors: float, confidence: float) -> float:
    """How far the upper confidence limit of the errors lies above those seen."""
    if errors < 1:
        flawless: float = weight * (1 - confidence ** (1 / weight))
        return flawless + errors * (_excess(weight, 1, confidence) - flawless)
    if errors + 0.5 >= weight:
        return max(weight - errors, 0)
    z, rate = _quantile(1 - confidence), (errors + 0.5) / weight
    spread = math.sqrt(rate * (1 - rate) / weight + z * z / (4 * weight * weight))
    return weight * (rate + z * z / (2 * weight) + z * spread) / (1 + z * z / weight) - errors


_quantile = cache(NormalDist().inv_cdf)


def prune_by_error(root: Node, confidence: float, recount: Recount | None = None) -> None:
    """With `recount`, a node may also be replaced by its heaviest child.

    That takes a pass over the rows, so the work goes in rounds: each settles every node whose children are settled.
    """
    settled: dict[Node, float] = {}

    def settle(node: Node, raised: Node | None) -> None:
        as_leaf = estimated_errors(node, confidence)
        as_is = sum([settled[c] if c.split else estimated_errors(c, confidence) for c in node.children if c.rows])
        as_raised = sum(estimated_errors(leaf, confidence) for leaf in raised.leaves()) if raised else math.inf
        if as_leaf <= min(as_is, as_raised) + _BENEFIT_OF_DOUBT:
            node.make_leaf()
            settled[node] = as_leaf
        elif raised and as_raised <= as_is + _BENEFIT_OF_DOUBT:
            node.split, node.children = raised.split, raised.children  # To be pruned again.
        else:
            settled[node] = as_is

    while root.split and root not in settled:
        waiting = []
        for node in reversed(_tests_from_above(root, settled)):
            if all(child in settled for child in node.children if child.split):
                heaviest = _heaviest_child(node)
                if recount and heaviest and heaviest.split:
                    waiting.append((node, heaviest.copy()))
                else:
                    settle(node, None)
        if recount and waiting:
            recount(waiting)
        for node, raised in waiting:
            settle(node, raised)


def prune_globally(root: Node) -> None:
    """Remove the weakest splits for as long as the training errors stay within one standard error."""
    errors = sum(leaf.errors for leaf in root.leaves())
    allowed = errors + math.sqrt(errors * (1 - errors / root.weight))
    path = pruning_path(root, lambda node: node.errors)
    # Splits of one price go together, so the last step at each price is the one that counts.
    totals = {round(step.alpha, 14): step.impurity * root.weight for step in path.steps}
    alpha = max(price for price, total in totals.items() if total <= allowed + QUINLAN_TIE)
    pruned = path.prune(root, alpha)
    root.split, root.children = pruned.split, pruned.children


def _tests_from_above(root: Node, settled: dict[Node, float]) -> list[Node]:
    """The nodes with a split that are not settled."""
    nodes = [root] if root.split else []
    for node in nodes:
        nodes += [child for child in node.children if child.split and child not in settled]
    return nodes


def _heaviest_child(node: Node) -> Node | None:
    weights = {child: child.weight for child in node.children if child.rows}
    most = max(weights.values(), default=0)
    return next((child for child in reversed(weights) if weights[child] > most - QUINLAN_TIE), None)
