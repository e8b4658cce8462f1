"""Redshift's SQL."""

from collections.abc import Mapping
from functools import reduce
from typing import ClassVar

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import PLAIN_NAME, Dialect
from sqlsplit.backends.json_tables import json_rows
from sqlsplit.backends.translation import SERVER_REWRITES, Rewrite, epoch_us, exact_number
from sqlsplit.sql import Expr, call, cast, named, sql


def _exclude(node: exp.Select) -> Expr | None:
    """Its EXCLUDE follows the whole list of columns, and not a table's star."""
    stars = [own.this for own in node.expressions if isinstance(own.this, exp.Star) and own.this.args.get("except_")]
    if not stars:
        return None
    outer = exp.Select(expressions=[exp.Star(except_=stars[0].args.pop("except_"))])
    outer.set("with_", node.args.pop("with_", None))
    return outer.from_(node.subquery("widened", copy=False), copy=False)


def _hash(node: Expr) -> Expr:
    """FNV_HASH takes one value and a seed. Its low bits follow those of the value, so they are dropped."""
    hashes = [sql("coalesce($hashed, 0)", hashed=call("FNV_HASH", value)) for value in node.expressions]
    chained = reduce(lambda seed, value: call("FNV_HASH", value, seed), hashes)
    return exp.Paren(this=sql(f"($chained & {2**63 - 1}) >> 16", chained=chained))


class RedshiftDialect(Dialect):
    name = "redshift"
    iso_weekday = "dow"
    has_median = False
    most_bytes = 16_000_000
    nests_recursion = False
    rewrites: ClassVar[Mapping[object, Rewrite]] = {
        exp.Literal: exact_number,
        **SERVER_REWRITES,
        "hash": _hash,
        "epoch_us": epoch_us("DATEDIFF(microsecond, TIMESTAMP '1970-01-01', CAST({0} AS TIMESTAMP))", "redshift"),
        exp.Select: _exclude,
    }

    def table_name(self, name: str) -> str:
        return name.lower() if PLAIN_NAME.fullmatch(name) else name

    def date_part(self, part: str, value: Expr, type_: str) -> Expr:
        found = super().date_part(part, value, type_)
        return sql("($day + 6) % 7 + 1", day=found) if part == "weekday" else found  # Its Sunday is 0.

    def without_nan(self, value: Expr) -> Expr:
        # NULLIF would turn a large integer into a double.
        return sql("CASE WHEN $value <> CAST('NaN' AS DOUBLE) THEN $value END", value=value)

    def table(self, columns: Columns) -> Expr:
        """It has no VALUES, and compiles each part of a UNION. An array of its SUPER type unnests into rows."""

        def item(place: int, type_: str) -> Expr:
            value = exp.Var(this=f"listed[{place}]")
            return value if type_.endswith("[]") else cast(cast(value, "TEXT") if type_ == "DOUBLE" else value, type_)

        read = [named(item(place, listed.type), name) for place, (name, listed) in enumerate(columns.items())]
        rows = f"(SELECT JSON_PARSE({json_rows(columns, self)}) AS items) AS texts, texts.items AS listed"
        return exp.select(*read).from_(exp.Var(this=rows))
