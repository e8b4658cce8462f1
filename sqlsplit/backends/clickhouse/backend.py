"""The ClickHouse engine, behind a clickhouse_connect client or chdb's DB-API connection.

No statement's meaning relies on a setting, as a read-only user may change none.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlsplit.backends.base import Row
from sqlsplit.backends.clickhouse.dialect import ClickHouseDialect
from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.sql import Expr, commas

# A large tree, or many categories, make a long statement.
_ROOM = {"max_query_size": 2**28, "max_ast_elements": 10**7, "max_expanded_ast_elements": 10**8}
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
    create_as = "CREATE TABLE {} ENGINE = MergeTree ORDER BY tuple() AS {}"

    def _types(self, query: Expr) -> dict[str, str]:
        return {name: _duckdb_type(type_) for name, type_, *_ in self._run(f"DESCRIBE ({self.render(query)})")}


class Chdb(ClickHouse):
    @contextmanager
    def _working(self) -> Iterator[None]:
        [own] = self._execute(f"SELECT {commas(f'getSetting({name!r})' for name in _ROOM)}")
        try:
            self._execute(f"SET {commas(f'{name} = {value}' for name, value in _ROOM.items())}")
            yield
        finally:
            self._execute(f"SET {commas(f'{name} = {value}' for name, value in zip(_ROOM, own, strict=True))}")


class Client(ClickHouse):
    driver_has = "query_rows_stream"

    def _stream(self, statement: str) -> Iterator[Row]:
        with self._explaining():
            if statement.startswith(("SELECT", "WITH")):
                with self._con.query_rows_stream(statement, settings=self._room) as rows:
                    yield from rows
            else:
                yield from self._con.query(statement, settings=self._room).result_rows

    def _result(self, statement: str) -> tuple[list[str], list[Row]]:
        with self._explaining():
            result = self._con.query(statement, settings=self._room)
        # A result without rows comes without its columns.
        names = result.column_names or [name for name, *_ in self._execute(f"DESCRIBE ({statement})")]
        return list(names), list(map(tuple, result.result_rows))

    @property
    def _room(self) -> dict[str, Any]:
        known = self._con.server_settings
        return {name: value for name, value in _ROOM.items() if name in known and not known[name].readonly}


def _duckdb_type(type_: str) -> str:
    if inner := re.fullmatch(r"(Nullable|LowCardinality|Array)\((.*)\)", type_):
        return _duckdb_type(inner[2]) + "[]" * (inner[1] == "Array")
    if decimal := re.fullmatch(r"Decimal\((\d+), (\d+)\)", type_):
        return f"DECIMAL({decimal[1]},{decimal[2]})" if int(decimal[1]) <= 38 else "NUMERIC"
    return next((name for pattern, name in _TYPES.items() if re.fullmatch(pattern, type_, re.DOTALL)), type_)
