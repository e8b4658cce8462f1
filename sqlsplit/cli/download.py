"""Brings a server's scored rows to this machine, when the user asks for them as a file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb

from sqlsplit.data.sources import open_source
from sqlsplit.engine import connect
from sqlsplit.engine.duck import open_database
from sqlsplit.engine.sql import sql


@contextmanager
def downloaded(rows: Any) -> Iterator[duckdb.DuckDBPyRelation]:
    """They pass through a file, so that they need not fit in memory."""
    if isinstance(rows, duckdb.DuckDBPyRelation):
        yield rows
        return
    with connect(None, rows) as engine, open_database() as con:
        source = open_source(engine, rows)
        types = {column.name: column.type if column.family else "JSON" for column in source.columns}
        with (file := engine.scratch_folder() / "rows.jsonl").open("w") as lines:
            for row in engine.stream(sql("SELECT * FROM $rows AS scored", rows=source.table)):
                print(json.dumps(dict(zip(types, row, strict=True)), default=str), file=lines)
        yield con.read_json(str(file), columns=types, format="newline_delimited")
