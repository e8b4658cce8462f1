"""An engine on a server. It only counts: its sums come back to an embedded DuckDB, which does the rest."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from sqlsplit.backends.base import Backend
from sqlsplit.backends.duckdb.backend import DuckDB
from sqlsplit.backends.duckdb.connection import quoted
from sqlsplit.backends.table import Table
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, Query, cast, column, commas, named, sql, text

_AS_TEXT = (None, "decimal", "interval", "time")  # Parquet, or the way there, would round these.


class Warehouse(Backend):
    updates_in_place = False

    @cached_property
    def local(self) -> Backend:
        embedded = DuckDB(None)
        embedded.shows_sql = False
        return self._undo.enter_context(embedded)

    @cached_property
    def _transit(self) -> Path:
        return self.scratch_folder() / "transit"

    def collect(self, query: Query, types: Mapping[str, str]) -> Table:
        try:
            return self.local.materialize(self._download_sums(query, types, self._transit), "collected")
        finally:
            self._transit.unlink(missing_ok=True)

    def share(self, table: Table, types: Mapping[str, str]) -> Table:
        return self.upload(types, self.local.fetch(f"SELECT {commas(types)} FROM {table}"), "shared")

    def download(self, table: Expr, columns: Sequence[Column], file: Path) -> Expr:
        """Copies the columns into a Parquet file, in bounded memory. Returns DuckDB's query for them.

        A type that DuckDB lacks comes as its text.
        """
        by_alias = {f"c{place}": each for place, each in enumerate(columns)}
        types = {alias: "VARCHAR" if each.family in _AS_TEXT else each.type for alias, each in by_alias.items()}
        sent = [named(self._sent(each), alias) for alias, each in by_alias.items()]
        try:
            with self.user_settings():
                query = sql("SELECT $sent FROM $table AS source", sent=sent, table=table)
                rows = self._download(query, types, self._transit)
            self.local.fetch(f"COPY ({rows}) TO {quoted(str(file))} (FORMAT parquet, COMPRESSION uncompressed)")
        finally:
            self._transit.unlink(missing_ok=True)
        restored = [named(_restored(alias, each), each.name, quoted=True) for alias, each in by_alias.items()]
        return sql("SELECT $restored FROM read_parquet($file)", restored=restored, file=text(str(file)))

    def _sent(self, found: Column) -> Expr:
        """The column in a form that `_download` takes."""
        value = column(found.name)
        return cast(value, "TEXT") if found.family in ("text", "decimal") else value

    @abstractmethod
    def _download(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        """Writes the query's rows to the file, a few at a time. Returns DuckDB's query for them."""

    def _download_sums(self, query: Query, types: Mapping[str, str], file: Path) -> str:
        """The same for plain types and rows that fit in memory, which an engine may have a quicker way for."""
        return self._download(query, types, file)


def from_parquet(file: Path, types: Mapping[str, str]) -> str:
    columns = commas(f"CAST({name} AS {type_}) AS {name}" for name, type_ in types.items())
    return f"SELECT {columns} FROM read_parquet({quoted(str(file))}) AS sums ({commas(types)})"


def _restored(alias: str, found: Column) -> Expr:
    """A decimal that is NaN becomes missing."""
    return sql(f"{'TRY_' * (found.family == 'decimal')}CAST({alias} AS {found.type if found.family else 'TEXT'})")
