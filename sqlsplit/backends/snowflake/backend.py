"""The Snowflake engine, behind snowflake.connector."""

from typing import Any

from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.backends.snowflake.dialect import SnowflakeDialect
from sqlsplit.sql import Expr

_FIXED = 0
_TYPES = {1: "DOUBLE", 2: "VARCHAR", 3: "DATE", 4: "TIMESTAMP", 8: "TIMESTAMP", 12: "TIME", 13: "BOOLEAN"}
_TYPES |= dict.fromkeys((6, 7), "TIMESTAMP WITH TIME ZONE")


class Snowflake(DBAPI):
    title = "Snowflake"

    def __init__(self, con: Any) -> None:
        super().__init__(con)
        self._names: set[str] = set()
        self.dialect = SnowflakeDialect(exact=self._names)

    def _types(self, query: Expr) -> dict[str, str]:
        found = {}
        for name, code, _, _, digits, scale, *_ in self._description(query):
            number = f"DECIMAL({digits},{scale})" if scale else "BIGINT"
            found[name] = number if code == _FIXED else _TYPES.get(code, "VARIANT")
        self._names.update(found)
        return found
