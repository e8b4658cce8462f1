"""The criterion of gradient boosting: a second-order approximation of any loss."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.criteria.criterion import Criterion, Sums
from sqlsplit.criteria.formula import Formula, Number, formula
from sqlsplit.model.tree import Node


@dataclass(frozen=True)
class Gradients(Criterion):
    """A row's weight is its hessian, and its `residual` is its gradient with the sign turned.

    Both are whole numbers of steps, so they add up exactly. A leaf's value is Newton's step.
    """

    steps: float
    """How many steps make 1."""
    l2: float
    """The hessian that is added to every leaf's, which pulls the value of a small leaf toward zero."""

    def amounts(self, weight: str) -> dict[str, str]:
        return {"residual": "residual"}

    def statistics(self, weight: str) -> list[str]:
        return [weight, "residual"]

    def weight(self, sums: Sums) -> Number:
        return sums[0]

    def value(self, sums: Sums) -> Number:
        return sums[1] / (sums[0] + self.l2 * self.steps)

    def loss(self, sums: Sums) -> Number:
        return formula(0) - sums[1] * self.value(sums)

    def node_loss(self, node: Node) -> float:
        return -(node.weight + self.l2) * node.mean**2

    def leaf(self, sums: Sequence[float], rows: float, row_weight: float) -> Node:
        return Node((sums[0] / self.steps,), rows, mean=self.value(sums))

    def is_pure(self, leaf: Node, tolerance: float) -> bool:
        return False

    def bound(self, left: Sums, inside: Sums, right: Sums) -> tuple[dict[str, Number], Number]:
        """The sums say nothing of how the residuals lie within a bin, so no bin can be ruled out."""
        return {}, formula(float("-inf"))

    def order_key(self, sums: Sums, ordering: Formula) -> Number:
        return self.value(sums)

    def chance_gain(self, leaf: Node) -> float:
        return 0.0
