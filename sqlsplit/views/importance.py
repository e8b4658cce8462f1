"""How much of what a model learned is due to each column."""

from __future__ import annotations

import math
from collections import defaultdict

from sqlsplit.criteria.catalogue import criterion_of
from sqlsplit.model.ensemble import Ensemble, weigh_classes
from sqlsplit.model.tree import Node


def importances(model: Ensemble) -> list[tuple[str, float]]:
    """Each column's share of the loss that a tree's splits remove, averaged over the trees by their votes.

    The trees of an additive model work on one loss, so there the amounts are summed.
    """
    loss, totals = criterion_of(model).node_loss, dict.fromkeys(model.columns, 0.0)
    for root, vote in zip(model.trees, model.votes, strict=True):
        removed: dict[str, float] = defaultdict(float)
        for node in weigh_classes(root, model.class_weights).nodes():
            if not node.split:
                continue
            name = model.features[node.split.feature].base.name
            if model.kind == "rules":  # A rule counts for each column in it, by the rows it covers.
                removed[name] = sum(leaf.rows for leaf in root.leaves() if leaf.weight)
            elif model.is_additive:
                removed[name] += _newton_gain(node)
            else:
                removed[name] += max(loss(node) - sum(map(loss, node.children)), 0.0)
        scale = vote if model.kind in ("rules", "additive") else vote / (sum(removed.values()) or 1)
        for name, part in removed.items():
            totals[name] += scale * part
    whole = sum(totals.values()) or 1
    return sorted(((name, total / whole) for name, total in totals.items()), key=lambda pair: -pair[1])


def _newton_gain(node: Node) -> float:
    """In proportion to the loss that the split removes, as the values are steps and the weights are hessians."""
    distances = [math.dist(child.value or (), node.value or ()) for child in node.children]
    return sum(child.weight * distance * distance for child, distance in zip(node.children, distances, strict=True))
