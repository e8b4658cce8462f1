"""Keeps every tree, and so their sum, from falling as a feature rises, or from rising."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sqlsplit.criteria.formula import Number
from sqlsplit.criteria.gradients import Gradients
from sqlsplit.data.dataset import Dataset
from sqlsplit.errors import ParameterError
from sqlsplit.growth.histogram.schema import Schema, among
from sqlsplit.growth.search.rules import Rules
from sqlsplit.model.tree import Node
from sqlsplit.schema.columns import find

Directions = Mapping[int, int]
"""By feature, 1 if the score must not fall as it rises, and -1 if the score must not rise."""


def by_column(dataset: Dataset, monotone: Mapping[str, int]) -> dict[str, int]:
    """The directions of the score, by each column's own name. With two classes the user's are for the positive one."""
    named = {
        find(dataset.aliases, name, "monotone").name: direction for name, direction in monotone.items() if direction
    }
    if named and dataset.classes > 2:
        raise ParameterError(
            f"monotone needs two classes or a number, and {dataset.target.name!r} has {dataset.classes:,} classes."
        )
    for feature in dataset.features:
        if feature.name in named and not feature.ordered and feature.family != "boolean":
            raise ParameterError(f"monotone needs a column with an order, and {feature.name!r} is read as categories.")
    return {name: -int(direction) if dataset.positive == 0 else int(direction) for name, direction in named.items()}


def without_date_parts(dataset: Dataset, columns: Mapping[str, int]) -> Dataset:
    """A weekday or an hour comes round again, so a prediction that used it would go up and down with its date."""
    parts = [
        field
        for field in dataset.fields
        if field.feature.derived and not field.feature.is_rank and field.feature.base.name in columns
    ]
    return dataset.without(parts, "a monotone date has no use for its parts")


@dataclass(frozen=True, kw_only=True)
class MonotoneRules(Rules):
    """A threshold may not step the wrong way. Missing values have no place in the order, and may be set apart."""

    directions: Directions

    def allows_cut(self, schema: Schema, left: Number, right: Number) -> str:
        assert isinstance(schema.criterion, Gradients)
        lower, upper = (schema.criterion.value(schema.sums(side)) for side in ("left", "right"))
        conditions = [super().allows_cut(schema, left, right)]
        for wanted, order in ((1, "<="), (-1, ">=")):
            if bound := among(feature for feature, direction in self.directions.items() if direction == wanted):
                conditions.append(f"(NOT {bound} OR next IS NULL OR {lower} {order} {upper})")
        return " AND ".join(conditions)


def set_values(root: Node, directions: Directions, longest: float, rate: float) -> None:
    """Give each node its Newton step, within bounds, times the rate.

    Later splits could undo the order of two branches. So a wall stands between them, which no node below may cross.
    """
    stack = [(root, -longest, longest)]
    while stack:
        node, low, high = stack.pop()
        node.value, node.mean = (rate * min(max(node.mean, low), high),), 0.0
        if node.split and node.split.threshold is not None and (direction := directions.get(node.split.feature)):
            lower, upper = node.children[::direction]
            wall = math.fsum(min(max(child.mean, low), high) for child in node.children) / 2
            stack += [(lower, low, wall), (upper, wall, high)]
        else:
            stack += [(child, low, high) for child in node.children]
