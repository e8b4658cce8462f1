"""Brings a server's scored rows to this machine, when the user asks for them as a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from sqlsplit.backends import connect
from sqlsplit.backends.duckdb.connection import open_database
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, cast, column, commas, named, sql


@contextmanager
def downloaded(rows: Any) -> Iterator[duckdb.DuckDBPyRelation]:
    """The server writes them as JSON, and they pass through a file, so that they need not fit in memory."""
    if isinstance(rows, duckdb.DuckDBPyRelation):
        yield rows
        return
    with connect(None, rows) as backend, open_database() as con:
        table, _ = backend.foreign_table(rows, "given")
        columns = [Column(*found) for found in backend.columns(table).items()]
        query = sql(
            "SELECT $json FROM (SELECT $sent FROM $table AS scored) AS sent",
            json=backend.dialect.row_as_json("sent"),
            sent=list(map(_sent, columns)),
            table=table,
        )
        file = backend.scratch_folder() / "rows.jsonl"
        with file.open("w", encoding="utf-8") as lines, backend.user_settings():
            lines.writelines(f"{line}\n" for (line,) in backend.stream(query))
        # A type that DuckDB lacks, or spells differently, comes as its text.
        types = {c.name: "VARCHAR" if c.family in (None, "decimal", "interval") else c.type for c in columns}
        received = con.read_json(str(file), columns=types, format="newline_delimited")
        yield received.project(commas(_restored(found).sql("duckdb") for found in columns))


def _sent(found: Column) -> Expr:
    """As a JSON number, a long decimal would be rounded."""
    value = column(found.name)
    is_decimal = found.type.startswith(("DECIMAL", "NUMERIC"))
    return named(cast(value, "TEXT") if is_decimal else value, found.name, quoted=True)


def _restored(found: Column) -> Expr:
    """A decimal that is NaN becomes missing."""
    value = column(found.name)
    typed = sql(f"TRY_CAST($value AS {found.type})", value=value) if found.family == "decimal" else value
    return named(typed, found.name, quoted=True)
