"""The DuckDB engine."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import duckdb
from sqlglot import exp

from sqlsplit import feedback
from sqlsplit.backends.base import SCRATCH_PREFIX, Backend, Row, no_such_table
from sqlsplit.backends.duckdb.dialect import DuckDBDialect
from sqlsplit.backends.duckdb.scratch_file import ScratchFile
from sqlsplit.errors import EngineError, ParameterError, RoomError, SourceError
from sqlsplit.sql import Expr, Query, qualified, sql, text

T = TypeVar("T")

# Counting by node, class and bin is several times faster in an array than in a hash table.
_ARRAY_KEY_BITS = 20
_SCRATCH_TABLE = re.compile(r"\bscratch\.(\w+)(?: AS (\w+))?")


def open_database(path: str = ":memory:", *, read_only: bool = False) -> duckdb.DuckDBPyConnection:
    """A connection of our own, which spills to a private folder rather than to the current one."""
    folder = tempfile.mkdtemp(prefix="sqlsplit-")
    try:
        con = duckdb.connect(path, read_only=read_only, config={"temp_directory": folder})
    except duckdb.Error as error:
        shutil.rmtree(folder)
        raise SourceError(f"Cannot open the database {path!r}: {_cause(error)}") from error
    weakref.finalize(con, shutil.rmtree, folder, ignore_errors=True)
    con.execute("SET enable_progress_bar = false")
    return con


class DuckDB(Backend):
    dialect = DuckDBDialect()
    updates_in_place = True

    def __init__(self, con: Any, source: object = None) -> None:
        if con is None:
            # A relation has no public way to its connection.
            con = source._con if isinstance(source, duckdb.DuckDBPyRelation) else open_database()
        elif not (hasattr(con, "sql") and hasattr(con, "register")):
            raise ParameterError(
                f"con must be a DuckDB or psycopg 3 connection, or a SparkSession, not {type(con).__name__}."
            )
        super().__init__(con)
        self._con: duckdb.DuckDBPyConnection = con
        self._foreign: dict[str, object] = {}
        self._folders: list[str] = []
        self._file = ScratchFile(self._run)
        self._worker = ThreadPoolExecutor(1)

    @contextmanager
    def _working(self) -> Iterator[None]:
        with ExitStack() as undo:
            undo.callback(self._worker.shutdown)
            # In a transaction that the engine has aborted, the setting could not be put back.
            if not self._in_transaction():
                [(bits,)] = self._execute("SELECT current_setting('perfect_ht_threshold')")
                undo.callback(self._execute, f"SET SESSION perfect_ht_threshold = {bits}")
                self._execute(f"SET SESSION perfect_ht_threshold = {_ARRAY_KEY_BITS}")
            undo.callback(self._remove_folders)
            undo.callback(self._file.close)
            undo.callback(self._drop_all)
            undo.callback(self._drop_all)  # Twice, as Ctrl-C may come during the first.
            yield

    def _drop_all(self) -> None:
        for name in reversed(list(self._scratch)):
            self.drop(name)

    def _responds(self) -> bool:
        return not _fate(self._con)

    def _in_transaction(self) -> bool:
        return self._execute("SELECT txid_current()") == self._execute("SELECT txid_current()")

    def create_large(self, name: str, query: Query, size: float) -> None:
        # A transaction may write to only one database beside the temporary one.
        if size > self.memory and not self._in_transaction() and self._file.takes(size):
            self._create_in_file(name, query)
        else:
            self.create(name, query)

    def create(self, name: str, query: Query) -> None:
        (self._create_in_file if name in self._file.tables else super().create)(name, query)

    def _create_in_file(self, name: str, query: Query) -> None:
        self.view(name, f"SELECT * FROM {self._file.store(name, self.render(query))}")

    def update(self, name: str, clauses: str) -> None:
        self.fetch(f"UPDATE {self._file.tables.get(name, SCRATCH_PREFIX + name)} AS {name} {clauses}")

    def append(self, name: str, query: Query) -> None:
        self._run(f"INSERT INTO {self._file.tables.get(name, SCRATCH_PREFIX + name)} {self.render(query)}")

    def drop(self, name: str) -> None:
        super().drop(name)
        self._file.drop(name)

    def scratch_folder(self) -> Path:
        self._folders.append(folder := tempfile.mkdtemp(prefix="sqlsplit-"))
        return Path(folder)

    def _remove_folders(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)

    def fetch_apart(self, query: Query) -> list[Row]:
        statement = self.render(query)
        feedback.statement(statement)
        with explaining(), self._con.cursor() as cursor:
            return interruptibly(cursor, self._worker, lambda: cursor.execute(statement).fetchall())

    @cached_property
    def memory(self) -> int:
        [(limit,)] = self._execute("SELECT TRY(parse_formatted_bytes(current_setting('memory_limit')))")
        return int(limit or 2**40)

    def columns(self, table: Expr) -> dict[str, str]:
        # Unlike execute(), sql() leaves the caller's transaction alive when a name does not bind.
        try:
            relation = self._con.sql(self.render(sql("SELECT * FROM $source", source=table)))
        except duckdb.Error as error:
            raise SourceError(f"Cannot read the source: {_cause(error)}{_fate(self._con)}") from error
        return dict(zip(relation.columns, map(str, relation.types), strict=True))

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        catalog = self._execute(
            "SELECT database_name, schema_name, table_name, true FROM duckdb_tables() UNION ALL "
            "SELECT database_name, schema_name, view_name, false FROM duckdb_views() WHERE NOT internal"
        )
        namesakes = [stored for _, _, name, stored in catalog if name.casefold() == parts[-1].casefold()]
        if not namesakes:
            raise no_such_table(parts, [entry[:3] for entry in catalog])
        return qualified(parts), all(namesakes)

    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        name = self._new_name(name)
        try:
            if not isinstance(rows, duckdb.DuckDBPyRelation) and self._in_transaction():
                # A frame that DuckDB cannot take would abort the transaction.
                with self._con.cursor() as trial:
                    trial.register(name, rows)
            self._con.register(SCRATCH_PREFIX + name, rows)
        except (duckdb.Error, TypeError) as error:
            raise SourceError(
                f"Cannot read a source of type {type(rows).__name__}: {_cause(error)} "
                "Pass a table name, a path, a data frame, or a relation on the same connection." + _fate(self._con)
            ) from error
        self._foreign[name] = rows
        self._undo.callback(self._unregister, name)
        repeatable = isinstance(rows, Sized) and not isinstance(rows, duckdb.DuckDBPyRelation)
        return exp.table_(name, "scratch"), repeatable

    def lazy(self, query: Expr) -> Any:
        statement = self.render(query)
        feedback.statement(statement)
        while self._folders:
            weakref.finalize(self._con, shutil.rmtree, self._folders.pop(), ignore_errors=True)
        with explaining(self._con):
            for name in self._foreign:
                # The result holds on to the rows themselves, as their name is about to go.
                return self._held(name).query(SCRATCH_PREFIX + name, statement)
            return self._con.sql(statement)

    def replace_table(self, table: exp.Table, query: Expr) -> None:
        self._check_not_read(table, query)
        self._run(f"CREATE OR REPLACE TABLE {self.render(table)} AS {self.render(query)}")

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        views = self._execute("SELECT lower(view_name), sql FROM duckdb_views() WHERE NOT internal")
        relations = [rows for rows in self._foreign.values() if isinstance(rows, duckdb.DuckDBPyRelation)]
        read: set[str] = set()
        pending = [self.render(query), *(rows.sql_query() for rows in relations)]
        while pending:
            # Unlike get_table_names, this only parses, so it copes with a query that reads files.
            parsed = f"json_tree(json_serialize_sql({text(pending.pop()).sql(self.dialect.name)}))"
            names = self._execute(f"SELECT lower(value ->> '$') FROM {parsed} WHERE key = 'table_name'")
            found = {name for (name,) in names} - read
            pending += [create.partition(" AS ")[2] for view, create in views if view in found]
            read |= found
        return table.name.lower() in read

    def _held(self, name: str) -> duckdb.DuckDBPyRelation:
        rows = self._foreign[name]
        self._unregister(name)
        # DuckDB finds `rows` among this function's variables.
        return rows if isinstance(rows, duckdb.DuckDBPyRelation) else self._con.sql("SELECT * FROM rows")

    def _unregister(self, name: str) -> None:
        with explaining():
            self._con.unregister(SCRATCH_PREFIX + name)

    def render(self, query: Query) -> str:
        """A template is DuckDB's SQL already, and parsing it would take longer than running it on a small table."""
        if not isinstance(query, str) or feedback.showing_sql():
            return super().render(query)
        return _SCRATCH_TABLE.sub(lambda found: f"{SCRATCH_PREFIX}{found[1]} AS {found[2] or found[1]}", query)

    def _execute(self, statement: str) -> list[Row]:
        return interruptibly(self._con, self._worker, lambda: self._con.execute(statement).fetchall())


@contextmanager
def explaining(con: duckdb.DuckDBPyConnection | None = None) -> Iterator[None]:
    """Turns DuckDB's errors into ours. Given the connection, it also says what became of its transaction."""
    try:
        yield
    except duckdb.Error as error:
        if isinstance(error, duckdb.OutOfMemoryException) or "No space left" in str(error):
            remedy = "Raise DuckDB's memory_limit, free space on the disk, or use fewer threads."
            raise RoomError(f"DuckDB ran out of room: {_cause(error)} {remedy}{_fate(con)}") from error
        raise EngineError(f"DuckDB failed: {_cause(error)}{_fate(con)}") from error
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # DuckDB's report of Ctrl-C.
            raise
        raise KeyboardInterrupt from None


def interruptibly(con: duckdb.DuckDBPyConnection, worker: Executor, job: Callable[[], T]) -> T:
    """Run a statement on another thread. While DuckDB waits for its own threads, it does not notice Ctrl-C."""
    with explaining(con):
        outcome = worker.submit(job)
        try:
            return outcome.result()
        finally:
            while not outcome.done():
                con.interrupt()
                wait([outcome], timeout=0.05)


def _fate(con: duckdb.DuckDBPyConnection | None) -> str:
    try:
        if con:
            con.execute("SELECT 1").fetchall()
    except duckdb.Error as error:
        if "transaction is aborted" in str(error):
            return " The open transaction is aborted: roll it back, and repeat its changes."
    return ""


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".!") + "."
