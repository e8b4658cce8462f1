"""Rewrites for the parts of DuckDB's SQL that sqlglot would carry over with another meaning, or not at all."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp

from sqlsplit.sql import Expr, cast, sql

Rewrite = Callable[[Any], Expr | None]
"""Returns what takes the node's place, or None if the node stays."""

_NEAREST_TYPES = {
    "USMALLINT": "INT",
    "UINT": "BIGINT",
    "UBIGINT": "DECIMAL(20, 0)",
    "INT128": "DECIMAL(38, 0)",
    "UINT128": "DECIMAL(38, 0)",
    "UTINYINT": "SMALLINT",
    "TIMESTAMP_S": "TIMESTAMP",
    "TIMESTAMP_MS": "TIMESTAMP",
    "TIMESTAMP_NS": "TIMESTAMP",
    "TIME_NS": "TIME",
}


def translate(query: Expr, rewrites: Mapping[object, Rewrite]) -> Expr:
    """Changes the query in place, from its leaves up."""
    for node in reversed(list(query.walk())) if rewrites else ():
        if rewrite := rewrites.get(node.name.lower() if isinstance(node, exp.Anonymous) else type(node)):
            # Taken out first, so that a rewrite can wrap the node without copying it.
            slot = node.replace(exp.Placeholder())
            slot.replace(rewrite(node) or node)
    return query


def template(pattern: str) -> Rewrite:
    """A template over the `node`, its operands `this` and `other`, or a call's `arguments` and the `first` of them."""

    def rewrite(node: Expr) -> Expr:
        parts = {"node": node, "this": node.this, "other": node.expression, "arguments": node.expressions}
        return exp.Paren(this=sql(pattern, **parts, first=next(iter(node.expressions), node)))

    return rewrite


def _nearest_type(node: exp.DataType) -> Expr | None:
    nearest = _NEAREST_TYPES.get(node.this.name)
    return exp.DataType.build(nearest, dialect="duckdb") if nearest else None


def as_double(node: exp.Literal) -> Expr | None:
    """Even with an exponent, a number would be a decimal, which is slow and compares differently."""
    return cast(node, "DOUBLE") if node.is_number and "e" in node.name.lower() else None


SERVER_REWRITES: dict[object, Rewrite] = {
    exp.DataType: _nearest_type,
    exp.Round: template("CAST(floor($this + 0.5) AS DOUBLE)"),  # PostgreSQL rounds to even, and Spark through decimals.
}
