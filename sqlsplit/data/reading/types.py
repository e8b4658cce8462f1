"""Gives each column of a text file the type that all its cells share. DuckDB's own guess would lose values."""

import unicodedata
from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqlsplit.data.columns import Column, Feature, folded
from sqlsplit.data.files import File, option
from sqlsplit.data.options import find_all
from sqlsplit.data.reading.delimited import UNNAMED
from sqlsplit.data.reading.doubts import MOMENTS, NUMBERS, complaint, doubt_about
from sqlsplit.data.reading.shapes import MISSING, Shapes, survey, thousands_mark, tidy
from sqlsplit.engine import Engine
from sqlsplit.engine.sql import Expr, cast, column, named, sql, text
from sqlsplit.errors import DataError, SourceError

# Within each, a type holds the values of those before it.
_LADDERS = (NUMBERS, ("DATE", "TIMESTAMP"), ("TIMESTAMP WITH TIME ZONE",), ("TIME",), ("BOOLEAN",))


def typed(
    engine: Engine, table: Expr, types: Mapping[str, str], file: File, expected: Sequence[Feature]
) -> tuple[Expr, list[Column]]:
    """The table with its text columns cast, and its columns. Those that a model expects are read as its types."""
    surveyed = survey(engine, table, [name for name, type_ in types.items() if type_ == "VARCHAR"], file)
    empty = {name for name, shapes in surveyed.items() if name.startswith(UNNAMED) and shapes.keys() <= {"blank"}}
    raw = [Column.of(name, type_) for name, type_ in types.items() if name not in empty]
    as_text = find_all(raw, file.text, "text")
    _check_header(raw, file)
    _check_footer(engine, table, {c.name: surveyed.get(c.name, {}) for c in raw if c not in as_text}, file)
    # Surely decimals, if the file has other numbers with a point.
    points = any("DOUBLE" in shapes for shapes in surveyed.values())
    wanted = {folded(feature.name): feature for feature in expected}
    columns, outputs = [], []
    for source in raw:
        value, found = column(source.name), Column(source.name, "VARCHAR") if source in as_text else source
        if (shapes := surveyed.get(source.name)) is None:
            value = cast(value, "TEXT") if source in as_text else value
        else:
            present = {
                "DOUBLE" if points and shape == "grouped or decimal" else shape: seen
                for shape, seen in shapes.items()
                if shape not in ("blank", "missing")
            }
            feature = wanted.get(folded(source.name))
            if source not in as_text:
                found = _as_expected(source.name, present, feature) if feature else _as_found(source.name, present)
            is_text = found.type == "VARCHAR" and not (feature and feature.family != "text")
            value = _converted(_cleaned(value, shapes, file, is_text), found, file)
            if feature and is_text:
                value = _spelt_as_learned(column(source.name), value, feature.categories)
        columns.append(found)
        outputs.append(named(value, source.name, quoted=True))
    return sql("SELECT $outputs FROM $source", outputs=outputs, source=table), columns


def _shared_type(shapes: Shapes) -> str | None:
    for ladder in _LADDERS:
        if shapes and shapes.keys() <= set(ladder):
            return max(shapes, key=ladder.index)
    return None


def _as_found(name: str, shapes: Shapes) -> Column:
    if type_ := _shared_type(shapes):
        return Column(name, type_)
    return Column(name, "VARCHAR", doubt=doubt_about(name, shapes))


def _as_expected(name: str, shapes: Shapes, feature: Feature) -> Column:
    if feature.family == "text" or not shapes:
        return Column(name, feature.type)
    if feature.is_number:
        type_ = _shared_type({"HUGEINT" if shape == "code" else shape: seen for shape, seen in shapes.items()})
        if type_ in NUMBERS:
            # A float must round as it did in training, and a long decimal must keep its digits.
            return Column(name, feature.type if feature.family == "float" or feature.is_long_decimal else type_)
    elif not feature.is_moment:
        # Truth values and intervals have many spellings, which scoring checks by casting them.
        return Column(name, "BOOLEAN" if _shared_type(shapes) == feature.type else "VARCHAR")
    elif shapes.keys() <= ({"TIME"} if feature.family == "time" else set(MOMENTS) - {"TIME"}):
        return Column(name, feature.type)
    meant = NUMBERS if feature.is_number else MOMENTS
    raise DataError(f"The model reads {name!r} as {feature.type}, but here {complaint(name, shapes, meant)}")


def _cleaned(value: Expr, shapes: Shapes, file: File, is_text: bool) -> Expr:
    """Only the steps that some cell needs, as they cost more than reading the file does."""
    if any(seen.untidy for seen in shapes.values()):
        value = tidy(value)
    for mark in ("", *file.missing) if "blank" in shapes else ():
        value = sql("NULLIF($value, $mark)", value=value, mark=text(mark))
    if "missing" in shapes and not is_text:
        value = sql("CASE WHEN NOT regexp_full_match($value, $marks) THEN $value END", value=value, marks=text(MISSING))
    return value


def _converted(value: Expr, found: Column, file: File) -> Expr:
    if found.is_number and file.thousands:
        value = sql("regexp_replace($value, $mark, '', 'g')", value=value, mark=text(thousands_mark(file)))
    if found.is_number and file.decimal == ",":
        value = sql("replace($value, ',', '.')", value=value)
    if found.is_moment and file.date_format:
        stated = cast(sql("try_strptime($value, $format)", value=value, format=text(file.date_format)), found.type)
        return sql("coalesce($stated, $standard)", stated=stated, standard=cast(value, found.type))
    return value if found.type == "VARCHAR" else cast(value, found.type)


def _spelt_as_learned(raw: Expr, cleaned: Expr, categories: Sequence[str]) -> Expr:
    """A model that learned from a table may know its categories with the spaces or accents that reading tidies."""
    tidied = {name: unicodedata.normalize("NFC", name).strip(" ") for name in categories}
    odd = [name for name in categories if tidied[name] != name]
    cases = [exp.If(this=text(tidied[name]), true=text(name)) for name in odd if tidied[name] not in tidied]
    respelt = exp.Case(this=cleaned, ifs=cases, default=cleaned.copy()) if cases else cleaned
    template = "CASE WHEN $raw IN ($odd) THEN $raw ELSE $respelt END"
    return sql(template, raw=raw, odd=[text(name) for name in odd], respelt=respelt) if odd else cleaned


def _check_header(columns: Sequence[Column], file: File) -> None:
    """One column without a name is usually an index. More mean that the line is no header."""
    if sum(found.name.startswith(UNNAMED) for found in columns[1:]) or not columns:
        raise SourceError(
            f"The first line of {file.__fspath__()!r} does not name every column. If a title or other lines come "
            f"before the header, use {option('skip', ...)}; else name the columns with {option('names', ...)}."
        )


def _check_footer(engine: Engine, table: Expr, surveyed: Mapping[str, Shapes], file: File) -> None:
    for name, shapes in surveyed.items():
        if (total := shapes.get("total")) and total.rows == 1:
            numbered = "SELECT $cell AS cell, row_number() OVER () AS place FROM $source"
            query = sql(
                f"SELECT trim(cell) FROM ({numbered}) ORDER BY place DESC LIMIT 1", cell=column(name), source=table
            )
            if engine.fetch_apart(query) == [(total.example,)]:
                raise SourceError(
                    f"The last row of {file.__fspath__()!r} looks like totals: {name!r} holds {total.example!r}. "
                    f"Leave it out with {option('skip_footer', 1)}, or keep it with {option('text', name)}."
                )
