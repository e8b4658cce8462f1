"""The ClickHouse engine, behind a clickhouse_connect client or chdb's DB-API connection.

No statement's meaning relies on a setting, as a read-only user may change none.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sqlsplit.backends.base import Row
from sqlsplit.backends.clickhouse.dialect import ClickHouseDialect
from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr

# A large tree, or many categories, make a long statement.
_ROOM = {"max_query_size": 2**28, "max_ast_elements": 10**7, "max_expanded_ast_elements": 10**8}
_SHORT = 50_000  # No statement of so many characters reaches those limits.
_TYPES = {
    r"(Fixed)?String.*|Enum.*|UUID|IPv.|Nothing": "VARCHAR",
    "Bool": "BOOLEAN",
    "Int8": "TINYINT",
    "UInt8|Int16": "SMALLINT",
    "UInt16|Int32": "INTEGER",
    "UInt32|Int64": "BIGINT",
    "UInt64": "UBIGINT",
    "Int128": "HUGEINT",
    "Float32": "FLOAT",
    "Float64": "DOUBLE",
    "Date(32)?": "DATE",
    "DateTime.*'.*": "TIMESTAMP WITH TIME ZONE",
    "DateTime.*": "TIMESTAMP",
}


class ClickHouse(DBAPI):
    title = "ClickHouse"
    dialect = ClickHouseDialect()

    def _types(self, query: Expr) -> dict[str, str]:
        return {name: _duckdb_type(type_) for name, type_, *_ in self.run(f"DESCRIBE ({self.render(query)})")}

    def _sent(self, found: Column) -> Expr:
        """The drivers would drop a moment's zone, or give it one."""
        value = super()._sent(found)
        if found.family != "timestamp":
            return value
        return self.dialect.exact_text(self.dialect.in_utc(value) if found.type.endswith("ZONE") else value)

    def _room_for(self, statement: str) -> dict[str, Any]:
        """The limits to raise. A user whose `readonly` is 1 has to do with the server's own."""
        return _ROOM if len(statement) > _SHORT and self._execute("SELECT getSetting('readonly')") != [(1,)] else {}


class Chdb(ClickHouse):
    @contextmanager
    def _cursor(self, statement: str) -> Iterator[Any]:
        with ExitStack() as undo:
            for name, value in self._room_for(statement).items():
                [(own,)] = self._execute(f"SELECT getSetting('{name}')")
                undo.callback(self._execute, f"SET {name} = {own}")
                self._execute(f"SET {name} = {value}")
            with super()._cursor(statement) as cursor:
                yield cursor


class Client(ClickHouse):
    driver_has = "query_rows_stream"

    def _stream(self, statement: str) -> Iterator[Row]:
        settings = self._room_for(statement)
        with self._explaining():
            if statement.startswith(("SELECT", "WITH")):
                with self._con.query_rows_stream(statement, settings=settings) as rows:
                    yield from rows
            else:
                yield from self._con.query(statement, settings=settings).result_rows

    def _result(self, statement: str) -> tuple[list[str], list[Row]]:
        settings = self._room_for(statement)
        with self._explaining():
            result = self._con.query(statement, settings=settings)
        # A result without rows comes without its columns.
        names = result.column_names or [name for name, *_ in self._execute(f"DESCRIBE ({statement})")]
        return list(names), list(map(tuple, result.result_rows))


def _duckdb_type(type_: str) -> str:
    if inner := re.fullmatch(r"(Nullable|LowCardinality|Array)\((.*)\)", type_):
        return _duckdb_type(inner[2]) + "[]" * (inner[1] == "Array")
    if decimal := re.fullmatch(r"Decimal\((\d+), (\d+)\)", type_):
        return f"DECIMAL({decimal[1]},{decimal[2]})" if int(decimal[1]) <= 38 else "NUMERIC"
    return next((name for pattern, name in _TYPES.items() if re.fullmatch(pattern, type_, re.DOTALL)), type_)
