"""The criterion for a target of classes."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlsplit.criteria.criterion import Criterion, Sums
from sqlsplit.criteria.formula import Formula, Number, total
from sqlsplit.criteria.impurity import Impurity
from sqlsplit.model.tree import Node


@dataclass(frozen=True)
class Classes(Criterion):
    """The statistics are the weight of each class, and the loss is their impurity times their total."""

    impurity: Impurity
    count: int
    class_weights: tuple[float, ...] = ()

    @property
    def strata(self) -> int:
        return self.count

    @property
    def stratum(self) -> str:
        return "label"

    @property
    def stratum_weights(self) -> Sequence[float]:
        return self.class_weights

    def statistics(self, weight: str) -> list[str]:
        return [f"CASE WHEN stratum = {label} THEN {weight} ELSE 0e0 END" for label in range(self.count)]

    def weight(self, sums: Sums) -> Number:
        return self.over_classes(sums)

    def loss(self, sums: Sums) -> Number:
        return self.impurity.combine(self.weight(sums), self._terms(sums))

    def node_loss(self, node: Node) -> float:
        return max(float(self.impurity.loss(node.counts)), 0.0)

    def leaf(self, sums: Sequence[float], rows: float, row_weight: float) -> Node:
        return Node(tuple([weight / row_weight for weight in sums]), rows)

    def is_pure(self, leaf: Node, tolerance: float) -> bool:
        return len([weight for weight in leaf.counts if weight > tolerance]) < 2

    def bound(self, left: Sums, inside: Sums, right: Sums) -> tuple[dict[str, Number], Number]:
        """The loss is concave. So rows that move from the bin to one side add at least as much loss there as they
        would at a fixed price for each class: the average price of moving the bin's whole weight in that class.
        Sending every class to its cheaper side gives the bound.
        """
        impurity, moved = self.impurity, Formula("bin_weight")
        columns = {"bin_weight": self.weight(inside)}
        for side, sums in (("left", left), ("right", right)):
            columns |= {f"{side}_weight": self.weight(sums), f"{side}_terms": self._terms(sums)}

        def as_it_is(side: str) -> Number:
            return impurity.combine(Formula(f"{side}_weight"), Formula(f"{side}_terms"))

        def with_bin(side: str, label: int, own: Number) -> Number:
            terms = Formula(f"{side}_terms") - impurity.class_term(label, own) + impurity.class_term(label, own + moved)
            return impurity.combine(Formula(f"{side}_weight") + moved, terms)

        prices = []
        for label, weight in enumerate(inside):
            to_left = with_bin("left", label, left[label]) + as_it_is("right")
            to_right = with_bin("right", label, right[label]) + as_it_is("left")
            prices.append(weight * Formula(f"least({to_left}, {to_right})"))
        return columns, self.over_classes(prices) / moved

    def order_key(self, sums: Sums, ordering: Formula) -> Number:
        """The share of one class."""
        cases = " ".join(f"WHEN {label} THEN {weight}" for label, weight in enumerate(sums))
        return (Formula(f"CASE {ordering} {cases} END") if self.has_orderings else sums[-1]) / self.weight(sums)

    def chance_gain(self, leaf: Node) -> float:
        return self.impurity.noise([count / leaf.weight for count in leaf.counts])

    def over_classes(self, values: Sums) -> Number:
        """The sum of one value for each class."""
        return total(values)

    def _terms(self, sums: Sums) -> Number:
        return self.over_classes([self.impurity.class_term(label, weight) for label, weight in enumerate(sums)])
