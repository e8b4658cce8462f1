"""CSV and its kin, as a table of text in which every row has been checked against the header."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from sqlsplit.backends import Backend, Row
from sqlsplit.errors import EngineError, SourceError
from sqlsplit.io.calls import OPEN_QUOTE, RAGGED, RAGGED_REMEDY, check_width, describe, read_call, struct, unreadable
from sqlsplit.io.files import File, option
from sqlsplit.io.output import FORMULA
from sqlsplit.sql import Expr, column, sql, text

UNNAMED = "unnamed_"
_SPARE = "sqlsplit_spare"
_GLANCE = 2**21
"""The bytes to buffer when only the first rows matter."""


def read_delimited(backend: Backend, paths: Sequence[str], file: File) -> tuple[Expr, dict[str, str], File]:
    """The table, its columns' types, and the options with the delimiter filled in."""
    alike = defaultdict(list)
    for path in paths:
        # Rows are counted from each file's own ends.
        alike[*_layout(backend, path, file), path if file.skip_units or file.skip_footer else None].append(path)
    parts = [_rows(group, names, settled) for (settled, names, _), group in alike.items()]
    table = reduce(lambda first, second: exp.Union(this=first, expression=second, distinct=False, by_name=True), parts)
    settled, names, _ = next(iter(alike))
    # Only several headers or Hive partitions can add columns.
    known = len(parts) == 1 and "=" not in paths[0]
    return table, dict.fromkeys(names, "VARCHAR") if known else describe(backend, table), settled


def _dialect(file: File) -> dict[str, str | int]:
    """Everything that DuckDB would otherwise guess, and might drop rows by."""
    given: dict[str, str | int] = {"delim": file.delimiter} if file.delimiter else {}
    return {**given, "skip": file.skip, "quote": file.quote, "escape": file.quote, "comment": "", "strict_mode": False}


def _fields(paths: Sequence[str], names: Sequence[str], file: File, **changes: str | int) -> Expr:
    options = {**_dialect(file), "auto_detect": False, "header": False, "hive_types_autocast": False}
    # Padding cannot run in parallel once a quoted field holds a line break.
    options |= {"null_padding": True, "parallel": False, **changes}
    return read_call("read_csv", paths, columns=struct(dict.fromkeys(names, "VARCHAR")), **options)


def _layout(backend: Backend, path: str, file: File) -> tuple[File, tuple[str, ...]]:
    """The options with the delimiter and the header's place filled in, and the column names."""
    # DuckDB would take an empty line for the header.
    whole_lines = replace(file, delimiter="\x01", quote="")
    lines = [(line or "").strip() for (line,) in _first_rows(backend, path, ["line"], whole_lines, 100)]
    if not any(lines):
        raise SourceError(f"{os.fspath(file)!r} is empty{f' after line {file.skip}' if file.skip else ''}.")
    file = replace(file, skip=file.skip + next(place for place, line in enumerate(lines) if line))
    delimiter, width = _sniff(backend, path, file)
    if width == 1 and not file.delimiter and re.search("[,;|\t]", "".join(lines[:20])):
        raise unreadable(file, RAGGED_REMEDY)
    check_width(width)
    file, places = replace(file, delimiter=delimiter), [f"c{place}" for place in range(width + 1)]
    _check_quotes(backend, path, places, file)
    [cells] = _first_rows(backend, path, places, file, 1)
    return file, _names([cell or "" for cell in cells[:width]], file)


def _first_rows(backend: Backend, path: str, names: Sequence[str], file: File, count: int) -> list[Row]:
    fields = _fields([path], names, file, buffer_size=_GLANCE, hive_partitioning=False)
    return backend.fetch_apart(sql(f"SELECT * FROM $fields LIMIT {count}", fields=fields))


def _sniff(backend: Backend, path: str, file: File) -> Row:
    """The delimiter that fits all rows, else the one that fits most, and the number of columns."""

    def sniff(ignore_errors: bool) -> Row:
        options = {"all_varchar": True, "header": False, "sample_size": 1, "ignore_errors": ignore_errors}
        call = read_call("sniff_csv", [path], buffer_size=_GLANCE, **options, **_dialect(file))
        return backend.fetch_apart(sql('SELECT "Delimiter", len("Columns") FROM $call', call=call))[0]

    with suppress(EngineError):
        if (found := sniff(ignore_errors=False))[1] > 1:
            return found
    return sniff(ignore_errors=True)


def _check_quotes(backend: Backend, path: str, names: Sequence[str], file: File) -> None:
    """After a stray quote, DuckDB's lenient mode may join rows and its strict mode may drop them: both must agree."""

    def agree(**line_ends: str) -> bool:
        sizes = "count(*), sum(strlen(COLUMNS(*)))"
        query = f"SELECT {sizes} FROM $lenient EXCEPT SELECT {sizes} FROM $strict"
        strict = _fields([path], names, file, strict_mode=True, **line_ends)
        return not backend.fetch_apart(sql(query, lenient=_fields([path], names, file), strict=strict))

    with suppress(EngineError):
        if agree():
            return
    # Strict mode allows one kind of line end, but passes over a CR that is declared to start a comment.
    if not agree(new_line=r"\n", comment="\r"):
        raise unreadable(file, OPEN_QUOTE)


def _names(cells: Sequence[str], file: File) -> tuple[str, ...]:
    where = repr(os.fspath(file))
    if file.names and len(file.names) != len(cells):
        raise SourceError(f"{where} has {len(cells):,} columns, but {len(file.names):,} names were given.")
    found = cells if file.header else [f"column{place + 1}" for place in range(len(cells))]
    names = [re.sub(f"^'{FORMULA}", r"\1", unicodedata.normalize("NFC", name).strip()) for name in file.names or found]
    for name, uses in Counter(name.lower() for name in names if name).most_common(1):
        if uses > 1:
            raise SourceError(
                f"{where} has the duplicate column name {name!r}. Rename the columns with {option('names', ...)}; "
                f"if the real header is further down, use {option('skip', ...)}."
            )
    return tuple(name or f"{UNNAMED}{place + 1}" for place, name in enumerate(names))


def _rows(paths: Sequence[str], names: Sequence[str], file: File) -> Expr:
    # An empty field is '', so a NULL can only be padding; and a spare column catches the field too many.
    cells = _fields(paths, [*names, _SPARE], file, header=file.header, nullstr="\n", allow_quoted_nulls=False)
    row = [column(name) for name in (*names, _SPARE)]
    empty = sql("CASE WHEN $first >= '!' THEN false ELSE trim(concat($row)) = '' END", first=row[0], row=row)
    if file.skip_units or file.skip_footer:
        kept = f"row_number() OVER () BETWEEN {file.skip_units + 1} AND count(*) OVER () - {file.skip_footer}"
        cells = sql(f"SELECT * FROM $cells WHERE NOT $empty QUALIFY {kept}", cells=cells, empty=empty)
    last = next((name for name in reversed(names) if not name.startswith(UNNAMED)), names[0])
    return sql(
        f"""
        SELECT * EXCLUDE ({_SPARE}) FROM $cells WHERE CASE
            WHEN $empty THEN false
            WHEN $short OR trim({_SPARE}) <> '' THEN error($complaint || concat_ws($delimiter, $row))
            ELSE true END""",
        cells=cells,
        empty=empty,
        short=exp.false() if file.pad_rows else sql("$last IS NULL", last=column(last)),
        complaint=text(f"{RAGGED}. Original Line: "),
        delimiter=text(file.delimiter or ","),
        row=row,
    )
