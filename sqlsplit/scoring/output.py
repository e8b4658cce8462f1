"""What a scorer is asked to add to the rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

from sqlsplit.model.tree import Node
from sqlsplit.sql import Expr, cast, named


@dataclass(frozen=True)
class Output:
    """A column that holds a value of the leaf that a row reaches.

    Where a row reaches several leaves, it holds the sum of their values, each times its tree's vote and the share of
    the row that got there.
    """

    name: str
    of_node: Callable[[Node], Any]
    listed_as: str = "DOUBLE"
    """The type of the values."""
    cast_to: str | None = None
    quoted: bool = True
    """False for a generated name that a template goes on to read."""
    trees_of: int | None = None
    """If given, only this class's trees are summed. Either all of a query's outputs have one, or none has."""
    place: int | None = None
    """If given, `of_node` returns several values, and this column holds the one at this place."""

    def value(self, node: Node) -> Any:
        return self.of_node(node) if self.place is None else self.of_node(node)[self.place]

    def typed(self, listed: Expr, nesting: str = "") -> Expr:
        return listed if self.cast_to in (None, self.listed_as) else cast(listed, f"{self.cast_to}{nesting}")

    def column(self, value: Expr) -> Expr:
        return named(value, self.name, quoted=self.quoted)


def columns_of(values: Callable[[Node], Sequence[Any]], names: Sequence[str], **options: Any) -> list[Output]:
    """An output for each of a node's values."""
    return [Output(name, values, place=place, **options) for place, name in enumerate(names)]


def values_at(nodes: Collection[Node], outputs: Sequence[Output]) -> list[list[Any]]:
    """For each output, its value at each node. A function that several outputs share is called once for a node."""
    found = {of_node: list(map(of_node, nodes)) for of_node in dict.fromkeys(each.of_node for each in outputs)}
    return [
        found[each.of_node] if each.place is None else list(map(itemgetter(each.place), found[each.of_node]))
        for each in outputs
    ]
