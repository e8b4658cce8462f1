"""Scoring by one leaf: each row gets the values that belong to the leaf it reaches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqlsplit.engine import dialects
from sqlsplit.engine.sql import Expr, cast, commas, constant, named, sql
from sqlsplit.scoring.bits import Bits
from sqlsplit.scoring.inline import descend, fits_inline
from sqlsplit.scoring.walk import ROW, Walk
from sqlsplit.trees.classifier import Classifier
from sqlsplit.trees.nodes import Node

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
        needs_cast = self.cast_to not in (None, self.listed_as)
        return named(cast(listed, str(self.cast_to)) if needs_cast else listed, self.name, quoted=True)


def lookup_query(model: Classifier, table: Expr, outputs: Sequence[Output], dialect: str) -> Expr:
    """The table's columns and the outputs. A missing value takes one branch, even if the model would spread it."""
    model = replace(model, spreads=False)
    if not fits_inline(model, voting=False):
        walk = Walk(model, dialect)
        return walk.query(
            table,
            _answers([(number, node) for number, _, node in walk.ends], outputs, dialect),
            f"""SELECT $source, $outputs FROM sqlsplit_numbered AS source
            JOIN sqlsplit_walk AS walk ON walk.id = source.{ROW}
            JOIN sqlsplit_answers AS answers ON answers.{_LEAF} = walk.node
            ORDER BY source.{ROW}""",
            source=dialects.star_except("source", [ROW], dialect),
            outputs=_read(outputs),
        )

    numbers = {node: number for number, node in enumerate(model.trees[0].leaves(), 1)}
    bits = Bits(model, dialect) if dialect == "duckdb" and len(numbers) > _READABLE_LEAVES else None
    leaf = descend(model, model.trees[0], lambda node: constant(numbers[node]), dialect, bits)
    if dialect != "duckdb":
        return sql(
            f"SELECT source.*, $outputs FROM $table AS source JOIN $answers AS answers ON answers.{_LEAF} = $leaf",
            outputs=_read(outputs),
            table=table,
            answers=_answers([(number, node) for node, number in numbers.items()], outputs, dialect),
            leaf=leaf,
        )
    # Unlike a join, a look-up in a list keeps the rows in order.
    picks = [
        output.typed(
            sql(
                f"list_extract($values, {_LEAF})",
                values=exp.Array(expressions=[constant(output.value(n)) for n in numbers]),
            )
        )
        for output in outputs
    ]
    helpers = [_LEAF]
    if bits and bits.columns:
        helpers += [column.alias for column in bits.columns]
        table = sql("SELECT *, $bits FROM $table", bits=bits.columns, table=table)
    template = f"SELECT * EXCLUDE ({commas(helpers)}), $outputs FROM (SELECT *, $leaf AS {_LEAF} FROM $table)"
    return sql(template, outputs=picks, leaf=leaf, table=table)


def _answers(leaves: Sequence[tuple[int, Node]], outputs: Sequence[Output], dialect: str) -> Expr:
    types = {_LEAF: "INT"} | {f"sqlsplit_{place}": output.listed_as for place, output in enumerate(outputs)}
    rows = [(number, *(output.value(node) for output in outputs)) for number, node in leaves]
    return dialects.inline_table(types, rows, dialect)


def _read(outputs: Sequence[Output]) -> list[Expr]:
    return [output.typed(exp.column(f"sqlsplit_{place}", "answers")) for place, output in enumerate(outputs)]
