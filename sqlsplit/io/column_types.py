"""Gives each column of a text file the type that all its cells share. DuckDB's own guess would lose values."""

import os
from collections.abc import Mapping, Sequence

from sqlsplit.backends import Backend
from sqlsplit.errors import DataError, SourceError
from sqlsplit.io import cells
from sqlsplit.io.ambiguous import MOMENTS, NUMBERS, ambiguity, complaint
from sqlsplit.io.cell_formats import Formats, survey
from sqlsplit.io.delimited import UNNAMED
from sqlsplit.io.files import File, option
from sqlsplit.schema.columns import Column, Feature, folded
from sqlsplit.schema.names import find_all
from sqlsplit.sql import Expr, cast, column, named, sql, text

# Within each group, a type can hold the values of those before it.
_WIDENING = (NUMBERS, ("DATE", "TIMESTAMP"), ("TIMESTAMP WITH TIME ZONE",), ("TIME",), ("BOOLEAN",))


def typed(
    backend: Backend, table: Expr, types: Mapping[str, str], file: File, expected: Sequence[Feature]
) -> tuple[Expr, tuple[Column, ...]]:
    """The table with its text columns cast, and its columns. Those that a model expects are read as its types."""
    surveyed = survey(backend, table, [name for name, type_ in types.items() if type_ == "VARCHAR"], file)
    empty = {name for name, formats in surveyed.items() if name.startswith(UNNAMED) and formats.keys() <= {"blank"}}
    raw = [Column.of(name, type_) for name, type_ in types.items() if name not in empty]
    as_text = find_all(raw, file.text, "text")
    _check_header(raw, file)
    _check_footer(backend, table, {c.name: surveyed.get(c.name, {}) for c in raw if c not in as_text}, file)
    has_points = any("DOUBLE" in formats for formats in surveyed.values())
    wanted = {folded(feature.name): feature for feature in expected}
    columns, outputs = [], []
    for source in raw:
        if (formats := surveyed.get(source.name)) is None:
            found, value = _from_json(source, file, source in as_text)
        else:
            feature = wanted.get(folded(source.name))
            found = source if source in as_text else _decide(source.name, formats, feature, has_points)
            value = _from_text(found, formats, feature, file)
        columns.append(found)
        outputs.append(named(value, source.name, quoted=True))
    return sql("SELECT $outputs FROM $source", outputs=outputs, source=table), tuple(columns)


def _from_text(found: Column, formats: Formats, feature: Feature | None, file: File) -> Expr:
    """The column's values. Cleaning costs more than reading the file, so a step that no cell needs is left out."""
    value = column(found.name)
    if any(seen.untidy for seen in formats.values()):
        value = cells.tidy(value)
    if "blank" in formats:
        value = cells.without_marks(value, cells.blanks(file))
    if found.type == "VARCHAR" and (not feature or feature.family == "text"):
        return cells.spelt_as_learned(column(found.name), value, feature.categories if feature else ())
    if any(seen.adorned for seen in formats.values()):
        value = cells.bare(value, file)
    return cells.converted(cells.without_missing(value) if "missing" in formats else value, found, file)


def _from_json(source: Column, file: File, as_text: bool) -> tuple[Column, Expr]:
    """A column of JSON numbers or booleans, which has a type already."""
    marks = [sql("TRY_CAST($mark AS DOUBLE)", mark=text(mark)) for mark in file.missing if source.is_number]
    value = cells.without_marks(column(source.name), marks)
    return (Column(source.name, "VARCHAR"), cast(value, "TEXT")) if as_text else (source, value)


def _shared_type(formats: Formats) -> str | None:
    for types in _WIDENING:
        if formats and formats.keys() <= set(types):
            return max(formats, key=types.index)
    return None


def _decide(name: str, formats: Formats, feature: Feature | None, has_points: bool) -> Column:
    """`has_points` says that the file has decimal points elsewhere, which settles what 1.200 means."""
    present = {
        "DOUBLE" if has_points and form == "grouped or decimal" else form: seen
        for form, seen in formats.items()
        if form not in ("blank", "missing")
    }
    if feature:
        return _as_expected(name, present, feature)
    type_ = _shared_type(present)
    return Column(name, type_) if type_ else Column(name, "VARCHAR", ambiguity=ambiguity(name, present))


def _as_expected(name: str, formats: Formats, feature: Feature) -> Column:
    if feature.family == "text" or not formats:
        return Column(name, feature.type)
    if feature.is_number:
        type_ = _shared_type({"HUGEINT" if form == "code" else form: seen for form, seen in formats.items()})
        if type_ in NUMBERS:
            # A float must round as it did in training, and a long decimal must keep its digits.
            return Column(name, feature.type if feature.family == "float" or feature.is_long_decimal else type_)
    elif not feature.is_moment:
        # Truth values and intervals have many spellings, which scoring checks by casting them.
        return Column(name, "BOOLEAN" if _shared_type(formats) == feature.type else "VARCHAR")
    elif (type_ := _shared_type(formats)) and type_ in MOMENTS:
        # Scoring matches the types, as a cast here could lose or guess a zone. Only nanoseconds must be asked for.
        return Column(name, feature.type if feature.type == f"{type_}_NS" else type_)
    meant = NUMBERS if feature.is_number else MOMENTS
    raise DataError(f"The model reads {name!r} as {feature.type}, but here {complaint(name, formats, meant)}")


def _check_header(columns: Sequence[Column], file: File) -> None:
    """A first column without a name is a saved index. Any other suggests that the line is a title."""
    if any(found.name.startswith(UNNAMED) for found in columns[1:]) or not columns:
        raise SourceError(
            f"The first line of {os.fspath(file)!r} does not name every column. If a title or other lines come "
            f"before the header, use {option('skip', ...)}; else name the columns with {option('names', ...)}."
        )


def _check_footer(backend: Backend, table: Expr, surveyed: Mapping[str, Formats], file: File) -> None:
    for name, formats in surveyed.items():
        if (total := formats.get("total")) and total.rows == 1:
            numbered = "SELECT $cell AS cell, row_number() OVER () AS place FROM $source"
            query = sql(
                f"SELECT trim(cell) FROM ({numbered}) ORDER BY place DESC LIMIT 1", cell=column(name), source=table
            )
            if backend.fetch_apart(query) == [(total.example,)]:
                raise SourceError(
                    f"The last row of {os.fspath(file)!r} looks like totals: {name!r} holds {total.example!r}. "
                    f"Leave it out with {option('skip_footer', 1)}, or keep it with {option('text', name)}."
                )
