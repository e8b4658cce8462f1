"""Writes scored rows to a file or a table, whole or not at all."""

import os
import re

import duckdb
from sqlglot import exp

from sqlsplit.cli.printing import FORMULA_START
from sqlsplit.data.sources import name_parts, table_named
from sqlsplit.engine.duck import explaining
from sqlsplit.engine.sql import column, named, sql, text
from sqlsplit.errors import ParameterError
from sqlsplit.output import PathLike, replacing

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
    with replacing(path) as draft, explaining():
        query = _for_spreadsheets(rows) if "csv" in _FORMATS[suffix] else "SELECT * FROM scored"
        rows.query("scored", f"COPY ({query}) TO {text(str(draft)).sql('duckdb')} ({_FORMATS[suffix]})")


def _for_spreadsheets(rows: duckdb.DuckDBPyRelation) -> str:
    columns = []
    for name, type_ in zip(rows.columns, rows.types, strict=True):
        value = column(name)
        if type_.id in ("varchar", "enum"):
            value = sql("regexp_replace($value, $start, '''\\1')", value=value, start=text(FORMULA_START))
        columns.append(named(value, re.sub(FORMULA_START, r"'\1", name), quoted=True))
    return exp.select(*columns).from_("scored").sql("duckdb")


def write_table(con: duckdb.DuckDBPyConnection, rows: duckdb.DuckDBPyRelation, name: str) -> None:
    with explaining():
        if name_parts(name)[-1].casefold() in {read.casefold() for read in con.get_table_names(rows.sql_query())}:
            raise ParameterError(f"{name!r} is also an input. Choose another table for the output.")
        rows.query(
            "scored",
            f"CREATE OR REPLACE TABLE {table_named(name, 'duckdb').sql('duckdb')} AS SELECT * FROM scored",
        )
