"""Calls to DuckDB's readers, and their errors put as a cause and a remedy."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from sqlglot import exp

from sqlsplit import limits
from sqlsplit.backends import Backend
from sqlsplit.errors import DataError, EngineError, RoomError, SourceError
from sqlsplit.io.files import File, option
from sqlsplit.sql import Expr, sql, text

RAGGED = "a row does not have as many fields as the header"
OPEN_QUOTE = (
    f"a quote is not closed where its field ends. Mend it, or read quotes as text: {option('quote', '')}. "
    f"If its quotes are right, the file mixes line ends. Even them out with {option('encoding', 'utf-8')}."
)

_REMEDIES = {
    r"not utf-8 encoded|invalid (utf-?8|unicode)|utf-\d+ encoding|byte order mark": (
        f"it is not UTF-8. Name its encoding, such as 'cp1252' or 'utf-16': {option('encoding', ...)}."
    ),
    f"Expected Number of Columns|{RAGGED}": (
        f"{RAGGED}. For lines above the header, use {option('skip', ...)}; for another separator, "
        f"{option('delimiter', ...)}; for notes below the data, {option('skip_footer', ...)}; to fill short rows "
        f"with missing values, {option('pad_rows')}. A value that holds the separator needs a quote at each end."
    ),
    r"maximum line size of \d+ bytes exceeded": "a row is over 2 MB. Look for an open quote, or use Parquet.",
    "invalid state|unterminated quote": OPEN_QUOTE,
    "expected records": "it holds no records. Each line needs one JSON object, or the file one array of them.",
}


def read_call(function: str, paths: Sequence[str], **options: object) -> Expr:
    # DuckDB reads every path as a pattern, and knows the suffix of a compressed file in lower case only.
    names = [path if "://" in path else glob.escape(path) for path in paths]
    if paths[0].endswith((".GZ", ".Gz")):
        options["compression"] = "gzip"
    settings = [exp.EQ(this=exp.var(name), expression=exp.convert(value)) for name, value in options.items()]
    return exp.Table(this=exp.Anonymous(this=function, expressions=[exp.convert(names), *settings]))


def struct(types: Mapping[str, str]) -> Expr:
    return exp.Struct(expressions=[exp.PropertyEQ(this=text(name), expression=text(types[name])) for name in types])


def describe(backend: Backend, table: Expr) -> dict[str, str]:
    rows = backend.fetch_apart(exp.Describe(this=sql("SELECT * FROM $source", source=table)))
    check_width(len(rows))
    return {name: type_ for name, type_, *_ in rows}


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise DataError(f"The source has {columns:,} columns, and the limit is {limits.COLUMNS:,}. Select fewer.")


@contextmanager
def explaining(file: File) -> Iterator[None]:
    try:
        yield
    except RoomError:
        raise
    except EngineError as error:
        said = str(error.__cause__)
        remedy = next((words for sign, words in _REMEDIES.items() if re.search(sign, said, re.IGNORECASE)), None)
        row = re.search(r"Original Line: (.{1,100})", said)
        shown = f" The row is {row[1]!r}." if row and remedy and "UTF-8" not in remedy else ""
        cause = remedy or re.sub(r"^DuckDB failed: [\w ]+ Error: | \.$", "", str(error))
        raise unreadable(file, cause + shown) from error


def unreadable(file: File, cause: str) -> SourceError:
    return SourceError(f"Cannot read {os.fspath(file)!r}: {cause}")
