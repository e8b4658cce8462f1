"""Turns what users pass as a source into a table that queries can read."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import exp

from sqlsplit.data import files
from sqlsplit.data.columns import Column
from sqlsplit.data.text_types import typed
from sqlsplit.engine import Engine
from sqlsplit.engine.sql import Expr, sql, text
from sqlsplit.errors import SourceError


@dataclass(frozen=True)
class Source:
    table: Expr
    columns: tuple[Column, ...]
    repeatable: bool
    """Whether a second read is cheap, and sure to give the same rows."""


@dataclass(frozen=True)
class Narrowed:
    """Rows chosen by SQL that the user wrote: a query, which may read the base as `source`, then a condition."""

    base: str | None
    where: str | None
    query: str | None


def open_source(engine: Engine, source: object, *, expected: Sequence[Column] = (), keep: bool = False) -> Source:
    """`expected` gives the types to read a text file's columns as. `keep` copies a text file as it is read."""
    if isinstance(source, Narrowed):
        base = source.base and open_source(engine, source.base, expected=expected)
        return _describe(engine, _narrow(base.table if base else None, source, engine.dialect), repeatable=False)
    if isinstance(source, str | os.PathLike) and files.is_path(source):
        table, is_text = files.reader(os.fspath(source))
        opened = _describe(engine, table, repeatable=not is_text)
        if not is_text:
            return opened
        opened = kept(engine, opened) if keep else opened
        return _describe(engine, typed(engine, opened.table, opened.columns, expected), opened.repeatable)
    if isinstance(source, str):
        return _describe(engine, *engine.stored_table(name_parts(source)))
    return _describe(engine, *engine.foreign_table(source, "given"))


def _narrow(base: Expr | None, chosen: Narrowed, dialect: str) -> Expr:
    try:
        rows = sqlglot.parse_one(chosen.query, read=dialect) if chosen.query else sql("SELECT * FROM source")
        where = sqlglot.parse_one(chosen.where, read=dialect, into=exp.Condition) if chosen.where else exp.true()
    except sqlglot.errors.SqlglotError as error:
        raise SourceError(f"Cannot read the SQL that chooses the rows: {str(error).splitlines()[0]}") from error
    if not isinstance(rows, exp.Query):
        raise SourceError("The query must be a single SELECT.")
    template = "SELECT * FROM $rows AS chosen WHERE $where"
    if base is None:
        return sql(template, rows=rows, where=where)
    return sql(f"WITH source AS (SELECT * FROM $base) {template}", base=base, rows=rows, where=where)


def kept(engine: Engine, source: Source) -> Source:
    """A copy of the source, unless reading it again is as good."""
    if source.repeatable:
        return source
    engine.create("source", sql("SELECT * FROM $source", source=source.table))
    return replace(source, table=exp.table_("source", "scratch"), repeatable=True)


def name_parts(name: str) -> list[str]:
    """`catalog.schema.table` in parts. Double quotes keep a dot inside a part."""
    parts = next(csv.reader([name.replace("\n", " ")], delimiter="."), [])
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise SourceError(f"{name!r} is neither a table name (catalog.schema.table at most) nor a data file.")
    return parts


def table_named(name: str, dialect: str) -> Expr:
    """A table or data file for SQL that will run elsewhere, so it need not exist here."""
    if dialect == "duckdb" and files.is_path(name):
        return exp.Table(this=text(name))
    # A plain name stays unquoted, to be folded to whichever case the engine prefers.
    plain = '"' not in name and dialect in ("snowflake", "postgres")
    parts = [exp.to_identifier(part, quoted=None if plain else True) for part in name_parts(name)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False)))


def _describe(engine: Engine, table: Expr, repeatable: bool) -> Source:
    return Source(table, tuple(Column.of(*column) for column in engine.columns(table).items()), repeatable)
