"""What makes one learner's split search differ from another's."""

from dataclasses import dataclass
from typing import Literal

from sqlsplit.criteria.impurity import Impurity

TIE = 1e-12
"""Scores that differ by no more than this are equal."""
QUINLAN_TIE = 1e-6

# A candidate's `variant` tells how to read its `cut`.
MISSING_RIGHT, MISSING_LEFT = 0, 1  # For a threshold, which the cut is.
# From 0 up for categories: the number of an ordering, whose first `cut` categories go left.
MASK = -1  # The bits of the cut say which categories go left.
BY_VALUE = -2  # One branch for each category.


@dataclass(frozen=True)
class Quinlan:
    """C4.5's way to choose among features."""

    min_cases: float
    many_valued: tuple[int, ...]
    """The features that are left out of the average gain."""
    gapless: tuple[int, ...] = ()
    """The features whose values are too close together for the usual least gap at a threshold."""


@dataclass(frozen=True)
class Rules:
    impurity: Impurity
    missing: Literal["side", "branch", "spread"]
    """Missing values take the better side, get a branch of their own, or are spread over all."""
    ratio: bool = False
    """Whether to divide the gain by the split's own entropy."""
    subsets: bool = False
    by_value: bool = False
    min_leaf: float = 1
    discount_chance: bool = False
    """Whether a subset's gain is lessened by what so many categories would gain by chance."""
    quinlan: Quinlan | None = None
    per_feature: bool = False
    """Whether to find each feature's best split, rather than each node's."""

    @property
    def contest(self) -> str:
        """The columns within which candidates compete."""
        return "node, feature" if self.per_feature else "node"
