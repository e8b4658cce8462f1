"""The criteria for a numeric target: squared error, and Poisson deviance.

The statistics are the weight and the weighted sum of the target. To add up exactly, that sum is kept as a whole number
of small steps. Where one double has too few digits for both the largest values and the usual ones, a second statistic
holds what the first has rounded away.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from sqlsplit.criteria.criterion import Criterion, Sums
from sqlsplit.criteria.formula import Formula, Number, formula, ln
from sqlsplit.criteria.impurity import TINY
from sqlsplit.data.target import Scale
from sqlsplit.model.tree import Node
from sqlsplit.sql import commas, double

_EXACT = 2.0**50  # Sums stay below this, which leaves a bootstrap room below 2^53.
_ENOUGH_STEPS = 2**18  # In a typical deviation.
_FEW_ROWS = 100_000  # Up to here the second statistic costs next to nothing.
_MEAN = Formula("node_mean")


@dataclass(frozen=True)
class Numbers(Criterion):
    scale: Scale
    step: float = 1.0
    """What 1 in the statistic `total` stands for."""
    fine_step: float = 0.0
    """The same for the `remainder`, or 0 if there is none."""
    square_step: float = 0.0
    """The same for the `squares`, which only `bound` needs."""

    has_variance: ClassVar[bool] = True

    @property
    @abstractmethod
    def origin(self) -> float:
        """What is taken off each value before it is summed."""

    @abstractmethod
    def loss_of(self, weight: Number, total: Number) -> Number:
        """The loss of a set of rows at their own mean, less their loss at the whole node's mean.

        Measured from there, a gain is never the difference of two huge numbers.
        """

    @abstractmethod
    def most_loss(self, weight: Number, total: Number, squared_error: Number) -> Number:
        """An upper limit on the loss of a set of rows at their own mean, given their squared error."""

    def sized_for(self, rows: float, heaviest: float, *, bounded: bool) -> Self:
        reach = max(self.scale.greatest - self.origin, self.origin - self.scale.least) or 1.0
        step = _power_of_two(rows * heaviest * reach) / _EXACT
        coarse = rows < _FEW_ROWS or step / heaviest * _ENOUGH_STEPS > self.scale.typical
        fine_step = step * _power_of_two(rows) / _EXACT if coarse else 0.0
        return replace(self, step=step, fine_step=fine_step, square_step=step * _power_of_two(reach) * bounded)

    def amounts(self, weight: str) -> dict[str, str]:
        deviation = f"(label - {double(self.origin)})"
        steps = f"{weight} * {deviation} * {double(1 / self.step)}"
        amounts = {"total": f"floor({steps} + 0.5e0)"}
        if self.fine_step:
            amounts["remainder"] = (
                f"floor(({steps} - {amounts['total']}) * {double(self.step / self.fine_step)} + 0.5e0)"
            )
        if self.square_step:
            # Rounded up by more than the rounding of the total can matter, so that the bound stays one.
            amounts["squares"] = f"floor({weight} * {deviation} * {deviation} / {double(self.square_step)}) + 3"
        return amounts

    def statistics(self, weight: str) -> list[str]:
        return [weight, *self.amounts(weight)]

    def weight(self, sums: Sums) -> Number:
        return sums[0]

    def total(self, sums: Sums) -> Number:
        """The weighted sum of the target, less the origin."""
        return sums[1] * self.step + sums[2] * self.fine_step if self.fine_step else sums[1] * self.step

    def node_columns(self, totals: Sums) -> dict[str, Number]:
        return {str(_MEAN): self.total(totals) / self.weight(totals)}

    def loss(self, sums: Sums) -> Number:
        return self.loss_of(self.weight(sums), self.total(sums))

    def tolerance(self, share: float, gain: Number) -> Number:
        return Formula(f"abs({gain})") * share

    def leaf(self, sums: Sequence[float], rows: float, row_weight: float) -> Node:
        mean = self.origin + self.total(sums) / sums[0]
        return Node((sums[0] / row_weight,), rows, value=(mean,), mean=mean, variance=math.inf)

    def is_pure(self, leaf: Node, tolerance: float) -> bool:
        return leaf.variance == 0

    def bound(self, left: Sums, inside: Sums, right: Sums) -> tuple[dict[str, Number], Number]:
        """The greater of two bounds. No cut does better than giving each of the bin's rows a leaf of its own.

        And by Cauchy and Schwarz, the total of any of those rows differs by at most `sway` from what their weight
        would have at the bin's mean. The loss is concave, so it is least at a corner of that region.
        """
        sides = {"left": left, "bin": inside, "right": right}
        columns = {f"{name}_weight": self.weight(sums) for name, sums in sides.items()}
        columns |= {f"{name}_total": self.total(sums) for name, sums in sides.items()}
        error = inside[-1] * (self.square_step * (1 + 1e-12)) - self.total(inside) * (self.total(inside) / inside[0])
        columns["bin_error"] = Formula(f"greatest({error}, 0e0)")
        (left_weight, weight, right_weight), (left_total, total, right_total) = (
            [Formula(f"{name}_{figure}") for name in sides] for figure in ("weight", "total")
        )
        apart = self.loss_of(left_weight, left_total) + self.loss_of(right_weight, right_total)
        apart += self.loss_of(weight, total) - self.most_loss(weight, total, Formula("bin_error"))
        sway = Formula("sqrt(bin_weight * bin_error)") / 2
        corners = [
            self.loss_of(left_weight + weight * moved, left_total + total * moved + sway * sign)
            + self.loss_of(right_weight + weight * (1 - moved), right_total + total * (1 - moved) - sway * sign)
            for moved in (0, 1)
            for sign in (-1, 1)
        ]
        possible = [f"{left_weight} > 0 AND {right_weight} > 0", *self._allows(left_total - sway, right_total - sway)]
        at_corners = f"CASE WHEN {' AND '.join(possible)} THEN least({commas(corners)}) ELSE {apart} END"
        return columns, Formula(f"greatest({apart}, {at_corners})")

    def order_key(self, sums: Sums, ordering: Formula) -> Number:
        return self.total(sums) / self.weight(sums)

    def _allows(self, *totals: Number) -> list[str]:
        """Conditions under which a set of rows with such a total has a loss."""
        return []


class SquaredError(Numbers):
    @property
    def origin(self) -> float:
        return self.scale.median

    @property
    def unit(self) -> float:
        return self.scale.typical**2

    def loss_of(self, weight: Number, total: Number) -> Number:
        excess = total - weight * _MEAN
        return formula(0) - excess * (excess / Formula(f"greatest({weight}, 1e0)"))

    def most_loss(self, weight: Number, total: Number, squared_error: Number) -> Number:
        return squared_error

    def node_loss(self, node: Node) -> float:
        return node.weight * node.variance

    def chance_gain(self, leaf: Node) -> float:
        return 2 * math.log(2) * leaf.variance


class Poisson(Numbers):
    """Half the deviance. As in scikit-learn, no leaf may hold only zeros, whose prediction could never be right."""

    @property
    def origin(self) -> float:
        return 0.0

    @property
    def unit(self) -> float:
        return self.scale.typical

    def loss_of(self, weight: Number, total: Number) -> Number:
        expected, found = weight * _MEAN, Formula(f"greatest({total}, {double(TINY**0.25)})")
        return total - expected - total * ln(found / (expected + TINY**0.25))

    def most_loss(self, weight: Number, total: Number, squared_error: Number) -> Number:
        """Pearson's statistic is never below it."""
        return Formula(f"CASE WHEN {total} > 0 THEN {squared_error * (weight / total)} ELSE 0e0 END")

    def can_be_leaf(self, sums: Sums) -> str:
        return self._allows(self.total(sums))[0]

    def node_loss(self, node: Node) -> float:
        return -node.weight * node.mean * math.log(node.mean + TINY)

    def chance_gain(self, leaf: Node) -> float:
        return math.log(2) * leaf.variance / leaf.mean

    def _allows(self, *totals: Number) -> list[str]:
        return [f"{total} > 0" for total in totals]


def _power_of_two(least: float) -> float:
    """Multiplying by one rounds nothing."""
    return math.ldexp(1, math.ceil(math.log2(least)))
