"""The DuckDB engine."""

import weakref
from collections.abc import Iterator, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import duckdb
from sqlglot import exp

from sqlsplit import feedback
from sqlsplit.backends import constants
from sqlsplit.backends.base import Backend, Row, no_such_table
from sqlsplit.backends.duckdb.catalog import Catalog
from sqlsplit.backends.duckdb.connection import Connection, cause, explaining, fate, open_database
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.backends.duckdb.scratch_file import ScratchFile
from sqlsplit.backends.duckdb.writer import DuckDBWriter
from sqlsplit.backends.table import Table
from sqlsplit.backends.temporary import new_folder, remove_folder
from sqlsplit.errors import ParameterError, SourceError
from sqlsplit.sql import Expr, Query, qualified, sql

__all__ = ["DuckDB", "explaining", "open_database"]

# Counting by node, class and bin is several times faster in an array than in a hash table.
_FAST_SETTINGS = {"perfect_ht_threshold": "20"}


class DuckDB(Backend):
    dialect = DuckDBDialect()
    updates_in_place = True

    def __init__(self, con: Any, source: object = None) -> None:
        if con is None:
            # A relation has no public way to its connection.
            con = source._con if isinstance(source, duckdb.DuckDBPyRelation) else open_database()
        elif not (hasattr(con, "sql") and hasattr(con, "register")):
            raise ParameterError(
                "con must be a connection to DuckDB, PostgreSQL (psycopg 3), Trino, ClickHouse, Snowflake, BigQuery or "
                f"Redshift, or a SparkSession, not {type(con).__name__}."
            )
        super().__init__(con)
        self._con: duckdb.DuckDBPyConnection = con
        self._scratch: dict[str, str] = {}
        """Whether each scratch object is a TABLE or a VIEW."""
        self._uploads: dict[str, object] = {}
        """What each table of values from Python holds, also after it is freed."""
        self._foreign: dict[str, object] = {}
        self._folders: list[str] = []
        self._file = ScratchFile(self.run)
        self._worker = ThreadPoolExecutor(1)
        self._connection = Connection(con, self._worker)
        self._catalog = Catalog(self._connection)
        self._own_settings: Mapping[str, str] = {}

    @contextmanager
    def _working(self) -> Iterator[None]:
        with ExitStack() as undo:
            undo.callback(self._worker.shutdown)
            self._own_settings = undo.enter_context(self._connection.standard_settings())
            undo.enter_context(self._connection.using(_FAST_SETTINGS))
            undo.callback(self._remove_folders)
            undo.callback(self._file.close)
            undo.callback(self._drop_all)
            undo.callback(self._drop_all)  # Twice, as Ctrl-C may come during the first.
            yield

    def user_settings(self) -> AbstractContextManager[None]:
        return self._connection.using(self._own_settings)

    def _drop_all(self) -> None:
        self._uploads.clear()
        for name in reversed(list(self._scratch)):
            self._release(name)

    def _responds(self) -> bool:
        return not fate(self._con)

    def _store(self, name: str, query: Query, size: float) -> None:
        # A transaction may write to only one database beside the temporary one.
        if size and size > self.memory and not self._connection.in_transaction() and self._file.takes(size):
            self._define(name, f"SELECT * FROM {self._file.store(name, self.render(query))}")
        else:
            self._create("TABLE", name, query)

    def upload(self, types: Mapping[str, str], rows: Sequence[Sequence[Any]], purpose: str) -> Table:
        """Each level uploads a few small tables. They stay until they are replaced, as every statement takes time."""
        table, contents = self._new_table(f"listed_{purpose}"), (dict(types), list(rows))
        if self._uploads.get(table.name) != contents:
            self._create("TABLE", table.name, self.dialect.table(constants.of_rows(types, rows)))
            self._uploads[table.name] = contents
        return table

    def _define(self, name: str, query: Query) -> None:
        self._create("VIEW", name, query)

    def _create(self, kind: str, name: str, query: Query) -> None:
        self._scratch[name] = kind
        self.run(f"CREATE OR REPLACE TEMPORARY {kind} {name} AS {self.render(query)}")

    def _release(self, name: str) -> None:
        if name not in self._uploads and (kind := self._scratch.get(name)):
            self.run(f"DROP {kind} IF EXISTS {name}")
            del self._scratch[name]
        self._file.drop(name)

    def _storage(self, name: str) -> str:
        return self._file.tables.get(name, name)

    def scratch_folder(self) -> Path:
        self._folders.append(folder := new_folder())
        return Path(folder)

    def _remove_folders(self) -> None:
        for folder in self._folders:
            remove_folder(folder)

    def fetch_apart(self, query: Query) -> list[Row]:
        statement = self.render(query)
        feedback.statement(statement)
        with explaining(), self._con.cursor() as cursor:
            apart = Connection(cursor, self._worker)
            with apart.standard_settings():
                return apart.execute(statement)

    @cached_property
    def memory(self) -> int:
        [(limit,)] = self._execute("SELECT TRY(parse_formatted_bytes(current_setting('memory_limit')))")
        return int(limit or 2**40)

    def columns(self, table: Expr) -> dict[str, str]:
        # Unlike execute(), sql() leaves the caller's transaction alive when a name does not bind.
        try:
            relation = self._con.sql(self.render(sql("SELECT * FROM $source", source=table)))
        except duckdb.Error as error:
            raise SourceError(f"Cannot read the source: {cause(error)}{fate(self._con)}") from error
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        if not (found := self._catalog.find(parts)):
            raise no_such_table(parts, [entry[:3] for entry in self._catalog.entries()])
        # An open transaction sees one snapshot. Outside one, a change can only be noticed in DuckDB's own tables.
        if found.kind == "duckdb" and not self._connection.in_transaction():
            self.watched.add(repr(".".join(parts)), partial(self._catalog.fingerprint, found))
        return qualified(parts), found.kind == "duckdb"

    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        name = self._new_name(name)
        try:
            if not isinstance(rows, duckdb.DuckDBPyRelation) and self._connection.in_transaction():
                # A frame that DuckDB cannot take would abort the transaction.
                with self._con.cursor() as trial:
                    trial.register(name, rows)
            self._con.register(name, rows)
        except (duckdb.Error, TypeError) as error:
            raise SourceError(
                f"Cannot read a source of type {type(rows).__name__}: {cause(error)} "
                "Pass a table name, a path, a data frame, or a relation on the same connection." + fate(self._con)
            ) from error
        self._foreign[name] = rows
        self._undo.callback(self._unregister, name)
        repeatable = isinstance(rows, Sized) and not isinstance(rows, duckdb.DuckDBPyRelation)
        return exp.table_(name), repeatable

    def lazy(self, query: Expr) -> Any:
        statement = self.render(query)
        feedback.statement(statement)
        while self._folders:
            weakref.finalize(self._con, remove_folder, self._folders.pop())
        with explaining(self._con):
            for name in self._foreign:
                # The result holds on to the rows themselves, as their name is about to go.
                return self._held(name).query(name, statement)
            return self._con.sql(statement)

    def writer(self) -> DuckDBWriter:
        return DuckDBWriter(self, self._connection)

    def _held(self, name: str) -> duckdb.DuckDBPyRelation:
        rows = self._foreign[name]
        self._unregister(name)
        if isinstance(rows, duckdb.DuckDBPyRelation):
            return rows
        # DuckDB finds `rows` among this function's variables.
        with self._connection.using({"python_enable_replacements": "true"}):
            return self._con.sql("SELECT * FROM rows")

    def _unregister(self, name: str) -> None:
        with explaining():
            self._con.unregister(name)

    def render(self, query: Query) -> str:
        """A template is DuckDB's SQL already, and parsing it would take longer than running it on a small table."""
        return query if isinstance(query, str) else super().render(query)

    def _execute(self, statement: str) -> list[Row]:
        return self._connection.execute(statement)
