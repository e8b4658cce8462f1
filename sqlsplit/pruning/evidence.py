"""The prices of CART's default pruning, which needs no held-out rows.

A split earns the log-likelihood that it adds, in nats, and pays about what the search for it would earn from noise.
Likelihood, unlike accuracy, also values a split that changes a risk but no predicted class.
"""

import math
from collections.abc import Sequence

from sqlsplit.criteria.impurity import ENTROPY
from sqlsplit.model.tree import Node

# As shares of the information in the labels. In a huge table nearly every split is real, but few are worth
# reading; in a tiny one none can be proved, but the clearest are still the best guess.
_LEAST_PRICE = 5e-5
_MOST_PRICE = 0.15


class Evidence:
    def __init__(self, root: Node, features: int, evenness: float, class_weights: Sequence[float]) -> None:
        self._evenness = evenness
        self._class_weights = class_weights or [1.0] * len(root.counts)
        self._naming_a_feature = math.log(features)
        self._least = _LEAST_PRICE * self._information(root)
        self._most = _MOST_PRICE * self._information(root)

    def profit(self, node: Node) -> float:
        assert node.split
        earned = self._information(node) - sum(map(self._information, node.children))
        categories = sum(map(len, node.split.groups))
        search = 0.6 * max(categories - 2, 0) if categories else math.log(1 + math.log(max(node.rows, 1)))
        profit = earned - max(self._fixed_price(node) + search, self._least)
        # Searching on below a split that did not pay is a second chance for noise, so its loss counts double.
        return profit if profit > 0 else 2 * profit

    def hopeless(self, node: Node) -> bool:
        """Whether even a split into pure parts would not pay."""
        return self._information(node) <= max(self._fixed_price(node), self._least)

    def _fixed_price(self, node: Node) -> float:
        """As in BIC, half the log of the rows, plus the choice of a feature and half a nat for each further class."""
        more_classes = sum(count > 0 for count in node.counts) - 2
        return min(self._naming_a_feature + (math.log(max(node.rows, 1)) + more_classes) / 2, self._most)

    def _information(self, node: Node) -> float:
        """Of the rows as they are, rather than as class weights make them."""
        counts = [count / factor for count, factor in zip(node.counts, self._class_weights, strict=True)]
        return float(ENTROPY.mass(counts) / sum(counts) * node.rows * self._evenness * math.log(2))
