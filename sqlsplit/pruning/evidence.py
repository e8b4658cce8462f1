"""CART's default pruning, which needs no held-out rows.

A split earns the log-likelihood that it adds, in nats, and pays about what the search for it would earn from noise.
Likelihood, unlike accuracy, also values a split that changes a risk but no predicted class.
"""

import math
from collections.abc import Sequence

from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.model.tree import Node
from sqlsplit.pruning.cost_complexity import pruning_path
from sqlsplit.pruning.penalised import prune_unprofitable
from sqlsplit.pruning.shrinkage import estimate, estimates, explained_share

CATEGORY_PRICE = 0.6  # In nats, for each category of a subset beyond the first two.

# These are shares of the information in the labels. In a huge table nearly every split is real, but few are worth
# reading; in a tiny one none can be proved, but the clearest are still the best guess.
LEAST_PRICE = 1e-4
MOST_PRICE = 0.15
_PRICE_OF_DOUBLING = 0.005
"""What twice the leaves must add, in a tree of many more leaves than a person takes in at a glance."""
_AT_A_GLANCE = 16
_SMALL_NODE = 0.01

_FEW_FEATURES = 10

# For a numeric target.
DISCOUNT = 0.75  # A wrong split costs less than with classes, as the pull toward the parent undoes most of it.
CLEAREST = 5.0  # No split counts for more than dividing the variance by e to this power.
_CLEAREST_FIT = 20  # Skill is measured against at most this many times the error that the tree leaves.


class Evidence:
    def __init__(self, root: Node, features: int, evenness: float, class_weights: Sequence[float]) -> None:
        self._is_regression = root.value is not None  # A tree of classes gets values only after it is pruned.
        self._evenness = evenness
        self._class_weights = class_weights or [1.0] * len(root.counts)
        self._features = features
        self._whole = self._information(root)

    def prune(self, root: Node) -> Node:
        """Keep the splits that pay, and of those only as many as are worth reading."""
        prune_unprofitable(root, self.profit)
        whole, remaining = self._whole, {root: 0.0}
        for node in root.nodes():
            if node.split:
                # Skill on a numeric target is in squared error, which is the variance for each half nat.
                worth = self.profit(node) * (2 * node.variance if self._is_regression else 1)
                remaining |= dict.fromkeys(node.children, (remaining[node] - worth) / len(node.children))
        if self._is_regression:
            # Where the tree leaves next to no error, what it does leave still matters.
            errors = [sum(node.rows * node.variance for node in nodes) for nodes in ([root], root.leaves())]
            whole = min(errors[0], _CLEAREST_FIT * errors[1]) * self._evenness
        path, doubling = pruning_path(root, remaining.__getitem__), _PRICE_OF_DOUBLING * whole / root.weight
        # Splits of one price go together, so the last step at each price is the one that counts.
        steps = {step.alpha: step for step in path.steps}.values()
        return path.prune(
            root, min(steps, key=lambda step: step.impurity + doubling * math.log2(step.leaves + _AT_A_GLANCE)).alpha
        )

    def profit(self, node: Node) -> float:
        assert node.split
        categories = len(node.split.categories)
        search = CATEGORY_PRICE * max(categories - 2, 0) if categories else math.log(1 + math.log(max(node.rows, 1)))
        profit = self._earned(node) - self._price(node, search)
        # Searching on below a split that did not pay is a second chance for noise, so its loss counts double.
        return profit if profit > 0 else 2 * profit

    def is_weak(self, node: Node) -> bool:
        return self.profit(node) <= 0

    def patience(self, node: Node) -> int:
        """Looking past weak splits finds features that only matter together.

        Among many features, two weak splits in a row are too unlikely to hit on the right ones to be worth a pass over
        the rows. In a huge table, where a split has to be worth reading, a small node seldom hides that much.
        """
        is_huge = LEAST_PRICE * self._whole > self._fixed_price(node)
        if is_huge and self._information(node) < _SMALL_NODE * self._whole:
            return 0
        return 2 if self._features <= _FEW_FEATURES else 1

    def hopeless(self, node: Node) -> bool:
        """Whether even a split into pure parts would not pay."""
        most = self._information(node) * (CLEAREST if self._is_regression else 1)
        return most <= max(self._fixed_price(node), LEAST_PRICE * self._whole)

    def least_gain(self, node: Node) -> float:
        """No split pays that takes less than this from the entropy or the variance of an average row."""
        price = 0.999 * self._price(node, search=0.0)
        if self._is_regression:
            return -math.expm1(-price / self._information(node)) * node.variance
        return price / (node.rows * self._evenness * math.log(2))

    def _earned(self, node: Node) -> float:
        if not self._is_regression:
            return self._information(node) - sum(map(self._information, node.children))
        # Each node is judged against its own variance, so outliers elsewhere hide nothing.
        explained = explained_share(node, estimate(node), estimates(node.children))
        return self._information(node) * min(-math.log1p(-min(explained, 1 - 1e-9)), CLEAREST)

    def _price(self, node: Node, search: float) -> float:
        discount = DISCOUNT if self._is_regression else 1
        return max((self._fixed_price(node) + search) * discount, LEAST_PRICE * self._whole)

    def _fixed_price(self, node: Node) -> float:
        """As in BIC, half the log of the rows, plus the choice of a feature and half a nat for each further class."""
        more_classes = max(sum(count > 0 for count in node.counts) - 2, 0)
        return min(
            math.log(self._features) + (math.log(max(node.rows, 1)) + more_classes) / 2, MOST_PRICE * self._whole
        )

    def _information(self, node: Node) -> float:
        """Of the rows as they are, rather than as class weights make them.

        For a numeric target, it is what dividing the variance by e earns, less the two means that a split estimates.
        """
        if self._is_regression:
            return max(node.rows * self._evenness - 2, 0) / 2
        counts = [count / factor for count, factor in zip(node.counts, self._class_weights, strict=True)]
        return float(ENTROPY.loss(counts) / sum(counts) * node.rows * self._evenness * math.log(2))
