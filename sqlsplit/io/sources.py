"""Turns what users pass as a source into a table that queries can read."""

import csv
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlglot
from sqlglot import exp

from sqlsplit.backends import Backend, Dialect
from sqlsplit.errors import SourceError
from sqlsplit.io import files
from sqlsplit.io.calls import check_width
from sqlsplit.io.files import File
from sqlsplit.io.formats import read_file
from sqlsplit.schema.columns import Column, Feature
from sqlsplit.sql import Expr, qualified, sql, text


@dataclass(frozen=True)
class Source:
    table: Expr
    columns: tuple[Column, ...]
    repeatable: bool
    """Whether a second read is cheap, and sure to give the same rows."""
    index: frozenset[str] = frozenset()
    """The columns that label the rows, as a pandas index does. They are carried through, but are no features."""


@dataclass(frozen=True)
class Narrowed:
    """Rows chosen by SQL that the user wrote: a query, which may read the base as `source`, then a condition."""

    base: str | File | None
    where: str | None
    query: str | None


def open_source(
    backend: Backend,
    source: object,
    *,
    expected: Sequence[Feature] = (),
    keep: bool = False,
    categorical: Sequence[str] | None = None,
) -> Source:
    """`expected` gives the types to read a text file's columns as. `keep` is for rows that are read many times.

    `categorical` is for learning: it names the columns, such as the target, whose text is never read as numbers.
    """
    if isinstance(source, Narrowed):
        return _open_narrowed(backend, source, expected)
    if isinstance(source, str | os.PathLike) and files.is_path(source):
        if not backend.dialect.reads_files:
            return _describe(backend, *backend.parquet_table(os.fspath(source)))
        table, columns, repeatable = read_file(backend, source if isinstance(source, File) else File(source), expected)
        opened = Source(table, tuple(columns), repeatable)
        return kept(backend, opened) if keep else opened
    if isinstance(source, str):
        opened = _describe(backend, *backend.stored_table(name_parts(source)))
        if keep and opened.repeatable:
            size = sql("SELECT count(*) FROM $source", source=opened.table)
            backend.watch(repr(source), lambda: (backend.columns(opened.table), backend.fetch(size)))
        return opened
    return _describe(backend, *backend.foreign_table(source, "given"))


def _open_narrowed(backend: Backend, chosen: Narrowed, expected: Sequence[Feature]) -> Source:
    # A query may be what turns a column into numbers.
    expected = [feature for feature in expected if feature.family == "text" or not chosen.query]
    base = open_source(backend, chosen.base, expected=expected) if chosen.base else None
    opened = _describe(backend, _narrow(base.table if base else None, chosen, backend.dialect), repeatable=False)
    # A column that comes through unchanged keeps its doubt.
    before = {column: column for column in base.columns} if base else {}
    return replace(opened, columns=tuple(before.get(column, column) for column in opened.columns))


def _narrow(base: Expr | None, chosen: Narrowed, dialect: Dialect) -> Expr:
    try:
        rows = sqlglot.parse_one(chosen.query, read=dialect.name) if chosen.query else sql("SELECT * FROM source")
        where = sqlglot.parse_one(chosen.where, read=dialect.name, into=exp.Condition) if chosen.where else exp.true()
    except sqlglot.errors.SqlglotError as error:
        raise SourceError(f"Cannot read the SQL that chooses the rows: {str(error).splitlines()[0]}") from error
    if not isinstance(rows, exp.Query):
        raise SourceError("The query must be a single SELECT.")
    # As text, they are safe from the rewrites that are meant for our own templates.
    parts = {
        "rows": exp.Subquery(this=exp.Var(this=rows.sql(dialect.name))),
        "where": exp.Var(this=where.sql(dialect.name)),
    }
    template = "SELECT * FROM $rows AS chosen WHERE $where"
    if base is None:
        return sql(template, **parts)
    return sql(f"WITH source AS (SELECT * FROM $base) {template}", base=base, **parts)


def kept(backend: Backend, source: Source) -> Source:
    """A copy of the source, unless reading it again is as good."""
    if source.repeatable:
        return source
    copy = backend.materialize(sql("SELECT * FROM $source", source=source.table), "source")
    return replace(source, table=exp.to_table(str(copy)), repeatable=True)


def name_parts(name: str) -> list[str]:
    """`catalog.schema.table` in parts. Double quotes keep a dot inside a part."""
    parts = next(csv.reader([name.replace("\n", " ").replace("\r", " ")], delimiter="."), [])
    if not 1 <= len(parts) <= 3 or not all(parts):
        raise SourceError(f"{name!r} is neither a table name (catalog.schema.table at most) nor a data file.")
    return parts


def table_named(name: str, dialect: Dialect) -> Expr:
    """A table or data file for SQL that will run elsewhere, so it need not exist here."""
    if dialect.reads_files and files.is_path(name):
        return exp.Table(this=text(name))
    # A plain name stays unquoted, to be folded to whichever case the engine prefers.
    return stored_name(name, plain='"' not in name and dialect.folds_names)


def stored_name(name: str, *, plain: bool = False) -> exp.Table:
    return qualified(name_parts(name), quoted=None if plain else True)


def _describe(backend: Backend, table: Expr, repeatable: bool) -> Source:
    types = backend.columns(table)
    check_width(len(types))
    return Source(table, tuple(Column.of(*column) for column in types.items()), repeatable)
