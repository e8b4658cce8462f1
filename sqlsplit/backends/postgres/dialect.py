"""PostgreSQL's SQL."""

import json
from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import FEW_OPTIONS, PLAIN_NAME, Dialect
from sqlsplit.backends.json_tables import declaration, json_records
from sqlsplit.backends.translation import SERVER_REWRITES, as_double, template
from sqlsplit.backends.widening import ROW, Layers, lateral
from sqlsplit.sql import Expr, call, cast, sql, text


def _anti_join(node: exp.Select) -> None:
    for join in [join for join in node.args.get("joins") or () if join.kind == "ANTI"]:
        own, other = node.args["from_"].this.alias_or_name, join.this.alias_or_name
        equal = " AND ".join(f"{own}.{key.name} = {other}.{key.name}" for key in join.pop().args["using"])
        node.where(sql(f"NOT EXISTS (SELECT 1 FROM $other AS {other} WHERE {equal})", other=join.this), copy=False)


def _alias(node: exp.From) -> None:
    is_query = isinstance(node.this, exp.Subquery) or isinstance(node.this.this, exp.Var)
    if is_query and not node.this.alias:
        node.this.set("alias", exp.TableAlias(this=exp.to_identifier("unnamed")))


class PostgresDialect(Dialect):
    name = "postgres"
    casts_numbers = True
    binary_collation = '"C"'
    # It cannot hide a column from `*`, but it can keep a whole row as one value.
    numbered_rows = f"SELECT *, row_number() OVER () AS {ROW}, sqlsplit_source AS sqlsplit_whole FROM sqlsplit_source"
    fence = "OFFSET '0'"  # Without the quotes, the planner would take it for a real offset, and use no workers.
    scored_rows = Dialect.scored_rows.replace(f"source.* EXCLUDE ({ROW})", "(source.sqlsplit_whole).*")
    rewrites = SERVER_REWRITES | {
        exp.Literal: as_double,
        exp.Select: _anti_join,
        exp.From: _alias,
        exp.TryCast: lambda node: exp.Cast(this=node.this, to=node.to),
        exp.ApproxDistinct: template("count(DISTINCT $this)"),
        exp.BitwiseRightShift: template("$this >> CAST($other AS INT)"),
        exp.BitwiseLeftShift: template("$this << CAST($other AS INT)"),
        "hash": template(f"hash_record_extended(ROW($arguments), 0) & {2**63 - 1}"),
        "epoch_us": template("extract(epoch FROM $first) * 1000000"),
    }

    def table_name(self, name: str) -> str:
        return name.lower() if PLAIN_NAME.fullmatch(name) else name

    def without_nan(self, value: Expr) -> Expr:
        # NULLIF would turn a large integer into a double.
        return sql("CASE WHEN $value <> CAST('NaN' AS DOUBLE) THEN $value END", value=value)

    def decimal_without_nan(self, value: Expr) -> Expr:
        return sql("NULLIF($value, 'NaN')", value=value)

    def add_columns(self, table: Expr, layers: Layers) -> Expr:
        return lateral(table, layers, self.fence)

    def place_among(self, value: Expr, options: Sequence[Expr]) -> Expr:
        if len(options) <= FEW_OPTIONS or not options[0].is_string:
            return super().place_among(value, options)
        # The keys of a jsonb value are found by bisection, where CASE would try each option in turn.
        places = text(json.dumps({option.name: place for place, option in enumerate(options, 1)}))
        return cast(call("jsonb_object_field", cast(places, "JSONB"), value), "INT")

    def table(self, columns: Columns) -> Expr:
        document, fields = json_records(columns, self), declaration(columns, self)
        return exp.select("*").from_(exp.Var(this=f"json_to_recordset{document} AS listed ({fields})"))
