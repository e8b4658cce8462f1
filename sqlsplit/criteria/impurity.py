"""Entropy and Gini.

Each is written as a loss: the impurity of a set of rows times its weight. Losses add up over the parts of a
split, and a loss needs only the set's total weight and a sum of one term for each class.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sqlsplit.criteria.formula import Number, ln, total

TINY = 1e-300
"""Added before a logarithm or a division, it makes an empty class count as zero and changes nothing else."""


@dataclass(frozen=True)
class Impurity:
    term: Callable[[Number], Number]
    combine: Callable[[Number, Number], Number]
    """The loss, from the total weight and the sum of the terms."""
    noise: Callable[[Sequence[float]], float]
    """From class shares, about the loss that each further category lets a two-way split remove by chance."""
    scales: tuple[float, ...] = ()
    """A factor for each class's term, where classes count unequally."""

    def class_term(self, index: int, weight: Number) -> Number:
        return self.term(weight) * self.scales[index] if self.scales else self.term(weight)

    def terms(self, weights: Sequence[Number]) -> Number:
        return total([self.class_term(index, weight) for index, weight in enumerate(weights)])

    def loss(self, weights: Sequence[Number]) -> Number:
        return self.combine(total(weights), self.terms(weights))


def _x_ln_x(weight: Number) -> Number:
    return weight * ln(weight + TINY)


# -Σ p log2 p, times n, is (n ln n - Σ w ln w) / ln 2.
ENTROPY = Impurity(
    term=_x_ln_x,
    combine=lambda weight, terms: (_x_ln_x(weight) - terms) / math.log(2),
    noise=lambda shares: 1.0,
)

# 1 - Σ p², times n, is n - Σ w² / n.
GINI = Impurity(
    term=lambda weight: weight * weight,
    combine=lambda weight, terms: weight - terms / (weight + TINY),
    noise=lambda shares: min(1 - sum(share * share for share in shares), max(shares)),
)

# Deviance is entropy times a constant, so it picks the same splits.
CRITERIA = {"gini": GINI, "entropy": ENTROPY, "gain_ratio": ENTROPY, "deviance": ENTROPY}
