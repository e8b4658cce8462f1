"""The ClickHouse engine, behind a clickhouse_connect client or chdb's DB-API connection.

No statement's meaning relies on a setting, as a read-only user may change none. Only a working table is ever stored.
"""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from sqlsplit.backends.base import Row
from sqlsplit.backends.clickhouse.dialect import ClickHouseDialect
from sqlsplit.backends.dbapi import DBAPI
from sqlsplit.backends.table import Table
from sqlsplit.backends.warehouse import from_parquet
from sqlsplit.errors import EngineError
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, Query

# A large tree, or many categories, make a long statement.
_ROOM = {"max_query_size": 2**28, "max_ast_elements": 10**7, "max_expanded_ast_elements": 10**8}
_SHORT = 50_000  # No statement of so many characters reaches those limits.
_STORED_BYTES = range(2**24, 2**30)  # A smaller table is as quickly read again, and a larger one is not ours to hold.
# Where there are several servers, the next statement may reach one that lacks the temporary table.
_SPREAD = "SELECT count(*) FROM system.tables WHERE match(engine, '^(Replicated|Shared|Distributed)')"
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

    def __init__(self, con: Any) -> None:
        super().__init__(con)
        self._held: set[str] = set()

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            yield
        finally:
            for name in list(self._held):
                self._release(name)

    def counts_in_place(self, size: float) -> bool:
        return int(size) not in _STORED_BYTES or not self._has_temporary_tables

    @cached_property
    def _has_temporary_tables(self) -> bool:
        """That takes the right to create them, and a client with a session."""
        if self._execute(_SPREAD) != [(0,)]:
            return False
        with suppress(EngineError), self.store("SELECT 1 AS one", "trial") as trial:
            return bool(self.fetch(f"SELECT one FROM {trial}"))
        return False

    def materialize(self, query: Query, purpose: str, *, size: float = 0) -> Table:
        """What reads a stored table is stored too, as it may outlast that table."""
        reads_held = self._held and any(name in self.render(query) for name in self._held)
        if reads_held or not self.counts_in_place(size):
            return self.store(query, purpose)
        return super().materialize(query, purpose)

    def _store(self, name: str, query: Query, size: float) -> None:
        self._held.add(name)
        self.run(f"CREATE TEMPORARY TABLE {name} ENGINE = Memory AS {self.render(query)}")

    def _release(self, name: str) -> None:
        with suppress(EngineError):  # It may never have been made, and it ends with its session anyway.
            self.run(f"DROP TEMPORARY TABLE {name}")
        self._held.discard(name)

    def _types(self, query: Expr) -> dict[str, str]:
        return {name: _duckdb_type(type_) for name, type_, *_ in self.run(f"DESCRIBE ({self.render(query)})")}

    def _sent(self, found: Column) -> Expr:
        """The drivers would drop a moment's zone, or give it one."""
        value = super()._sent(found)
        if found.family != "timestamp":
            return value
        return self.dialect.exact_text(self.dialect.in_utc(value) if found.type.endswith("ZONE") else value)

    def _download_sums(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        file.write_bytes(self._as_parquet(self._shown(self.render(query))))
        return from_parquet(file, types)

    @abstractmethod
    def _as_parquet(self, statement: str) -> bytes: ...

    def _room_for(self, statement: str) -> dict[str, Any]:
        """The limits to raise. A user whose `readonly` is 1 has to do with the server's own."""
        return _ROOM if len(statement) > _SHORT and self._execute("SELECT getSetting('readonly')") != [(1,)] else {}


class Chdb(ClickHouse):
    @contextmanager
    def _cursor(self, statement: str) -> Iterator[Any]:
        with self._with_room(statement), super()._cursor(statement) as cursor:
            yield cursor

    def _as_parquet(self, statement: str) -> bytes:
        with self._with_room(statement), self._explaining():
            return bytes(self._con.query(statement, "Parquet").bytes())

    @contextmanager
    def _with_room(self, statement: str) -> Iterator[None]:
        with ExitStack() as undo:
            for name, value in self._room_for(statement).items():
                [(own,)] = self._execute(f"SELECT getSetting('{name}')")
                undo.callback(self._execute, f"SET {name} = {own}")
                self._execute(f"SET {name} = {value}")
            yield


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

    def _as_parquet(self, statement: str) -> bytes:
        settings = self._room_for(statement)
        with self._explaining():
            return bytes(self._con.raw_query(statement, settings=settings, fmt="Parquet"))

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
