"""Scoring by one leaf: each row gets the values that belong to the leaf it reaches."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlsplit.backends import Dialect, constants, widening
from sqlsplit.model.ensemble import Ensemble
from sqlsplit.model.tree import Node
from sqlsplit.scoring.bits import Bits
from sqlsplit.scoring.flat import flat_of
from sqlsplit.scoring.inline import descend, fits_inline
from sqlsplit.scoring.step import Answers
from sqlsplit.scoring.walk import walk_query
from sqlsplit.sql import Expr, cast, constant, named, sql

_LEAF = "sqlsplit_leaf"
_READABLE_LEAVES = 32


@dataclass(frozen=True)
class Output:
    name: str
    value: Callable[[Node], str | float]
    listed_as: str = "DOUBLE"
    """The type of the values."""
    cast_to: str | None = None

    def typed(self, listed: Expr) -> Expr:
        return named(self._cast(listed), self.name, quoted=True)

    def picked(self, leaves: Iterable[Node], dialect: Dialect) -> Expr:
        """From a list by the leaf's number. The list is cast once, rather than each row's value."""
        values = dialect.in_lines(exp.Array(expressions=[constant(self.value(leaf)) for leaf in leaves]))
        return named(sql(f"list_extract($values, {_LEAF})", values=self._cast(values, "[]")), self.name, quoted=True)

    def _cast(self, listed: Expr, nesting: str = "") -> Expr:
        return listed if self.cast_to in (None, self.listed_as) else cast(listed, f"{self.cast_to}{nesting}")


def lookup_query(model: Ensemble, table: Expr, outputs: Sequence[Output], dialect: Dialect) -> Expr:
    """The table's columns and the outputs. A missing value takes one branch, even if the model would spread it."""
    model = replace(model, spreads=False) if model.spreads else model
    types = {f"sqlsplit_answer{place}": output.listed_as for place, output in enumerate(outputs)}
    read = [output.typed(exp.column(name)) for name, output in zip(types, outputs, strict=True)]
    if not fits_inline(model, dialect, voting=False):
        answers = Answers.of(flat_of(model), types, lambda _, node: [output.value(node) for output in outputs])
        return walk_query(answers, table, [read], dialect)

    numbers = {node: number for number, node in enumerate(model.trees[0].leaves(), 1)}
    bits = Bits(model, dialect) if dialect.picks_from_lists and len(numbers) > _READABLE_LEAVES else None
    leaf = descend(model, model.trees[0], lambda node: constant(numbers[node]), dialect, bits)
    if not dialect.picks_from_lists:
        listed = dialect.readable_table if len(numbers) <= _READABLE_LEAVES else dialect.table
        rows = [(number, *(output.value(node) for output in outputs)) for node, number in numbers.items()]
        return sql(
            f"SELECT source.*, $outputs FROM $table AS source JOIN $answers AS answers ON answers.{_LEAF} = $leaf",
            outputs=read,
            table=table,
            answers=listed(constants.of_rows({_LEAF: "INT"} | types, rows)),
            leaf=leaf,
        )
    # Unlike a join, a look-up in a list keeps the rows in order.
    picks = [output.picked(numbers, dialect) for output in outputs]
    return widening.row_by_row(table, [bits.columns if bits else [], [named(leaf, _LEAF)], picks], dialect)
