"""What a scorer is asked to add to the rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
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
    value: Callable[[Node], Any]
    listed_as: str = "DOUBLE"
    """The type of the values."""
    cast_to: str | None = None
    quoted: bool = True
    """False for a generated name that a template goes on to read."""
    trees_of: int | None = None
    """If given, only this class's trees are summed. Either all of a query's outputs have one, or none has."""

    def typed(self, listed: Expr, nesting: str = "") -> Expr:
        return listed if self.cast_to in (None, self.listed_as) else cast(listed, f"{self.cast_to}{nesting}")

    def column(self, value: Expr) -> Expr:
        return named(value, self.name, quoted=self.quoted)


def columns_of(values: Callable[[Node], Sequence[Any]], names: Sequence[str], **options: Any) -> list[Output]:
    """An output for each of a node's values."""
    latest = lru_cache(maxsize=1)(values)  # The large scorer asks for them in turn.

    def output(place: int, name: str) -> Output:
        return Output(name, lambda node: latest(node)[place], **options)

    return list(map(output, range(len(names)), names))
