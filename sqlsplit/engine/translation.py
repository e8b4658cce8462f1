"""Rewrites for the parts of DuckDB's SQL that sqlglot would carry over with another meaning, or not at all."""

from collections.abc import Callable, Mapping
from typing import Any

from sqlglot import exp

from sqlsplit.engine.sql import Expr, cast, sql, text

Rewrite = Callable[[Any], Expr | None]
"""Returns what takes the node's place, or None if the node stays."""

_POSITIVE = 2**63 - 1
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


def translate(query: Expr, dialect: str) -> Expr:
    """Changes the query in place, from its leaves up."""
    rewrites = _REWRITES.get(dialect, {})
    for node in reversed(list(query.walk())) if rewrites else ():
        if rewrite := rewrites.get(node.name.lower() if isinstance(node, exp.Anonymous) else type(node)):
            # Taken out first, so that a rewrite can wrap the node without copying it.
            slot = node.replace(exp.Placeholder())
            slot.replace(rewrite(node) or node)
    return query


def _as(template: str) -> Rewrite:
    """A template over the `node`, its operands `this` and `other`, or a call's `arguments` and the `first` of them."""

    def rewrite(node: Expr) -> Expr:
        parts = {"node": node, "this": node.this, "other": node.expression, "arguments": node.expressions}
        return exp.Paren(this=sql(template, **parts, first=next(iter(node.expressions), node)))

    return rewrite


def _nearest_type(node: exp.DataType) -> Expr | None:
    nearest = _NEAREST_TYPES.get(node.this.name)
    return exp.DataType.build(nearest, dialect="duckdb") if nearest else None


def _is_date(node: Expr) -> bool:
    return isinstance(node, exp.Cast) and node.is_type("date")


def _double(node: exp.Literal) -> Expr | None:
    """Even with an exponent, a number would be a decimal, which is slow and compares differently."""
    return cast(node, "DOUBLE") if node.is_number and "e" in node.name.lower() else None


def _postgres_anti_join(node: exp.Select) -> None:
    for join in [join for join in node.args.get("joins") or () if join.kind == "ANTI"]:
        own, other = node.args["from_"].this.alias_or_name, join.this.alias_or_name
        equal = " AND ".join(f"{own}.{key.name} = {other}.{key.name}" for key in join.pop().args["using"])
        node.where(sql(f"NOT EXISTS (SELECT 1 FROM $other AS {other} WHERE {equal})", other=join.this), copy=False)


def _postgres_alias(node: exp.From) -> None:
    if isinstance(node.this, exp.Subquery) and not node.this.alias:
        node.this.set("alias", exp.TableAlias(this=exp.to_identifier("unnamed")))


def _spark_text(node: Expr) -> Expr | None:
    """Spark fills in `${name}` even inside quotes. An escaped brace is still a brace."""
    return exp.Var(this=node.sql("spark").replace("${", "$\\{")) if node.is_string and "${" in node.name else None


def _spark_name(node: exp.Identifier) -> Expr | None:
    """The same for a name, which takes escapes only as a string."""
    spelled = _spark_text(text(node.sql("spark"))) if "${" in node.name else None
    return spelled and exp.Var(this=f"IDENTIFIER({spelled.name})")


def _spark_select(node: exp.Select) -> None:
    _spark_lead(node)
    _spark_zip(node)


def _spark_zip(node: exp.Select) -> None:
    """Several lists in one SELECT are unnested side by side, where Spark would pair each with each."""
    lists = [column for column in node.expressions if isinstance(column.this, exp.Explode)]
    if len(lists) > 1:
        zipped = exp.Anonymous(this="arrays_zip", expressions=[column.this.this for column in lists])
        names = [column.args["alias"] for column in lists]
        lists[0].replace(exp.Aliases(this=exp.Anonymous(this="inline", expressions=[zipped]), expressions=names))
        for column in lists[1:]:
            column.pop()


def _spark_lead(node: exp.Select) -> None:
    """`lead` refuses a named window that has a frame."""
    for window in node.args.get("windows") or ():
        for call in [lead.parent for column in node.expressions for lead in column.find_all(exp.Lead)]:
            if call and call.alias == window.name:
                call.set("alias", None)
                call.set("partition_by", [key.copy() for key in window.args["partition_by"]])
                call.set("order", window.args["order"].copy())


def _spark_cte(node: exp.CTE) -> None:
    node.set("materialized", None)


_SHARED: dict[object, Rewrite] = {
    exp.DataType: _nearest_type,
    exp.Round: _as("CAST(floor($this + 0.5) AS DOUBLE)"),  # PostgreSQL rounds to even, and Spark through decimals.
}
_REWRITES: Mapping[str, Mapping[object, Rewrite]] = {
    "postgres": _SHARED
    | {
        exp.Literal: _double,
        exp.Select: _postgres_anti_join,
        exp.From: _postgres_alias,
        exp.TryCast: lambda node: exp.Cast(this=node.this, to=node.to),
        exp.ApproxDistinct: _as("count(DISTINCT $this)"),
        exp.BitwiseRightShift: _as("$this >> CAST($other AS INT)"),
        exp.BitwiseLeftShift: _as("$this << CAST($other AS INT)"),
        "hash": _as(f"hash_record_extended(ROW($arguments), 0) & {_POSITIVE}"),
        "epoch_us": _as("extract(epoch FROM $first) * 1000000"),
    },
    "snowflake": {exp.Literal: _double},
    "spark": _SHARED
    | {
        exp.Literal: _spark_text,
        exp.Select: _spark_select,
        exp.Identifier: _spark_name,
        exp.CTE: _spark_cte,
        # These would give a BIGINT, whose square can overflow.
        exp.Floor: _as("CAST($node AS DOUBLE)"),
        exp.Ceil: _as("CAST($node AS DOUBLE)"),
        exp.Sub: lambda node: sql("CAST($days AS INT)", days=node) if _is_date(node.expression) else None,
        "hash": _as(f"xxhash64($arguments) & {_POSITIVE}"),
        "epoch_us": lambda node: exp.Var(this=f"({_spark_microseconds(node.expressions[0].sql('spark'))})"),
    },
}


def _spark_microseconds(moment: str) -> str:
    """A timestamp without a zone must not pass through the session's, which may have no such time of day."""
    plain = f"CAST(CAST({moment} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01' AS DECIMAL(20, 6)) * 1000000"
    return f"IF(typeof({moment}) = 'timestamp', unix_micros(CAST({moment} AS TIMESTAMP)), {plain})"
