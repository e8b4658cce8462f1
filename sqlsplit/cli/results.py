"""Writes scored rows to a file, whole or not at all."""

import os
from concurrent.futures import ThreadPoolExecutor

import duckdb
from sqlglot import exp

from sqlsplit.backends.base import SCRATCH_PREFIX
from sqlsplit.backends.duckdb.backend import explaining, interruptibly
from sqlsplit.errors import ParameterError
from sqlsplit.io.output import FORMULA, PathLike, defused, replacing
from sqlsplit.sql import column, named, sql, text

_SCORED = f"{SCRATCH_PREFIX}scored"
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
        query = _for_spreadsheets(rows) if "csv" in _FORMATS[suffix] else f"SELECT * FROM {_SCORED}"
        place = text(str(draft)).sql("duckdb")
        _run(rows, f"COPY ({query}) TO {place} ({_FORMATS[suffix]}, USE_TMP_FILE false)")


def _run(rows: duckdb.DuckDBPyRelation, statement: str) -> None:
    with ThreadPoolExecutor(1) as worker:
        interruptibly(rows._con, worker, lambda: rows.query(_SCORED, statement))


def _for_spreadsheets(rows: duckdb.DuckDBPyRelation) -> str:
    columns = []
    for name, type_ in zip(rows.columns, rows.types, strict=True):
        value = column(name)
        if type_.id in ("varchar", "enum"):
            value = sql("regexp_replace($value, $start, '''\\1')", value=value, start=text(f"^{FORMULA}"))
        columns.append(named(value, defused(name), quoted=True))
    return exp.select(*columns).from_(_SCORED).sql("duckdb")
