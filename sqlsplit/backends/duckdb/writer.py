"""Replaces the rows of a DuckDB table."""

from sqlglot import exp

from sqlsplit.backends import outputs
from sqlsplit.backends.base import Backend
from sqlsplit.backends.duckdb.catalog import Catalog
from sqlsplit.backends.duckdb.connection import Connection
from sqlsplit.backends.table import Table
from sqlsplit.errors import EngineError, ParameterError
from sqlsplit.sql import Expr


class DuckDBWriter(outputs.Writer):
    def __init__(self, backend: Backend, connection: Connection) -> None:
        super().__init__(backend)
        self._connection, self._catalog = connection, Catalog(connection)

    def _existing(self, table: exp.Table) -> outputs.Existing | None:
        found = self._catalog.find([part.name for part in table.parts])
        return outputs.Existing(found.table, self._catalog.obstacle(found)) if found else None

    def _reads(self, query: Expr, table: exp.Table) -> bool:
        return self._catalog.is_read_by(self._backend.render(query), table)

    def _replace_rows(self, table: exp.Table, rows: Table) -> None:
        draft = exp.table_(rows.name)
        old, new = self._catalog.declared(table), self._catalog.declared(draft)
        name = self._backend.render(table)
        # DuckDB drops or retypes a column only of a table without indexes.
        indexes = self._catalog.indexes(table) if old.items() - new.items() else []
        if indexes and self._connection.in_transaction():
            raise ParameterError(
                f"{table.name!r} has indexes, so DuckDB cannot change its columns inside a transaction. Commit first."
            )
        staying = [index for index in indexes if index.columns <= set(map(str.lower, new))]
        for index in staying:  # The new rows may break a unique index, which must show while the old rows are there.
            self._backend.run(index.create_on(draft))
        try:
            for index in indexes:
                self._backend.run(index.drop)
            with self._connection.atomically():
                self._backend.run(f"DELETE FROM {name}")
                for change in outputs.alterations(name, old, new, self._backend.dialect):
                    self._backend.run(change)
                self._backend.run(f"INSERT INTO {name} BY NAME FROM {self._backend.render(draft)}")
            indexes = staying
        except EngineError as error:
            remedy = f"{table.name!r} keeps its old rows. If its keys or constraints are in the way, drop it first."
            raise type(error)(f"{error} {remedy}") from error
        finally:
            for index in indexes:
                self._backend.run(index.create_on(table))
