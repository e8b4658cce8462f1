"""The Redshift engine, behind redshift_connector."""

from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.backends.redshift.dialect import RedshiftDialect
from sqlsplit.sql import Expr

# By PostgreSQL's numbers for its types. The driver does not tell a decimal's digits.
_TYPES = {16: "BOOLEAN", 20: "BIGINT", 21: "SMALLINT", 23: "INTEGER", 700: "FLOAT", 701: "DOUBLE", 1700: "NUMERIC"}
_TYPES |= {1082: "DATE", 1083: "TIME", 1114: "TIMESTAMP", 1184: "TIMESTAMP WITH TIME ZONE"}
_TYPES |= dict.fromkeys((25, 1042, 1043), "VARCHAR")


class Redshift(DBAPI):
    title = "Redshift"
    dialect = RedshiftDialect()

    def _types(self, query: Expr) -> dict[str, str]:
        return {name: _TYPES.get(code, "SUPER") for name, code, *_ in self._description(query)}
