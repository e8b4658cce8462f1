"""Trino, for which models are exported."""

from typing import Literal

from sqlsplit.backends.dialect import Dialect
from sqlsplit.sql import Expr, sql


class TrinoDialect(Dialect):
    name = "trino"
    hides_columns = False

    def without_nan(self, value: Expr) -> Expr:
        return sql("CASE WHEN $value = $value THEN $value END", value=value)  # Here NaN does not equal itself.

    def way_to_follow(self, links: int) -> Literal["joins", "recursion", "fold"]:
        return "fold"  # Its recursion stops early, and it would number the rows on one machine.
