"""A warehouse behind a DB-API connection. It needs only the right to SELECT, unless the user asks for a new table."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from sqlglot import exp

from sqlsplit.backends.base import Row, no_such_table
from sqlsplit.backends.constants import Columns
from sqlsplit.backends.duckdb.connection import quoted
from sqlsplit.backends.outputs import Writer
from sqlsplit.backends.relation import Relation, as_table
from sqlsplit.backends.select_only import SelectOnly
from sqlsplit.errors import EngineError, ParameterError, SourceError
from sqlsplit.sql import Expr, Query, commas, qualified, sql

_ROWS_AT_ONCE = 10_000
_VALUES_AT_ONCE = 50_000
_TABLES = """
    SELECT table_catalog, table_schema, table_name FROM information_schema.tables
    WHERE lower(table_schema) NOT IN ('information_schema', 'pg_catalog', 'system')"""


class DBAPI(SelectOnly):
    title: ClassVar[str]
    driver_has: ClassVar[str] = "cursor"
    """The method that tells a connection from the driver's other objects."""

    def __init__(self, con: Any) -> None:
        if not hasattr(con, self.driver_has):
            raise ParameterError(f"con must be a connection to {self.title}, not {type(con).__name__}.")
        super().__init__(con)
        self._con = con

    @abstractmethod
    def _types(self, query: Expr) -> dict[str, str]:
        """The names of the query's columns, and their types in DuckDB's spelling. No row is to be read."""

    def _working(self) -> AbstractContextManager[None]:
        return nullcontext()

    def user_settings(self) -> AbstractContextManager[None]:
        return nullcontext()

    def columns(self, table: Expr) -> dict[str, str]:
        try:
            return self._types(sql("SELECT * FROM $source AS source LIMIT 0", source=table))
        except EngineError as error:
            raise SourceError(f"Cannot read the source. {error}") from error

    def stored_table(self, parts: Sequence[str]) -> tuple[Expr, bool]:
        """No statement sees the same snapshot as the next."""
        folded = tuple(map(self.dialect.table_name, parts))
        for spelling in dict.fromkeys([tuple(parts), folded]):
            try:
                self.columns(table := qualified(spelling))
                return table, False
            except SourceError as error:
                failure = error
        with suppress(EngineError):
            listed = self._execute(_TABLES)
            if not any(entry[-len(parts) :] == folded for entry in listed):
                raise no_such_table(parts, listed)
        raise failure

    def foreign_table(self, rows: object, name: str) -> tuple[Expr, bool]:
        return as_table(rows, self.title), False

    def lazy(self, query: Expr) -> Relation:
        return Relation(self._con, self.render(query), self._result)

    def writer(self) -> Writer:
        return _NewTables(self)

    def _execute(self, statement: str) -> list[Row]:
        return [tuple(float(v) if isinstance(v, Decimal) else v for v in row) for row in self._stream(statement)]

    def _stream(self, statement: str) -> Iterator[Row]:
        with self._cursor(statement) as cursor:
            while cursor.description and (rows := cursor.fetchmany(_ROWS_AT_ONCE)):
                yield from rows

    def _download(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        """A line of JSON for each batch of rows, with a list for each column."""
        rows = self._stream(self._shown(self.render(query)))
        with file.open("w", encoding="utf-8") as lines:
            while batch := list(islice(rows, _VALUES_AT_ONCE // len(types))):
                print(json.dumps(dict(zip(types, zip(*batch, strict=True), strict=True)), default=str), file=lines)
        lists = commas(f"{name}: '{type_}[]'" for name, type_ in types.items())
        return f"""
            SELECT {commas(f"unnest({name}) AS {name}" for name in types)}
            FROM read_json(
                {quoted(str(file))}, columns = {{{lists}}}, format = 'newline_delimited', maximum_object_size = {2**26}
            )"""

    def _result(self, statement: str) -> tuple[list[str], list[Row]]:
        with self._cursor(statement) as cursor:
            rows = list(map(tuple, cursor.fetchall()))
            return [column[0] for column in cursor.description], rows

    def _description(self, query: Expr) -> Sequence[Sequence[Any]]:
        """For each column: its name, type code, display size, size, precision, scale, and whether it may be NULL."""
        with self._cursor(self._shown(self.render(query))) as cursor:
            cursor.fetchall()
            return list(cursor.description)

    def _escaped(self, statement: str) -> str:
        """The statement as the driver must get it, to send it on unchanged."""
        return statement

    @contextmanager
    def _cursor(self, statement: str) -> Iterator[Any]:
        with self._explaining(), closing(self._con.cursor()) as cursor:
            cursor.execute(self._escaped(statement))
            yield cursor

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # The drivers have no class of errors in common, and let the network's through.
            cause = " ".join(str(getattr(error, "message", None) or error).split())
            raise EngineError(f"{self.title} failed: {cause[:500].rstrip('.')}.") from error


class _NewTables(Writer):
    """Without transactions no rows can be replaced safely."""

    def write(self, name: str, table: exp.Table, query: Expr, marks: Sequence[str]) -> None:
        super().write(name, self._folded(table), query, marks)

    def write_constants(self, name: str, table: exp.Table, columns: Columns, marks: Sequence[str]) -> None:
        """They may not fit into one statement. The table is new, so after a failure it is dropped."""
        backend = self._backend
        first, *others = backend.dialect.table_in_parts(columns)
        self.write(name, table, first, marks)
        written = backend.render(self._folded(table))
        try:
            for rows in others:
                backend.run(f"INSERT INTO {written} {backend.render(rows)}")
        except BaseException:
            with suppress(EngineError):
                backend.run(f"DROP TABLE {written}")
            raise

    def _folded(self, table: exp.Table) -> exp.Table:
        return qualified([self._backend.dialect.table_name(part.name) for part in table.parts])
