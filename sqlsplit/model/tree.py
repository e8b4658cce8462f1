"""A tree as plain data. Nothing here recurses, as a tree can be deeper than Python's stack.

A forest has a million nodes. Structs are several times quicker to make than dataclasses, and as a tree has no cycles,
the garbage collector need not visit them.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct


class Split(Struct, frozen=True, gc=False):
    """With neither a threshold nor groups, every known value takes branch 0."""

    feature: int
    threshold: float | str | None = None
    """Values up to it take branch 0, and greater ones branch 1. Text is a value of the feature's own type."""
    groups: tuple[tuple[str, ...], ...] = ()
    """The categories that take each branch."""
    missing: int | None = None
    """The branch that missing values took in training. None if there were none, or they were spread."""
    unseen: int | None = None
    """The branch for every category that the groups do not list. Its own group may be empty."""

    @property
    def categories(self) -> list[str]:
        return [name for group in self.groups for name in group]

    @property
    def known_branches(self) -> int:
        """How many branches known values can take. One more may follow, for missing values alone."""
        return len(self.groups) or (1 if self.threshold is None else 2)


class Node(Struct, eq=False, gc=False):
    counts: tuple[float, ...]
    """The weight of each class, on a scale where the average training row weighs 1."""
    rows: float
    split: Split | None = None
    children: Sequence["Node"] = ()
    decrease: float = 0.0
    """While growing: the impurity that the split removes, weighted by the node's share of the root."""
    value: tuple[float, ...] | None = None
    """The node's own estimate of each class's probability, where that is not just its share of the counts.

    With a numeric target it holds the prediction alone, and the counts hold the weight alone.
    In an additive model it holds what the node adds to the score, and the counts hold the sum of the hessians.
    """
    mean: float = 0.0
    """The weighted mean of a numeric target in the training rows, which the value may have been pulled away from."""
    variance: float = 0.0
    """The weighted variance of a numeric target."""

    __repr__ = object.__repr__

    @property
    def weight(self) -> float:
        return sum(self.counts)

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to go by: no training row reached it, and it has no value."""
        return self.value is None and not any(self.counts)

    @property
    def errors(self) -> float:
        return sum(self.counts) - max(self.counts)

    @property
    def default_branch(self) -> int:
        """The branch for a value that training did not see here: by default, the last of those with most rows."""
        assert self.split
        if self.split.unseen is not None:
            return self.split.unseen
        if self.split.missing is not None and not self.children[self.split.missing].rows:
            return self.split.missing  # Only a rule has such a branch, for everything that fails it.
        best, children = 0, self.children
        for branch in range(1, self.split.known_branches):
            if children[branch].rows >= children[best].rows:
                best = branch
        return best

    @property
    def missing_branch(self) -> int:
        assert self.split
        return self.default_branch if self.split.missing is None else self.split.missing

    def make_leaf(self) -> None:
        self.split, self.children = None, ()

    def as_leaf(self) -> "Node":
        """A copy without the split."""
        return Node(self.counts, self.rows, None, (), 0.0, self.value, self.mean, self.variance)

    def walk(self) -> Iterator[tuple["Node", int]]:
        """Each node and its depth, parents first. A node made a leaf on the way is not descended into."""
        stack = [(self, 0)]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            stack += [(child, depth + 1) for child in reversed(node.children)]

    def nodes(self) -> list["Node"]:
        """Parents first, as in `walk`, which takes three times as long."""
        found, stack = [], [self]
        while stack:
            found.append(node := stack.pop())
            stack += node.children[::-1]
        return found

    def leaves(self) -> list["Node"]:
        return [node for node in self.nodes() if not node.split]

    def depth(self) -> int:
        return max(depth for _, depth in self.walk())

    def copy(self, stop: Callable[["Node", int], bool] = lambda node, depth: False) -> "Node":
        """A copy in which the nodes where `stop` holds are leaves."""
        root = self.as_leaf()
        stack = [(self, root, 0)]
        while stack:
            original, twin, depth = stack.pop()
            if original.split and not stop(original, depth):
                twin.split, twin.decrease = original.split, original.decrease
                twin.children = tuple(map(Node.as_leaf, original.children))
                stack += [(a, b, depth + 1) for a, b in zip(original.children, twin.children, strict=True)]
        return root
