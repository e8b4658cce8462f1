"""The PostgreSQL engine.

All its work is one transaction, or a savepoint in the caller's, that is rolled back at the end unless it wrote a table.
That removes the scratch tables and settings whatever happens, and an error never aborts the caller's transaction.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from sqlglot import exp

from sqlsplit.backends.base import Row, no_such_table
from sqlsplit.backends.dialect import FEW_OPTIONS
from sqlsplit.backends.postgres import catalog
from sqlsplit.backends.postgres.dialect import PostgresDialect
from sqlsplit.backends.postgres.results import STANDARD_SETTINGS, explaining, quoted, result, run, set_local
from sqlsplit.backends.postgres.writer import PostgresWriter, check_column_names
from sqlsplit.backends.relation import Relation, as_table
from sqlsplit.backends.select_only import SelectOnly
from sqlsplit.backends.table import Table
from sqlsplit.errors import EngineError, ParameterError, SourceError
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, Query, call, commas, qualified, sql, text

_WORK_KILOBYTES = 64 * 1024
_SETTINGS = STANDARD_SETTINGS | {
    "timezone": "UTC",
    "client_min_messages": "warning",
    # The planner knows little of scratch tables, so it is told to join as the queries are written, and by hashing.
    "jit": "off",
    "enable_nestloop": "off",
    "enable_sort": "off",
    "join_collapse_limit": "1",
    "from_collapse_limit": "1",
    "default_statistics_target": "5",
    "parallel_tuple_cost": "1",  # So its workers add the rows up, rather than pass them on to one that does.
}
# The user's own query needs the user's zone, and a planner that is free to choose.
_FOR_OUR_QUERIES = [name for name in _SETTINGS if re.match("timezone|enable_|parallel_|.*_collapse_", name)]
_POWERS = """
    SELECT current_setting('transaction_read_only') = 'off' AND has_database_privilege(current_database(), 'TEMP'),
        greatest(current_setting('max_parallel_workers_per_gather')::int, 1)"""
_LARGEST_TABLE = 2**14


class Postgres(SelectOnly):
    """It counts in place even where it may store, as it reads no temporary table in parallel."""

    dialect = PostgresDialect()
    unstored = "NOT MATERIALIZED "

    def __init__(self, con: psycopg.Connection[Any]) -> None:
        if not isinstance(con, psycopg.Connection):
            raise ParameterError(f"con must be a psycopg Connection, not {type(con).__name__}.")
        super().__init__(con)
        self._con = con
        self._scratch: dict[str, list[Row]] = {}
        """The columns of each scratch table, freed or not."""
        self._own_settings: dict[str, str] = {}

    @contextmanager
    def _working(self) -> Iterator[None]:
        status = self._con.info.transaction_status
        if status == TransactionStatus.INERROR:
            raise EngineError("The connection's open transaction is aborted: roll it back first.")
        with explaining(), self._con.transaction(force_rollback=True) as self._transaction:
            if status == TransactionStatus.IDLE:  # Every read of the source then sees the same rows.
                self._execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            work_mem = f"{max(self._work_kilobytes(), _WORK_KILOBYTES)}kB"
            self._own_settings = set_local(self._con, _SETTINGS | {"work_mem": work_mem})
            [(self.stores, self.least_branches)] = self._execute(_POWERS)
            yield

    def snapshot(self, source: Expr, purpose: str) -> Table:
        if not self.stores:  # The user's query is then part of every statement.
            set_local(self._con, {"timezone": self._own_settings["timezone"]})
        return super().snapshot(source, purpose)

    @contextmanager
    def user_settings(self) -> Iterator[None]:
        ours = set_local(self._con, {name: self._own_settings[name] for name in _FOR_OUR_QUERIES})
        try:
            yield
        finally:
            if self._responds():
                set_local(self._con, ours)

    def watch(self, name: str, state: Callable[[], object]) -> None:
        """A table is read in one snapshot."""
        if self._may_change:
            super().watch(name, state)

    def known_place(self, value: Expr, options: Sequence[Expr]) -> Expr:
        """A text's hash picks its place from a table of bytes, several times as fast as any search for it."""
        if FEW_OPTIONS < len(options) < 256 and options[0].is_string:
            listed = commas(f"hashtext({self.render(option)})" for option in options)
            [(hashes,)] = self._execute(f"SELECT ARRAY[{listed}]")
            hashes = [each & (2**31 - 1) for each in hashes]
            for size in range(len(hashes), _LARGEST_TABLE):
                if len(places := {each % size: place for place, each in enumerate(hashes, 1)}) == len(hashes):
                    table = call("decode", text(bytes(places.get(at, 0) for at in range(size)).hex()), text("hex"))
                    at = sql(f"($hashed & {2**31 - 1}) % {size}", hashed=call("hashtext", value))
                    return call("get_byte", table, at)
        return super().known_place(value, options)

    def _keep_changes(self) -> None:
        for name in self._scratch:
            self.run(f"DROP TABLE IF EXISTS {name}")
        set_local(self._con, self._own_settings)  # They would last until the caller's transaction ends.
        self._transaction.force_rollback = False

    def _responds(self) -> bool:
        return self._con.info.transaction_status == TransactionStatus.INTRANS

    @cached_property
    def memory(self) -> int:
        # Each sort or hash of a statement may take work_mem, and spills in good order beyond it.
        return self._work_kilobytes() * 1024 * 32

    def _work_kilobytes(self) -> int:
        [(kilobytes,)] = self._execute("SELECT pg_size_bytes(current_setting('work_mem'))::int8 / 1024")
        return int(kilobytes)

    def columns(self, table: Expr) -> dict[str, str]:
        try:
            with explaining(), self._con.transaction():
                return catalog.columns(self._con, self.render(sql("SELECT * FROM $source", source=table)))
        except EngineError as error:
            raise SourceError(f"Cannot read the source. {error}") from error

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        if found := catalog.find(self._con, parts, "relkind IN ('r', 'p', 'm')"):
            # In the caller's transaction at READ COMMITTED, each statement would see another snapshot.
            [(isolation,)] = self._execute("SHOW transaction_isolation")
            return qualified(found[:2]), found[2] and isolation in ("repeatable read", "serializable")
        raise no_such_table(parts, catalog.tables(self._con))

    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        return as_table(rows, "PostgreSQL"), False

    def lazy(self, query: Expr) -> Relation:
        check_column_names(query)
        return Relation(self._con, self.render(query), partial(result, self._con))

    def writer(self) -> PostgresWriter:
        return PostgresWriter(self, self._con, self._keep_changes)

    def _store(self, name: str, query: Query, size: float) -> None:
        statement = self.render(query)
        freed, self._scratch[name] = self._scratch.get(name), catalog.shape(self._con, statement)
        if freed == self._scratch[name]:
            self.run(f"INSERT INTO {name} {statement}")
        else:
            if freed:
                self.run(f"DROP TABLE {name}")
            self.run(f"CREATE TEMPORARY TABLE {name} AS {statement}")
        self.run(f"ANALYZE {name}")

    def _release(self, name: str) -> None:
        """A dropped table would keep its disk space and locks until the rollback, so it is emptied and used again."""
        self.run(f"TRUNCATE {name}")

    def _sent(self, found: Column) -> Expr:
        value = super()._sent(found)
        return value if found.family else exp.Var(this=f"(to_json({self.render(value)}) #>> '{{}}')")

    def _download(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        statement = self._shown(f"COPY ({self.render(query)}) TO STDOUT (FORMAT csv)")
        with (
            explaining(),
            psycopg.Cursor(self._con) as cursor,
            cursor.copy(statement) as rows,
            file.open("wb") as lines,
        ):
            lines.writelines(rows)
        columns = commas(f"{name}: '{type_}'" for name, type_ in types.items())
        return f"""
            SELECT * FROM read_csv(
                {quoted(str(file))}, columns = {{{columns}}}, auto_detect = false, header = false,
                quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false
            )"""

    def _execute(self, statement: str) -> list[Row]:
        return run(self._con, statement)
