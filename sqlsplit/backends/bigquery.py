"""BigQuery, for which models are exported."""

from sqlsplit.backends.dialect import Dialect
from sqlsplit.sql import Expr, call, sql


class BigQueryDialect(Dialect):
    name = "bigquery"
    iso_weekday = "dayofweek"

    def date_part(self, part: str, value: Expr, type_: str) -> Expr:
        found = super().date_part(part, value, type_)
        return sql("($day + 5) % 7 + 1", day=found) if part == "weekday" else found  # Its weeks start on Sunday.

    def is_nan(self, value: Expr) -> Expr:
        return call("IS_NAN", value.copy())

    def without_nan(self, value: Expr) -> Expr:
        return sql("CASE WHEN $value = $value THEN $value END", value=value)  # Here NaN does not equal itself.
