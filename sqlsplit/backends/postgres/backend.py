"""The PostgreSQL engine.

All its work is one transaction, or a savepoint in the caller's, that is rolled back at the end. That removes the
scratch tables and settings whatever happens, and an error never aborts the caller's transaction.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from sqlglot import exp

from sqlsplit.backends.base import SCRATCH_PREFIX, Backend, Row, no_such_table
from sqlsplit.backends.postgres.dialect import PostgresDialect
from sqlsplit.backends.postgres.results import Relation, explaining, run
from sqlsplit.errors import EngineError, ParameterError, SourceError
from sqlsplit.sql import Expr, Query, qualified, sql, text

_NAME_BYTES = 63
_WORK_KILOBYTES = 64 * 1024
# The planner knows little of scratch tables, so it is told to join as the queries are written, and by hashing.
_SETTINGS = f"""
    SET LOCAL jit = off;
    SET LOCAL enable_nestloop = off;
    SET LOCAL enable_sort = off;
    SET LOCAL join_collapse_limit = 1;
    SET LOCAL from_collapse_limit = 1;
    SET LOCAL default_statistics_target = 5;
    SET LOCAL extra_float_digits = 3;
    SET LOCAL standard_conforming_strings = on;
    SET LOCAL datestyle = ISO;
    SET LOCAL client_min_messages = warning;
    SELECT set_config(name, greatest(setting::int, {_WORK_KILOBYTES})::text, true)
    FROM pg_settings WHERE name = 'work_mem'"""

_TYPES = {
    "smallint": "SMALLINT",
    "integer": "INTEGER",
    "bigint": "BIGINT",
    "real": "FLOAT",
    "double precision": "DOUBLE",
    "numeric": "NUMERIC",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "time without time zone": "TIME",
    "time with time zone": "TIME WITH TIME ZONE",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMP WITH TIME ZONE",
    "interval": "INTERVAL",
    "text": "VARCHAR",
    "uuid": "VARCHAR",
}
_TEXT_CATEGORIES = "SEI"  # Strings, enums and network addresses.


class Postgres(Backend):
    dialect = PostgresDialect()
    updates_in_place = False

    def __init__(self, con: psycopg.Connection[Any]) -> None:
        if not isinstance(con, psycopg.Connection):
            raise ParameterError(f"con must be a psycopg Connection, not {type(con).__name__}.")
        super().__init__(con)
        self._con = con
        self._shapes: dict[str, object] = {}

    @contextmanager
    def _working(self) -> Iterator[None]:
        status = self._con.info.transaction_status
        if status == TransactionStatus.INERROR:
            raise EngineError("The connection's open transaction is aborted: roll it back first.")
        with explaining(), self._con.transaction(force_rollback=True):
            if status == TransactionStatus.IDLE:  # Every read of the source then sees the same rows.
                self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._execute(_SETTINGS)
            yield

    def _responds(self) -> bool:
        return self._con.info.transaction_status == TransactionStatus.INTRANS

    @cached_property
    def memory(self) -> int:
        # Each sort or hash of a statement may take work_mem, and spills in good order beyond it.
        [(kilobytes,)] = self._execute("SELECT setting::int FROM pg_settings WHERE name = 'work_mem'")
        return int(kilobytes) * 1024 * 32

    def columns(self, table: Expr) -> dict[str, str]:
        try:
            with explaining(), self._con.transaction():
                shape = self._shape(self.render(sql("SELECT * FROM $source", source=table)))
        except EngineError as error:
            raise SourceError(f"Cannot read the source. {error}") from error
        known = f"""
            SELECT oid::int8, format_type(oid, NULL), typcategory FROM pg_type
            WHERE oid = ANY('{{{",".join(str(oid) for _, oid, *_ in shape)}}}')"""
        types = {oid: _duckdb_type(name, category) for oid, name, category in self._execute(known)}
        return {
            name: f"DECIMAL({digits},{scale})" if scale is not None and 0 <= scale <= digits <= 38 else types[oid]
            for name, oid, digits, scale, _ in shape
        }

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        # A name that was created without quotes is stored in lower case.
        for table in (qualified(parts), qualified([part.lower() for part in parts])):
            if kind := self._kind(table):
                return table, kind in "rpm"
        listed = """
            SELECT current_database(), nspname, relname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
            WHERE relkind IN ('r', 'p', 'm', 'v', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema')"""
        raise no_such_table(parts, self._execute(listed))

    def _kind(self, table: Expr) -> str:
        name = text(self.render(table)).sql(self.dialect.name)
        return "".join(
            kind for (kind,) in self._execute(f"SELECT relkind FROM pg_class WHERE oid = to_regclass({name})")
        )

    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        if not isinstance(rows, Relation):
            raise SourceError(
                f"PostgreSQL cannot read a {type(rows).__name__}. Name one of its tables or views, or leave out con."
            )
        return exp.Subquery(this=exp.Var(this=rows.sql_query())), False

    def lazy(self, query: Expr) -> Relation:
        return Relation(self._con, self._result(query))

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        [(plan,)] = self._execute(f"EXPLAIN (VERBOSE, FORMAT JSON) {self.render(query)}")
        listed, name = (text(value).sql(self.dialect.name) for value in (json.dumps(plan), self.render(table)))
        scans = f"""
            SELECT 1 FROM (
                SELECT to_regclass(quote_ident(scan ->> 'Schema') || '.' || quote_ident(scan ->> 'Relation Name')) AS id
                FROM jsonb_path_query({listed}, 'strict $.** ? (exists (@."Relation Name"))') AS scan
            ) AS scans
            WHERE to_regclass({name}) IN (SELECT id UNION SELECT pg_partition_ancestors(id))"""
        return bool(self._execute(scans))

    def replace_table(self, table: exp.Table, query: Expr) -> None:
        statement, name = self._result(query), self.render(table)
        self._check_not_read(table, query)
        # This alone must outlast the rollback, and must not slip into another thread's transaction.
        with self._shared.lock:
            self._undo.close()
            with explaining(), self._con.transaction():
                self._run(f"DROP TABLE IF EXISTS {name}")
                self._run(f"CREATE TABLE {name} AS {statement}")

    def _result(self, query: Expr) -> str:
        for alias in query.find_all(exp.Alias):
            if len(alias.alias.encode()) > _NAME_BYTES:
                raise ParameterError(
                    f"PostgreSQL would cut the column name {alias.alias!r} at {_NAME_BYTES} bytes. "
                    "Shorten the label or the prefix."
                )
        return self.render(query)

    def create(self, name: str, query: Query) -> None:
        statement = self.render(query)
        if not re.search(rf"\b{SCRATCH_PREFIX}{name}\b", statement):
            self._fill(name, statement)
        else:
            self._fill(spare := f"{name}_spare", statement)
            for old, new in ((name, "swapped"), (spare, name), ("swapped", spare)):
                self._run(f"ALTER TABLE {SCRATCH_PREFIX}{old} RENAME TO {SCRATCH_PREFIX}{new}")
            self._shapes[name], self._shapes[spare] = self._shapes[spare], self._shapes.get(name)
            self._run(f"TRUNCATE {SCRATCH_PREFIX}{spare}")
        self._run(f"ANALYZE {SCRATCH_PREFIX}{name}")

    def _fill(self, name: str, statement: str) -> None:
        table = SCRATCH_PREFIX + name
        if self._reuses("TABLE", name, statement):
            self._run(f"TRUNCATE {table}; INSERT INTO {table} {statement}")
        else:
            self._run(f"CREATE TEMPORARY TABLE {table} AS {statement}")

    def view(self, name: str, query: Query) -> None:
        self._reuses("VIEW", name, statement := self.render(query))
        self._run(f"CREATE OR REPLACE TEMPORARY VIEW {SCRATCH_PREFIX}{name} AS {statement}")

    def _reuses(self, kind: str, name: str, statement: str) -> bool:
        """Whether the last object of this name has the statement's columns. If not, it is dropped."""
        shape = self._shape(statement)
        if (self._scratch.get(name), self._shapes.get(name)) == (kind, shape):
            return True
        if name in self._scratch:
            self._run(f"DROP {self._scratch[name]} IF EXISTS {SCRATCH_PREFIX}{name} CASCADE")
        self._scratch[name], self._shapes[name] = kind, shape
        return False

    def drop(self, name: str) -> None:
        """A dropped table would keep its disk space and locks until the rollback, so it is emptied and used again."""
        if self._scratch.get(name) == "TABLE":
            self._run(f"TRUNCATE {SCRATCH_PREFIX}{name}")

    def stream(self, query: Query) -> Iterator[Row]:
        with explaining(), psycopg.Cursor(self._con, row_factory=tuple_row) as cursor:
            yield from cursor.stream(self.render(query))

    def _shape(self, statement: str) -> list[Row]:
        with explaining(), psycopg.Cursor(self._con) as cursor:
            cursor.execute(f"SELECT * FROM ({statement}) AS shape LIMIT 0", prepare=False)
            return [(c.name, c.type_code, c.precision, c.scale, c.display_size) for c in cursor.description or ()]

    def _execute(self, statement: str) -> list[Row]:
        return run(self._con, statement)


def _duckdb_type(name: str, category: str) -> str:
    if category == "A":
        return f"{_TYPES.get(name.removesuffix('[]'), name)}[]"
    return _TYPES.get(name, "VARCHAR" if category in _TEXT_CATEGORIES else name)
