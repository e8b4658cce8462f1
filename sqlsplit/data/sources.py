"""Turns what users pass as a source into a table that queries can read."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import exp

from sqlsplit.data import files
from sqlsplit.data.columns import Column, Feature
from sqlsplit.data.files import File
from sqlsplit.data.reading.calls import check_width
from sqlsplit.data.reading.formats import read_file
from sqlsplit.engine import Engine
from sqlsplit.engine.sql import Expr, qualified, sql, text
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

    base: str | File | None
    where: str | None
    query: str | None


def open_source(engine: Engine, source: object, *, expected: Sequence[Feature] = (), keep: bool = False) -> Source:
    """`expected` gives the types to read a text file's columns as. `keep` is for rows that are read many times."""
    if isinstance(source, Narrowed):
        return _open_narrowed(engine, source, expected)
    if isinstance(source, str | os.PathLike) and files.is_path(source):
        if engine.dialect != "duckdb":
            return _describe(engine, *engine.parquet_table(os.fspath(source)))
        table, columns, repeatable = read_file(engine, source if isinstance(source, File) else File(source), expected)
        opened = Source(table, tuple(columns), repeatable)
        return kept(engine, opened) if keep else opened
    if isinstance(source, str):
        opened = _describe(engine, *engine.stored_table(name_parts(source)))
        if keep and opened.repeatable:
            size = sql("SELECT count(*) FROM $source", source=opened.table)
            engine.watch(repr(source), lambda: (engine.columns(opened.table), engine.fetch(size)))
        return opened
    return _describe(engine, *engine.foreign_table(source, "given"))


def _open_narrowed(engine: Engine, chosen: Narrowed, expected: Sequence[Feature]) -> Source:
    # A query may be what turns a column into numbers.
    expected = [feature for feature in expected if feature.family == "text" or not chosen.query]
    base = open_source(engine, chosen.base, expected=expected) if chosen.base else None
    opened = _describe(engine, _narrow(base.table if base else None, chosen, engine.dialect), repeatable=False)
    # A column that comes through unchanged keeps its doubt.
    before = {column: column for column in base.columns} if base else {}
    return replace(opened, columns=tuple(before.get(column, column) for column in opened.columns))


def _narrow(base: Expr | None, chosen: Narrowed, dialect: str) -> Expr:
    try:
        rows = sqlglot.parse_one(chosen.query, read=dialect) if chosen.query else sql("SELECT * FROM source")
        where = sqlglot.parse_one(chosen.where, read=dialect, into=exp.Condition) if chosen.where else exp.true()
    except sqlglot.errors.SqlglotError as error:
        raise SourceError(f"Cannot read the SQL that chooses the rows: {str(error).splitlines()[0]}") from error
    if not isinstance(rows, exp.Query):
        raise SourceError("The query must be a single SELECT.")
    # As text, they are safe from the rewrites that are meant for our own templates.
    parts = {"rows": exp.Subquery(this=exp.Var(this=rows.sql(dialect))), "where": exp.Var(this=where.sql(dialect))}
    template = "SELECT * FROM $rows AS chosen WHERE $where"
    if base is None:
        return sql(template, **parts)
    return sql(f"WITH source AS (SELECT * FROM $base) {template}", base=base, **parts)


def kept(engine: Engine, source: Source) -> Source:
    """A copy of the source, unless reading it again is as good."""
    if source.repeatable:
        return source
    engine.create("source", sql("SELECT * FROM $source", source=source.table))
    return replace(source, table=exp.table_("source", "scratch"), repeatable=True)


def name_parts(name: str) -> list[str]:
    """`catalog.schema.table` in parts. Double quotes keep a dot inside a part."""
    parts = next(csv.reader([name.replace("\n", " ").replace("\r", " ")], delimiter="."), [])
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise SourceError(f"{name!r} is neither a table name (catalog.schema.table at most) nor a data file.")
    return parts


def table_named(name: str, dialect: str) -> Expr:
    """A table or data file for SQL that will run elsewhere, so it need not exist here."""
    if dialect == "duckdb" and files.is_path(name):
        return exp.Table(this=text(name))
    # A plain name stays unquoted, to be folded to whichever case the engine prefers.
    return stored_name(name, plain='"' not in name and dialect in ("snowflake", "postgres"))


def stored_name(name: str, *, plain: bool = False) -> exp.Table:
    return qualified(name_parts(name), quoted=None if plain else True)


def _describe(engine: Engine, table: Expr, repeatable: bool) -> Source:
    types = engine.columns(table)
    check_width(len(types))
    return Source(table, tuple(Column.of(*column) for column in types.items()), repeatable)
