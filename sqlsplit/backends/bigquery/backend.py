"""The BigQuery engine, behind google.cloud.bigquery.dbapi."""

from sqlsplit.backends.bigquery.dialect import BigQueryDialect
from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.sql import Expr, call, column, sql

_TYPES = {"INTEGER": "BIGINT", "FLOAT": "DOUBLE", "STRING": "VARCHAR", "BIGNUMERIC": "NUMERIC"}
_TYPES |= {"DATETIME": "TIMESTAMP", "TIMESTAMP": "TIMESTAMP WITH TIME ZONE", "INTERVAL": "INTERVAL YEAR TO SECOND"}


class BigQuery(DBAPI):
    title = "BigQuery"
    dialect = BigQueryDialect()

    def _types(self, query: Expr) -> dict[str, str]:
        described = self._description(query)
        found = {name: _TYPES.get(type_, type_) for name, type_, *_ in described}
        # The driver describes an array as its element, and as never NULL.
        if required := [name for name, *_, may_be_null in described if not may_be_null]:
            asked = [call("TYPEOF", call("ANY_VALUE", column(name))) for name in required]
            [types] = self.fetch(sql("SELECT $asked FROM $query AS shape", asked=asked, query=query))
            found |= {name: type_ for name, type_ in zip(required, types, strict=True) if type_.startswith("ARRAY")}
        return found

    def _escaped(self, statement: str) -> str:
        """The driver would halve a pair of per cent signs, which can only stand inside quotes."""
        return statement.replace("%%", r"%\x25")
