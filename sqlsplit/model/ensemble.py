"""A fitted model as plain data. Text, SQL, JSON and drawings are all functions of it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from sqlsplit.errors import ParameterError
from sqlsplit.model.tree import Node, Split
from sqlsplit.schema.columns import Feature

Kind = Literal["tree", "forest", "boosted", "rules", "additive"]
"""In a forest, a boosted C5.0 model and a rule set, the trees vote. In an additive model their values add up."""

Link = Literal["identity", "log", "logit", "softmax"]
"""An additive model's score is the prediction, its logarithm, the second class's log odds, or one for each class."""

CLASS_TIE = 1e-9
"""Classes whose merits are this close tie, and the first of them is predicted."""


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    algorithm: str
    parameters: Mapping[str, Any]
    target: Feature
    """Its categories are the classes. A numeric target is ordered, and has none."""
    features: tuple[Feature, ...]
    trees: tuple[Node, ...]
    """In a rule set, each rule is a tree whose other leaves are empty, and the last tree is the default."""
    kind: Kind = "tree"
    votes: tuple[float, ...] = (1.0,)
    """Each tree's say in the probabilities."""
    spreads: bool = False
    """Whether a missing value goes down every branch."""
    smoothing: float = 0.0
    """Rows added to each leaf, in equal parts to all classes."""
    class_weights: tuple[float, ...] = ()
    costs: tuple[tuple[float, ...], ...] = ()
    """By actual class, then predicted class."""
    notices: tuple[str, ...] = ()
    missing_marks: tuple[str, ...] = ()
    """The values that a training file had in place of missing ones."""
    positive: int | None = None
    """The place of the class that the user called positive."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The names of the columns that served as `weight`, `frequency`, `exposure`, `group` and `time`."""
    link: Link = "identity"
    base: tuple[float, ...] = ()
    """An additive model's scores before any tree has added to them."""
    adds_to: tuple[int, ...] = ()
    """For each tree of an additive model, the score that its values add to."""

    @property
    def labels(self) -> list[Any]:
        return self.target.values

    @property
    def is_regression(self) -> bool:
        return self.target.ordered

    @property
    def is_plain(self) -> bool:
        """Whether each row's answer comes from a single leaf."""
        return len(self.trees) == 1 and not self.spreads and not self.is_additive

    @property
    def is_additive(self) -> bool:
        return self.kind == "additive"

    @property
    def focus(self) -> int | None:
        """The class that figures are about: the positive one, or else the last of two."""
        return 1 if self.positive is None and len(self.labels) == 2 else self.positive

    @cached_property
    def nodes(self) -> list[Node]:
        """Those of all the trees, level by level."""
        nodes = list(self.trees)
        for node in nodes:
            nodes += node.children
        return nodes

    @cached_property
    def splits(self) -> list[Split]:
        return [node.split for node in self.nodes if node.split]

    @cached_property
    def size(self) -> int:
        """The number of leaves, or of rules."""
        return len(self.trees) - 1 if self.kind == "rules" else len(self.nodes) - len(self.splits)

    @property
    def depth(self) -> int:
        return max(tree.depth() for tree in self.trees)

    @cached_property
    def tested(self) -> list[int]:
        """The features that some node tests."""
        return sorted({split.feature for split in self.splits})

    @cached_property
    def category_codes(self) -> dict[int, dict[str, int]]:
        """For each feature that is tested by category, a number from 1 for each category that the tests name."""
        names: dict[int, set[str]] = defaultdict(set)
        for split in self.splits:
            if split.groups:
                names[split.feature].update(*split.groups)
        return {index: {name: code for code, name in enumerate(sorted(names[index]), 1)} for index in sorted(names)}

    @property
    def tested_columns(self) -> dict[str, Feature]:
        """By name, each with the categories that the tests name, which a saved model holds nowhere else."""
        found: dict[str, Feature] = {}
        for index in self.tested:
            feature, base = self.features[index], self.features[index].base
            own = base.categories if feature.derived else self.category_codes.get(index, ())
            earlier = found[base.name].categories if base.name in found else ()
            found[base.name] = replace(base, categories=tuple(dict.fromkeys([*earlier, *own])))
        return found

    def thresholds_on(self, name: str) -> list[str]:
        splits = (split for split in self.splits if self.features[split.feature].name == name)
        return [str(split.threshold) for split in splits if split.threshold is not None]

    def with_features(self, features: Iterable[Feature]) -> "Ensemble":
        """The model under other names or types for its features. What is known of its trees is not worked out again."""
        twin = copy(self)
        vars(twin)["features"] = tuple(features)
        return twin

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the features read."""
        return list(dict.fromkeys(feature.base.name for feature in self.features))

    @cached_property
    def _stand_ins(self) -> dict[Node, Node]:
        """An empty branch answers as its parent does. In a rule set it abstains."""
        if self.kind == "rules" or all(node.rows for node in self.nodes):
            return {}
        return {child: node for node in self.nodes for child in node.children if child.is_empty}

    def one_tree(self, job: str) -> Node:
        if self.kind != "tree":
            raise ParameterError(f"{job} needs a single tree, and this model is made of several.")
        return self.trees[0]

    def trees_of(self, label: int | None) -> Sequence[int]:
        """The numbers of the trees that add to a class's score, or without a class of all."""
        return range(len(self.trees)) if label is None else [n for n, own in enumerate(self.adds_to) if own == label]

    def addend(self, node: Node) -> tuple[int, float]:
        """In an additive model, the class that a node is about, and what it adds to that class's score."""
        assert node.value
        if self.link == "logit":
            return (1, node.value[0]) if self.focus else (0, -node.value[0])
        return self._owners[node] if self.link == "softmax" else 0, node.value[0]

    @cached_property
    def _owners(self) -> dict[Node, int]:
        return {node: label for tree, label in zip(self.trees, self.adds_to, strict=True) for node in tree.nodes()}

    def keeps_unseen(self, split: Split) -> bool:
        """Whether a category that the split does not list stops there, to be answered by the node itself."""
        return self.spreads and split.unseen is None

    def shares(self, node: Node, smoothing: float = 0.0) -> list[float]:
        counts = self._stand_ins.get(node, node).counts
        weight = sum(counts)
        extra, whole = smoothing / len(counts), weight + smoothing if weight else math.inf
        return [(count + extra) / whole for count in counts]

    def probabilities(self, node: Node) -> Sequence[float]:
        return self._estimate(node, self.smoothing)

    def _estimate(self, node: Node, smoothing: float = 0.0) -> Sequence[float]:
        return node.value or self._stand_ins.get(node, node).value or self.shares(node, smoothing)

    def mean(self, node: Node) -> float:
        """What a node of a regression model predicts. With an exposure it is a rate."""
        return float(self._estimate(node)[0])

    def merit_terms(self, predicted: int) -> list[tuple[int, float]]:
        """The merit of a prediction is the sum of each of these classes' probability times its factor."""
        if not self.costs:
            return [(predicted, self.class_weights[predicted] / max(self.class_weights) if self.class_weights else 1.0)]
        dearest = max(map(max, self.costs)) or 1.0
        return [(actual, -row[predicted] / dearest) for actual, row in enumerate(self.costs)]

    def prediction(self, node: Node) -> int:
        shares = self._estimate(node)
        merits = [sum(shares[c] * factor for c, factor in terms) for terms in self._merit_terms]
        best = max(merits)
        return next(label for label, merit in enumerate(merits) if merit >= best - CLASS_TIE)

    @cached_property
    def _merit_terms(self) -> list[list[tuple[int, float]]]:
        return [self.merit_terms(label) for label in range(len(self.labels))]


def weigh_classes(root: Node, factors: Sequence[float]) -> Node:
    """A copy with each class's counts multiplied by its factor, on the scale where the average row weighs 1."""
    if not factors:
        return root
    scale = root.rows / sum(count * factor for count, factor in zip(root.counts, factors, strict=True))
    root = root.copy()
    for node in root.nodes():
        node.counts = tuple(
            float(f"{count * factor * scale:.12g}") for count, factor in zip(node.counts, factors, strict=True)
        )
    return root
