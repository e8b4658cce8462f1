"""BigQuery's SQL."""

import re
from collections.abc import Mapping
from typing import ClassVar

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import BEYOND_CALENDAR, Dialect
from sqlsplit.backends.json_tables import declaration, json_rows
from sqlsplit.backends.translation import (
    SERVER_REWRITES,
    Rewrite,
    column_names,
    days_between,
    epoch_us,
    long_integers,
    microseconds_in,
    types,
)
from sqlsplit.sql import Expr, call, cast, commas, constant, named, sql, text

NOT_IN_NAMES = re.compile(r"""[!"$()*,./;?@\[\\\]^`{}~\x00-\x1f]""")
_MICROSECOND_TEXTS = {"TIMESTAMP_NS": len("2000-01-01 00:00:00.000000"), "TIME_NS": len("00:00:00.000000")}


def _legal(name: str) -> str:
    return NOT_IN_NAMES.sub("_", name)


def _alias(node: exp.Identifier) -> None:
    """A table's alias would hide a column of that name."""
    if not node.quoted and node.name in ("source", "answers", "segments"):
        node.set("this", f"sqlsplit_{node.name}_rows")


def _cast(node: exp.Cast) -> Expr | None:
    """It reads an interval only from a form of its own."""
    if not node.to.is_type("interval"):
        return None
    return exp.Var(this=f"(INTERVAL ({BigQueryDialect().render(microseconds_in(node.this))}) MICROSECOND)")


def _window(node: exp.Window) -> None:
    """It partitions by no float, and puts NULL last for no running sum. None of ours has one to order."""
    keys = node.args.get("partition_by") or ()
    node.set("partition_by", [call("FORMAT", text("%T"), key) if isinstance(key, exp.Column) else key for key in keys])
    if not isinstance(node.this, exp.RowNumber | exp.DenseRank):
        for key in node.find_all(exp.Ordered):
            key.set("nulls_first", not key.args.get("desc"))


def _hash(node: Expr) -> Expr:
    """It hashes only text and bytes."""
    row = call("FORMAT", text("%t"), call("STRUCT", *node.expressions))
    return exp.Paren(this=sql(f"$hashed & {2**63 - 1}", hashed=call("FARM_FINGERPRINT", row)))


class BigQueryDialect(Dialect):
    name = "bigquery"
    iso_weekday = "dayofweek"
    nan_equals_itself = False
    has_median = False
    most_bytes = 1_024_000
    most_view_bytes = 256_000
    most_recursions = 500
    nests_recursion = False
    lacks = BEYOND_CALENDAR | {"TIME WITH TIME ZONE": ""}
    rewrites: ClassVar[Mapping[object, Rewrite]] = {
        exp.DataType: types(DECIMAL="BIGNUMERIC"),  # A cast takes no precision.
        exp.Cast: _cast,
        exp.Window: _window,
        exp.Sub: days_between,
        exp.Round: SERVER_REWRITES[exp.Round],
        "hash": _hash,
        "epoch_us": epoch_us("UNIX_MICROS(CAST({0} AS TIMESTAMP))", "bigquery"),
        exp.Identifier: _alias,
        exp.Literal: long_integers("BIGNUMERIC"),
        **column_names(_legal),
    }

    def column_name(self, name: str) -> str:
        return _legal(name)

    def date_part(self, part: str, value: Expr, type_: str) -> Expr:
        found = super().date_part(part, value, type_)
        return sql("($day + 5) % 7 + 1", day=found) if part == "weekday" else found  # Its weeks start on Sunday.

    def in_utc(self, value: Expr) -> Expr:
        return call("DATETIME", value, text("UTC"))

    def in_order(self, operand: str, type_: str) -> str:
        """It refuses a text with nanoseconds."""
        length = _MICROSECOND_TEXTS.get(type_)
        return super().in_order(f"left({operand}, {length})" if length else operand, type_)

    def is_nan(self, value: Expr) -> Expr:
        return call("IS_NAN", value.copy())

    def table(self, columns: Columns) -> Expr:
        def item(place: int, type_: str) -> Expr:
            if not type_.endswith("[]"):
                return cast(exp.Var(this=f"JSON_VALUE(listed, '$[{place}]')"), type_)
            items = f"UNNEST(JSON_VALUE_ARRAY(listed, '$[{place}]')) AS item WITH OFFSET AS place"
            return exp.Var(this=f"ARRAY(SELECT CAST(item AS {self.type_name(type_[:-2])}) FROM {items} ORDER BY place)")

        read = [named(item(place, listed.type), name) for place, (name, listed) in enumerate(columns.items())]
        rows = f"UNNEST(JSON_QUERY_ARRAY({json_rows(columns, self)})) AS listed"
        return exp.select(*read).from_(exp.Var(this=rows))

    def readable_table(self, columns: Columns) -> Expr:
        """It has no VALUES. The array's type is declared, as a NULL would leave its rows without a common one."""
        fields = declaration(columns, self)
        rows = [
            call("STRUCT" * (len(row) == 1), *map(constant, row))
            for row in zip(*(listed.values for listed in columns.values()), strict=True)
        ]
        return exp.select("*").from_(exp.Var(this=f"UNNEST(ARRAY<STRUCT<{fields}>>[{commas(map(self.render, rows))}])"))
