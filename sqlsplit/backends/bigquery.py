"""BigQuery, for which models are exported."""

from sqlsplit.backends.dialect import Dialect
from sqlsplit.sql import Expr, sql


class BigQueryDialect(Dialect):
    name = "bigquery"

    def without_nan(self, value: Expr) -> Expr:
        return sql("CASE WHEN $value = $value THEN $value END", value=value)  # Here NaN does not equal itself.
