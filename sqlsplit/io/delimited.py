"""Reads CSV and other delimited files as a table of text, in which every row is checked against the header."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from sqlsplit import feedback
from sqlsplit.backends import Backend, Row
from sqlsplit.errors import EngineError, SourceError
from sqlsplit.io.files import File, option
from sqlsplit.io.output import FORMULA
from sqlsplit.io.read_calls import OPEN_QUOTE, RAGGED, check_width, describe, read_call, struct, unreadable
from sqlsplit.sql import Expr, column, sql, text

UNNAMED = "unnamed_"
_SPARE = "sqlsplit_spare"


def read_delimited(backend: Backend, paths: Sequence[str], file: File) -> tuple[Expr, dict[str, str], File]:
    """The table, its columns' types, and the options with the first file's CSV dialect filled in."""
    alike, parallel = defaultdict(list), True
    for path in paths:
        settled, names, in_parallel = _layout(backend, path, file)
        # A file whose first or last rows are skipped is read on its own.
        alike[settled, names, path if file.skip_units or file.skip_footer else None].append(path)
        parallel &= in_parallel
    parts = [_rows(group, names, settled, parallel=parallel) for (settled, names, _), group in alike.items()]
    table = reduce(lambda first, second: exp.Union(this=first, expression=second, distinct=False, by_name=True), parts)
    settled, names, _ = next(iter(alike))
    # Only several headers or Hive partitions can add columns.
    known = len(parts) == 1 and "=" not in paths[0]
    return table, dict.fromkeys(names, "VARCHAR") if known else describe(backend, table), settled


def _fields(paths: Sequence[str], names: Sequence[str], file: File, **changes: object) -> Expr:
    """DuckDB is left nothing to guess, as its guesses can drop rows. An empty field is '', and an absent one NULL."""
    dialect = {"delim": file.delimiter, "skip": file.skip, "quote": file.quote, "escape": file.quote, "comment": ""}
    fixed = {"auto_detect": False, "header": False, "strict_mode": False, "hive_types_autocast": False}
    padding = {"null_padding": True, "parallel": False, "nullstr": "\n", "allow_quoted_nulls": False}
    columns = struct(dict.fromkeys(names, "VARCHAR"))
    return read_call("read_csv", paths, columns=columns, **{**dialect, **fixed, **padding, **changes})


def _first_rows(backend: Backend, path: str, names: Sequence[str], file: File, **changes: object) -> list[Row]:
    fields = _fields([path], names, file, buffer_size=2**21, hive_partitioning=False, **changes)
    return backend.fetch_apart(sql("SELECT * FROM $fields LIMIT 100", fields=fields))


def _layout(backend: Backend, path: str, file: File) -> tuple[File, tuple[str, ...], bool]:
    """The options with the delimiter and the header's place filled in, the column names, and `_verify`'s answer."""
    whole_lines = replace(file, delimiter="\x01", quote="")
    lines = [line or "" for (line,) in _first_rows(backend, path, ["line"], whole_lines, nullstr="")]
    # Excel takes a first line such as `sep=;` to name the delimiter.
    stated = re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE) if lines else None
    start = next((place for place in range(bool(stated), len(lines)) if lines[place].strip()), None)
    if start is None:
        raise SourceError(f"{os.fspath(file)!r} is empty{f' after line {file.skip}' if file.skip else ''}.")
    header, *others = _without_quoted("\n".join(lines[start:]), file).split("\n")
    delimiter = file.delimiter or (stated[1] if stated else max("\t;|,", key=lambda mark: _fit(mark, header, others)))
    check_width(width := header.count(delimiter) + 1)
    file, places = replace(file, skip=file.skip + start, delimiter=delimiter), [f"c{n}" for n in range(width + 1)]
    in_parallel = _verify(backend, path, places, file)
    first, *rest = _first_rows(backend, path, places, file)
    if file.names and file.header is None:
        _check_is_header(first, rest, file)
    return file, _names([cell for cell in first[:width] if cell is not None], file), in_parallel


def _without_quoted(lines: str, file: File) -> str:
    """The lines with a letter in place of each quoted field, which may hold delimiters and line breaks."""
    quote, marks = re.escape(file.quote), re.escape(file.delimiter or "\t;|,")
    return re.sub(rf"(?<![^\n{marks}]) ?({quote}[^{quote}]*{quote})+", "q", lines) if quote else lines


def _fit(mark: str, header: str, others: Sequence[str]) -> tuple[bool, int, int]:
    """How well a mark serves as the delimiter: whether the header has it, how many lines have as many, and how many."""
    count = header.rstrip(mark).count(mark)
    return count > 0, sum(line.count(mark) >= max(count, 1) for line in others), count


def _check_is_header(first: Row, rest: Sequence[Row], file: File) -> None:
    """`names` replace the first line, which must not look like data: no number, and no value that comes again."""
    remedy = f"If it is data, use {option('header', False)}"
    for cell, *below in zip(first, *rest, strict=True):
        if cell and (cell in below or re.fullmatch(r"[-+.,:/ ]*\d[-+.,:/ \deE]*", cell)):
            raise unreadable(file, f"its first line holds {cell!r}. {remedy}; if it is a header, {option('header')}.")
    feedback.notice(f"The given names replace the first line of {os.fspath(file)!r}. {remedy}.")


def _verify(backend: Backend, path: str, names: Sequence[str], file: File) -> bool:
    """Checks that no row is lost to a stray quote, and says whether several threads can read the file.

    After such a quote, DuckDB's lenient mode may join rows and its strict mode may drop them, so both must agree.
    """

    def agree(parallel: bool, **line_ends: str) -> bool:
        sizes = "count(*), sum(strlen(COLUMNS(*)))"
        query = f"SELECT {sizes} FROM $lenient EXCEPT SELECT {sizes} FROM $strict"
        lenient = _fields([path], names, file, parallel=parallel)
        strict = _fields([path], names, file, strict_mode=True, **line_ends)
        return not backend.fetch_apart(sql(query, lenient=lenient, strict=strict))

    # DuckDB refuses to pad rows in parallel once a quoted field holds a line break.
    for parallel in (True, False):
        with suppress(EngineError):
            if agree(parallel):
                return parallel
    # Strict mode allows one kind of line end, but passes over a CR that is declared to start a comment.
    if not agree(False, new_line=r"\n", comment="\r"):
        raise unreadable(file, OPEN_QUOTE)
    return False


def _names(cells: Sequence[str], file: File) -> tuple[str, ...]:
    where = repr(os.fspath(file))
    if file.names and len(file.names) != len(cells):
        raise SourceError(f"{where} has {len(cells):,} columns, but {len(file.names):,} names were given.")
    found = cells if file.header is not False else [f"column{place + 1}" for place in range(len(cells))]
    names = [re.sub(f"^'{FORMULA}", r"\1", unicodedata.normalize("NFC", name).strip()) for name in file.names or found]
    for name, uses in Counter(name.lower() for name in names if name).most_common(1):
        if uses > 1:
            raise SourceError(
                f"{where} has the duplicate column name {name!r}. Rename the columns with {option('names', ...)}; "
                f"if the real header is further down, use {option('skip', ...)}."
            )
    return tuple(name or f"{UNNAMED}{place + 1}" for place, name in enumerate(names))


def _rows(paths: Sequence[str], names: Sequence[str], file: File, *, parallel: bool) -> Expr:
    """A short row has NULL in its last column, and a long one has a value in the spare column after that."""
    is_cut = bool(file.skip_units or file.skip_footer)  # The rows must then be numbered in the file's order.
    cells = _fields(paths, [*names, _SPARE], file, header=file.header is not False, parallel=parallel and not is_cut)
    row = [column(name) for name in (*names, _SPARE)]
    empty = sql("CASE WHEN $first >= '!' THEN false ELSE trim(concat($row)) = '' END", first=row[0], row=row)
    if is_cut:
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
