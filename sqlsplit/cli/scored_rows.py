"""Writes the rows that `predict` scored to a file, whole or not at all, or prints them."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import duckdb
from sqlglot import exp

from sqlsplit.backends import connect
from sqlsplit.backends.duckdb.connection import open_database
from sqlsplit.backends.warehouse import Warehouse
from sqlsplit.errors import ParameterError
from sqlsplit.io.output import FORMULA, PathLike, defused, replacing
from sqlsplit.schema.columns import Column
from sqlsplit.sql import Expr, column, named, sql, text
from sqlsplit.views.console import printable

_FORMATS = {
    ".parquet": "FORMAT parquet",
    ".csv": "FORMAT csv",
    ".tsv": "FORMAT csv, DELIMITER '\t'",
    ".jsonl": "FORMAT json",
}


def write_rows(rows: duckdb.DuckDBPyRelation, path: PathLike) -> None:
    suffix = os.path.splitext(os.fspath(path).lower().removesuffix(".gz"))[1]
    if suffix not in _FORMATS:
        raise ParameterError(f"Cannot tell the format of {os.fspath(path)!r}: end it in {', '.join(_FORMATS)}.")
    with connect(None, rows) as backend, replacing(path) as draft, backend.user_settings():
        table, _ = backend.foreign_table(rows, "scored")
        columns = _for_spreadsheets(rows) if "csv" in _FORMATS[suffix] else [exp.Star()]
        query = backend.render(sql("SELECT $columns FROM $table", columns=columns, table=table))
        place = backend.render(text(str(draft)))
        backend.fetch(exp.Var(this=f"COPY ({query}) TO {place} ({_FORMATS[suffix]}, USE_TMP_FILE false)"))


def _for_spreadsheets(rows: duckdb.DuckDBPyRelation) -> list[Expr]:
    columns = []
    for name, type_ in zip(rows.columns, rows.types, strict=True):
        value = column(name)
        if type_.id in ("varchar", "enum"):
            value = sql("regexp_replace($value, $start, '''\\1')", value=value, start=text(f"^{FORMULA}"))
        columns.append(named(value, defused(name), quoted=True))
    return columns


@contextmanager
def downloaded(rows: Any) -> Iterator[duckdb.DuckDBPyRelation]:
    """A warehouse's rows, brought to this machine. They pass through a file, so that they need not fit in memory."""
    if isinstance(rows, duckdb.DuckDBPyRelation):
        yield rows
        return
    with connect(None, rows) as backend, open_database() as con:
        assert isinstance(backend, Warehouse)
        table, _ = backend.foreign_table(rows, "given")
        columns = [Column(*found) for found in backend.columns(table).items()]
        yield con.sql(backend.download(table, columns, backend.scratch_folder() / "rows.parquet").sql("duckdb"))


def print_rows(rows: duckdb.DuckDBPyRelation) -> None:
    """As CSV. On a terminal, control characters are spelt out."""
    with tempfile.TemporaryDirectory() as folder:
        write_rows(rows, file := Path(folder, "rows.csv"))
        with file.open("rb") as written:
            if sys.stdout.isatty():
                for line in written:
                    click.echo(printable(line.decode().removesuffix("\n")))
            else:
                shutil.copyfileobj(written, sys.stdout.buffer)
                sys.stdout.flush()
