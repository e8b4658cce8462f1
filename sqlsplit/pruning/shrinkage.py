"""Steadies a tree's estimates by pulling each node's toward its parent's (hierarchical shrinkage)."""

from sqlsplit.model.tree import Node

LEAST_PULL, MOST_PULL = 1.0, 20.0


def shrink(root: Node, most_pull: float = MOST_PULL) -> None:
    """Set each node's `value`, as if it also held some rows at its parent's value.

    The less of the parent's variance the split explains, the more such rows, up to `most_pull`. So a small leaf that
    a clear split made keeps its answer, and one that a weak split made hardly differs from its parent.
    """
    own = {node: estimate(node) for node in root.nodes() if node.weight}
    root.value = own[root]
    for node in own:
        explained = explained_share(node, own) if node.split else 0.0
        pull = min(max((1 - explained) / (explained or 1e-9), LEAST_PULL), most_pull)
        for child in filter(own.__contains__, node.children):
            assert node.value
            kept = child.rows / (child.rows + pull)
            child.value = tuple(far + kept * (near - far) for near, far in zip(own[child], node.value, strict=True))


def estimate(node: Node) -> tuple[float, ...]:
    """The mean of a numeric target, or else the share of each class."""
    return node.value or tuple(count / node.weight for count in node.counts)


def explained_share(node: Node, estimates: dict[Node, tuple[float, ...]]) -> float:
    """Of the node's variance, by its split. For classes that is the variance of their indicators: Gini's."""
    centre = estimates[node]
    between = sum(
        child.weight * sum((own - mean) ** 2 for own, mean in zip(estimates[child], centre, strict=True))
        for child in node.children
        if child.weight
    )
    variance = node.variance or 1 - sum(share * share for share in centre)
    return min(between / (node.weight * variance), 1.0) if variance > 0 else 0.0
