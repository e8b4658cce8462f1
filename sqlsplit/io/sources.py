"""Turns what users pass as a source into a table that queries can read."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from sqlsplit.backends import Backend, connect
from sqlsplit.errors import SourceError
from sqlsplit.io import files
from sqlsplit.io.files import File
from sqlsplit.io.index import arrow_index, parquet_index, unnamed_index
from sqlsplit.io.narrowed import Narrowed, narrowed_table
from sqlsplit.io.numeric_text import find_numbers, without_blanks
from sqlsplit.io.read_calls import check_width, explaining
from sqlsplit.io.readers import find_files, read_parquet, read_text
from sqlsplit.io.table_names import name_parts
from sqlsplit.schema.columns import Column, Feature, folded
from sqlsplit.schema.names import listed
from sqlsplit.sql import Expr, cast, column, named, sql

_QUERY = re.compile(r"\s*(select|with)\s.*\sfrom\s", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Source:
    table: Expr
    columns: tuple[Column, ...]
    repeatable: bool
    """Whether a second read is cheap, and sure to give the same rows."""
    index: frozenset[str] = frozenset()
    """The columns that label the rows, as a pandas index does. They are carried through, but are no features."""
    from_text: frozenset[str] = frozenset()
    """The columns that hold numbers as text, and are read as numbers."""
    parsed: bool = False
    """Whether it is a text file, whose columns got their types from their cells."""
    missing_marks: Sequence[str] = ()
    """The values that were read as missing because the user said so."""


def open_source(
    backend: Backend,
    source: object,
    *,
    expected: Sequence[Feature] = (),
    keep: bool = False,
    categorical: Sequence[object] | None = None,
    missing_marks: Sequence[str] = (),
) -> Source:
    """Open a table's name, a path, a `File`, a frame, a relation or `Narrowed` rows.

    For scoring, `expected` has the model's features, whose types a text file's columns are read as, and
    `missing_marks` are the model's, for a file that names none of its own.
    For learning, `categorical` names the columns, such as the target, whose text is never read as numbers.
    With `keep`, the rows will be read often: a text file is loaded once, and a table is watched for changes.
    """
    opened = _open(backend, source, expected, keep, missing_marks)
    names = [column.name for column in opened.columns]
    opened = replace(opened, index=opened.index.intersection(names) | unnamed_index(names))
    if opened.parsed:
        return made_repeatable(backend, opened) if keep else opened
    texts = [column for column in opened.columns if column.family == "text"]
    if categorical is None:
        numbers = {folded(feature.name) for feature in expected if feature.is_number}
        cleaned = {c.name: without_blanks(c.name, backend.dialect) for c in texts if folded(c.name) in numbers}
        return _with_values(opened, cleaned, {})
    declared = {folded(name) for name in listed(opened.columns, categorical) if isinstance(name, str)}
    return _with_numbers(backend, opened, [c.name for c in texts if folded(c.name) not in declared])


def _open(backend: Backend, source: object, expected: Sequence[Feature], keep: bool, marks: Sequence[str]) -> Source:
    if isinstance(source, Source):
        return source
    if isinstance(source, Narrowed):
        return _open_narrowed(backend, source, expected, marks)
    if isinstance(source, str) and _QUERY.match(source):
        raise SourceError("The source is a query's text. Pass it as con.sql(...) or --query, or make it a view.")
    if isinstance(source, str | os.PathLike) and files.is_path(source):
        return _open_file(backend, source if isinstance(source, File) else File(source), expected, marks)
    if isinstance(source, str):
        opened = _describe(backend, *backend.stored_table(name_parts(source)))
        if keep and opened.repeatable:
            size = sql("SELECT count(*) FROM $source", source=opened.table)
            backend.watch(repr(source), lambda: (backend.columns(opened.table), backend.fetch(size)))
        return opened
    return _open_frame(backend, source)


def _open_frame(backend: Backend, rows: Any) -> Source:
    # Importing pandas takes longer than a small fit, and whoever passes its frames has done so already.
    if "pandas" in sys.modules and isinstance(rows, sys.modules["pandas"].DataFrame):
        from sqlsplit.io.frames import plain_frame

        rows, index, casts = plain_frame(rows)
    else:
        index, casts = arrow_index(rows), {}
    opened = replace(_describe(backend, *backend.foreign_table(rows, "given")), index=frozenset(index))
    return _with_values(opened, {name: column(name) for name in casts}, casts)


def _open_file(backend: Backend, file: File, expected: Sequence[Feature], marks: Sequence[str]) -> Source:
    if not backend.dialect.reads_files:
        opened = _describe(backend, *backend.parquet_table(os.fspath(file)))
        with connect(None) as embedded:
            return replace(opened, index=parquet_index(embedded, files.named_by(os.fspath(file))))
    with explaining(file):
        paths, format_ = find_files(backend, file)
        if format_ == "parquet":
            return Source(*read_parquet(backend, paths), repeatable=True, index=parquet_index(backend, paths))
        file = replace(file, missing=file.missing or marks)
        table, columns = read_text(backend, paths, format_, file, expected)
        return Source(table, columns, repeatable=False, parsed=True, missing_marks=file.missing)


def _with_numbers(backend: Backend, source: Source, texts: Sequence[str]) -> Source:
    """The source with those of the text columns that hold numbers read as numbers."""
    source = made_repeatable(backend, source) if texts else source
    names = find_numbers(backend, source.table, texts)
    values = {name: without_blanks(name, backend.dialect) for name in names}
    return replace(_with_values(source, values, dict.fromkeys(names, "DOUBLE")), from_text=frozenset(names))


def _with_values(source: Source, values: Mapping[str, Expr], casts: Mapping[str, str]) -> Source:
    """The source with other values in some columns, of which some are then cast to another type."""
    if not values:
        return source
    values = {name: cast(value, casts[name]) if name in casts else value for name, value in values.items()}
    outputs = [named(values.get(c.name, column(c.name)), c.name, quoted=True) for c in source.columns]
    table = sql("SELECT $outputs FROM $source", outputs=outputs, source=source.table)
    columns = tuple(Column(c.name, casts[c.name]) if c.name in casts else c for c in source.columns)
    return replace(source, table=table, columns=columns)


def _open_narrowed(backend: Backend, chosen: Narrowed, expected: Sequence[Feature], marks: Sequence[str]) -> Source:
    # A query may be what turns a column into numbers.
    expected = [feature for feature in expected if feature.family == "text" or not chosen.query]
    base = _open(backend, chosen.base, expected, False, marks) if chosen.base else None
    opened = _describe(backend, narrowed_table(base.table if base else None, chosen, backend.dialect), repeatable=False)
    if not base:
        return opened
    # A column that comes through unchanged is still ambiguous if it was.
    before = {column: column for column in base.columns}
    columns = tuple(before.get(column, column) for column in opened.columns)
    return replace(opened, columns=columns, index=base.index, parsed=base.parsed, missing_marks=base.missing_marks)


def made_repeatable(backend: Backend, source: Source) -> Source:
    """A copy of the source, unless reading it again is as good."""
    if source.repeatable:
        return source
    copy = backend.snapshot(source.table, "source")
    return replace(source, table=exp.to_table(str(copy)), repeatable=True)


def _describe(backend: Backend, table: Expr, repeatable: bool) -> Source:
    types = backend.columns(table)
    check_width(len(types))
    return Source(table, tuple(Column.of(*column) for column in types.items()), repeatable)
