"""The Spark engine.

It works in a clone of the caller's session, so its settings and views are its own. A scratch table is a local
checkpoint, which cuts the plan behind it: no plan grows with the depth of the tree.
"""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sqlsplit.backends import constants
from sqlsplit.backends.base import Row, no_such_table
from sqlsplit.backends.duckdb.connection import quoted
from sqlsplit.backends.spark.dialect import SparkDialect
from sqlsplit.backends.spark.errors import cause, explaining
from sqlsplit.backends.spark.plans import (
    FOR_SPEED,
    SMALL_BYTES,
    SOURCE,
    STANDARD,
    largest_read,
    settings_for,
    with_broadcasts,
)
from sqlsplit.backends.spark.writer import SparkWriter
from sqlsplit.backends.table import SCRATCH_PREFIX, Table
from sqlsplit.backends.warehouse import Warehouse, from_parquet
from sqlsplit.errors import EngineError, ParameterError, SourceError
from sqlsplit.sql import Expr, Query, commas, parsed, qualified, sql

_RAW_TEXT = "spark.sql.parser.escapedStringLiterals"
_USERS_OWN = ("spark.sql.session.timeZone", "spark.sql.ansi.enabled")
_COSTLY_STEP = r"^[ :+-]*\w*(Join|Aggregate|Window|Limit|Sample|Python|Pandas)|JDBCRelation|HiveTableRelation"
_TYPES = {
    "int": "INTEGER",
    "string": "VARCHAR",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
    "void": "VARCHAR",
}


class Spark(Warehouse):
    dialect = SparkDialect()
    session_type: type = SparkSession

    def __init__(self, con: SparkSession) -> None:
        if not isinstance(con, self.session_type):
            raise ParameterError(f"con must be a SparkSession, not {type(con).__name__}.")
        super().__init__(con)
        self._session = con
        self._held: dict[str, Any] = {}
        self._foreign: dict[str, DataFrame] = {}
        self._bytes: dict[str, int] = {}
        self._settings: dict[str, str] = {}

    @contextmanager
    def _working(self) -> Iterator[None]:
        try:
            yield
        finally:
            for name in list(self._held):
                self._release(name)

    @contextmanager
    def user_settings(self) -> Iterator[None]:
        try:
            for name in _USERS_OWN:
                self._set(name, self._session.conf.get(name))
            yield
        finally:
            for name in _USERS_OWN:
                self._set(name, STANDARD[name])

    @cached_property
    def _clone(self) -> Any:
        """Made at first use, by when the source has a name in the caller's session.

        The public `newSession` would lose the caller's temporary views and functions, so the JVM is asked.
        """
        clone = self._session._jsparkSession.cloneSession()
        for name, value in (STANDARD | FOR_SPEED).items():
            clone.conf().set(name, value)
        return clone

    def _set(self, name: str, value: Any) -> None:
        self._clone.conf().set(name, value)

    @cached_property
    def _cores(self) -> int:
        return self._session.sparkContext.defaultParallelism

    def _frame(self, statement: str) -> DataFrame:
        return DataFrame(self._clone.sql(statement), self._session)

    @cached_property
    def memory(self) -> int:
        status = self._session.sparkContext.statusTracker()
        return sum(executor.totalOnHeapStorageMemory for executor in status.getExecutorInfos()) or 2**30

    def columns(self, table: Expr) -> dict[str, str]:
        try:
            with explaining():
                rows = self._frame(self.render(sql("SELECT * FROM $source", source=table)))
        except EngineError as error:
            raise SourceError(f"Cannot read the source. {error}") from error
        return {name: _duckdb_type(type_) for name, type_ in rows.dtypes}

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        name, catalog = self.render(table := qualified(parts)), self._session.catalog
        with explaining():
            if not catalog.tableExists(name):
                raise no_such_table(parts, [(*(t.namespace or ()), t.name) for t in catalog.listTables()])
            return table, self._is_stable(".".join(parts), table, self._session.table(name))

    def foreign_table(self, rows: Any, name: str) -> tuple[Expr, bool]:
        try:
            frame = rows if isinstance(rows, DataFrame) else self._session.createDataFrame(_typed(rows))
        except (PySparkException, TypeError, ValueError) as error:
            raise SourceError(
                f"Spark cannot read a source of type {type(rows).__name__}: {cause(error)} "
                "Pass a table name, a Parquet path or a DataFrame."
            ) from error
        view = f"{SCRATCH_PREFIX}{name}_{uuid.uuid4().hex}"
        # Dropping a view also uncaches its plan, so the view gets a plan of its own.
        frame.where("true").createTempView(view)
        self._foreign[view] = frame
        self._undo.callback(self._session.catalog.dropTempView, view)
        return (table := qualified([view])), self._is_stable("source", table, frame)

    def parquet_table(self, path: str) -> tuple[Expr, bool]:
        try:
            with explaining():
                return self.foreign_table(self._session.read.parquet(path), "given")
        except EngineError as error:
            raise SourceError(f"Cannot read {path!r} as Parquet. {error}") from error

    def _is_stable(self, name: str, table: Expr, rows: DataFrame) -> bool:
        """Whether it only reads files, whose changes can be noticed. A small source is copied, to be one task."""
        # No public call tells whether a plan is deterministic.
        optimised = rows._jdf.queryExecution().optimizedPlan()
        self._bytes[SOURCE] = int(str(optimised.stats().sizeInBytes()))
        if self._bytes[SOURCE] <= SMALL_BYTES // 8 or re.search(_COSTLY_STEP, optimised.toString(), re.MULTILINE):
            return False
        if stable := bool(optimised.deterministic() and rows.inputFiles()):
            self.watched.add(repr(name), partial(self._file_stamps, table))
        return stable

    def _file_stamps(self, table: Expr) -> set[Row]:
        """The size and time of each file behind the table. The files' content is not read."""
        with explaining():
            files = self._frame(f"TABLE {self.render(table)}").inputFiles()
            # Spark takes a path as a pattern.
            paths = [re.sub(r"[][{}*?\\]", r"\\\g<0>", unquote(file)) for file in files]
            listed = self._session.read.load(paths, format="binaryFile").select("path", "length", "modificationTime")
            return set(listed.collect())

    def lazy(self, query: Expr) -> DataFrame:
        """It belongs to the caller's session, and so is parsed by that session's settings."""
        if self._session.conf.getAll.get(_RAW_TEXT) == "true":
            raise ParameterError(f"{_RAW_TEXT} would garble the model's values. Set it to false.")
        with explaining():
            return self._in_session(self._shown(self.render(query)))

    def _in_session(self, statement: str) -> DataFrame:
        return self._session.sql(statement)

    def writer(self) -> SparkWriter:
        return SparkWriter(self, self._session, self._frame)

    def fetch(self, query: Query) -> list[Row]:
        with explaining():
            return [tuple(row) for row in self._planned(query).collect()]

    def _download_sums(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        with explaining():
            rows = self._planned(query).toDF(*types).toArrow()
        import_module("pyarrow.parquet").write_table(rows, file, compression="none")
        return from_parquet(file, types)

    def _download(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        """Spark writes each row as JSON, and sends a partition at a time."""
        seconds = "yyyy-MM-dd HH:mm:ss.SSSSSS"  # Its default stops at milliseconds.
        formats = f"map('timestampFormat', '{seconds}XXX', 'timestampNTZFormat', '{seconds}')"
        statement = self._shown(f"SELECT to_json(struct(*), {formats}) FROM ({self.render(query)})")
        with explaining(), file.open("w", encoding="utf-8") as lines:
            lines.writelines(f"{line}\n" for (line,) in self._frame(statement).toLocalIterator(prefetchPartitions=True))
        columns = commas(f"{name}: '{type_}'" for name, type_ in types.items())
        return f"SELECT * FROM read_json({quoted(str(file))}, columns = {{{columns}}}, format = 'newline_delimited')"

    def _store(self, name: str, query: Query, size: float) -> None:
        with explaining():
            self._checkpoint(name, self._planned(query))

    def insert(self, table: Table, query: Query) -> None:
        with explaining():
            self._checkpoint(table.name, self._frame(f"TABLE {table}").union(self._planned(query)))

    def upload(self, types: Mapping[str, str], rows: Sequence[Sequence[Any]], purpose: str) -> Table:
        """The values stay in the plan, as storing them would cost a job."""
        table = self._new_table(purpose)
        with explaining():
            self._shown_frame(self.dialect.table(constants.of_rows(types, rows))).createOrReplaceTempView(table.name)
        self._bytes[table.name] = min(8 * len(types) * len(rows), SMALL_BYTES)
        return table

    def _define(self, name: str, query: Query) -> None:
        self._bytes[name] = largest_read(parsed(query), self._bytes)
        self.run(f"CREATE OR REPLACE TEMPORARY VIEW {name} AS {self.render(query)}")

    def _release(self, name: str) -> None:
        if stored := self._held.pop(name, None):
            stored.unpersist(False)

    def _planned(self, query: Query) -> DataFrame:
        query = parsed(query)
        largest = largest_read(query, self._bytes)
        for name, value in settings_for(largest, self._cores).items() - self._settings.items():
            self._set(name, value)
            self._settings[name] = value
        return self._shown_frame(with_broadcasts(query, self._bytes) if largest > SMALL_BYTES else query)

    def _shown_frame(self, query: Query) -> DataFrame:
        return self._frame(self._shown(self.render(query)))

    def _checkpoint(self, name: str, rows: DataFrame) -> None:
        rows = rows.localCheckpoint(eager=False)
        # The public `unpersist` releases only cached plans, so a checkpoint is released through its RDD.
        stored = rows._jdf.logicalPlan().rdd()
        try:
            self._bytes[name] = stored.count() * 8 * (len(rows.columns) + 1)  # Counting is what stores the rows.
        finally:
            self._release(name)
            self._held[name] = stored
        (rows.coalesce(1) if self._bytes[name] <= SMALL_BYTES else rows).createOrReplaceTempView(name)

    def _execute(self, statement: str) -> list[Row]:
        with explaining():
            return [tuple(row) for row in self._frame(statement).collect()]


def _duckdb_type(type_: str) -> str:
    if element := re.fullmatch(r"array<(\w+)>", type_):
        return f"{_duckdb_type(element[1])}[]"
    return "VARCHAR" if re.match(r"(string|varchar|char)\b", type_) else _TYPES.get(type_, type_.upper())


def _typed(rows: Any) -> Any:
    """A pandas frame goes through Arrow, as Spark's own conversion would turn a missing text into 'nan'."""
    if not type(rows).__module__.startswith("pandas"):
        return rows
    return import_module("pyarrow").Table.from_pandas(rows, preserve_index=False)
