"""The one thing that growth knows about the target."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

from sqlsplit.criteria.formula import Formula, Number, formula
from sqlsplit.model.tree import Node

Sums = Sequence[Number]
"""The statistics of a set of rows, as Python numbers or as SQL columns."""
MOST_ORDERINGS = 4


class Criterion(ABC):
    """Each row adds a few statistics to every set that it is in. All else is a formula of the set's sums.

    Rows also belong to a *stratum*, such as their class. Where a row adds zero to the statistics of all other strata,
    grouping by stratum counts it once, in place of once for each statistic.
    """

    has_variance: ClassVar[bool] = False
    """Whether a leaf's `variance` is to be measured on its rows, which keep their `label` for that."""

    @property
    def strata(self) -> int:
        return 1

    @property
    def stratum(self) -> str:
        """SQL for a row's stratum, from its `label`."""
        return "0"

    @property
    def stratum_weights(self) -> Sequence[float]:
        """A factor on the weight of each stratum's rows, if they count unequally."""
        return ()

    def sized_for(self, rows: float, heaviest: float, *, bounded: bool) -> Self:
        """The criterion for a tree of so many rows, each weighing up to `heaviest`, whose search may need `bound`."""
        return self

    def amounts(self, weight: str) -> dict[str, str]:
        """The columns that `statistics` reads beside the weight, for a row with this weight and a `label`."""
        return {}

    @abstractmethod
    def statistics(self, weight: str) -> list[str]:
        """SQL for what a row adds, or a group of rows of one `stratum`. Whole numbers add up alike in any order."""

    @abstractmethod
    def weight(self, sums: Sums) -> Number: ...

    @abstractmethod
    def loss(self, sums: Sums) -> Number:
        """Of all the rows together, were they one leaf. A split gains its node's loss less that of its branches."""

    def node_columns(self, totals: Sums) -> dict[str, Number]:
        """What `loss` and `bound` may read about the whole node."""
        return {}

    def can_be_leaf(self, sums: Sums) -> str:
        """A condition that each side of a split must meet. It is empty if there is none."""
        return ""

    def tolerance(self, share: float, gain: Number) -> Number:
        """How far from this gain another may lie and be equal to it, where `share` of its unit is rounding."""
        return formula(share)

    @property
    def unit(self) -> float:
        """The order of magnitude of a row's loss."""
        return 1.0

    @abstractmethod
    def node_loss(self, node: Node) -> float:
        """The same loss from a finished node, in average rows. Only differences within a tree mean something."""

    @abstractmethod
    def leaf(self, sums: Sequence[float], rows: float, row_weight: float) -> Node:
        """The leaf that the rows make. `row_weight` is what an average row of the tree weighs."""

    @abstractmethod
    def is_pure(self, leaf: Node, tolerance: float) -> bool:
        """Whether no split could lower its loss."""

    @abstractmethod
    def bound(self, left: Sums, inside: Sums, right: Sums) -> tuple[dict[str, Number], Number]:
        """A loss that no cut through the rows `inside` a bin can go below, and before it any columns that it reads.

        The tighter it is, the fewer raw values an exact search has to read.
        """

    @property
    def has_orderings(self) -> bool:
        """Whether categories can be sorted in several ways. Otherwise the best subset is a prefix of the only one."""
        return self.strata > 2

    @abstractmethod
    def order_key(self, sums: Sums, ordering: Formula) -> Number:
        """What a category with these sums is sorted by. If there are several orderings, each is named by a stratum."""

    @abstractmethod
    def chance_gain(self, leaf: Node) -> float:
        """About the loss, in average rows, that each further category lets a two-way split remove from pure noise."""
