"""Brings a server's scored rows to this machine, when the user asks for them as a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from sqlsplit.backends import connect
from sqlsplit.backends.duckdb.connection import open_database
from sqlsplit.backends.warehouse import Warehouse
from sqlsplit.schema.columns import Column


@contextmanager
def downloaded(rows: Any) -> Iterator[duckdb.DuckDBPyRelation]:
    """They pass through a file, so that they need not fit in memory."""
    if isinstance(rows, duckdb.DuckDBPyRelation):
        yield rows
        return
    with connect(None, rows) as backend, open_database() as con:
        assert isinstance(backend, Warehouse)
        table, _ = backend.foreign_table(rows, "given")
        columns = [Column(*found) for found in backend.columns(table).items()]
        yield con.sql(backend.download(table, columns, backend.scratch_folder() / "rows.parquet").sql("duckdb"))
