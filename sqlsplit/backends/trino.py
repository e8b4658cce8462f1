"""Trino, for which models are exported."""

from sqlsplit.backends.dialect import Dialect
from sqlsplit.backends.widening import Layers, lateral
from sqlsplit.sql import Expr, call, sql


class TrinoDialect(Dialect):
    name = "trino"
    iso_weekday = "day_of_week"
    loops_over_arrays = True  # Its recursion stops early, and it would number the rows on one machine.

    def is_nan(self, value: Expr) -> Expr:
        return call("IS_NAN", value.copy())

    def without_nan(self, value: Expr) -> Expr:
        return sql("CASE WHEN $value = $value THEN $value END", value=value)  # Here NaN does not equal itself.

    def add_columns(self, table: Expr, layers: Layers) -> Expr:
        return lateral(table, layers)
