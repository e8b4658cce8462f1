"""SQLite, for which models are exported."""

import json
import math
from collections.abc import Sequence

from sqlglot import exp

from sqlsplit.backends.constants import Columns
from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.widening import ROW, Layers
from sqlsplit.sql import Expr, call, cast, chain, named, sql, text


class SQLiteDialect(Dialect):
    name = "sqlite"
    binary_collation = '"binary"'
    create_view = "CREATE VIEW"
    fence = "OFFSET 0"
    most_nesting = 12  # Its parser has a small stack.
    numbered_rows = f"SELECT *, row_number() OVER () AS {ROW} FROM sqlsplit_source"
    # It cannot hide a row's number from `*`, so the rows find their scores by their inputs.
    scored_rows = f"""
        SELECT source.*, $added FROM $unnumbered AS source CROSS JOIN (
            SELECT * FROM sqlsplit_inputs JOIN sqlsplit_scored USING ({ROW}) GROUP BY $input_names
        ) AS scored WHERE $inputs_match"""

    def add_columns(self, table: Expr, layers: Layers) -> Expr:
        """It has no LATERAL either, so each column works its helpers out for itself."""
        *helpers, added = layers
        if parts := {f"layer{n}": layer for n, layer in enumerate(helpers)}:
            steps = {name: f"SELECT *, ${name} FROM layer{n - 1} {self.fence}" for n, name in enumerate(parts)}
            template = f"({chain(steps | {'layer0': 'SELECT $layer0'}, f'SELECT $value FROM layer{len(parts) - 1}')})"
            added = [named(sql(template, value=own.this, **parts), own.alias, quoted=True) for own in added]
        return sql("SELECT source.*, $added FROM $table AS source", added=added, table=table)

    def number(self, value: float) -> Expr:
        if math.isinf(value):  # It would read the name of infinity as 0.
            return exp.Literal(this="-" * (value < 0) + "9e999", is_string=False)
        return super().number(value)

    def without_nan(self, value: Expr) -> Expr:
        return value  # It stores NaN as NULL.

    def is_nan(self, value: Expr) -> None:
        return None

    def comparable(self, value: Expr, type_: str, *, ordered: bool) -> Expr:
        """It stores dates and times as text, in several spellings."""
        return sql(self.in_order("$value", type_), value=value) if ordered else cast(value, type_)

    def date_part(self, part: str, value: Expr, type_: str) -> Expr:
        code = {"weekday": "%w", "hour": "%H", "month": "%m"}[part]
        found = cast(call("STRFTIME", text(code), self.comparable(value, type_, ordered=True)), "INT")
        return sql("($day + 6) % 7 + 1", day=found) if part == "weekday" else found  # Its Sunday is 0.

    def in_order(self, operand: str, type_: str) -> str:
        if not type_.startswith("TIME"):
            return super().in_order(operand, type_)
        # Its casts drop fractions of a second, and it reads no time zone that lacks minutes.
        return f"coalesce(julianday({operand}), julianday({operand} || ':00'))"

    def values(self, rows: Sequence[exp.Tuple], names: Sequence[str]) -> Expr:
        return exp.values(rows, alias="listed")

    def table(self, columns: Columns) -> Expr:
        def spelled(value: str | float | None) -> str:
            return self.number(value).name if isinstance(value, float) else json.dumps(value)

        rows = zip(*(map(spelled, listed.values) for listed in columns.values()), strict=True)
        document = text(f"[{','.join('[' + ','.join(row) + ']' for row in rows)}]")
        read = [
            named(cast(exp.Var(this=f"JSON_EXTRACT(value, '$[{place}]')"), listed.type), name)
            for place, (name, listed) in enumerate(columns.items())
        ]
        # With a limit, the rows are stored and indexed. Otherwise each look-up would scan the text.
        return sql(
            "SELECT $read FROM $each LIMIT -1", read=read, each=exp.Anonymous(this="JSON_EACH", expressions=[document])
        )
